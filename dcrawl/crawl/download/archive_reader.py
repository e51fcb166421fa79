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

RECORDS_A_SCAN = 1000
_STATUS = re.compile(rb"HTTP/[\d.]+[ \t]+([2-9][0-9]{2})")  # An interim reply is passed over when the block is read.


class FilePlace(NamedTuple):
    """Where a record starts."""

    path: str  # from the job's folder if it is inside that, so that both can be moved
    member: int = 0  # which of a WACZ's WARC files
    offset: int = 0
    inside: int = 0


class Scan(NamedTuple):
    """The captures among some records of a file."""

    captures: list[tuple[ForeignRecord, str, FilePlace]]  # each with its HTTP status, or "-"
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
        """The whole captures among the next records."""
        captures: list[tuple[ForeignRecord, str, FilePlace]] = []
        try:
            with self._reading(start) as reader:
                for _ in range(RECORDS_A_SCAN):
                    self._reached = -1
                    if (position := reader.position()) is None:
                        return Scan(captures, self.next_member(start))
                    self._reached = position.offset
                    record = reader.next_record()
                    assert record is not None
                    status = (
                        _STATUS.match(reader.start_of_block(40)) if record.type in ("response", "revisit") else None
                    )
                    reader.skip_block()
                    if record.is_of_the_web:
                        code = status[1].decode() if status else "200"
                        captures.append(
                            (
                                record,
                                "-" if record.type == "revisit" and code == "304" else code,
                                FilePlace(start.path, start.member, *position),
                            )
                        )
                self._reached = -1
                position = reader.position()
                return Scan(
                    captures, FilePlace(start.path, start.member, *position) if position else self.next_member(start)
                )
        except BadArchive as error:
            return Scan(captures, self.next_member(start), Block(error.kind, str(error)))

    def read(self, place: FilePlace, limit: int) -> tuple[ForeignRecord, bytes]:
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
            member = f" ({self._members[place.member]})" if place.member < len(self._members) else ""
            offset = reader.offset if reader and self._reached < 0 else self._reached
            self.close()
            cause = getattr(error, "strerror", None) or error
            raise BadArchive(kind, f"{Path(place.path).name}{member} at offset {offset}: {cause}") from None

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
