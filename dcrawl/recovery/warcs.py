"""Mending a WARC file. Its sound records keep their offsets, and tombstones fill the places of the others."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dcrawl.recovery.redactions import Redactions
from dcrawl.recovery.survey.damage import Damage
from dcrawl.store.folder import read_rows
from dcrawl.store.warc.reading import BadRecord, read_record
from dcrawl.store.warc.salvage import LOST, REDACTED, SoundRecord, sound_records
from dcrawl.store.warc.tombstones import SHORTEST, lost_records, tombstone
from dcrawl.tables import DOCUMENTS

_LARGEST_BODY = 1 << 32
_PIECE = 1 << 20


@dataclass
class MendedWarc:
    """What became of one file's records."""

    kept: int = 0
    has_gaps: bool = False
    held_redacted: bool = False  # It was a copy from before a redaction.


def mend_warc(damage: Damage, redactions: Redactions, name: str, path: Path, file: BinaryIO) -> MendedWarc:
    size, result = damage.files[name].size, MendedWarc()
    hashes = _body_hashes(damage, name) if damage.is_strict else None
    with path.open("rb") if path.is_file() else nullcontext() as old:
        for record in sound_records(path, size or None):
            is_redacted, gap = redactions.covers_reply(record.url), record.offset - file.tell()
            result.held_redacted |= is_redacted and record.content_type != REDACTED
            is_sound = hashes is None or _is_proved(path, record, hashes)
            if record.content_type == LOST or 0 < gap < SHORTEST or not (is_sound or is_redacted):
                continue
            if hashes and is_redacted and record.offset in hashes:  # A row must not be left to point to a tombstone.
                continue
            _fill(file, gap, result)
            if is_redacted:
                file.writelines(
                    tombstone(record.headers["WARC-Record-ID"], record.date, record.url or "", record.length)
                )
            else:
                assert old
                old.seek(record.offset)
                file.writelines(_pieces(old, record.length))
            result.kept += 1
    if file.tell() < size or not size:
        result.has_gaps = True
        file.writelines(lost_records(SHORTEST))
    return result


def _fill(file: BinaryIO, length: int, result: MendedWarc) -> None:
    if length:
        file.writelines(lost_records(length))
        result.has_gaps = True


def _pieces(file: BinaryIO, length: int) -> Iterator[bytes]:
    while length and (piece := file.read(min(length, _PIECE))):
        length -= len(piece)
        yield piece


def _body_hashes(damage: Damage, name: str) -> dict[int, tuple[str | None, set[str | None]]]:
    """By offset, what the signed rows say of a file's records: the body's hash, and what its URL may be."""
    hashes = {}
    for table in (each for each in damage.tables if each == DOCUMENTS.name or each.startswith("records/")):
        urls = ("url", "archive_url") if table == DOCUMENTS.name else ("fetched_from",)
        for row in read_rows(damage.parts(table), ("warc_file", "warc_offset", "body_hash", *urls)):
            if row["warc_file"] == name:
                named = {row[column] and row[column].partition("#")[0] for column in urls}
                hashes[row["warc_offset"]] = row["body_hash"], named
    return hashes


def _is_proved(path: Path, record: SoundRecord, hashes: dict[int, tuple[str | None, set[str | None]]]) -> bool:
    """Anyone can give a record the right checksums, so in a signed folder only a signed row can vouch for one."""
    body_hash, urls = hashes.get(record.offset, (None, set()))
    with suppress(BadRecord):
        is_named = body_hash is not None and (record.url or "").partition("#")[0] in urls
        return is_named and read_record(path, record.offset).stored(_LARGEST_BODY).body.sha256() == body_hash
    return False
