"""The keys of an `api` source."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dcrawl.extract.datasets.listings import ListingRules
from dcrawl.job.sources.auth import Auth
from dcrawl.job.sources.base import DistinctNames, FieldName, ServiceSource, Source
from dcrawl.job.sources.children import Child, ChildSource
from dcrawl.job.sources.faults import Fault
from dcrawl.job.sources.path_fields import PathField, path_rules
from dcrawl.job.values import (
    AnyCase,
    Count,
    DataPath,
    Day,
    Duration,
    HeaderName,
    Name,
    OneOrMore,
    Parameter,
    Regex,
    Seconds,
    Section,
    Stamp,
    Untyped,
    WebAddress,
)
from dcrawl.masking import TOKEN
from dcrawl.protocols.templates import placeholders
from dcrawl.tables import child_name

_PAGINATOR_KEYS = {
    "page": ("param",),
    "offset": ("param",),
    "cursor": ("param", "path", "header", "page_param"),
    "next_url": ("path", "header"),
    "link_header": (),
    "params": ("path",),
}


class Paginate(Section):
    """How a listing leads to its next page."""

    type: Annotated[Literal["page", "offset", "cursor", "next_url", "link_header", "params"], AnyCase]
    """`page`, `offset`, `cursor`, `next_url`, `link_header`, or `params` for an object of parameters."""
    param: str | None = None
    """The parameter that carries the page number, offset or cursor; `page`, `offset` or `cursor` if null."""
    place: Annotated[Literal["query", "body"], AnyCase] = Field("query", alias="in")
    """`body` makes `param` a dotted path in the body."""
    start: Untyped = None
    """The first page number (else 1), offset (else 0) or cursor (else none is sent)."""
    path: DataPath | None = None
    """Where the reply has the next cursor, URL or object."""
    header: HeaderName | None = None
    """The reply's header that has the next cursor or URL, in place of `path`."""
    from_url: bool = False
    """That path gives a URL, of which only the parameter `param` is taken, as the cursor."""
    has_more: DataPath | None = None
    """Where the reply says whether there is another page."""
    ends_on_repeat: bool = False
    """A page with nothing new is the end, and no stall. For a service that has no other sign."""
    page_param: str | None = None
    """The query parameter for page numbers, which take over, from page 2, when a page has records but no cursor."""
    cap: Count | None = None
    """The most records that this paging reaches. A listing with a greater `total` ends there, `truncated`."""

    @property
    def name(self) -> str:
        return self.param or self.type

    @property
    def follows_links(self) -> bool:
        return self.type in ("next_url", "link_header")

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        takes = _PAGINATOR_KEYS[self.type]
        if "path" in takes and not (self.path or self.header):
            needed = "`path` or `header`" if "header" in takes else "`path`"
            raise ValueError(f"of type {self.type} needs {needed}, where the reply gives the next one")
        if self.path and self.header:
            raise ValueError("takes `path` or `header`, not both")
        if self.type == "params" and (self.from_url or not isinstance(self.start, dict | None)):
            raise ValueError("of type params takes no `from_url`, and only a map as `start`")
        for key in ("param", "path", "header", "page_param"):
            if getattr(self, key) and key not in takes:
                raise ValueError(f"of type {self.type} takes no `{key}`")
        if self.type in ("page", "offset") and not str(self.start or 0).isdecimal():
            raise ValueError(f"of type {self.type} needs a whole number as `start`")
        return self


class Incremental(Section):
    """How a listing asks only for what is new."""

    start: Stamp
    """`{{since}}` in the first pass: a day, a time or a whole number. Later values are written in the same style."""
    path: DataPath | None = None
    """`{{since}}` is then the greatest value at this path in the last whole listing; without it, when that began."""
    overlap: Duration = 0
    """Taken off that value, such as `1d`, `6h`, `30m` or `10s`."""


class Split(Section):
    """How a query is narrowed until it is under a service's cap."""

    at: Count
    """The most records that the service gives for one query. A window with a greater `total` is halved."""
    start: Day = "1900-01-01"
    """Where `each` has no dates, the one window runs from this day, or from `{{since}}`, to today."""


class Then(Section):
    """A second request, for the records whose keys a page lists."""

    url: WebAddress
    """Asked once for each page of the listing, with that page's keys, joined by commas, as `{{keys}}`."""
    params: dict[str, Parameter] = Field(default_factory=dict)
    """Its parameters. Those of the listing that hold a secret are added."""
    inherit: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """Other parameters of the listing that are added, such as `email`."""
    records: DataPath = "@"
    """The records in its reply. They are stored in place of the listing's, and `fields` are read from them."""
    key: DataPath | None = None
    """A record's identity."""


