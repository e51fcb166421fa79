"""Telling a field that has stopped matching from one that happens to be missing."""

from enum import Enum, auto
from math import exp, log
from typing import NamedTuple

_LEAST_FILLED = 5
_CHANCE = 1e-4  # of so few matches, below which they are taken for no accident
_MEMORY = 50  # rows, or as many as the last run read


class FillRate(NamedTuple):
    """How often a field was filled, in some rows."""

    filled: int = 0
    of: int = 0
    lost: int = 0  # the new and changed rows among those that lack it

    def plus(self, other: "FillRate") -> "FillRate":
        return FillRate(self.filled + other.filled, self.of + other.of, self.lost + other.lost)


class Usual(NamedTuple):
    """How often a field is usually filled. Recent rows weigh most."""

    filled: float = 0.0
    of: float = 0.0

    @property
    def share(self) -> float:
        return self.filled / self.of if self.of else 0.0

    @property
    def is_known(self) -> bool:
        return self.filled >= _LEAST_FILLED

    @property
    def is_sparse(self) -> bool:
        """Such a field varies too much for anything but its total absence to mean something."""
        return self.share < 0.5

    def after(self, reading: FillRate) -> "Usual":
        weight = min(1.0, max(_MEMORY, reading.of) / self.of) if self.of and reading.of else 1.0
        return Usual(self.filled * weight + reading.filled, self.of * weight + reading.of)


class Drift(Enum):
    """What a reading says of a field."""

    NONE = auto()
    POSSIBLE = auto()  # There are too few rows to tell.
    CERTAIN = auto()


def drift_in(reading: FillRate, usual: Usual) -> Drift:
    """An unchanged row has lost nothing, so a part of a table that always lacked the field is no drift."""
    expected = min(usual.share * reading.of, reading.filled + reading.lost)
    if not _is_low(reading, usual, expected):
        return Drift.NONE
    smoothed = (usual.filled + 1) / (usual.of + 2) * expected / (usual.share * reading.of)
    is_certain = reading.lost >= _LEAST_FILLED and _chance_of_so_few(reading, smoothed) < _CHANCE
    return Drift.CERTAIN if is_certain and usual.is_known else Drift.POSSIBLE


def has_recovered(reading: FillRate, usual: Usual) -> bool:
    return reading.of > 0 and not _is_low(reading, usual, usual.share * reading.of)


def _is_low(reading: FillRate, usual: Usual, expected: float) -> bool:
    return reading.filled == 0 < expected if usual.is_sparse else reading.filled < expected / 2


def _chance_of_so_few(reading: FillRate, share: float) -> float:
    """Chernoff's bound on the binomial's lower tail, which is exact where nothing matched."""
    seen = reading.filled / reading.of
    divergence = (seen * log(seen / share) if seen else 0.0) + (1 - seen) * log((1 - seen) / (1 - share))
    return exp(-reading.of * divergence)
