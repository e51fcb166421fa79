"""The labelled pages, read as dcrawl reads them."""

import gzip
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, harmonic_mean

import numpy as np
import tldextract
from labels import shares_in, words_of
from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.main_content.features import as_matrix, block_features
from dcrawl.extract.main_content.outline import Outline, PageHead
from dcrawl.extract.text.code import without_highlighting
from dcrawl.extract.text.html import read_layout

SITE_OF = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
EMPHASIS = {"pages": 1, "articles": 2.5}  # The few news pages have the stricter labels: no captions or teasers.


@dataclass(eq=False)
class Example:
    corpus: str
    name: str
    site: str
    type: str
    truth: str
    path: Path
    outline: Outline | None = None  # None for a page that has no text
    features: np.ndarray | None = None
    labels: np.ndarray | None = None
    weights: np.ndarray | None = None

    def parse(self):
        return LexborHTMLParser(without_highlighting(gzip.decompress(self.path.read_bytes()).decode()))


def read_examples(folder):
    with gzip.open(folder / "pages/truth.jsonl.gz", "rt") as lines:
        for page in map(json.loads, lines):
            yield example(folder, "pages", page["id"], page)
    for name, page in sorted(json.loads((folder / "articles/truth.json").read_text()).items()):
        yield example(folder, "articles", name, page)


def example(folder, corpus, name, page):
    path, site = folder / corpus / f"{name}.html.gz", SITE_OF(page["url"]).domain
    found = Example(corpus, name, site, page.get("type", "article"), page["text"] or "", path)
    tree = found.parse()
    layout = read_layout([tree.body])
    if any(block.text for block in layout.blocks):
        outline = found.outline = Outline(layout, PageHead(tree))
        found.features = as_matrix(block_features(outline), outline.count)
        found.labels = shares_in(found.truth, outline.texts)
        # A block weighs by how far it can move its page's score; nothing if the truth is not in the HTML.
        size = (found.labels * outline.size).sum()
        is_sound = size > len(found.truth) / 2 > 0
        found.weights = is_sound * np.minimum(outline.size + 10, 1000) / (size + 1500) ** 0.75 * EMPHASIS[corpus]
    return found


def word_f1(found, wanted):
    """WCXB's measure of one page."""
    found, wanted = Counter(words_of(found)), Counter(words_of(wanted))
    return 2 * (found & wanted).total() / (found.total() + wanted.total() or 1)


def word_recall(found, wanted):
    wanted = Counter(words_of(wanted))
    return (Counter(words_of(found)) & wanted).total() / wanted.total()


def shingle_f1(pairs):
    """The article benchmark's measure of all its pages."""
    counted = [(shingles(found), shingles(wanted)) for found, wanted in pairs]
    precision = fmean((found & wanted).total() / found.total() for found, wanted in counted if found)
    return harmonic_mean([precision, fmean((found & wanted).total() / wanted.total() for found, wanted in counted)])


def shingles(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))
