"""Reading back the record that a row points to. Unlike warcio's reader, this refuses a cut or altered one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from isal import isal_zlib

from dcrawl.paths import is_remote
from dcrawl.protocols.archives.stored import Stored, as_stored, read_stored
from dcrawl.protocols.compression import BadStream, InflateError, unpacked
from dcrawl.protocols.http import MalformedReply
from dcrawl.spooling.body import PIECE_BYTES, Body
from dcrawl.store.warc.writing import digest

_GAP = b"\r\n\r\n"


class BadRecord(Exception):
    """There is no sound record at the place that a row names."""


@dataclass(frozen=True)
class ArchivedRecord:
    """A record as it was read back from the folder's WARC."""

    headers: dict[str, str]
    block: Body

    def stored(self, limit: int) -> Stored:
        try:
            if self.headers.get("WARC-Type") in ("response", "revisit"):
                return read_stored(self.block, limit)
        except (MalformedReply, BadStream) as error:
            raise BadRecord(str(error)) from None
        return as_stored(self.headers.get("Content-Type", ""), self.block)


def read_record(path: Path, offset: int) -> ArchivedRecord:
    unpacker, plain = isal_zlib.decompressobj(31), Body()
    try:
        with cast(Any, path).open("rb", block_size=1 << 17) if is_remote(path) else path.open("rb") as file:
            file.seek(offset)
            while not unpacker.eof:
                if not (piece := file.read(1 << 15)):
                    raise BadRecord("the file ends inside it")
                for part in unpacked(unpacker, piece):
                    plain.write(part)
    except (OSError, ValueError, InflateError) as error:
        raise BadRecord(str(error)) from None
    head = plain.read(0, PIECE_BYTES).partition(_GAP)[0]
    headers = dict(line.partition(": ")[::2] for line in head.decode(errors="replace").split("\r\n")[1:])
    end = max(len(plain) - len(_GAP), 0)
    block = plain.part(len(head) + len(_GAP), end if plain.startswith(_GAP, end) else None)
    if headers.get("Content-Length") != str(len(block)) or headers.get("WARC-Block-Digest") != digest(block.pieces()):
        raise BadRecord("it does not match its length or digest")
    return ArchivedRecord(headers, block)
