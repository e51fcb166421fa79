"""Fitting the weights of words."""

from collections import Counter, defaultdict

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from dcrawl.extract.main_content.words import (
    PAGE_TYPES,
    container_names,
    name_words,
    own_names,
    page_words,
    share_of,
    text_words,
)

LEAST_SITES = 5  # that must use a word
STRENGTH = 0.3
FAMILIES = ("containers", "own", "texts")


def word_sets(example):
    outline = example.outline
    return {
        "containers": list(map(name_words, container_names(outline))),
        "own": list(map(name_words, own_names(outline))),
        "texts": list(map(text_words, outline.texts)),
    }


def vocabulary(examples, words_of, least=LEAST_SITES):
    by_site = defaultdict(set)
    for example in examples:
        by_site[example.site] |= words_of(example)
    counts = Counter(word for words in by_site.values() for word in words)
    return {word: place for place, word in enumerate(sorted(word for word in counts if counts[word] >= least))}


def matrix_of(sets, columns):
    cells = [
        (row, columns[word], share_of(word, words))
        for row, words in enumerate(sets)
        for word in words
        if word in columns
    ]
    rows, places, values = zip(*cells, strict=True) if cells else ((), (), ())
    return sparse.csr_matrix((values, (rows, places)), (len(sets), len(columns)), np.float32)


class WordData:
    """Every example's words as matrices."""

    def __init__(self, examples, sample):
        sets = {example: word_sets(example) for example in examples}
        self.columns = {
            family: vocabulary(
                examples,
                lambda each, family=family: set().union(*sets[each][family]),
                LEAST_SITES * (1 + (family == "texts")),
            )
            for family in FAMILIES
        }
        self.type_columns = vocabulary(examples, lambda each: page_words(each.outline), 2 * LEAST_SITES)
        self.sample = sample
        self.blocks = {example: self._blocks(example, sets[example]) for example in examples}
        self.pages = {example: matrix_of([page_words(example.outline)], self.type_columns) for example in examples}

    def _blocks(self, example, sets):
        outline, (rows, _) = example.outline, self.sample(example)
        containers, own, texts = (matrix_of(sets[family], self.columns[family]) for family in FAMILIES)
        is_within = sparse.csr_matrix((outline.start <= rows[:, None]) & (rows[:, None] < outline.end))
        # The plain measures stand beside the words, so that the words are left to say what those do not.
        plain = np.c_[np.log(outline.size) / 2, outline.link_share, outline.level > 0][rows]
        return sparse.hstack([is_within @ containers, own[rows], texts[rows], plain], "csr", np.float32)

    def fit(self, examples, strength=STRENGTH):
        labels = np.concatenate([each.labels[self.sample(each)[0]] for each in examples])
        weights = np.concatenate([self.sample(each)[1] for each in examples])
        model = LogisticRegression(C=strength, max_iter=60, tol=1e-3)
        model.fit(sparse.vstack([self.blocks[each] for each in examples]), labels > 0.5, weights)
        hundredths = iter(np.round(model.coef_[0] * 100).astype(int).tolist())
        words = {
            family: {
                word: weight for word, weight in zip(self.columns[family], hundredths, strict=False) if abs(weight) > 1
            }
            for family in FAMILIES
        }
        types = LogisticRegression(C=5, max_iter=200)
        types.fit(
            sparse.vstack([self.pages[each] for each in examples]), [PAGE_TYPES.index(each.type) for each in examples]
        )
        by_word = dict(zip(self.type_columns, types.coef_.T.round(2).tolist(), strict=True))
        return {"words": words, "types": {"": types.intercept_.round(2).tolist(), **by_word}}
