"""The pairs of references that are worth comparing, so that the work grows with their number and not its square."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz

from dcrawl.literature.works import agreement
from dcrawl.literature.works.features import Features

_NEIGHBOURS = 30  # in a block that is sorted by title
_END = 24  # letters of a title


def candidate_pairs(features: Sequence[Features]) -> set[tuple[int, int]]:
    """By their places, the lesser first."""
    pairs = set()
    for keys_of, least_likeness in ((_exact_keys, 0), (_title_keys, 0), (_author_keys, 60)):
        blocks = defaultdict(list)
        for place, each in enumerate(features):
            for key in keys_of(each):
                blocks[key].append(place)
        for block in (each for each in blocks.values() if len(each) > 1):
            block.sort(key=lambda place: _order(features[place]))
            for at, one in enumerate(block, 1):
                for other in block[at : at + _NEIGHBOURS]:
                    if not least_likeness or fuzz.ratio(features[one].title, features[other].title) >= least_likeness:
                        pairs.add((one, other) if one < other else (other, one))
    return pairs


def _order(each: Features) -> tuple[object, ...]:
    return each.title, each.families[:1], each.year, each.volume, each.first_page


def _exact_keys(each: Features) -> Iterator[object]:
    yield from each.ids | each.versions
    if each.address:
        yield each.address, each.title
    if each.first_page:
        yield each.volume or each.year, each.first_page, each.families[:1]
    if each.families and each.issue:
        yield each.families, each.volume, each.issue
    if each.last_page:
        yield each.year, each.volume, each.first_page, each.last_page


def _title_keys(each: Features) -> Iterator[object]:
    """Many titles start or end alike, so each end goes with something else that the two would share."""
    for title in filter(None, (each.title, each.other_title)):
        yield title
        for end in {title[:_END], title[-_END:]}:
            if each.first_page:
                yield end, each.first_page
            if each.families:
                yield end, each.families[0]


def _author_keys(each: Features) -> Iterator[object]:
    if each.families:
        yield each.families[0], each.year
    if len(each.families) > 1:
        yield each.families[1], each.families[-1], each.year


def collective_ids(features: Sequence[Features]) -> set[tuple[str, str]]:
    """The DOIs that three or more unlike titles have, as the abstracts of one supplement may."""
    titles: dict[tuple[str, str], list[Features]] = defaultdict(list)
    for each in features:
        for doi in (identifier for identifier in each.ids if identifier[0] == "doi" and each.title):
            known = titles[doi]
            if len(known) < 3 and not any(_may_be_one(each, other) for other in known):
                known.append(each)
    return {doi for doi, known in titles.items() if len(known) == 3}


def _may_be_one(a: Features, b: Features) -> bool:
    if agreement.titles(a, b) >= agreement.Likeness.PART:
        return True
    return bool(agreement.pages(a, b) and not agreement.is_short(a))
