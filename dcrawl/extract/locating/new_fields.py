"""Which of a listing's columns become fields, under which names, and which is the key."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.column_types import are_dates, typed_rule
from dcrawl.extract.locating.columns import ADDRESSES, HEADINGS, IDENTIFIER, ListingColumn, columns_of
from dcrawl.extract.locating.judging import counts_up
from dcrawl.extract.locating.locators import Locator
from dcrawl.extract.locating.spots import Fragment
from dcrawl.tables import RECORD_COLUMNS

_MOST_FIELDS = 12  # but for a table, which has all its columns
_NO_PRICE = re.compile(r"(?i)^[-−–+]|\b(?:save|off|shipping|delivery)\b")
_FILLER = frozenset("data js c o item card product post entry field views wp block elementor text value inner".split())
_RESERVED = frozenset(column.name for column in RECORD_COLUMNS)


def fields_of(rows: Sequence[Fragment]) -> list[tuple[FieldRule, ListingColumn]]:
    """Each rule, with what it reads as text. The title, link, price and image come first, under those names."""
    columns = columns_of(rows)
    texts = [each for each in columns if each.is_text]
    is_table = rows[0].node.root.tag == "tr" and any(each.label for each in texts)
    title = None if is_table else max(filter(_may_be_title, texts), key=_title_marks, default=None)
    links = (each for each in columns if each.spot.part == "::attr(href)" and each.distinct > 0.5)
    roles = {
        "title": title,
        "link": max(links, key=lambda each: (_goes_with(each, title), each.distinct), default=None),
        "price": None if is_table else _price(texts),
        "image": next((each for each in columns if each.element.tag == "img"), None),
    }
    named = {name: column for name, column in roles.items() if column}
    lacks_price = not roles["price"] or len(roles["price"].filled) < 0.9 * len(rows)
    for column in columns:
        if not (is_table or len(named) < _MOST_FIELDS) or any(_repeats(column, each) for each in named.values()):
            continue
        if column.spot.part not in ADDRESSES and (lacks_price or not column.is_money or column.is_former):
            names = list(names_for(column))
            taken = named.keys() | ({"price"} if column.is_former else set())
            numbered = (f"{names[0]}_{number}" for number in count(2))
            named[next(name for name in chain(names[:2], numbered) if name not in taken)] = column
    return [(typed_rule(name, column), column) for name, column in named.items()]


def key_among(fields: Sequence[tuple[FieldRule, ListingColumn]]) -> str | None:
    """A field that every row has its own value of, and that is meant to identify it."""
    unique = [(rule.name, column) for rule, column in fields if column.distinct == 1]
    for name, column in unique:
        if IDENTIFIER.fullmatch(name) and not counts_up(column):
            return name
    for name, column in unique:
        # A parameter that is not needed to tell the rows apart may give the row's place, or the visit.
        links = column.filled
        is_by_path = len({link.partition("?")[0] for link in links}) > 1
        if name == "link" and not any(re.search(r"[?=;]" if is_by_path else r"[&;]", link) for link in links):
            return name
    return next((name for name, _ in unique if IDENTIFIER.fullmatch(name)), None)


def _repeats(column: ListingColumn, other: ListingColumn) -> bool:
    both = [(mine, theirs) for mine, theirs in zip(column.values, other.values, strict=True) if mine]
    if column.element.tag == "td":
        return column is other or (all(mine == theirs for mine, theirs in both) and column.label == other.label)
    is_inside = not (column.spot.part or other.spot.part) and other.element in column.element.iterancestors()
    return is_inside or sum(mine == theirs for mine, theirs in both) >= 0.9 * len(both)


def _may_be_title(column: ListingColumn) -> bool:
    worded = sum(bool(re.search(r"[^\W\d]", value)) for value in column.filled)
    return (
        worded >= 0.8 * len(column.filled)
        and not (column.is_money or column.is_list)
        and column.distinct >= 0.6
        and any(_title_marks(column)[1:3])
    )


def _title_marks(column: ListingColumn) -> tuple[bool, int, bool, float]:
    around = column.around
    words = {word for each in around[:2] for name in markup.names_of(each) for word in markup.words_in(name)[-1:]}
    is_named = not words.isdisjoint(("title", "name", "heading", "headline"))
    marks = 2 * any(each.tag in HEADINGS for each in around) + is_named
    return (
        len(column.filled) >= 0.9 * len(column.values),
        marks,
        any(each.tag == "a" for each in around),
        column.distinct,
    )


def _price(columns: list[ListingColumn]) -> ListingColumn | None:
    """The amount that most rows have, joined by the one that the others have in its place."""
    amounts = [each for each in columns if each.is_money and not any(map(_NO_PRICE.search, each.filled))]
    amounts.sort(key=lambda each: (len(each.filled), not each.is_former, "price" in each.words), reverse=True)
    # A "regular" price is the price, unless a row has a lower one too.
    amounts = [each for each in amounts if not any(_undercuts(other, each) for other in amounts)]
    if not amounts:
        return None
    best = amounts[0]
    for other in amounts[1:]:
        if not any(mine and theirs for mine, theirs in zip(best.values, other.values, strict=True)):
            both = Locator(f"{best.locator.selector}, {other.locator.selector}")
            elements = replace(best.locator, css=f"{best.locator.css}, {other.locator.css}")
            return replace(best, rule=both.put_in(best.rule), locator=elements)
    return best


def _undercuts(lower: ListingColumn, column: ListingColumn) -> bool:
    rows = (row for row in zip(lower.values, column.values, strict=True) if all(row))
    cents = [[int("0" + re.sub(r"[^0-9]", "", str(value))[:18]) for value in row] for row in rows]
    is_lower = any(theirs / 4 < mine < theirs for mine, theirs in cents)
    return is_lower and all(mine <= theirs for mine, theirs in cents) and (column.is_former or "sale" in lower.words)


def _goes_with(link: ListingColumn, title: ListingColumn | None) -> bool:
    if title is None:
        return False
    links = {id(row): element for row, element in link.elements}
    both = [(links[id(row)], element) for row, element in title.elements if id(row) in links]
    return sum(a is b or a in b.iterancestors() or b in a.iterancestors() for a, b in both) > len(link.values) / 2


def names_for(column: ListingColumn) -> Iterator[str]:
    """From its caption, else from its markup."""
    element, attribute = column.element, column.spot.part[7:-1]
    labels = {markup.label_of(each) for _, each in column.elements}
    is_captioned = len(labels) == 1 and (element.tag in ("td", "dd") or column.label.endswith(":"))
    options = [re.findall(r"[^\W_]+", column.label.lower())[:4]] * is_captioned
    options += [["date"]] * (attribute == "datetime" or are_dates(column.filled)) + [markup.words_in(attribute)[1:]]
    for name in (name for each in column.around[:-1][:3] for name in markup.names_of(each)):
        words = markup.words_in(name.rstrip("_").rpartition("__")[2])
        options.append([word for word in words if word not in _FILLER and len(word) > 1][-2:])
    names = dict.fromkeys("_".join(words) for words in options if words) or ["text"]
    return (f"item_{name}" if name in _RESERVED else name for name in names)
