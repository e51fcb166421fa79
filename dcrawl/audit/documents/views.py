"""One stored document as Markdown, and the headings and blocks of its stored text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dcrawl.audit.documents.alignment import relocated
from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.audit.quotes import text_of, url_of
from dcrawl.enums import Flag
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.extract.text.blocks import BlockKind, TextBlock
from dcrawl.extract.text.markdown import markdown_parts
from dcrawl.extract.text.plain import plain_parts, plain_text
from dcrawl.items import Row

_LONGEST_HEADING = 300  # characters; a heading that was never closed holds the rest of its page


class Heading(NamedTuple):
    """A heading, and where its section starts. A place is None if that form of the document lacks the section."""

    level: int
    text: str
    offset: int | None  # in `text`
    markdown_offset: int | None


@dataclass(frozen=True)
class _Reading:
    blocks: list[TextBlock]
    base: str
    problem: str | None = None


class _Written:
    """Blocks as one text, with the place at which each starts."""

    def __init__(self, parts: Iterable[tuple[TextBlock, str, str]]) -> None:
        self.starts: list[tuple[TextBlock, int]] = []
        pieces, length = [], 0
        for block, gap, text in parts:
            self.starts.append((block, length + len(gap)))
            pieces += [gap, text]
            length += len(gap) + len(text)
        self.text = "".join(pieces)

    def headings_in(self, stored: str) -> list[tuple[TextBlock, int | None]]:
        own = [(block, start) for block, start in self.starts if block.kind is BlockKind.HEADING and block.text]
        places = relocated([start for _, start in own], self.text, stored)
        return [(block, place) for (block, _), place in zip(own, places, strict=True)]


class DocumentView:
    """What a row's columns lack is read from its archived body, when it is first asked for."""

    def __init__(self, row: Row, archive: ArchivedDocuments) -> None:
        self.row, self.text, self._archive = row, text_of(row), archive

    @cached_property
    def markdown(self) -> str:
        if stored := self._column:
            return stored
        return self._archive.secrets(self.row).mask(self._as_markdown.text)

    @property
    def plain_markdown(self) -> str:
        """The words of `markdown` without its markup. `text` may differ: it can be older, or a CSV file as it came."""
        return self.text if self._column not in (None, self._as_markdown.text) else self._plain.text

    @property
    def problem(self) -> str | None:
        """Why what has been asked for was made from the stored text, and so lacks headings and links."""
        return self._reading.problem if "_reading" in vars(self) else None

    def sections(self) -> list[Heading]:
        """The headings, with their places in `text` alone."""
        return [
            Heading(block.level, block.text[:_LONGEST_HEADING], offset, None)
            for block, offset in self._plain.headings_in(self.text)
        ]

    def outline(self) -> list[Heading]:
        places = (place for _, place in self._as_markdown.headings_in(self.markdown))
        return [each._replace(markdown_offset=place) for each, place in zip(self.sections(), places, strict=True)]

    def block_starts(self) -> list[int] | None:
        """In `text`. None if that was not written from today's blocks."""
        return [start for _, start in self._plain.starts] if self._plain.text == self.text else None

    @property
    def _column(self) -> str | None:
        return None if "data" in self.row else self.row["markdown"] or None  # A record may have a field of that name.

    @cached_property
    def _plain(self) -> _Written:
        return _Written(plain_parts(self._reading.blocks))

    @cached_property
    def _as_markdown(self) -> _Written:
        return _Written(markdown_parts(self._reading.blocks, self._reading.base))

    @cached_property
    def _reading(self) -> _Reading:
        row, archive, problem = self.row, self._archive, None
        # OCR is slow, and would only give the stored lines again.
        if (self.text or self._column) and "data" not in row and Flag.OCR not in (row["flags"] or ()):
            try:
                blocks, base = archive.blocks(row)
                text = plain_text(blocks)
                if text and (archive.may_replace_text(row, text)):
                    return _Reading(blocks, base)
                problem = "a secret or a pipeline may have changed its text" if text else "its body now gives no text"
            except BodyUnavailable as error:
                problem = str(error)
        return _Reading(line_blocks(self.text), url_of(row), problem)
