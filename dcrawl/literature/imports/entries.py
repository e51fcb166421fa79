"""What the readers of all three formats give."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.literature.references.values import line_of

Fields = dict[str, list[str]]  # by tag, as they were written
# What exports put before and between their entries.
_PREAMBLE = re.compile(
    r"(?i)<?\d+\.? ?>?|record #?\d+ of \d+|scopus|%.*|"
    r"(?:provider|database|content|tagformat|encoding|export date|link to [\w ]+|search (?:strategy|history)) ?[:=].*"
)


@dataclass
class FileEntry:
    """One reference in a file."""

    line: int
    fields: Fields = field(default_factory=dict)
    oddity: str | None = None  # what is wrong with it, though it could be read


class BrokenEntry(NamedTuple):
    """What could not be read as a reference. It quotes nothing, since a redaction of its file does not reach it."""

    line: int
    reason: str


def is_preamble(line: str) -> bool:
    return bool(_PREAMBLE.fullmatch(" ".join(line.split())))


def lines_in(text: str) -> list[str]:
    """Joined exports have a byte order mark at each seam, and some programs end a line with two returns."""
    return re.split(r"\r{0,2}\n|\r", text.replace("\ufeff", "").rstrip("\x1a\0"))


def first(fields: Fields, *tags: str) -> str | None:
    return next(iter(every(fields, *tags)), None)


def every(fields: Fields, *tags: str) -> list[str]:
    return [line for tag in tags if tag in fields for value in fields[tag] if (line := line_of(value))]
