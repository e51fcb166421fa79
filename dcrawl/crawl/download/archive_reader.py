"""Reading WARC, ARC and WACZ files on this machine. These calls block, so they are made in a thread."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive, ForeignRecord, Position
from dcrawl.spooling.body import Body

RECORDS_A_SCAN = 1000
_STATUS = re.compile(rb"HTTP/[\d.]+[ \t]+([2-9][0-9]{2})")  # An interim reply is passed over when the block is read.
_WRONG_LENGTH = "the record does not have the length that it states"


class FilePlace(NamedTuple):
    """Where a record starts."""

    path: str  # from the job's folder if it is inside that, so that both can be moved
    member: int = 0  # which of a WACZ's WARC files
    offset: int = 0
    inside: int = 0


Listed = tuple[ForeignRecord, str, FilePlace]  # a capture with its HTTP status, or "-"


class Scan(NamedTuple):
    """The captures among some records of a file."""

    captures: list[Listed]
    following: FilePlace | None  # in the same file
    problem: Block | None = None


class LocalArchiveReader:
    """Keeps one file open, since reads mostly follow each other."""

    def __init__(self, base: Path = Path()) -> None:
        self._base = base
        self._open = ExitStack()
        self._current: tuple[FilePlace, ArchiveReader] | None = None
        self._members: list[str] = []
        self._reached = 0

    def close(self) -> None:
        self._current = None
        self._open.close()

    def scan(self, start: FilePlace) -> Scan:
        """The whole captures among the next records, or those before a damaged one."""
        captures: list[Listed] = []
        try:
            with self._reading(start) as reader:
                following, problem = self._list(reader, start, captures)
        except BadArchive as error:
            return Scan(captures, self.next_member(start), Block(error.kind, str(error)))
        return Scan(captures, FilePlace(*start[:2], *following) if following else self.next_member(start), problem)

    def _list(
        self, reader: ArchiveReader, start: FilePlace, captures: list[Listed]
    ) -> tuple[Position | None, Block | None]:
        """Adds to `captures`. Only what follows a record shows its length to be right, so this reads one further."""
        last, position = None, Position(start.offset, start.inside)
        try:
            for count in range(RECORDS_A_SCAN + 1):
                is_between, self._reached = True, -1
                if (found := reader.position()) is None:
                    return None, None
                is_between, position, self._reached = False, found, found.offset
                record = reader.next_record()
                assert record is not None
                if count == RECORDS_A_SCAN:
                    break
                last, status = None, _status_of(record, reader)
                reader.skip_block()
                last = position
                if record.is_of_the_web:
                    captures.append((record, status, FilePlace(*start[:2], *position)))
        except BadArchive as error:
            kind, cause, offset = error.kind, str(error), reader.offset if is_between else position.offset
            if last and kind is BlockerType.MALFORMED and not reader.ended_rightly:
                position, offset, cause = last, last.offset, _WRONG_LENGTH
                captures[:] = [each for each in captures if each[2][2:] != last]
            if following := reader.record_after(position):
                cause = f"{_WRONG_LENGTH if kind is BlockerType.TRUNCATED else cause}; the records after it are read"
                kind = BlockerType.MALFORMED
            return following, Block(kind, f"{self._named(start, offset)}: {cause}")
        return position, None

    def read(self, place: FilePlace, limit: int) -> tuple[ForeignRecord, Body]:
        with self._reading(place) as reader:
            if (record := reader.next_record()) is None:
                raise BadArchive(BlockerType.TRUNCATED, "the file ends before the record")
            return record, reader.block(limit)

    def next_member(self, place: FilePlace) -> FilePlace | None:
        return FilePlace(place.path, place.member + 1) if place.member + 1 < len(self._members) else None

    @contextmanager
    def _reading(self, place: FilePlace) -> Iterator[ArchiveReader]:
        """Raises BadArchive, with the file and offset, for whatever goes wrong."""
        self._reached, reader = place.offset, None
        try:
            if self._current is None or self._current[0][:2] != place[:2]:
                self.close()
                self._current = place, self._reader_for(place)
            reader = self._current[1]
            reader.seek(Position(place.offset, place.inside))
            yield reader
        except (BadArchive, OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, struct.error) as error:
            kind = error.kind if isinstance(error, BadArchive) else BlockerType.MALFORMED
            offset = reader.offset if reader and self._reached < 0 else self._reached
            self.close()
            cause = getattr(error, "strerror", None) or error
            raise BadArchive(kind, f"{self._named(place, offset)}: {cause}") from None

    def _named(self, place: FilePlace, offset: int) -> str:
        member = f" ({self._members[place.member]})" if place.member < len(self._members) else ""
        return f"{Path(place.path).name}{member} at offset {offset}"

    def _reader_for(self, place: FilePlace) -> ArchiveReader:
        self._members = []
        file = self._open.enter_context((self._base / place.path).open("rb"))
        if file.read(2) != b"PK":
            return ArchiveReader(file)
        try:
            package = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise BadArchive(
                BlockerType.TRUNCATED, "the ZIP file lacks its last part, which lists its members"
            ) from None
        self._members = sorted(name for name in package.namelist() if re.search(r"(?i)\.w?arc(?:\.gz)?$", name))
        if place.member >= len(self._members):
            raise BadArchive(BlockerType.MALFORMED, "the ZIP file holds no WARC file")
        member = package.getinfo(self._members[place.member])
        if member.compress_type != zipfile.ZIP_STORED:
            return ArchiveReader(self._open.enter_context(package.open(member)))
        file.seek(member.header_offset + 26)  # `zipfile` can seek in a member only by reading it.
        return ArchiveReader(
            file, member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4))), member.file_size
        )


def _status_of(record: ForeignRecord, reader: ArchiveReader) -> str:
    found = _STATUS.match(reader.start_of_block(40)) if record.type in ("response", "revisit") else None
    code = found[1].decode() if found else "200"
    return "-" if record.type == "revisit" and code == "304" else code
