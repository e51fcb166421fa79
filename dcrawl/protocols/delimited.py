"""Delimited text (CSV, TSV and their kin), as services and spreadsheets write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

HEADER_ROWS = 50  # A header is looked for in this many rows, since a title may stand above it.
_SEPARATORS = "\t;,|"  # A comma loses a tie, since it is also a decimal mark.
_STATED = re.compile(r'"?sep=([^"\r\n])"?(?:\r\n?|\n)')
_SAMPLE = 65536  # characters


class BadRow(ValueError):
    """A row that cannot be read for certain."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line, self.reason = line, reason


class Row(NamedTuple):
    """A row's cells, and the line of the text on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class DelimitedText:
    """A text with its separator, whose rows can be read any number of times."""

    text: str
    separator: str
    first_line: int = 1

    @classmethod
    def detect(cls, text: str, is_header: Callable[[list[str]], bool] | None = None) -> "DelimitedText":
        """The separator is what a `sep=` line states, or else gives the widest header, or else the most even rows."""
        text = text.rstrip("\x1a")
        if stated := _STATED.match(text):
            return cls(text[stated.end() :], stated[1], 2)

        def fit(separator: str) -> tuple[int, int]:
            rows = [row.cells for row in cls(text[:_SAMPLE], separator).rows(strict=False)]
            headers = filter(is_header, rows[:HEADER_ROWS]) if is_header else ()
            widths = Counter(len(cells) for cells in rows if len(cells) > 1)
            return max(map(len, headers), default=0), max(widths.values(), default=0)

        return cls(text, max(_SEPARATORS, key=fit))

    def from_line(self, line: int) -> "DelimitedText":
        """Without the lines above one, such as a title, whose quoting then does not matter."""
        above = islice(io.StringIO(self.text, newline=""), line - self.first_line)
        return replace(self, text=self.text[sum(map(len, above)) :], first_line=line)

    def rows(self, *, strict: bool = True, quoted: bool = True) -> Iterator[Row]:
        """Empty ones too. `strict` raises BadRow unless each quoted cell ends where its quote does."""
        csv.field_size_limit(1 << 30)
        source = io.StringIO(self.text, newline="")
        quote = '"' if quoted else None
        reader = csv.reader(source, delimiter=self.separator, quotechar=quote, skipinitialspace=True, strict=strict)
        line = self.first_line
        try:
            for cells in reader:
                yield Row(line, cells)
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise BadRow(line, str(error)) from None
