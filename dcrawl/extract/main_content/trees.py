"""A sum of small decision trees, evaluated for many blocks at once by bit masks, as QuickScorer does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcrawl.extract.main_content.outline import Numbers

LEAVES = 16
_BATCH = 256  # blocks, so that the masks stay in the processor's cache
_ALL = np.arange(1 << LEAVES)
_LOWEST_BIT = np.bitwise_count((_ALL & -_ALL) - 1).astype(np.uint8)


class Trees:
    """A row of each array is one tree. A test that sends a block to the right rules out the leaves on its left, and
    the block's leaf is the first that no test has ruled out."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._features = np.array(weights["features"], np.intp).T
        self._thresholds = np.array(weights["thresholds"], np.float32).T[:, :, None]
        self._left_leaves = np.array(weights["left_leaves"], np.uint16).T[:, :, None]
        self._values = np.array(weights["values"], np.float32).ravel()
        self._first_leaves = np.arange(0, len(self._values), LEAVES)[:, None]

    def chances(self, matrix: NDArray[np.float32]) -> Numbers:
        """`matrix` has a row for each feature, and a column for each block."""
        odds = [self._log_odds(matrix[:, at : at + _BATCH]) for at in range(0, matrix.shape[1], _BATCH)]
        chances: Numbers = 1 / (1 + np.exp(-np.concatenate(odds, dtype=np.float64)))
        return chances

    def _log_odds(self, matrix: NDArray[np.float32]) -> Numbers:
        ruled_out = np.zeros((len(self._first_leaves), matrix.shape[1]), np.uint16)
        for features, thresholds, left_leaves in zip(self._features, self._thresholds, self._left_leaves, strict=True):
            ruled_out |= (matrix[features] > thresholds) * left_leaves
        odds: Numbers = self._values.take(_LOWEST_BIT.take(~ruled_out) + self._first_leaves).sum(axis=0)
        return odds