class ApiSource(ServiceSource):
    """The records of a JSON, XML or CSV service."""

    default_delay: ClassVar[float | None] = 0.5

    preset: str | None = None
    """A built-in preset's name, or the path of your own. It fills these keys; yours win, and maps merge."""
    base_url: WebAddress | None = None
    """Moves the preset to another host."""
    method: Annotated[Literal["GET", "POST"], BeforeValidator(lambda value: str(value).upper())] = "GET"
    """`GET`, or `POST` for a query that goes in `body`."""
    params: dict[str, Parameter] = Field(default_factory=dict)
    """Query parameters. A list repeats its name, and null removes a preset's."""
    headers: dict[HeaderName, str | None] = Field(default_factory=dict)
    """Request headers. They go only to the origin of `url`."""
    auth: Auth | None = None
    """Gets and renews an access token, which goes only to that origin too."""
    body: Untyped = None
    """Sent as JSON; as a form if `headers` gives that Content-Type; as it is if it is text."""
    records: DataPath = "@"
    """The path to the list of records, or to one record: JMESPath, or XPath where the reply is XML."""
    key: DataPath | None = None
    """The path to a record's identity; its content hash if null."""
    key_suffix: Regex | None = None
    """The end of a key that changes when its record is revised, such as `v[0-9]+`. It is left out of new keys."""
    fields: Annotated[dict[FieldName, PathField | None], DistinctNames] = Field(default_factory=dict)
    """Typed columns beside `data`, which always has the whole record. Null removes a preset's."""
    children: dict[Name, Child] = Field(default_factory=dict)
    """Lists inside each record, each of which becomes the table `records/<source>__<name>`."""
    total: DataPath | None = None
    """The path to the promised count. A listing that ends short of it is `truncated`."""
    total_is_estimate: bool = False
    """The count promises nothing."""
    total_may_move: bool = False
    """A walk by cursor may fall short by as much as the count moved meanwhile. It then warns, and deletes nothing."""
    error: DataPath | None = None
    """The path to an error message. If anything is there, the reply is a blocker, even with status 200."""
    throttled: DataPath | None = None
    """A path that is true when an error means "too fast", whatever its status. The host is paused and asked again."""
    final: DataPath | None = None
    """A path that is true for an error that no wait cures, though it has the status 429 or 5xx."""
    faults: list[Fault] = Field(default_factory=list)
    """What failed replies mean where their status does not say. The first that fits decides."""
    min_timeout: Seconds = 0
    """Seconds that the service may take to answer, whatever `politeness.timeout` says."""
    opt_out: DataPath | None = None
    """The path, in each record, to the names of its author's opt-outs, or to true. See `access.opt_outs`."""
    volatile: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """A record's members, such as a search rank, in which a difference is no change."""
    compare: DataPath | None = None
    """The part of a record's `data` in which alone a difference is a change. A record without it is compared whole."""
    deletions: bool = True
    """A record that a whole listing no longer has is `deleted`. Not for one that shows only the best or newest."""
    paginate: Paginate | None = None
    """How to get the next page."""
    newest_first: bool = False
    """Each later run of a pass also reads what is new at the top of the listing, with a `max_pages` of its own."""
    incremental: Incremental | None = None
    """Makes `{{since}}` advance from pass to pass."""
    split: Split | None = None
    """Gets past a cap on one query's results by halving `{{start}}` to `{{end}}`."""
    then: Then | None = None
    """A second request, for a service that lists ids and gives their records elsewhere."""
    max_pages: Count | None = 50
    """Pages to request for each input in a run; null for no limit."""

    @property
    def url_templates(self) -> list[str]:
        return [self.url, *([self.then.url] if self.then else [])]

    @property
    def templated(self) -> list[Any]:
        return [*self.url_templates, self.params, self.body, self.then and self.then.params]

    @property
    def request(self) -> Any:
        parts = self.model_dump(
            include={"method", "paginate", "incremental", "split", "records"}, exclude_defaults=True
        )
        parts.get("incremental", {}).pop("overlap", None)
        parts.get("paginate", {}).pop("page_param", None)
        return [self.templated, parts]

    @property
    def shows_deletions(self) -> bool:
        """A listing whose dates move on says nothing about what it has left behind."""
        return self.deletions and not self.incremental and "now" not in dict(placeholders(self.templated))

    @property
    def lists_only_newest(self) -> bool:
        return not (self.shows_deletions or self.incremental or (self.each and self.each.source))

    @property
    def written_fields(self) -> list[str]:
        """A preset has some that few records fill."""
        return [] if self.preset else super().written_fields

    def earlier_url(self, url: str) -> str | None:
        inherited = self.then.inherit if self.then else []
        address, _, query = url.partition("?")
        kept = (pair for pair in query.split("&") if pair.partition("=")[0] not in inherited or TOKEN.search(pair))
        return f"{address}?{'&'.join(kept)}" if inherited else None

    @property
    def listing_rules(self) -> ListingRules:
        return replace(
            self.then_rules,
            records=self.records,
            key=self.key,
            fields=() if self.then else path_rules(self.declared_fields),
            children=() if self.then else self.then_rules.children,
            total=self.total,
            pointer=self.paginate.path if self.paginate else None,
            pointer_header=self.paginate.header if self.paginate else None,
            paging=self.paginate.type if self.paginate else None,
            has_more=self.paginate.has_more if self.paginate else None,
            newest=self.incremental.path if self.incremental else None,
            is_paged=bool(self.paginate),
            is_lookup=bool(self.each and not self.paginate and not self.total),
        )

    @property
    def then_rules(self) -> ListingRules:
        own, errors = self.then or self, self.model_dump(include={"error", "throttled", "final", "opt_out"})
        fields, volatile = path_rules(self.declared_fields), frozenset(self.volatile)
        children = tuple(child.rules(name) for name, child in self.children.items())
        return ListingRules(own.records, own.key, fields, volatile, children, is_paged=True, **errors)

    @property
    def secret_holders(self) -> list[Any]:
        return [self.params, self.headers, self.body, self.then and self.then.params]

    @cached_property
    def own_origins(self) -> frozenset[str]:
        return frozenset(self._origins(self.url))

    @cached_property
    def secrets_by_origin(self) -> dict[str, frozenset[str]]:
        """The client's secret is for no origin: only a token request has it."""
        url = self.auth and self.auth.token_url
        issuers = dict.fromkeys(self._origins(url), frozenset(TOKEN.findall(url))) if url else {}
        own = super().secrets_by_origin
        return own | {origin: names | own.get(origin, frozenset()) for origin, names in issuers.items()}

    @property
    def variable_names(self) -> set[str]:
        more = {
            "since": self.incremental,
            "start": self.split,
            "end": self.split,
            "stop": self.split,
            "keys": self.then,
        }
        return super().variable_names | {name for name, giver in more.items() if giver}

    @property
    def declared_fields(self) -> dict[str, Any]:
        return {name: field for name, field in self.fields.items() if field}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        used = {name for name, _ in placeholders([self.url, self.params, self.body])}
        in_body = self.paginate and self.paginate.place == "body"
        mistakes = {
            "has a `body`, which needs `method: POST`": self.body is not None and self.method != "POST",
            "pages `in: body`, which needs a `body` that is a map": in_body and not isinstance(self.body, dict),
            "has `base_url`, which only moves a `preset`; write the whole address in `url`": self.base_url
            and not self.preset,
            "has `incremental`, but no {{since}} in its request": self.incremental
            and not self.split
            and "since" not in used,
            "has `split`, which needs {{start}} and {{end}} in its request; give dates with `each`": self.split
            and not ("start" in used and used & {"end", "stop"}),
            "has `split`, which needs `total`": self.split and not self.total,
            "has `paginate.cap`, which needs `total`": self.paginate and self.paginate.cap and not self.total,
            "has `paginate.page_param`, which needs a cursor in the query": in_body
            and self.paginate
            and self.paginate.page_param,
            "has `newest_first`, which needs `paginate`, and neither `split` nor `then`": self.newest_first
            and (not self.paginate or self.split or self.then),
            "has `key_suffix`, which needs `key`, and no `then`": self.key_suffix and (not self.key or self.then),
            "has {{keys}} outside `then`": "keys" in used,
            "has `then`, which needs the listing's `key`": self.then and not self.key,
            "has `children`, which needs `key`, so that each child can name its parent": self.children
            and not (self.then or self).key,
            "has both `auth` and an Authorization header": self.auth
            and any(name.lower() == "authorization" and value for name, value in self.headers.items()),
            "has `auth`, but `url` names no host to send the token to": self.auth and not self.own_origins,
            "has a placeholder in `headers`, where none is filled": any(placeholders(self.headers)),
        }
        for mistake, is_made in mistakes.items():
            if is_made:
                raise ValueError(mistake)
        return self


def children_of(source: Source) -> list[ChildSource]:
    children = source.children if isinstance(source, ApiSource) else {}
    return [ChildSource.of(child_name(source.name, name), child) for name, child in children.items()]
