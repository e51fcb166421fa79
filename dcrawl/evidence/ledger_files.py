"""Any ledger CSV of the D Research format, as a spreadsheet may have saved it: reading, validating and scoring."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from dcrawl.audit.ledger_csv import COLUMNS, Signer
from dcrawl.audit.score import band, score
from dcrawl.enums import AccessMethod, RobotsStatus, SourceType
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.model import Score
from dcrawl.protocols.decoding import UTF_8, decode
from dcrawl.protocols.delimited import BadRow, DelimitedText
from dcrawl.protocols.media_types import OLE, ZIP, sniff

MAX_BYTES = 1_000_000_000
HEADERS = (COLUMNS[:14], COLUMNS[:19], COLUMNS, [*COLUMNS, "record_type"])
_REQUIRED = ("claim_id", "claim", "source_url", "source_type", "access_method", "confidence")
_CHOICES: dict[str, list[str]] = {
    "source_type": list(SourceType),
    "access_method": list(AccessMethod),
    "contradiction": ["none", "possible", "direct", "unresolved"],
    "confidence": ["high", "medium", "low"],
    "snapshot_status": ["intact", "edited", "deleted", "unknown"],
    "verifiability": ["direct_api", "direct_api_deleted", "archive_snapshot", "screenshot_only", "unverified"],
    "robots_status": list(RobotsStatus),
    "record_type": ["claim", "process", "blocker"],
}
_SPOILED = "; a spreadsheet rewrites dates unless the column is formatted as text"
_FORMS = {
    "date_published": (r"\d{4}(-\d\d){0,2}", "YYYY, YYYY-MM or YYYY-MM-DD" + _SPOILED),
    "date_accessed": (r"\d{4}-\d\d-\d\d", "YYYY-MM-DD" + _SPOILED),
    "archive_url": (r"(?i)https?://\S+", "a URL"),
    "content_hash": (r"[0-9a-fA-F]{64}", "a SHA-256 digest in hex"),
    "license_spdx": (r"[A-Za-z0-9.+-]{1,64}", "an SPDX identifier"),
    "prov_activity_id": (r"\S{1,128}", "up to 128 characters with no white space"),
}


class BadLedger(DcrawlError):
    """The file is there, but is no ledger."""


@dataclass(frozen=True)
class LedgerFile:
    """A ledger's CSV file, with its header found and checked."""

    path: Path
    header: list[str]
    table: DelimitedText  # from the header on
    departures: list[str]  # from the format's own way of saving, which other tools may insist on

    @classmethod
    def read(cls, path: Path) -> "LedgerFile":
        raw = _bytes_of(path)
        text, is_doubtful = decode(raw, markup=False)
        table = DelimitedText.detect(text, _is_header)
        if (found := next((row for row in table.rows(strict=False) if _is_header(row.cells)), None)) is None:
            raise BadLedger(f"{path} has no header row that starts with claim_id")
        header = [_column_name(cell) for cell in found.cells]
        while not header[-1]:
            header.pop()
        if header not in HEADERS:
            raise BadLedger(f"{path} has the wrong columns: {_misfit(header)}")
        departures = {
            "is not UTF-8 without a byte order mark": text.encode(errors="replace") != raw,
            "may have letters that are misread": is_doubtful,
            "is not separated by commas": table.separator != ",",
            "has lines above its header": found.line > 1,
            "spells its header otherwise": found.cells != header,
        }
        return cls(path, header, table.from_line(found.line), [name for name, is_so in departures.items() if is_so])

    @property
    def signature_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.hmac")

    def stated_signature(self) -> list[str]:
        """The words of its signature file, in lower case: a scheme and a digest, if it is sound. Raises OSError."""
        return decode(self.signature_path.read_bytes(), UTF_8).text.lower().split()

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each with the line on which it starts. Empty ones are passed over."""
        width = len(self.header)
        try:
            for line, typed in islice(self.table.rows(), 1, None):
                if any(cells := [cell.strip() for cell in typed]):
                    if len(cells) < width or any(cells[width:]):
                        raise BadRow(line, f"this row has {len(cells)} cells and the header {width}")
                    yield line, dict(zip(self.header, cells, strict=False))
        except BadRow as error:
            raise BadLedger(
                f"{self.path}:{error.line}: {error.reason}; a cell that holds the separator, a line break or a "
                "quotation mark must be quoted, and the quote closed"
            ) from None

    def problems(self) -> Iterator[str]:
        seen: dict[str, int] = {}
        for line, row in self.rows():
            faults = [fault for name, value in row.items() if (fault := _fault(name, value))]
            if row["claim_id"] and (first := seen.setdefault(row["claim_id"], line)) != line:
                faults.append(f'claim_id "{row["claim_id"][:80]}" is also on line {first}')
            yield from (f"{self.path}:{line}: {fault}" for fault in faults)

    def signature(self, key: bytes) -> str:
        signer = Signer(key)
        signer.add(self.header)
        for _, row in self.rows():
            signer.add(row.values())
        return signer.line()

    def scores(self) -> Iterator[dict[str, Any]]:
        """Of a valid ledger. A row with no date of access is scored as of today."""
        tables = Score()
        for _, row in self.rows():
            scores = score(
                tables,
                source_type=SourceType(row["source_type"].lower()),
                url=row["source_url"],
                title=row["source_title"],
                published=row["date_published"],
                accessed=date.fromisoformat(row["date_accessed"]) if row["date_accessed"] else datetime.now(UTC).date(),
                access_method=AccessMethod(row["access_method"].lower()),
                anchor=row["quote_or_anchor"],
                evidence=row["evidence"],
            )
            is_blocker = row.get("record_type", "").lower() == "blocker" or "result=blocked" in row["notes"].split()
            about = {"claim_id": row["claim_id"], "source_url": row["source_url"]}
            yield (
                about | scores._asdict() | {"total": scores.total, "band": "low" if is_blocker else band(scores.total)}
            )


def _bytes_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes")
        raw = path.read_bytes()
    except OSError as error:
        hint = f"; a collection's is {path / 'ledger.csv'}" if path.is_dir() else ""
        raise UsageError(f"{path} cannot be read: {error.strerror}{hint}") from None
    if sniff(raw) in (ZIP, OLE):
        raise BadLedger(f"{path} is a spreadsheet's own file; save it as CSV UTF-8")
    return raw


def _column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and next(filter(None, map(_column_name, cells)), None) == "claim_id"


def _misfit(header: list[str]) -> str:
    for number, (found, wanted) in enumerate(zip(header, HEADERS[-1], strict=False), 1):
        if found != wanted:
            return f'column {number} is "{found[:80]}", and should be "{wanted}"'
    return f"there are {len(header)}, and a ledger has 14, 19, 22 or 23"


def _fault(name: str, value: str) -> str | None:
    if not value:
        return f"{name} is empty" if name in _REQUIRED else None
    if name in _CHOICES and value.lower() not in _CHOICES[name]:
        return f'{name} is "{value[:80]}", and must be one of {", ".join(_CHOICES[name])}'
    if name in _FORMS and not re.fullmatch(_FORMS[name][0], value, re.ASCII):
        return f'{name} is "{value[:80]}", and must be {_FORMS[name][1]}'
    if name.startswith("date_"):
        try:
            date.fromisoformat(f"{value}-01-01"[:10])
        except ValueError:
            return f'{name} is "{value}", which is no day of the calendar'
    return None
