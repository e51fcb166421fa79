"""Web archives' indexes: which captures a job wants, the queries for them, and the replies in each of their forms."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.services.replies import NotAsPromised, describe, excerpt, parse_reply
from dcrawl.protocols.urls import key_of, without_route

_COLUMNS = ("urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length")
_ALIASES = {"url": "original", "status": "statuscode", "mime": "mimetype"}
_PERIOD_DIGITS = {"latest": 0, "yearly": 4, "monthly": 6, "all": 14}
_LAST_ROWS = 1000
_REFUSAL = re.compile(rb"[\w.]*AccessControlException[^\n]*")


class Snapshot(NamedTuple):
    """One capture of a URL."""

    url: str
    timestamp: str
    status: str = "200"  # "-" for a revisit
    filename: str = ""
    offset: int = 0
    length: int = 0


@dataclass
class IndexPage:
    """One reply of a CDX index: its captures, and how to ask for the rest."""

    snapshots: list[Snapshot] = field(default_factory=list)
    resume_key: str | None = None
    pages: int | None = None  # in a reply to `showNumPages`
    unresolved: list[Snapshot] = field(default_factory=list)  # revisits of a capture that is not on this page


@dataclass(frozen=True)
class Selection:
    """Which of an archive's captures a source wants."""

    match: str | None = None
    since: str = ""  # the first digits of a timestamp
    until: str = ""
    captures: str = "latest"
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    @property
    def query(self) -> dict[str, str | None]:
        return {"url": self.match, "output": "json", "from": self.since or None, "to": self.until or None}

    @property
    def narrower_query(self) -> dict[str, str | int | None] | None:
        """What makes a Wayback server leave out most rows that cannot be chosen.

        It collapses neighbouring rows whatever their URLs, so there is none for a prefix or a domain.
        """
        if "*" in (self.match or "*") or self.captures == "all":
            return None
        if self.captures == "latest":
            return {"limit": -_LAST_ROWS, "showResumeKey": None}
        return {"filter": "statuscode:(2..|-)", "collapse": f"timestamp:{_PERIOD_DIGITS[self.captures]}"}

    def is_in_time(self, timestamp: str) -> bool:
        return self.since <= timestamp and timestamp[: len(self.until)] <= self.until

    def is_excluded(self, url: str) -> bool:
        is_allowed = not self.allow or any(re.search(pattern, url) for pattern in self.allow)
        return not is_allowed or any(re.search(pattern, url) for pattern in self.deny)

    def matches(self, url: str) -> bool:
        """As a CDX server matches: `*.example.org` is a domain, a last `*` a prefix, and anything else one URL."""
        if self.match is None:
            return True
        name, wanted = url_name(url), url_name(self.match.strip("*").removeprefix("."))
        if self.match.startswith("*."):
            return f".{re.split('[/:?]', name)[0]}".endswith(f".{wanted.partition('/')[0]}")
        if self.match.endswith("*"):
            return f"{name}/".startswith(wanted + "/" * (self.match.endswith("/*") or "/" not in wanted))
        return name == wanted

    def group(self, snapshot: Snapshot) -> str:
        """One capture is taken of each group."""
        return f"{url_name(snapshot.url)} {snapshot.timestamp[: _PERIOD_DIGITS[self.captures]]}"

    def chosen(self, snapshots: Iterable[Snapshot]) -> list[Snapshot]:
        """The last of a URL, or the first of each period, which later captures cannot displace."""
        groups: dict[str, Snapshot] = {}
        for snapshot in snapshots:
            if snapshot.status[0] in "2-" and self.is_in_time(snapshot.timestamp):
                other = groups.setdefault(group := self.group(snapshot), snapshot)
                groups[group] = (max if self.captures == "latest" else min)(
                    other, snapshot, key=lambda each: each.timestamp
                )
        return list(groups.values())


