"""What the trees are told about each block: first by the markup and the text, then by the chances of its neighbours."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcrawl.extract.main_content.outline import Numbers, Outline, numbers
from dcrawl.extract.main_content.words import WordScores

Columns = list[NDArray[Any] | float]

_REGIONS = (
    ("nav", "navigation"),
    ("header", "banner"),
    ("footer", "contentinfo"),
    ("aside", "complementary"),
    ("main", "main"),
    ("article", "articleBody"),
    ("form", "search"),
    ("dialog", "dialog"),
    ("li", ""),
    ("figure", ""),
    ("blockquote", ""),
    ("noscript", ""),
    ("section", ""),
    ("details", ""),
    ("td", ""),
)
_OWN_TAGS = {tag: code for code, tag in enumerate("p li dd dt blockquote summary td div figcaption".split(), 1)}
_ENDINGS = {**dict.fromkeys('.。!！”"’)', 4), **dict.fromkeys("?？", 3), **dict.fromkeys(":：", 2), "…": -1}
_NUMBER = re.compile(r"\d+")
_PRICE = re.compile(r"[$€£¥₹] ?\d|\d ?[€$]")


def block_features(outline: Outline) -> Columns:
    """Those that need no weights."""
    return [*_of_text(outline), *_of_markup(outline), *_of_position(outline), *_of_surroundings(outline)]


def _of_text(outline: Outline) -> Columns:
    texts, size = outline.texts, outline.size
    openings = [text[:120] for text in texts]
    seen: Counter[str] = Counter()
    earlier = numbers((seen.update((text,)), seen[text])[1] for text in texts)
    spaces = numbers(text.count(" ") for text in openings) + 1
    descriptions = tuple(each[:40] for each in outline.head.descriptions if len(each) >= 40)
    prices = numbers(bool(_PRICE.search(text)) for text in openings)
    return [
        size,
        outline.kind,
        outline.level,
        outline.link_share,
        numbers(each.links for each in outline.placements),
        numbers(-1 if text.endswith("..") else _ENDINGS.get(text[-1], 0) for text in texts),
        numbers(text.count(". ") for text in texts),
        numbers(text.count(", ") for text in texts) / size,
        numbers(text.count("\n") for text in texts),
        numbers(len(_NUMBER.findall(text)) for text in openings) / spaces,
        numbers(text.istitle() + 2 * text.isupper() - text[0].islower() for text in openings),
        numbers(map(seen.__getitem__, texts)),
        earlier,
        numbers(text.startswith(descriptions) for text in texts),
        prices,
        (outline.sums(prices) / _counts(outline))[outline.ancestors[1]],
        prices.mean(),
        numbers(_inline_kind(each.inline_names) for each in outline.placements),
    ]


def _inline_kind(names: str) -> int:
    first = names.partition(" ")[0]
    return {"button": -2, "label": -2, "em": -1, "small": -1, "": 0, "time": 2, "strong": 3, "b": 3}.get(first, 1)


def _of_markup(outline: Outline) -> Columns:
    tags = np.array([each.tag for each in outline.containers])
    roles = [(place, each.names.split()) for place, each in enumerate(outline.containers) if each.names]
    by_role = {role: number for number, (_, role) in enumerate(_REGIONS) if role}
    marks = np.array([tags == tag for tag, _ in _REGIONS])
    for place, names in roles:
        for role in by_role.keys() & names:
            marks[by_role[role], place] = True
    regions = [outline.inherited(mark) for mark in marks]
    total = outline.prose.sum() + 1
    return [
        *regions,
        *(outline.prose[region > 0].sum() / total for region in regions[4:6]),
        marks[5].sum(),
        outline.inherited(np.ones(len(tags))),
        numbers(each.visibility for each in outline.containers)[outline.own],
        numbers(_OWN_TAGS.get(each.tag, 0) for each in outline.containers)[outline.own],
    ]


def _of_position(outline: Outline) -> Columns:
    order, total = np.arange(outline.count), outline.prose.sum() + 1
    prose_before = np.cumsum(outline.prose) - outline.prose
    title = outline.head.title
    likeness = numbers(
        len(text) / len(title) if 5 < len(text) <= len(title) and text.lower() in title else 0 for text in outline.texts
    )
    top = int(np.argmax(likeness * (1 + (outline.level > 0)) + (outline.level == 1) - outline.link_share / 2))
    holds_top = (outline.start <= top) & (top < outline.end)
    prose = outline.sums(outline.prose)
    # The prose of the smallest container that has both the block and the page's title.
    shared = outline.inherited(np.where(holds_top, prose - prose[outline.parent], 0)) / total + 1
    return [
        order / outline.count,
        prose_before / total,
        total - prose_before,
        order - top,
        prose_before - prose_before[top],
        likeness,
        shared,
        order - outline.heading,
        outline.level[outline.heading],
        outline.link_share[outline.heading],
        total,
        total / outline.size.sum(),
    ]


def _of_surroundings(outline: Outline) -> Columns:
    total, size, counts = outline.prose.sum() + 1, outline.sums(outline.size) + 1, _counts(outline)
    linked = outline.size * outline.link_share
    measures = [
        counts,
        size / counts,
        outline.sums(linked) / size,
        outline.sums(outline.prose) / total,
        outline.sibling_group,
    ]
    group_size, group_count = outline.group_sums(outline.size), outline.group_sums(np.ones(outline.count))
    group_prose = outline.group_sums(outline.prose)
    repeats = outline.inherited(outline.sibling_group > 2)
    return [
        *(measure[ancestor] for ancestor in outline.ancestors for measure in measures),
        group_count,
        group_size / group_count,
        group_prose / total,
        group_prose / (group_prose.max() + 1),
        outline.group_sums(linked) / group_size,
        repeats,
        *(_shifted(values, step) for values in (outline.size, outline.link_share, outline.level) for step in (-1, 1)),
        _around(outline.prose, -5, 0),
        _around(outline.prose, 1, 6),
    ]


def word_features(outline: Outline, scores: WordScores) -> Columns:
    inherited = outline.inherited(scores.containers)
    total = inherited + scores.own + scores.texts
    size = outline.sums(outline.size) + 1
    mean = outline.sums(total * outline.size) / size
    heading_scores = np.where(outline.level > 0, scores.texts, 0)
    after_prose = np.cumsum(outline.prose) > outline.prose.sum() / 4
    return [
        total,
        inherited,
        inherited - np.average(inherited, weights=outline.prose + 1),
        outline.inherited(np.minimum(scores.containers, 0)),
        outline.inherited(np.maximum(scores.containers, 0)),
        scores.own,
        scores.texts,
        heading_scores[outline.heading],
        np.minimum.accumulate(heading_scores * after_prose),
        _shifted(total, -1),
        _shifted(total, 1),
        (outline.sums(scores.texts) / _counts(outline))[outline.ancestors[1]],
        *(mean[ancestor] for ancestor in outline.ancestors[::2]),
        *scores.page_type,
    ]


def context_features(outline: Outline, chances: Numbers) -> Columns:
    """From each block's first chance of being main content."""
    weight = np.sqrt(outline.size)
    weighted, mass = chances * weight, chances * outline.size
    total, held = mass.sum() + 1, outline.sums(mass)
    sums, weights = outline.sums(weighted), outline.sums(weight)
    fit = 2 * held / (outline.sums(outline.size) + total)  # the F1 that a container alone would have
    best = int(np.argmax(fit))
    order = np.arange(outline.count)
    before = np.cumsum(mass) - mass
    section, section_weight = (np.bincount(outline.heading, each)[outline.heading] for each in (weighted, weight))
    is_sure = (chances > 0.7) & (outline.size > 80)
    last_sure = np.maximum.accumulate(np.where(is_sure, order, -1000))
    next_sure = np.minimum.accumulate(np.where(is_sure, order, order[-1] + 1000)[::-1])[::-1]

    def others(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[Any]:
        mean: Numbers = (part - weighted + chances) / (whole - weight + 1)
        return mean

    return [
        chances,
        *(_shifted(chances, step) for step in (-2, -1, 1, 2)),
        *(_around(weighted, *reach) / (_around(weight, *reach) + 1) for reach in ((-4, 0), (1, 5), (-20, 0), (1, 21))),
        *(others(sums[ancestor], weights[ancestor]) for ancestor in outline.ancestors),
        *(held[ancestor] / total for ancestor in outline.ancestors),
        others(outline.group_sums(weighted), outline.group_sums(weight)),
        outline.group_sums(mass) / total,
        others(section, section_weight),
        chances[outline.heading],
        outline.within(best),
        fit[best],
        before / total,
        total - before - mass,
        total,
        (mass * chances).sum() / total,
        order - _shifted(last_sure, -1),
        _shifted(next_sure, 1) - order,
    ]


def as_matrix(columns: Columns, count: int) -> NDArray[np.float32]:
    """A row for each feature."""
    matrix = np.empty((len(columns), count), np.float32)
    for row, column in zip(matrix, columns, strict=True):
        row[:] = column
    return matrix


def _counts(outline: Outline) -> Numbers:
    counts: Numbers = np.maximum(outline.end - outline.start, 1.0)
    return counts


def _shifted(values: NDArray[Any], step: int) -> NDArray[Any]:
    """Each block's neighbour's value; at the page's ends, the last one."""
    return values.take(np.arange(step, len(values) + step), mode="clip")


def _around(values: Numbers, start: int, end: int) -> Numbers:
    """The sum over the blocks from `start` places on, up to `end`."""
    running, order = np.concatenate([[0.0], np.cumsum(values)]), np.arange(len(values))
    sums: Numbers = running.take(order + end, mode="clip") - running.take(order + start, mode="clip")
    return sums
