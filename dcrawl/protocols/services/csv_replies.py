"""A reply of delimited text, as the list of objects that JSON would have given."""

import re
from dataclasses import replace
from itertools import islice

from dcrawl.protocols.delimited import BadRow, DelimitedText, Row

_LABEL = re.compile(r"\b(?:csv|tsv|(?:comma|tab)-separated)\b", re.IGNORECASE)
_TABS = re.compile(r"tsv|tab-separated", re.IGNORECASE)


class CutRow(BadRow):
    """The text ends inside a row."""


def is_labelled(content_type: str) -> bool:
    return bool(_LABEL.search(content_type))


def looks_delimited(text: str) -> bool:
    """For a reply that does not say what it is: a header of distinct names, and rows that are as wide."""
    rows = [row.cells for row in islice(DelimitedText.detect(text[:65536]).rows(strict=False), 4) if row.cells]
    is_even = len(rows) > 1 and len(set(rows[0])) == len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows)
    return is_even and "\0" not in text[:1000]


def read_table(text: str, content_type: str) -> tuple[list[str], list[dict[str, str]]]:
    """The columns' names, and each row by those. Raises BadRow, since a row of another width has shifted values."""
    table = DelimitedText.detect(text)
    if _TABS.search(content_type):
        table = replace(table, separator="\t")
    elif len(next((row.cells for row in table.rows(strict=False) if row.cells), ())) < 2:
        table = replace(table, separator=",")  # One column, whose values may well have a semicolon.
    header, *rows = _rows(table) or [Row(1, [])]
    names = _distinct(header.cells)
    for row in rows:
        if len(row.cells) < len(names) or any(row.cells[len(names) :]):
            is_cut = row is rows[-1] and len(row.cells) < len(names) and not text.endswith(("\n", "\r"))
            raise (CutRow if is_cut else BadRow)(row.line, f"{len(row.cells)} cells, but the header has {len(names)}")
    return names, [dict(zip(names, row.cells, strict=False)) for row in rows]


def _rows(table: DelimitedText) -> list[Row]:
    try:
        return [row for row in table.rows() if row.cells]
    except BadRow as error:
        if table.separator == "\t":  # Most writers of it quote nothing, so a quote is only a character.
            return [row for row in table.rows(quoted=False) if row.cells]
        raise CutRow(error.line, "a quoted cell is not closed") if "end of data" in error.reason else error from None


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
