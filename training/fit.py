"""Fits the model that chooses a page's main blocks, or measures it on sites that it was not fitted on.

    python training/fit.py DATA             writes the weights
    python training/fit.py DATA --validate  cross-validates by site, and writes nothing

DATA has the folders `pages` and `articles`; docs/text.md says where they come from.
"""

import argparse
import json
import zlib
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from boosting import fit_trees
from corpus import read_examples, shingle_f1, word_f1, word_recall
from linear import WordData
from threadpoolctl import threadpool_limits

from dcrawl.extract import main_content
from dcrawl.extract.main_content import reading
from dcrawl.extract.main_content.features import as_matrix, context_features, word_features
from dcrawl.extract.main_content.model import BlockModel
from dcrawl.extract.main_content.trees import Trees
from dcrawl.extract.main_content.words import Lexicon
from dcrawl.extract.text.plain import plain_text

CREDIT = (
    "Fitted by training/fit.py on the Web Content Extraction Benchmark v1.0 (Murrough Foley, 2026, CC BY 4.0) and on "
    "the Article Extraction Benchmark (Scrapinghub, 2020, MIT)."
)
FOLDS = 5
FIRST_TREES, SECOND_TREES = 200, 300
SURE_WEIGHT = 0.12  # A block that weighs less is sampled.


def folds(examples, salt):
    """Pairs of those to fit on and those to leave out. All the pages of a site are on one side."""
    for fold in range(FOLDS):
        is_out = {each: zlib.crc32(f"{salt}{each.site}".encode()) % FOLDS == fold for each in examples}
        yield [each for each in examples if not is_out[each]], [each for each in examples if is_out[each]]


@cache
def sample(example):
    """The blocks to fit on, and their weights. Most of a page's blocks are short links, of which a few will do."""
    chance = np.where(example.weights > 0, np.clip(example.weights / SURE_WEIGHT, 0.1, 1), 0)
    rows = np.flatnonzero(np.random.default_rng(zlib.crc32(example.name.encode())).random(len(chance)) < chance)
    return rows, example.weights[rows] / chance[rows]


def trees_on(examples, matrices, count):
    matrix = np.concatenate([matrices[each][:, sample(each)[0]].T for each in examples])
    labels = np.concatenate([each.labels[sample(each)[0]] for each in examples])
    return fit_trees(matrix, labels, np.concatenate([sample(each)[1] for each in examples]), count)


def fit(examples):
    """Each step learns from what the step before says of sites that it has not seen, as it will in use."""
    examples = [each for each in examples if each.outline]
    words, matrices = WordData(examples, sample), {}
    for seen, unseen in folds(examples, "inner"):
        weights = words.fit(seen)
        lexicon = Lexicon(weights["words"], weights["types"])
        for each in unseen:
            columns = word_features(each.outline, lexicon.scores(each.outline))
            matrices[each] = np.vstack([each.features, as_matrix(columns, each.outline.count)])
    widened = {}
    for seen, unseen in folds(examples, "inner"):
        trees = Trees(trees_on(seen, matrices, FIRST_TREES))
        for each in unseen:
            columns = context_features(each.outline, trees.chances(matrices[each]))
            widened[each] = np.vstack([matrices[each], as_matrix(columns, each.outline.count)])
    first, second = trees_on(examples, matrices, FIRST_TREES), trees_on(examples, widened, SECOND_TREES)
    return {"credit": CREDIT, **words.fit(examples), "first": first, "second": second}


def validate(examples):
    scores, articles, flags = defaultdict(list), [], defaultdict(list)
    for seen, unseen in folds(examples, "outer"):
        model = BlockModel(fit(seen))
        for each in unseen:
            content = reading.main_content(each.parse(), reading.ContentRules(), model)
            text = plain_text(content.blocks)
            if each.corpus == "articles":
                articles.append((text, each.truth))
            else:
                scores[each.type].append(word_f1(text, each.truth))
                scores["all"].append(scores[each.type][-1])
                flags["all pages"].append(content.is_uncertain)
                if each.outline and each.weights.any() and word_recall(text, each.truth) < 0.6:
                    flags["pages that lost over 40% of their text"].append(content.is_uncertain)
    for name, values in sorted(scores.items()):
        print(f"{name:15} {fmean(values):.3f}  {len(values)} pages")
    print(f"{'articles (Zyte)':15} {shingle_f1(articles):.4f}  {len(articles)} pages")
    for name, values in flags.items():
        print(f"text_uncertain: {sum(values)} of {len(values)} {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    threadpool_limits(1)  # Sums over several threads come in any order.
    examples = list(read_examples(arguments.data))
    if arguments.validate:
        validate(examples)
    else:
        weights = json.dumps(fit(examples), ensure_ascii=False, separators=(",", ":"))
        Path(main_content.__file__).with_name("weights.json").write_text(weights + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
