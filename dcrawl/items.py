"""What spiders yield and pipelines complete, and the small values that travel with them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import orjson

from dcrawl.enums import AccessMethod, BlockerType, Change, DuplicateKind, Flag, SkipReason, SourceType

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_T = TypeVar("_T")
Row = dict[str, Any]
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


class DataKey(Generic[_T]):
    """Names a value that a spider keeps with an entry of the queue, and says which type it has."""

    def __init__(self, name: str, kind: type[_T]) -> None:
        self.name = name
        self._kind = kind

    @cached_property
    def adapter(self) -> "TypeAdapter[_T]":
        from pydantic import TypeAdapter  # Extraction processes have no use for it.

        return TypeAdapter(self._kind)


@dataclass(frozen=True, slots=True)
class EntryData:
    """What travels with a link into the queue: what the engine needs to know, and the spider's own values."""

    is_free: bool = False  # No limit holds it back.
    is_held: bool = False  # It is a sitemap, and so not counted, but waits once a limit is reached.
    is_optional: bool = False  # The URL is only a guess, so its absence needs no row.
    is_recheck: bool = False  # No link led to it in this pass, and its own links are not followed.
    is_silent: bool = False  # It stands for no URL, so it gets no row.
    lastmod: str | None = None  # as its sitemap gave it
    pages_in_run: tuple[str, int] | None = None  # a run's id, and the pages that its listing had in that run before it
    requested_url: str | None = None  # whose redirects led to it
    hops: int = 0
    own: Mapping[str, Any] = field(default_factory=dict)  # by the names of their keys, as plain data

    def __bool__(self) -> bool:
        return self is not NO_DATA and self != NO_DATA

    def __contains__(self, key: DataKey[Any]) -> bool:
        return key.name in self.own

    def get(self, key: DataKey[_T]) -> _T | None:
        return self[key] if key.name in self.own else None

    def __getitem__(self, key: DataKey[_T]) -> _T:
        return key.adapter.validate_python(self.own[key.name])

    def having(self, key: DataKey[_T], value: _T) -> "EntryData":
        return replace(self, own={**self.own, key.name: key.adapter.dump_python(value, by_alias=True)})

    def as_json(self) -> dict[str, Any]:
        """One flat object, without what is unset."""
        return {stored: value for stored, name in _STORED_NAMES.items() if (value := getattr(self, name))} | dict(
            self.own
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "EntryData":
        known = {_STORED_NAMES[name]: value for name, value in stored.items() if name in _STORED_NAMES}
        known["pages_in_run"] = tuple(known.get("pages_in_run", ())) or None
        return cls(**known, own={name: value for name, value in stored.items() if name not in _STORED_NAMES})


NO_DATA = EntryData()
_STORED_NAMES = {each.name.removeprefix("is_"): each.name for each in fields(EntryData) if each.name != "own"}


class Link(NamedTuple):
    """A URL to queue or, with `skip`, only to account for."""

    url: str
    key: str
    host: str
    role: Role = Role.LINK
    skip: SkipReason | None = None
    data: EntryData = NO_DATA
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
    """The five axes of a ledger row's score."""

    type: int
    authority: int
    recency: int
    methodology: int
    independence: int

    @property
    def total(self) -> int:
        return sum(self)


@dataclass(frozen=True, eq=False)
class SharedCells:
    """Those that many rows have alike, so that they are checked and encoded once."""

    row: Row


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

    def set_claim(self, own: Row, shared: SharedCells) -> None:
        self.claim = own | shared.row

    def claim_cells(self) -> Row | tuple[Row, SharedCells] | None:
        """`claim`, or the two parts that it is yet to be made of."""
        return self.claim


@dataclass(kw_only=True, slots=True)
class Document(Item):
    """A page or file."""

    requested_url: str
    media_type: str | None = None
    text: str | None = None
    markdown: str | None = None
    language: str | None = None
    page_starts: str | None = None  # These three are JSON.
    tables: str | None = None
    structured: str | None = None
    modified_raw: str | None = None
    authors: list[str] | None = None
    description: str | None = None
    site_name: str | None = None
    canonical_url: str | None = None
    doi: str | None = None
    archived_at: datetime | None = None
    archive_url: str | None = None

    modified: datetime | None = None
    doc_id: str = ""
    duplicate_of: str | None = None
    duplicate_kind: DuplicateKind | None = None
    original_of: list[str] | None = None

    @property
    def is_post(self) -> bool:
        """One that an API gave. It is never a duplicate: the same words from another author are another post."""
        return self.access_method is AccessMethod.PUBLIC_API


@dataclass(kw_only=True, slots=True)
class Record(Item):
    """One row of a listing, a feed or a page."""

    key: str | None
    data: Any
    values: dict[str, Any] = field(default_factory=dict)  # the source's `fields`, typed
    # What must differ for it to count as changed, where that is not all of `data`: JSON, and from dedup on its hash.
    essence: str | None = None
    data_json: str = ""  # `data` as it is stored, from dedup on
    lacks: tuple[str, ...] = ()  # the fields that it was expected to have
    carried: str = ""  # JSON of the `values` that come from an earlier source's row, if any do
    misfits: Mapping[str, str] | None = None  # by field: what came, where that did not fit
    child_table: str | None = None  # such as `orders__lines`, which then stands in place of its source's name

    def encoded_data(self) -> str:
        return canonical_json(self.data)

    def cells(self) -> Row | bytes:
        """`values`, or a JSON object of them that is known to fit the table."""
        return self.values

    def filled_fields(self) -> tuple[str, ...]:
        return filled_in(self.values)

    @property
    def has_data(self) -> bool:
        return self.data_json != "null"


def is_filled(value: Any) -> bool:
    return bool(value) or not (value is None or isinstance(value, str | list | tuple | dict))


def filled_in(values: Row) -> tuple[str, ...]:
    return tuple([name for name, value in values.items() if value or value == 0 or is_filled(value)])


def canonical_json(data: Any) -> str:
    """One spelling for equal data. A lone surrogate, which UTF-8 cannot hold, stays a JSON escape."""
    try:  # orjson is ten times as fast, and writes the same but for very large or small floats.
        quick = orjson.dumps(data, option=_ONLY_PLAIN_DATA)
        if quick.find(b"0.0000") < 0 and not _EXPONENT.search(quick):
            return quick.decode()
    except TypeError:
        pass
    text = json.dumps(data, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=_as_json)
    return text.encode(errors="backslashreplace").decode()


def _as_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date) else str(value)


def with_carried(content: str, carried: str) -> str:
    """A record's carried cells count towards whether it has changed, though they are no part of its `data`."""
    return f"[{content},{carried}]" if carried else content


def lineage_in(doc_id: str) -> str:
    """The part that all of a document's versions share."""
    return doc_id.rpartition("-")[0]
