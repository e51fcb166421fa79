"""The three formats behind one interface, and telling which a file has."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from dcrawl.literature.imports import bibtex, medline, ris
from dcrawl.literature.imports.entries import BrokenEntry, Fields, FileEntry, is_preamble
from dcrawl.literature.references.reference import Reference
from dcrawl.literature.references.values import is_preprint_server, warnings_in


class ExportFormat(NamedTuple):
    """How one is read."""

    name: str  # as a record's `data` has it
    start: re.Pattern[str]  # the first line of an entry
    entries_in: Callable[[list[str]], Iterator[FileEntry | BrokenEntry]]
    own_id: Callable[[Fields], str | None]
    keywords: Callable[[Fields], list[str]]
    described: Callable[[Fields], Reference]

    def reference_of(self, fields: Fields) -> Reference:
        found = self.described(fields)
        found.is_preprint |= is_preprint_server(found.venue or found.publisher) or "preprint" in found.genre
        found.warnings += warnings_in(found.title, found.genre)
        return found


FORMATS = {
    name: ExportFormat(name, own.START, own.entries_in, own.own_id, own.keywords, own.reference_of)
    for name, own in (("ris", ris), ("medline", medline), ("bibtex", bibtex))
}
_OTHER_EXPORT = re.compile(r"FN (?:Clarivate|Thomson|ISI)|%0 \w|VN  - Ovid")


def format_of(lines: list[str], *, may_be_prose: bool) -> ExportFormat | None:
    """By content, since exports are often misnamed. Notes that merely quote an entry do not start with one."""
    for line in filter(str.strip, lines):
        if found := next((each for each in FORMATS.values() if each.start.fullmatch(line)), None):
            return found
        if may_be_prose and not is_preamble(line):
            break
    return None


def is_other_export(lines: list[str]) -> bool:
    return any(map(_OTHER_EXPORT.match, islice(filter(str.strip, lines), 4)))
