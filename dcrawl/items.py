"""What spiders yield and pipelines complete, and the small values that travel with them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum, auto
from typing import Any, NamedTuple

import orjson

from dcrawl.enums import AccessMethod, BlockerType, Change, DuplicateKind, Flag, SkipReason, SourceType

Row = dict[str, Any]
FREE = "free"  # in a link's data: no limit holds it back
SILENT = "silent"  # likewise: it stands for no URL, so it gets no row
LOCAL = "(files)"  # the host of work that needs no request
_ONLY_PLAIN_DATA = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_EXPONENT = re.compile(rb"e[-+0-9](?<=[0-9]e.)[0-9]*(?:[],}]|$)")


def is_local(host: str) -> bool:
    """A cluster shares such work out under several names that begin alike."""
    return host.startswith(LOCAL)


class Role(Enum):
    """Why a URL is wanted. It sets the URL's place in the queue and which limits apply to it."""

    LISTED = auto()
    LINK = auto()
    SITEMAP_ENTRY = auto()
    NEXT_PAGE = auto()
    SITEMAP = auto()
    CONTINUATION = auto()  # a listing's next request, which goes first, before its cursor can expire


class Link(NamedTuple):
    """A URL to queue or, with `skip`, only to account for."""

    url: str
    key: str
    host: str
    role: Role = Role.LINK
    skip: SkipReason | None = None
    data: dict[str, Any] | None = None
    input: str | None = None  # if None, that of the page on which it was found
    priority: int = 0


@dataclass(frozen=True, slots=True)
class Block:
    """Why a URL could not be had, and what showed it."""

    type: BlockerType
    evidence: str


class Capture(NamedTuple):
    """Where and when a reply was archived."""

    warc_file: str
    warc_offset: int
    fetched_at: datetime
    body_hash: str | None = None
    redacted: bool = False
    record_id: str = ""


class Scores(NamedTuple):
    type: int
    authority: int
    recency: int
    methodology: int
    independence: int

    @property
    def total(self) -> int:
        return sum(self)


@dataclass(kw_only=True, slots=True)
class Item:
    """What documents and records share. A spider gives the first group of fields; the pipelines add the rest."""

    url: str
    capture: Capture
    title: str | None = None
    published_raw: str | None = None
    license: str | None = None
    opt_outs: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    access_method: AccessMethod = AccessMethod.FETCH
    deleted: bool = False
    input: str | None = None  # if None, that of its request

    published: datetime | None = None
    published_date: str | None = None  # YYYY, YYYY-MM or YYYY-MM-DD: as exact as the source was
    content_hash: str | None = None
    version: int = 0
    change: Change | None = None
    source_type: SourceType = SourceType.UNKNOWN
    scores: Scores | None = None
    claim: Row | None = None
    claim_json: bytes | None = None  # more cells of `claim`, where only dcrawl's own pipelines will see the item


@dataclass(kw_only=True, slots=True)
class Document(Item):
    requested_url: str
    media_type: str | None = None
    text: str | None = None
    language: str | None = None
    page_starts: str | None = None  # These three are JSON.
    tables: str | None = None
    structured: str | None = None
    archived_at: datetime | None = None
    archive_url: str | None = None

    doc_id: str = ""
    duplicate_of: str | None = None
    duplicate_kind: DuplicateKind | None = None


@dataclass(kw_only=True, slots=True)
class Record(Item):
    key: str | None
    data: Any
    values: dict[str, Any] = field(default_factory=dict)  # the source's `fields`, typed
    essence: str | None = None  # what must differ for it to count as changed, where that is not all of `data`

    # An extraction process gives these in place of `data` and `values`. Otherwise the dedup pipeline sets the first.
    data_json: str = ""
    values_json: bytes | None = None

    @property
    def has_data(self) -> bool:
        return self.data_json != "null"


def canonical_json(data: Any) -> str:
    """One spelling for equal data. A lone surrogate, which UTF-8 cannot hold, stays a JSON escape."""
    with suppress(TypeError):  # orjson is ten times as fast, and writes the same but for very large or small floats.
        quick = orjson.dumps(data, option=_ONLY_PLAIN_DATA)
        if b"0.0000" not in quick and not _EXPONENT.search(quick):
            return quick.decode()
    text = json.dumps(data, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=_as_json)
    return text.encode(errors="backslashreplace").decode()


def _as_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date) else str(value)
