"""What every reader of a file is given, and what it gives back."""

import io
import zipfile
from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.tables import FoundTable
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.items import Block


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
    description: str | None = None
    doi: str | None = None
    language: str | None = None
    tables: list[FoundTable] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    warning: str | None = None
    reserves_tdm: bool = False  # by TDMRep, in its own metadata


def open_zip(body: bytes, rules: FileRules) -> zipfile.ZipFile:
    """`zipfile` gives no member more than its stated size, so the sum of those bounds the work."""
    package = zipfile.ZipFile(io.BytesIO(body))
    if (size := sum(member.file_size for member in package.infolist())) > rules.most_bytes:
        raise Unreadable(
            BlockerType.TOO_LARGE, f"the file unpacks to {size:,} bytes, past the limit of {rules.most_bytes:,}"
        )
    if any(member.flag_bits & 1 for member in package.infolist()):
        raise Unreadable(BlockerType.ENCRYPTED, "the file is a ZIP archive with a password")
    return package
