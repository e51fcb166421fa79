"""Every record of a folder's WARC files, in order."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dcrawl.errors import StoreError
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive, ForeignRecord
from dcrawl.store.folder import Folder
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.sqlite import snapshot


class Member(NamedTuple):
    """A record, with the place of its gzip member in the file."""

    record: ForeignRecord
    offset: int
    length: int
    start: bytes  # of its block


def warc_lengths(folder: Folder, *, needs_all: bool = True) -> dict[Path, int]:
    """Each WARC file, with its length as of the last checkpoint. A run may be writing past that."""
    if needs_all:
        folder.require_files(WARC_FOLDER)
    with snapshot(folder) as db:
        unclosed = dict(db.execute("SELECT path, size FROM files WHERE sha256 IS NULL").fetchall()) if db else {}
        paths = folder.warcs()
    lengths = {path: unclosed.get(folder.relative(path), path.stat().st_size) for path in paths}
    return {path: length for path, length in lengths.items() if length}


def pieces_of(path: Path, length: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(min(1 << 20, length - file.tell())):
            yield piece


def members(path: Path, length: int, *, whole: tuple[str, ...] = (), start_bytes: int = 0) -> Iterator[Member]:
    """Each comes with the start of its block, or all of it if its type is in `whole`."""
    with path.open("rb") as file:
        reader = ArchiveReader(file, 0, length)
        try:
            while record := reader.next_record():
                start = reader.start_of_block(1 << 40 if record.type in whole else start_bytes)
                following = reader.position()
                offset = record.position.offset
                yield Member(record, offset, (following.offset if following else length) - offset, start)
        except BadArchive as error:
            raise StoreError(f"{path} cannot be read at offset {reader.offset}: {error}") from None
