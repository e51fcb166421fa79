"""The fitted model: words, then trees, then trees that also see the chances of a block's neighbours."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

from dcrawl.extract.main_content import features
from dcrawl.extract.main_content.outline import Numbers, Outline
from dcrawl.extract.main_content.trees import Trees
from dcrawl.extract.main_content.words import Lexicon


class BlockModel:
    """It gives each block its chance of being main content."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._lexicon = Lexicon(weights["words"], weights["types"])
        self._first, self._second = Trees(weights["first"]), Trees(weights["second"])

    def chances(self, outline: Outline) -> Numbers:
        columns = features.block_features(outline) + features.word_features(outline, self._lexicon.scores(outline))
        first = self._first.chances(features.as_matrix(columns, outline.count))
        columns += features.context_features(outline, first)
        return self._second.chances(features.as_matrix(columns, outline.count))


@cache
def fitted_model() -> BlockModel:
    return BlockModel(json.loads(resources.files(__package__).joinpath("weights.json").read_bytes()))
