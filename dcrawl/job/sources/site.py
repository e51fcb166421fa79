"""The keys of a `site` source."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationInfo, field_serializer, field_validator, model_validator

from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.items import canonical_json
from dcrawl.job.sources.actions import Action
from dcrawl.job.sources.base import Counted, DistinctNames, FieldName
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.job.sources.site_fields import HasSelector, SiteField
from dcrawl.job.values import AnyCase, Count, OneOrMore, PageAddress, Regex, Section, Selector, WebAddress
from dcrawl.protocols.archives.wayback import HOME, Wayback
from dcrawl.protocols.post_urls import Platform, known_post
from dcrawl.spooling.lists import in_batches
from dcrawl.tables import Column
from dcrawl.wording import plural

AUTO = "auto"
_MOST_LOOKED_AT = 100  # of its `urls`, for posts
_ADDRESSES: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[WebAddress], OneOrMore])


class FallbackArchive(Section):
    """The web archive in which a site's blocked pages are looked for."""

    provider: Annotated[Literal["wayback"], AnyCase]
    """`wayback`. A bare string in place of the map is this."""
    base_url: WebAddress = HOME
    """Another server, as for an `archive` source."""

    @model_validator(mode="before")
    @classmethod
    def _bare_provider(cls, value: Any) -> Any:
        return {"provider": value} if isinstance(value, str) else value


