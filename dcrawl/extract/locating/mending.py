"""Which of a source's selectors or paths have stopped working, and what would read the known values now."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any, NamedTuple

from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.candidates import candidates_for
from dcrawl.extract.locating.judging import KnownField, NothingSound
from dcrawl.extract.locating.known import KnownRow, KnownRows, Pair
from dcrawl.extract.locating.locators import Locator, Rule, Value, comparable, read, row_locators, rows_at
from dcrawl.extract.locating.spots import Fragment

_MOST_PAIRS = 200
_LEAST_PAIRS = 3
_ADVERT = re.compile(r"(?i)sponsor|promo|advert|^ads?$")


class Mend(NamedTuple):
    """What would read something that has stopped working or, without `new`, why nothing would."""

    field: tuple[str, ...]  # its name, after those of the fields that it is nested in; empty for the rows
    new: Rule | Locator | None
    agreeing: int = 0
    compared: int = 0
    reason: str = ""


@dataclass(frozen=True)
class RecordRules:
    """How a source reads its rows from a page or a reply."""

    rows: Locator | None  # None if each page is one row
    rules: tuple[Rule, ...]
    key: str | None = None  # the name of one of the rules


@dataclass
class Diagnosis:
    """All that is broken in a source. It is healthy if there is nothing, and some rows were compared."""

    mends: list[Mend] = field(default_factory=list)
    compared: int = 0  # rows of today that are known ones


class _FoundRows(NamedTuple):
    locator: Locator | None
    rows: list[Fragment]
    pairs: list[Pair]

    @property
    def weight(self) -> float:
        return sum(pair.weight for pair in self.pairs)


def diagnose(
    reading: RecordRules, pages: Sequence[Fragment], known: Sequence[KnownRow], page_size: int, *, by_page: bool = False
) -> Diagnosis:
    """`known` has the newest rows first. `page_size` is how many rows a page used to have."""
    index = KnownRows(known, reading.rules, by_page=by_page)
    present = _rows(reading.rows, pages, index)
    is_scarce = _most_on_a_page(_read_rows(present.rows, reading)) < page_size / 2
    mends = list(_mend_fields(reading, present, index))
    if reading.rows is None or not (mends or is_scarce or not present.pairs):
        return Diagnosis(mends, len(present.pairs))
    best = _best_rows(reading, pages, index, page_size)
    if best and _is_better(best, present):
        compared = min(len(best.rows), len(known))
        mends = [Mend((), best.locator, len(best.pairs), compared), *_mend_fields(reading, best, index)]
        return Diagnosis(mends, len(best.pairs))
    if not present.rows:
        mends = [Mend((), None, reason="it finds nothing, and too few of the known rows are in the newest replies")]
    elif not present.pairs:
        unread = (rule.name for rule in reading.rules if not any(read(row, rule) for row in present.rows))
        usual = (name for name in unread if sum(row.value(name) is not None for row in known) > len(known) / 2)
        mends = [Mend((name,), None, reason="none of the known rows is in the newest replies") for name in usual]
    return Diagnosis(mends, len(present.pairs))


def attach_earlier(reading: RecordRules, pages: Sequence[Fragment], known: Sequence[KnownRow]) -> None:
    """Give each known row the element that it was read from, if some earlier page has that."""
    waiting = {tuple(row.value(rule.name) for rule in reading.rules): row for row in known if not row.before}
    for row in (row for page in pages for row in rows_at(page, reading.rows)):
        if found := waiting.pop(tuple(read(row, rule) for rule in reading.rules), None):
            found.before = row


def _rows(locator: Locator | None, pages: Sequence[Fragment], index: KnownRows) -> _FoundRows:
    rows = [row for page in pages for row in rows_at(page, locator)]
    if locator is None:
        by_url = {row.url: row for row in reversed(index.rows)}
        pairs = [Pair(row, by_url[row.url]) for row in rows if row.url in by_url]
        if len(pairs) >= min(_LEAST_PAIRS, len(index.rows)):
            return _FoundRows(None, rows, pairs)
    return _FoundRows(locator, rows, index.pair(rows))


def _read_rows(rows: list[Fragment], reading: RecordRules) -> list[Fragment]:
    return [row for row in rows if not row.is_html or any(read(row, rule) for rule in reading.rules)]


def _most_on_a_page(rows: list[Fragment]) -> int:
    return max(Counter(row.url for row in rows).values(), default=0)


def _is_better(other: _FoundRows, present: _FoundRows) -> bool:
    """A selector that leaves some known rows out may be meant to."""
    if len(present.pairs) < len(other.pairs) / 2:
        return True
    return present.weight / len(present.pairs) < 0.9 * other.weight / len(other.pairs)


def _best_rows(reading: RecordRules, pages: Sequence[Fragment], index: KnownRows, page_size: int) -> _FoundRows | None:
    distinct: dict[tuple[int, ...], _FoundRows] = {}
    for locator in sorted(row_locators([(page, spot) for page in pages for spot in index.hits(page)]), key=_cost):
        if bool(locator.path) != bool(reading.rows and reading.rows.path):
            continue
        rows = [row for page in pages for row in rows_at(page, locator)]
        same = tuple(id(row.node.root if row.is_html else row.node) for row in rows)
        is_sized = 0.4 * page_size <= _most_on_a_page(rows) <= 20 * page_size + 100
        if same not in distinct and is_sized and not _are_nested(rows):
            distinct[same] = _FoundRows(locator, rows, index.pair(rows))
    sound = [each for each in distinct.values() if len(each.pairs) >= min(_LEAST_PAIRS, len(index.rows))]
    most = max((each.weight for each in sound), default=0)
    finalists = [_without_adverts(each, pages, index) for each in sound if each.weight >= 0.97 * most]
    return min(
        (each for each in finalists if _strays(each, index) <= len(each.pairs)),
        key=lambda each: (_strays(each, index), -_still_working(each, reading), -len(each.pairs), _cost(each.locator)),
        default=None,
    )


def _are_nested(rows: list[Fragment]) -> bool:
    """A few may be, as replies are in comments."""
    elements = {row.node.root for row in rows if row.is_html}
    return sum(not elements.isdisjoint(each.iterancestors()) for each in elements) > len(rows) / 4


def _cost(locator: Locator | None) -> float:
    return locator.cost if locator else 0


def _still_working(found: _FoundRows, reading: RecordRules) -> int:
    return sum(
        any(read(row, rule) == known.value(rule.name) is not None for row, known, _ in found.pairs[:10])
        for rule in reading.rules
    )


def _strays(found: _FoundRows, index: KnownRows) -> int:
    """How many of its rows are no new ones: they stand elsewhere, are made otherwise, or repeat a known row."""
    paired = {id(pair.row) for pair in found.pairs}
    others = [row for row in found.rows if id(row) not in paired]
    if not others or not others[0].is_html:
        return 0
    places = {_place(pair.row) for pair in found.pairs}
    makes = {_make(pair.row) for pair in found.pairs}
    usual = mean(pair.weight for pair in found.pairs)
    return sum(
        _place(row) not in places
        or not any(len(make & _make(row)) > len(make | _make(row)) / 2 for make in makes)
        or max(index.fits(row).values(), default=0) > 0.8 * usual
        for row in others
    )


def _place(row: Fragment) -> tuple[str, ...]:
    return tuple(map(markup.form_of, row.node.root.iterancestors()))[:3]


def _make(row: Fragment) -> frozenset[str]:
    return frozenset([row.node.root.tag, *map(markup.form_of, row.node.root.iterdescendants("*"))])


def _without_adverts(found: _FoundRows, pages: Sequence[Fragment], index: KnownRows) -> _FoundRows:
    if not (found.locator and found.locator.css and found.rows[0].is_html):
        return found
    usual = {name for pair in found.pairs for name in markup.classes_of(pair.row.node.root)}
    marks = {name for row in found.rows for name in markup.classes_of(row.node.root) if _ADVERT.search(name)} - usual
    css = found.locator.css + "".join(f":not(.{name})" for name in sorted(marks))
    return _rows(Locator(css, cost=found.locator.cost + 1), pages, index) if marks else found


def _mend_fields(reading: RecordRules, found: _FoundRows, index: KnownRows) -> Iterator[Mend]:
    """The key is first, since it tells better than the other values which row is which."""
    pairs = _spread(found.pairs)
    for rule in sorted(reading.rules, key=lambda rule: rule.name != reading.key):
        if isinstance(rule, FieldRule) and rule.fields:
            yield from _mend_nested(rule, pairs)
            continue
        mend = _mend_field(KnownField(rule, pairs, reading.rules, is_key=rule.name == reading.key))
        yield from [mend] if mend else ()
        key = mend.new if mend else rule
        if rule.name == reading.key and isinstance(key, Rule) and reading.rows:
            by_key = {row.value(rule.name): row for row in reversed(index.rows) if row.value(rule.name)}
            keyed = [Pair(row, by_key[value]) for row in found.rows if (value := read(row, key)) in by_key]
            pairs = _spread(keyed) if len(keyed) >= len(found.pairs) / 2 else pairs


def _spread(pairs: list[Pair]) -> list[Pair]:
    return pairs[:: -(-len(pairs) // _MOST_PAIRS) or 1]


def _mend_field(known_field: KnownField) -> Mend | None:
    rule = known_field.rule
    values = [read(pair.row, rule) for pair in known_field.pairs]
    if not known_field.filled or (agreement := known_field.agreement(values)) >= 0.8:
        return None
    had = [(value, known) for value, known in zip(values, known_field.known, strict=True) if known is not None]
    lost = sum(value is None for value, _ in had) / len(had)
    is_misread = agreement < 0.5 and (known_field.is_flat(values) or known_field.is_anothers(values)) and len(had) > 2
    is_broken = lost > 0.5 or is_misread
    # Other values from a selector that names its field are the site's news, even if the old ones are still about.
    if not (is_broken or lost > 0.2 or (agreement < 0.5 and (known_field.is_key or _may_slip(rule) or _wraps(had)))):
        return None
    try:
        best = known_field.choose(candidates_for(rule, known_field.pairs))
    except NothingSound as refusal:
        return Mend((rule.name,), None, reason=str(refusal)) if is_broken else None
    if known_field.agreement(best.values) < (agreement + 0.15 if lost > 0.2 else 0.7):
        reason = "nothing in the rows has more of its known values"
        return Mend((rule.name,), None, reason=reason) if is_broken else None
    agreeing = known_field.agreeing(best.values)
    return Mend((rule.name,), best.rule, agreeing, round(agreeing / known_field.agreement(best.values)))


def _may_slip(rule: Rule) -> bool:
    """Whether it goes by tags or positions, so that something else can come to stand in its place."""
    selector = getattr(rule, "css", None) or getattr(rule, "xpath", None)
    if rule.path or not selector:
        return bool(re.search(r"\[-?\d", rule.path or ""))
    return bool(re.search(r":(?:nth|first|last)|\[\d", selector)) or not re.search(r"[.#]\w|\[", selector)


def _wraps(had: Sequence[tuple[Value, Value]]) -> bool:
    """Whether it now reads something larger that has the value inside."""
    return sum(isinstance(known, str) and known in str(value) for value, known in had) >= 0.7 * len(had)


def _mend_nested(rule: FieldRule, pairs: Sequence[Pair]) -> Iterator[Mend]:
    """Each row is a small page, with a listing of its own."""
    pages = [replace(pair.row, url=str(number)) for number, pair in enumerate(pairs)]
    lists: list[list[dict[str, Any]]] = [json.loads(pair.known.values.get(rule.name) or "[]") for pair in pairs]
    if not all(isinstance(each, list) and all(isinstance(item, dict) for item in each) for each in lists):
        return
    known = [KnownRow(_as_stored(values, rule), str(number)) for number, each in enumerate(lists) for values in each]
    if not known:
        return
    reading = RecordRules(Locator(rule.css, path=rule.path, xpath=rule.xpath), rule.fields)
    for mend in diagnose(reading, pages, known, max(map(len, lists)), by_page=True).mends:
        new = mend.new.put_in(rule) if isinstance(mend.new, Locator) else mend.new
        yield mend._replace(field=(rule.name, *mend.field), new=new)


def _as_stored(values: dict[str, Any], rule: FieldRule) -> dict[str, Any]:
    """A value that is JSON itself is text in a column, but not inside another."""
    inner = {each.name for each in rule.fields if each.type == "json"}
    return {
        name: json.dumps(v, ensure_ascii=False) if name in inner and comparable(v) else v for name, v in values.items()
    }
