"""What every reader of a file is given, and what it gives back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.tables import FoundTable, TooManyCells
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.items import Block

DEEPEST = 100  # levels of XML elements, RTF groups or parts of a message


class Unreadable(Exception):
    """A file cannot be read; `block` says why."""

    def __init__(self, kind: BlockerType, evidence: str) -> None:
        super().__init__(evidence)
        self.block = Block(kind, evidence)


@dataclass(frozen=True)
class FileRules:
    """What to read from a file, and within which limit."""

    tables: bool = False
    ocr: str | None = None  # Tesseract's name for the languages, if OCR is on
    most_bytes: int = 100_000_000  # to which a file may expand


class SourceText(NamedTuple):
    """The text of a file that is text already."""

    text: str
    media_type: str


@dataclass
class Content:
    """The text, tables and properties of a file."""

    # A format with no pages has one; a mailbox has one for each message.
    pages: list[list[TextBlock]] = field(default_factory=list)
    is_paged: bool = False
    source: SourceText | None = None  # in place of pages
    title: str | None = None
    published: str | None = None
    modified: str | None = None
    authors: list[str] = field(default_factory=list)  # a name each; what names nobody is dropped later
    accounts: list[str] = field(default_factory=list)  # in place of those, and kept as they are
    site_name: str | None = None
    canonical_url: str | None = None
    description: str | None = None
    doi: str | None = None
    language: str | None = None
    tables: list[FoundTable] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    warning: str | None = None
    reserves_tdm: bool = False  # by TDMRep, in its own metadata


def authors_in(written: str | None) -> list[str]:
    """Office programs have one property for all of them. A comma may stand within a name."""
    return [name for each in (written or "").split(";") if (name := each.strip())]


class Budget:
    """A small file can ask for one thing a million times. This holds what it expands to within the limit."""

    def __init__(self, most_bytes: int) -> None:
        self._most = self._left = most_bytes

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Unreadable(BlockerType.TOO_LARGE, f"the file expands past the limit of {self._most:,} bytes")


def too_deep() -> Unreadable:
    return Unreadable(BlockerType.MALFORMED, f"the file is nested more than {DEEPEST} levels deep")


@contextmanager
def damage_named(what: str) -> Iterator[None]:
    """For a library that has no error of its own for damage, and fails in any way."""
    try:
        yield
    except (Unreadable, TooManyCells, MemoryError, RecursionError):
        raise
    except Exception as error:
        cause = error.__cause__ or error
        said = " ".join(str(cause).split())[:200]
        raise Unreadable(BlockerType.MALFORMED, f"{what} is damaged: {said or type(cause).__name__}") from None