class SiteSource(SourceWithHeaders):
    """A bounded crawl from seeds and sitemaps."""

    urls: Annotated[list[PageAddress], OneOrMore] = Field(default_factory=list)
    """Where the crawl starts; their hosts are in scope. With `each` and none of these, the inputs are the URLs."""
    sitemaps: Annotated[list[WebAddress], OneOrMore] | Literal["auto"] = Field(default_factory=list)
    """Sitemap URLs, or `auto` for those in robots.txt and `/sitemap.xml`."""
    max_depth: Annotated[int, Field(ge=0, le=1_000_000)] | None = 2
    """Links to follow from a seed or sitemap entry; null for no limit. What lies deeper is skipped, not pending."""
    max_pages: Count | None = 100
    """URLs to request in a run, not counting robots.txt, sitemaps, redirect hops or retries; null for no limit."""
    max_pages_per_host: Count | None = 30
    """The same for each host. This default holds only while `max_pages` is not given."""
    next_page: Selector | None = None
    """Selects a listing's "next" link, which costs no depth and is never taken for a trap."""
    allow: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """If given, a link or sitemap entry is followed only if one of these expressions is found in its URL."""
    deny: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """A link or sitemap entry is not followed if one of these expressions is found in its URL."""
    follow_external: bool = False
    """Follow links to other hosts too."""
    render: Annotated[Literal["auto", "never", "always"], AnyCase] = "auto"
    """`auto` uses a browser for pages that are empty without JavaScript; `always` for every page; `never` for none."""
    actions: list[Action] = Field(default_factory=list)
    """Clicks, scrolls and waits, done in a browser on each page before it is read."""
    walls: Annotated[Literal["report", "keep"], AnyCase] = "report"
    """`keep` stores a wall or error page that came with status 200 as a document, flagged `wall`, not as a blocker."""
    fallback: FallbackArchive | None = None
    """A public archive to look in for a page that is gone or refused."""
    fields: Annotated[dict[FieldName, Annotated[SiteField, HasSelector]], DistinctNames] = Field(default_factory=dict)
    """The columns of `records/<name>`."""
    rows: Selector | None = None
    """Selects the elements that are one record each. Without it, each page is one record."""
    key: str | None = None
    """The field that identifies a record. Without it: the page's URL or, with `rows`, the record's content hash."""

    deletions: bool = False
    """A record that a whole pass no longer has is `deleted`. It needs `key`."""

    @field_validator("deletions")
    @classmethod
    def _needs_key(cls, value: bool, info: ValidationInfo) -> bool:
        if value and not info.data.get("key", True):
            raise ValueError("needs `key`, since without one a record that changes cannot be told from one that goes")
        if value and (each := info.data.get("each")) and not each.is_whole:
            raise ValueError("needs `refresh: all` in `each`, or a pass has only some of the pages")
        return value

    @model_validator(mode="before")
    @classmethod
    def _carries_to_its_own_pages(cls, keys: Any) -> Any:
        """A row's cells are not true of whatever its page links to."""
        each = keys.get("each") if isinstance(keys, dict) else None
        return {"max_depth": 0, **keys} if isinstance(each, dict) and each.get("carry") else keys

    @field_validator("sitemaps", mode="plain")
    @classmethod
    def _sitemaps(cls, value: Any) -> Any:
        """Chosen here rather than by the union, whose errors would name both of its sides."""
        if str(value[0] if isinstance(value, list) and len(value) == 1 else value).lower() == AUTO:
            return AUTO
        if isinstance(value, str) and "." not in value and "/" not in value:
            raise ValueError("must be `auto` or a list of sitemap URLs")
        return _ADDRESSES.validate_python(value)

    @field_serializer("max_pages_per_host")
    def _limit_in_force(self, value: int | None) -> int | None:
        return self.per_host_limit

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

    @field_validator("actions")
    @classmethod
    def _needs_a_browser(cls, value: list[Action], info: ValidationInfo) -> list[Action]:
        if value and info.data.get("render") == "never":
            raise ValueError("needs a browser, which `render: never` rules out")
        return value

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not self.url_templates:
            raise ValueError("needs `urls`, or the addresses of `sitemaps`, to start from")
        return self

    @property
    def named_sitemaps(self) -> list[str]:
        return [] if isinstance(self.sitemaps, str) else self.sitemaps

    @property
    def seed_templates(self) -> list[str]:
        return self.urls or ["{{value}}"] * bool(self.each and not self.named_sitemaps)

    @property
    def warnings(self) -> list[str]:
        """Many a blog has addresses like Lemmy's, so one of those draws a warning only if it is the only one."""
        posts = filter(None, map(known_post, self.urls[:_MOST_LOOKED_AT]))
        post = next((each for each in posts if each.platform is not Platform.LEMMY or len(self.urls) == 1), None)
        if post is None:
            return []
        seems = f"is on {post.site_name}" if post.is_certain else f"looks like a post on {post.site_name}"
        way = "its open API" if post.platform else "a web archive"
        return [
            f"{post.url} {seems}, but is crawled as any site; to get one post through {way}, "
            "use `dcrawl fetch FOLDER URL`, or a source with `kind: post`"
        ]

    @property
    def url_templates(self) -> list[str]:
        return [*self.seed_templates, *self.named_sitemaps]

    @property
    def per_host_limit(self) -> int | None:
        given = self.model_fields_set
        return self.max_pages_per_host if "max_pages_per_host" in given or "max_pages" not in given else None

    @property
    def limits(self) -> dict[str, tuple[Counted, int | None]]:
        return {"max_pages": ("page", self.max_pages), "max_pages_per_host": ("host_page", self.per_host_limit)}

    @property
    def fallback_archive(self) -> Wayback | None:
        return Wayback(self.fallback.base_url) if self.fallback else None

    @property
    def depth_limit(self) -> int | None:
        return self.max_depth

    @property
    def shows_deletions(self) -> bool:
        return self.deletions

    @property
    def pass_scope(self) -> str | None:
        if self.each and self.each.source:
            return None
        keys = self.model_dump(
            mode="json", include={"urls", "sitemaps", "max_depth", "allow", "deny", "follow_external"}
        )
        # Folders hold this hash, of the JSON list of the keys and of all the labels.
        digest = hashlib.sha256(f"[{canonical_json(keys)},[".encode())
        for number, batch in enumerate(
            in_batches(self.each.stated_inputs(datetime.now(UTC).date()) if self.each else ())
        ):
            digest.update(("," * bool(number) + canonical_json([given.label for given in batch])[1:-1]).encode())
        digest.update(b"]]")
        return digest.hexdigest()[:16]

    @property
    def reads_pages(self) -> bool:
        return True

    @property
    def declared_fields(self) -> dict[str, Any]:
        return self.fields

    @property
    def field_rules(self) -> tuple[FieldRule, ...]:
        return tuple(field.rule(name) for name, field in self.fields.items())

    @property
    def columns(self) -> list[Column] | None:
        return super().columns or None

    def _targets(self) -> list[str]:
        starts = [plural(len(self.seed_templates), "URL")] if self.seed_templates else []
        if self.each and not (self.urls or self.sitemaps):
            starts = ["each input's URL"]
        if self.sitemaps:
            starts.append(plural(len(self.named_sitemaps), "sitemap") if self.named_sitemaps else "their sitemaps")
        sites = f" on {plural(len(self.sites), 'site')}" if self.sites else ""
        return [
            f"from {' and '.join(starts)}{sites}",
            "any depth" if self.max_depth is None else f"depth {self.max_depth}",
        ]
