"""Writing WARC 1.1 files.

Records are framed here rather than by warcio, which rewrites the HTTP headers that it is given.
"""

import base64
import hashlib
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import BinaryIO

from isal import isal_zlib

from dcrawl.protocols.archives.stored import FRAMED_DIGEST
from dcrawl.spooling.body import PIECE_BYTES, Body
from dcrawl.spooling.files import SpoolError
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.layout import warc_name
from dcrawl.store.signatures import file_subject
from dcrawl.store.state.database import Database
from dcrawl.version import VERSION

ROTATE_BYTES = 1_000_000_000
_CHUNKED = re.compile(rb"(?im)^transfer-encoding[ \t]*:[^\n]*chunked")
_LINE_BREAK = re.compile(r"[\r\n]+")


def digest(pieces: Iterable[bytes]) -> str:
    """SHA-1 in base 32 is what WARC tools and CDX indexes expect. Rows and manifests use SHA-256."""
    state = hashlib.sha1(usedforsecurity=False)
    for piece in pieces:
        state.update(piece)
    return "sha1:" + base64.b32encode(state.digest()).decode()


def warc_fields(values: Mapping[str, object]) -> bytes:
    lines = [f"{name}: {value}" for name, value in values.items()]
    return "".join([f"{line if line.isprintable() else _LINE_BREAK.sub(' ', line)}\r\n" for line in lines]).encode()


@dataclass
class WarcRecord:
    """A record that is to be written."""

    type: str
    date: datetime
    content_type: str
    head: bytes  # The block is `head` and then `payload`; only a reply or a file has the second.
    payload: Body | None = None
    headers: dict[str, str] = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"<urn:uuid:{uuid.uuid4()}>")

    @cached_property
    def payload_digest(self) -> str:
        return digest(self.payload.pieces() if self.payload else ())

    @property
    def stamp(self) -> str:
        return self.date.isoformat(timespec="microseconds")[:26] + "Z"

    def gzipped(self) -> Iterator[bytes]:
        payload = self.payload or Body()
        # The standard leaves chunk framing out of the payload digest, and warcio fails a record unless it is in. Only
        # a record without that field is right for both. pywb then computes ours, and finds a revisit's body by it.
        digest_field = FRAMED_DIGEST if payload and _CHUNKED.search(self.head) else "WARC-Payload-Digest"
        headers = {
            "WARC-Type": self.type,
            "WARC-Record-ID": self.id,
            "WARC-Date": self.stamp,
            **self.headers,
            "WARC-Block-Digest": digest(chain([self.head], payload.pieces())),
            **({} if self.payload is None else {digest_field: self.payload_digest}),
            "Content-Type": self.content_type,
            "Content-Length": len(self.head) + len(payload),
        }
        packer = isal_zlib.compressobj(1, wbits=31)
        yield packer.compress(b"WARC/1.1\r\n%b\r\n%b" % (warc_fields(headers), self.head))
        yield from map(packer.compress, payload.pieces())
        yield packer.compress(b"\r\n\r\n") + packer.flush()


class Warc(ABC):
    """Appends to one file at a time."""

    def __init__(self, db: Database, run_id: str) -> None:
        self._db = db
        self._run_id = run_id
        self._path = ""
        self._size = 0

    def append(self, *records: WarcRecord) -> tuple[str, int]:
        """Write records side by side, and return the file and offset of the first."""
        if self._is_full():
            self.finish()
        if not self._path:
            self._start()
        offset = self._size
        self._write_records(*records)
        return self._path, offset

    @abstractmethod
    def sync(self) -> None:
        """Make what was written as durable as the next commit."""

    @abstractmethod
    def finish(self) -> None:
        """Close the file for good, as of the next commit."""

    def make_readable(self) -> None:  # noqa: B027
        """See that what is committed can be read in the folder."""

    def abandon(self) -> None:
        self._path, self._size = "", 0

    def _start(self) -> None:
        self._path = warc_name(self._run_id, self._db.file_number(self._run_id, is_warc=True))
        self._open()
        about = {"software": f"dcrawl/{VERSION}", "format": "WARC File Format 1.1", "isPartOf": self._run_id}
        info = WarcRecord("warcinfo", datetime.now(UTC), "application/warc-fields", warc_fields(about))
        info.headers["WARC-Filename"] = self._path.rpartition("/")[2]
        self._write_records(info)

    def _write_records(self, *records: WarcRecord) -> None:
        """After any failure nothing more is committed, as the file may end inside a record."""
        packed = b""
        try:
            for piece in chain.from_iterable(record.gzipped() for record in records):
                if len(packed := packed + piece) >= PIECE_BYTES:
                    self._write(packed)
                    packed = b""
        except SpoolError as error:
            raise self._db.fail(str(error)) from error
        self._write(packed)

    def _open(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _is_full(self) -> bool: ...

    @abstractmethod
    def _write(self, data: bytes) -> None: ...


class WarcWriter(Warc):
    """Writes in place. A file is registered before it exists, so recovery knows each one that it may cut."""

    def __init__(self, folder: Folder, db: Database, run_id: str, checkpoint: Callable[[], None]) -> None:
        super().__init__(db, run_id)
        self._folder = folder
        self._checkpoint = checkpoint
        self._file: BinaryIO | None = None
        self._synced = 0
        self._hash = hashlib.sha256()

    def sync(self) -> None:
        if self._file and self._size > self._synced:
            os.fsync(self._file.fileno())
            self._db.execute("UPDATE files SET size = ? WHERE path = ?", self._size, self._path)
            self._synced = self._size

    def finish(self) -> None:
        if self._file:
            self.sync()
            self._db.record_file(self._path, self._run_id, self._size, self._hash.hexdigest())
            self.abandon()

    def abandon(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._synced, self._hash = None, 0, hashlib.sha256()
        super().abandon()

    def _is_full(self) -> bool:
        return self._size >= ROTATE_BYTES

    def _open(self) -> None:
        self._db.record_file(self._path, self._run_id, 0, None)
        self._checkpoint()
        path = self._folder.root / self._path
        files.make_folder(path.parent)
        self._file = path.open("xb", buffering=0)
        files.sync(path.parent)

    def _write(self, data: bytes) -> None:
        assert self._file is not None
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._size += len(data)
        self._hash.update(data)


def recover_warcs(folder: Folder, db: Database) -> int:
    """Cut each unclosed file back to its committed length and close it. Returns the bytes removed."""
    removed = 0
    for name, run_id, length in db.execute("SELECT path, run, size FROM files WHERE sha256 IS NULL").fetchall():
        if not (name.startswith(f"warc/{run_id}-") and db.signatures.holds(file_subject(name), run_id, None)):
            raise db.fail(f"{folder.state} has a record of {name} that no run made; restore the folder from a copy")
        path = folder.root / name
        size = path.stat().st_size if path.exists() else 0
        if size < length or folder.manifest(run_id).exists():
            raise db.fail(
                f"{path} and {folder.state} are from different moments, as in a copy made during a run; "
                "restore the whole folder from a copy made between runs, or run `dcrawl recover`"
            )
        removed += size - length
        if length:
            os.truncate(path, length)
            files.sync(path)
            db.record_file(name, run_id, length, files.sha256_of(path))
            continue
        if path.exists():
            path.unlink()
            files.sync(path.parent)
        db.execute("DELETE FROM files WHERE path = ?", name)
    return removed
