"""Any ledger CSV of the D Research format, as a spreadsheet may have saved it: reading, validating and scoring."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from dcrawl.audit.ledger_csv import COLUMNS, Signer
from dcrawl.audit.score import band, score
from dcrawl.enums import AccessMethod, RobotsStatus, SourceType
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.extract.charset import decode
from dcrawl.job.model import Score

MAX_BYTES = 1_000_000_000
HEADERS = (COLUMNS[:14], COLUMNS[:19], COLUMNS, [*COLUMNS, "record_type"])
_HEADER = re.compile(r'(?im)^[ ,;\t|"]*claim[_ ]id[ "]*([,;\t|])')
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
    path: Path
    header: list[str]
    text: str  # from the header on
    separator: str
    first_line: int
    departures: list[str]  # from the format's own way of saving, which other tools may insist on

    @classmethod
    def read(cls, path: Path) -> "LedgerFile":
        raw = _bytes_of(path)
        text, _ = decode(raw, "", markup=False)
        if (found := _HEADER.search(text if "\n" in text else text.replace("\r", "\n"))) is None:
            raise BadLedger(f"{path} has no header row that starts with claim_id")
        own, separator = text[found.start() :].rstrip("\x1a"), found[1]
        typed = next(csv.reader([re.split("[\r\n]", own, maxsplit=1)[0]], delimiter=separator, skipinitialspace=True))
        header = ["_".join(name.lower().split()) for name in typed]
        while not header[-1]:
            header.pop()
        if header not in HEADERS:
            raise BadLedger(f"{path} has the wrong columns: {_misfit(header)}")
        departures = {
            "is not UTF-8 without a byte order mark": text.encode(errors="replace") != raw,
            "is not separated by commas": separator != ",",
            "has lines above its header": found.start() > 0,
            "spells its header otherwise": typed != header,
        }
        first_line = len(text[: found.start()].splitlines()) + 1
        return cls(path, header, own, separator, first_line, [name for name, is_so in departures.items() if is_so])

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each with the line on which it starts. Empty ones are passed over."""
        csv.field_size_limit(MAX_BYTES)
        source = io.StringIO(self.text, newline="")
        reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True, strict=True)
        line, width = self.first_line, len(self.header)
        try:
            for number, typed in enumerate(reader):
                cells = [cell.strip() for cell in typed]
                if number and any(cells):
                    if len(cells) < width or any(cells[width:]):
                        raise csv.Error(f"this row has {len(cells)} cells and the header {width}")
                    yield line, dict(zip(self.header, cells, strict=False))
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise BadLedger(
                f"{self.path}:{line}: {error}; a cell that holds the separator, a line break or a quotation mark "
                "must be quoted, and the quote closed"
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
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadLedger(f"{path} is a spreadsheet's own file; save it as CSV UTF-8")
    return raw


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
