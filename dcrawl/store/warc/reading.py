"""Reading back the record that a row points to. Unlike warcio's reader, this refuses a cut or altered one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from isal import isal_zlib

from dcrawl.paths import is_remote
from dcrawl.protocols.archives.stored import Stored, as_stored, read_stored
from dcrawl.protocols.compression import BadStream, InflateError
from dcrawl.protocols.http import MalformedReply
from dcrawl.store.warc.writing import digest


class BadRecord(Exception):
    """There is no sound record at the place that a row names."""


@dataclass(frozen=True)
class ArchivedRecord:
    """A record as it was read back from the folder's WARC."""

    headers: dict[str, str]
    block: bytes

    def stored(self, limit: int) -> Stored:
        try:
            if self.headers.get("WARC-Type") in ("response", "revisit"):
                return read_stored(self.block, limit)
        except (MalformedReply, BadStream) as error:
            raise BadRecord(str(error)) from None
        return as_stored(self.headers.get("Content-Type", ""), self.block)


def read_record(path: Path, offset: int) -> ArchivedRecord:
    unpacker, plain = isal_zlib.decompressobj(31), bytearray()
    try:
        with cast(Any, path).open("rb", block_size=1 << 17) if is_remote(path) else path.open("rb") as file:
            file.seek(offset)
            while not unpacker.eof:
                if not (piece := file.read(1 << 15)):
                    raise BadRecord("the file ends inside it")
                plain += unpacker.decompress(piece)
    except (OSError, ValueError, InflateError) as error:
        raise BadRecord(str(error)) from None
    head, _, rest = bytes(plain).partition(b"\r\n\r\n")
    headers = dict(line.partition(": ")[::2] for line in head.decode(errors="replace").split("\r\n")[1:])
    block = rest.removesuffix(b"\r\n\r\n")
    if headers.get("Content-Length") != str(len(block)) or headers.get("WARC-Block-Digest") != digest(block):
        raise BadRecord("it does not match its length or digest")
    return ArchivedRecord(headers, block)