def url_name(url: str) -> str:
    """What the spellings of a URL have in common for an archive: no scheme, `www`, default port or last slash."""
    name = key_of(without_route(url if "://" in url else f"http://{url}")).partition("://")[2]
    return re.sub(r"^www\d*\.|/(?=\?|$)", "", name)


def moment_of(timestamp: str) -> datetime | None:
    try:
        return datetime.strptime(timestamp + "00000101000000"[len(timestamp) :], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None


def timestamp_of(moment: datetime) -> str:
    return f"{moment.year:04}{moment:%m%d%H%M%S}"


def read_index(body: bytes, shared: None = None) -> IndexPage | Block:
    """Text or CDXJ, a JSON table or JSON lines."""
    try:
        return _read_index(body)
    except NotAsPromised as refusal:
        return refusal.block


def _read_index(body: bytes) -> IndexPage:
    if refusal := _REFUSAL.search(body):
        raise NotAsPromised(BlockerType.FORBIDDEN, f"the archive withholds this site: {excerpt(refusal[0])}")
    if not body.lstrip().startswith((b"[", b"{", b"<")):
        return _read_text(body.decode(errors="replace"))
    document = parse_reply(body, "").document
    if isinstance(document, dict) and type(document.get("pages")) is int:
        return IndexPage(pages=document["pages"])
    rows = document if isinstance(document, list) else [document]
    if not rows or not all(isinstance(row, list) for row in rows):
        return _page_of(rows)
    has_key = len(rows) > 1 and rows[-2] == [] and len(rows[-1]) == 1
    listed = (row for row in rows[1 : -2 if has_key else None] if row)
    named = (dict(zip(map(str, rows[0]), row, strict=False)) for row in listed)
    return _page_of(named, str(rows[-1][0]) if has_key else None)


def _read_text(text: str) -> IndexPage:
    listed, _, key = text.replace("\r\n", "\n").rstrip().rpartition("\n\n")
    if " " in key:
        listed, key = text, ""
    elif not listed and key and not text.startswith("\n"):
        if key.isdecimal():
            return IndexPage(pages=int(key))
        listed, key = key, ""
    return _page_of((_fields(line) for line in listed.splitlines() if line.strip()), key.strip() or None)


def _fields(line: str) -> dict[str, Any]:
    words = line.split(" ")
    if len(words) > 2 and words[2].startswith("{"):
        try:
            return {"timestamp": words[1], **json.loads(line.split(" ", 2)[2])}
        except (ValueError, RecursionError):
            words = []
    return dict(zip(_COLUMNS, words, strict=False)) if len(words) >= len(_COLUMNS) else {"line": line}


def _page_of(rows: Iterable[Any], resume_key: str | None = None) -> IndexPage:
    """A revisit has no status of its own, so one of an error page would pass for a success."""
    page, statuses = IndexPage(resume_key=resume_key), dict[tuple[str, str], str]()
    for row in rows:
        snapshot = _snapshot(row)
        content = (snapshot.url, str(row.get("digest")))
        if snapshot.status != "-":
            statuses[content] = snapshot.status
        elif not row.get("digest") or content not in statuses:
            page.unresolved.append(snapshot)
        elif not statuses[content].startswith("2"):
            snapshot = snapshot._replace(status=statuses[content])
        page.snapshots.append(snapshot)
    return page


def _snapshot(row: Any) -> Snapshot:
    fields = {_ALIASES.get(name, name): str(value) for name, value in row.items()} if isinstance(row, dict) else {}
    if not fields.get("original") or not re.fullmatch(r"[0-9]{4,17}", fields.get("timestamp", "")):
        raise NotAsPromised(BlockerType.MALFORMED, f"the reply is no list of captures: {describe(row)}")
    offset, length = (
        int(text) if re.fullmatch(r"[0-9]{1,18}", text := fields.get(name, "")) else 0 for name in ("offset", "length")
    )
    status = fields.get("statuscode") or "-"
    return Snapshot(fields["original"], fields["timestamp"][:14], status, fields.get("filename", ""), offset, length)
