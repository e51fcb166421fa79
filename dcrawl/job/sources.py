"""The keys of each kind of source."""

from collections import defaultdict
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from dcrawl import masking
from dcrawl.job.values import AnyCase, Count, Css, License, LocaleName, Name, OneOrMore, Regex, Section, WebAddress
from dcrawl.protocols.urls import host_of, origin_of, site_of
from dcrawl.tables import RECORD_COLUMNS, Column
from dcrawl.vocabulary import FieldType, SourceType

AUTO = "auto"


def _field_name(name: str) -> str:
    if not name or len(name) > 100 or not name.isprintable():
        raise ValueError("must be 1 to 100 printable characters")
    if name.lower() in {column.name for column in RECORD_COLUMNS}:
        raise ValueError(f'is the name of a built-in column; call the field something else, such as "item_{name}"')
    return name


class SiteField(Section):
    css: Css
    """Selects the value: an element's text, `::text` or `::attr(name)`. A bare string in place of the map is this."""
    type: Annotated[FieldType, AnyCase] = FieldType.STRING
    """`string`, `int`, `float`, `bool`, `date`, `timestamp` or `json` for the first match; `list` for all."""
    regex: Regex | None = None
    """Keeps only the first group of this expression, or its whole match."""
    locale: LocaleName | None = None
    """The style of numbers and dates, such as `de` for `1.299,00`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_selector(cls, value: Any) -> Any:
        return {"css": value} if isinstance(value, str) else value


class SiteSource(Section):
    name: Name
    """Unique in the job."""
    kind: Annotated[Literal["site"], AnyCase]
    """`site`."""
    source_type: Annotated[SourceType | None, AnyCase] = None
    """The ledger's `source_type` for its rows; inferred if null."""
    license: License | None = None
    """SPDX identifier for pages that state no licence."""
    urls: Annotated[list[WebAddress], OneOrMore] = Field(default_factory=list)
    """Where the crawl starts. Their hosts, with or without `www`, are in scope."""
    sitemaps: Annotated[list[WebAddress], OneOrMore] | Literal["auto"] = Field(default_factory=list)
    """Sitemap URLs, or `auto` for those in robots.txt and `/sitemap.xml`."""
    max_depth: Annotated[int, Field(ge=0, le=1_000_000)] | None = 2
    """Links to follow from a seed or sitemap entry; null for no limit. What lies deeper is skipped, not pending."""
    max_pages: Count | None = 100
    """URLs to request in a run, not counting robots.txt, sitemaps, redirect hops or retries; null for no limit."""
    max_pages_per_host: Count | None = 30
    """The same for each host. This default holds only while `max_pages` is not given."""
    next_page: Css | None = None
    """Selects a listing's "next" link, which costs no depth and is never taken for a trap."""
    allow: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """If given, a link or sitemap entry is followed only if one of these expressions is found in its URL."""
    deny: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """A link or sitemap entry is not followed if one of these expressions is found in its URL."""
    follow_external: bool = False
    """Follow links to other hosts too."""
    render: Annotated[Literal["auto", "never"], AnyCase] = "auto"
    """`auto` makes a page that is empty without JavaScript a `needs_browser` blocker; `never` keeps it as served."""
    fields: dict[Annotated[str, AfterValidator(_field_name)], SiteField] = Field(default_factory=dict)
    """The columns of `records/<name>`."""
    rows: Css | None = None
    """Selects the elements that are one record each. Without it, each page is one record."""
    key: str | None = None
    """The field that identifies a record. Without it: the page's URL or, with `rows`, the record's content hash."""

    @field_validator("sitemaps", mode="plain")
    @classmethod
    def _sitemaps(cls, value: Any) -> Any:
        """Chosen here rather than by the union, whose errors would name both of its sides."""
        if str(value[0] if isinstance(value, list) and len(value) == 1 else value).lower() == AUTO:
            return AUTO
        if isinstance(value, str) and "." not in value and "/" not in value:
            raise ValueError("must be `auto` or a list of sitemap URLs")
        return _Addresses.validate_python(value)

    @field_serializer("max_pages_per_host")
    def _limit_in_force(self, value: int | None) -> int | None:
        return self.per_host_limit

    @field_validator("fields")
    @classmethod
    def _distinct_in_any_case(cls, fields: dict[str, SiteField]) -> dict[str, SiteField]:
        if len({name.lower() for name in fields}) < len(fields):
            raise ValueError("has two names that differ only in case, which SQL engines take for one column")
        return fields

    @field_validator("rows", "key")
    @classmethod
    def _needs_fields(cls, value: str | None, info: ValidationInfo) -> str | None:
        fields = info.data.get("fields")
        if value is None or fields is None:
            return value
        if not fields:
            raise ValueError("needs `fields`, which say what to read from each record")
        if info.field_name == "key" and value not in fields:
            raise ValueError(f"must be one of the fields ({', '.join(fields)})")
        return value

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not self.addresses:
            raise ValueError("needs `urls`, or the addresses of `sitemaps`, to start from")
        return self

    @property
    def named_sitemaps(self) -> list[str]:
        return [] if isinstance(self.sitemaps, str) else self.sitemaps

    @property
    def addresses(self) -> list[str]:
        """Every URL that the source itself names."""
        return [*self.urls, *self.named_sitemaps]

    @property
    def sites(self) -> frozenset[str]:
        return frozenset(site_of(host_of(url)) for url in self.addresses)

    @property
    def secrets_by_origin(self) -> dict[str, frozenset[str]]:
        """The secrets that may be sent to each origin: those written in its own URLs."""
        names: dict[str, frozenset[str]] = defaultdict(frozenset)
        for url in self.addresses:
            names[origin_of(url)] |= frozenset(masking.TOKEN.findall(url))
        return dict(names)

    @property
    def per_host_limit(self) -> int | None:
        given = self.model_fields_set
        return self.max_pages_per_host if "max_pages_per_host" in given or "max_pages" not in given else None

    @property
    def columns(self) -> list[Column]:
        return [Column(name, field.type, f"Read from `{field.css}`.") for name, field in self.fields.items()]

    @property
    def shape(self) -> dict[str, Any]:
        """What cannot change once the source has rows, or old and new rows would mean different things."""
        fields = {name: field.model_dump(mode="json", exclude_defaults=True) for name, field in self.fields.items()}
        return {"kind": self.kind, "key": self.key, "fields": fields}


_Addresses: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[WebAddress], OneOrMore])

Source = SiteSource
