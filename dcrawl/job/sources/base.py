"""What every kind of source has."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_serializer, model_validator

from dcrawl import masking
from dcrawl.enums import FieldType, SourceType
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import canonical_json
from dcrawl.job.each import Each, Input, by_origin
from dcrawl.job.extract import Extract
from dcrawl.job.sources.expect import Expect, Remedies
from dcrawl.job.values import (
    AnyCase,
    Concurrency,
    Count,
    License,
    LocaleName,
    Name,
    Regex,
    Seconds,
    Section,
    WebAddress,
)
from dcrawl.protocols import templates, urls
from dcrawl.protocols.archives.wayback import Wayback
from dcrawl.tables import DOCUMENTS, RECORD_COLUMNS, Column, Table, records_table
from dcrawl.wording import plural

Counted = Literal["page", "host_page", "input_page", "record"]
_LIMIT_WORDS = {
    "page": ("page", "a run"),
    "host_page": ("page", "a host"),
    "input_page": ("page", "a listing in a run"),
    "record": ("record", "a run"),
}
_DATES = ("start", "end", "stop", "since", "now")
_NEEDS = {
    "value": "`each`",
    "values": "`each`",
    "start": "`each.dates`",
    "end": "`each.dates`",
    "stop": "`each.dates`",
    "since": "`incremental`",
}


def check_field_name(name: str) -> str:
    if not name or len(name) > 100 or not name.isprintable():
        raise ValueError("must be 1 to 100 printable characters")
    if name.lower() in {column.name for column in RECORD_COLUMNS}:
        raise ValueError(f'is the name of a built-in column; call the field something else, such as "item_{name}"')
    return name


def _distinct_in_any_case(fields: dict[str, Any]) -> dict[str, Any]:
    if len({name.lower() for name in fields}) < len(fields):
        raise ValueError("has two names that differ only in case, which SQL engines take for one column")
    return fields


FieldName = Annotated[str, AfterValidator(check_field_name)]
DistinctNames = AfterValidator(_distinct_in_any_case)


class BaseField(Section):
    """What every field of a record has."""

    locator: ClassVar[str]  # the key that a bare string stands for

    type: Annotated[FieldType, AnyCase] = FieldType.STRING
    """`string`, `int`, `float`, `bool`, `date`, `timestamp`, `json`, `url`, or `list` for every match as text."""
    regex: Regex | None = None
    """Keeps only the first group of this expression, or its whole match."""
    locale: LocaleName | None = None
    """The style of numbers and dates, such as `de` for `1.299,00`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_locator(cls, value: Any) -> Any:
        return {cls.locator: value} if isinstance(value, str) else value

    @property
    def origin(self) -> str:
        """Where it is read from, for its column's description."""
        return f"`{getattr(self, self.locator)}`"


class Source(Section):
    """One thing that a job collects. Each kind has a subclass."""

    default_delay: ClassVar[float | None] = None  # in place of the job's default

    remedies: ClassVar[Remedies] = Remedies()

    name: Name
    """Unique in the job."""
    kind: Annotated[str, AnyCase]
    """What it collects, and so which other keys it takes."""
    each: Each | None = None
    """Runs the source once for each input."""
    expect: Expect = Field(default_factory=Expect)
    """What its records must be like."""
    extract: Extract | None = None
    """Keys that take the place of the job's `extract`, for this source's pages and files."""
    source_type: Annotated[SourceType | None, AnyCase] = None
    """The ledger's `source_type` for its rows; inferred if null."""
    license: License | None = None
    """SPDX identifier for rows that state no licence."""
    min_delay: Seconds = 0
    """The service's own rate limit: least seconds between requests to its hosts, whatever `politeness` says."""
    max_connections: Concurrency | None = None
    """The service's own limit on open requests, likewise."""

    @property
    def url_templates(self) -> list[str]:
        """The addresses that the source itself names."""
        raise NotImplementedError

    @property
    def templated(self) -> list[Any]:
        """Every value in which placeholders are filled."""
        return list(self.url_templates)

    @property
    def request(self) -> Any:
        """All that decides what the source is given for an input, and in what order."""
        return self.templated

    @cached_property
    def request_hash(self) -> str:
        """Names the request. A cursor, a watermark or a finished input means nothing to a different one."""
        return text_hash(canonical_json(self.request))[:12]

    @property
    def variable_names(self) -> set[str]:
        inputs = {"value", "values", *(("start", "end", "stop") if self.each.dates else ())} if self.each else set()
        return {"now", *inputs}

    @property
    def declared_fields(self) -> dict[str, Any]:
        return {}

    @property
    def columns(self) -> list[Column] | None:
        """The fields of its records table; None if it has no such table."""
        fields = self.declared_fields.items()
        return [Column(name, field.type, f"Read from {field.origin}.") for name, field in fields] + self.carried_columns

    @property
    def warnings(self) -> list[str]:
        """What its keys suggest was meant otherwise. Each of its runs gives these."""
        return []

    @property
    def carried_columns(self) -> list[Column]:
        return self.each.carried_columns if self.each else []

    @property
    def tables(self) -> list[Table]:
        """Those to which it adds its own rows."""
        records = [] if self.columns is None else [records_table(self.name, self.columns)]
        return records + [DOCUMENTS] * self.reads_pages

    @property
    def shape(self) -> dict[str, Any]:
        """What cannot change once the source has rows, or old and new rows would mean different things."""
        fields = {name: f.model_dump(mode="json", exclude_defaults=True) for name, f in self.declared_fields.items()}
        return {"kind": self.kind, "key": getattr(self, "key", None), "fields": fields}

    @property
    def checked_fields(self) -> list[str] | None:
        """Those that `expect` is about, with `key` if no field stands for that. None if a record may have any."""
        names = [column.name for column in self.columns or () if column not in self.carried_columns]
        key = getattr(self, "key", None)
        return names + list(self.nested_fields) + ["key"] * bool(key and key not in names)

    @property
    def nested_fields(self) -> dict[str, list[str]]:
        """The fields within fields, by names such as `sizes.left`, each with the names that lead to it."""
        found = [([name], field) for name, field in self.declared_fields.items()]
        for names, field in found:
            found += (([*names, name], inner) for name, inner in getattr(field, "fields", {}).items())
        return {".".join(names): names for names, _ in found if len(names) > 1}

    @property
    def written_fields(self) -> list[str]:
        """Those that the job itself gives, of which each should match sooner or later."""
        return [*self.declared_fields, *self.nested_fields]

    @property
    def shows_deletions(self) -> bool:
        """Whether a record that a whole pass lacks is deleted."""
        return False

    @property
    def lists_only_newest(self) -> bool:
        """Whether a record that one pass was given may be out of reach in the next."""
        return False

    @property
    def pass_scope(self) -> str | None:
        """Names what it is asked for, if each pass with that name should find about as many records."""
        return None

    @property
    def depth_limit(self) -> int | None:
        return None

    @property
    def limits(self) -> dict[str, tuple[Counted, int | None]]:
        """Each limit on a run, by its key: what it counts, and how many."""
        return {}

    @property
    def reads_pages(self) -> bool:
        return False

    def describe(self) -> str:
        """What it will collect and within which limits, in a line."""
        parts = [self.kind, *self._targets()]
        if self.each and self.each.source:
            again = f" and again after {self.each.refresh}" if self.each.max_age else ""
            parts.append(f"for each {'row' if self.each.is_whole else 'new row'} of {self.each.source}{again}")
        elif self.each:
            parts.append(f"for {plural(sum(1 for _ in self.each.stated_inputs(datetime.now(UTC).date())), 'input')}")
        limits = [
            f"up to {plural(most, _LIMIT_WORDS[counted][0])} {_LIMIT_WORDS[counted][1]}"
            for counted, most in self.limits.values()
            if most
        ]
        parts += limits or ["no page limit"] * bool(self.limits)
        if self.columns and self.kind != "files":
            parts.append(f"records with {plural(len(self.columns), 'field')}")
        return ", ".join(parts)

    def _targets(self) -> list[str]:
        return [plural(len(self.url_templates), "URL")]

    def earlier_url(self, url: str) -> str | None:
        """How an earlier dcrawl may have asked for the same, by which a replay finds its reply."""
        return None

    def is_invited_to(self, origin: str) -> bool:
        """Whether the service's terms take the place of an origin's robots.txt."""
        return False

    def address(self, template: str, variables: templates.Variables) -> str:
        """A value from another source's rows is a whole URL only if it has a scheme: `report.pdf` is no host."""
        if self.each and self.each.source and templates.PLACEHOLDER.fullmatch(template):
            return templates.fill_text(template, variables)
        return templates.fill_url(template, variables)

    @property
    def secret_holders(self) -> list[Any]:
        """What is sent to every origin of the source, besides the URL."""
        return []

    @cached_property
    def secrets_by_origin(self) -> dict[str, frozenset[str]]:
        """Each origin that the job itself names, with the secrets that were written for it."""
        shared = frozenset(masking.TOKEN.findall(str(self.secret_holders)))
        origins: dict[str, frozenset[str]] = {}
        for template in self.url_templates:
            names = shared | frozenset(masking.TOKEN.findall(template))
            for origin in self._origins(template):
                origins[origin] = origins.get(origin, frozenset()) | names
        return origins

    @cached_property
    def secrets_by_host(self) -> dict[str, frozenset[str]]:
        """The same by host, for those that have any."""
        hosts: dict[str, frozenset[str]] = {}
        for origin, names in self.secrets_by_origin.items():
            if names:
                host = urls.host_of(origin)
                hosts[host] = hosts.get(host, frozenset()) | names
        return hosts

    @cached_property
    def hosts(self) -> frozenset[str]:
        return frozenset(map(urls.host_of, self.secrets_by_origin))

    @cached_property
    def sites(self) -> frozenset[str]:
        return frozenset(map(urls.site_of, self.hosts))

    @property
    def robots_agent(self) -> str | None:
        """Another name that it goes by, whose rules in robots.txt hold besides dcrawl's."""
        return None

    @property
    def fallback_archive(self) -> Wayback | None:
        return None

    @property
    def archive_sites(self) -> frozenset[str]:
        archive = self.fallback_archive
        return frozenset([urls.site_of(urls.host_of(archive.base))] if archive else ())

    def _origins(self, template: str) -> Iterator[str]:
        """A host that comes from another source's rows is a server's word, not the job's."""
        start = re.match(r"(?:https?://)?(?:\{\{[^{}]*\}\}|[^/?#])*", template)
        head, now = start[0] if start else template, datetime.now(UTC)
        varies = self.each and templates.PLACEHOLDER.search(head)
        for given in by_origin(self.each.stated_inputs(now.date())) if self.each and varies else [Input()]:
            variables = dict.fromkeys(_DATES, now) | given.variables
            if found := urls.resolve(templates.fill_url(head, variables)):
                yield urls.origin_of(found.url)

    @field_serializer("extract")
    def _only_its_own_keys(self, extract: Extract | None) -> dict[str, Any] | None:
        return extract.model_dump(mode="json", exclude_unset=True) if extract else None

    @model_validator(mode="after")
    def _extracts_from_what_it_has(self) -> Self:
        if self.extract and self.extract.model_fields_set and not self.reads_pages:
            raise ValueError("has `extract`, which is about pages and files, but collects none")
        return self

    @model_validator(mode="after")
    def _expects_what_it_has(self) -> Self:
        if self.columns is None and "expect" in self.model_fields_set:
            raise ValueError("has `expect`, which is about records, but no `fields` to make any of")
        fields, children = self.checked_fields, getattr(self, "children", {})
        known = [*(fields or ()), *(f"{name}.{field}" for name, child in children.items() for field in child.fields)]
        for key in ("required", "optional") if fields is not None else ():
            if unknown := [name for name in getattr(self.expect, key) if name not in known]:
                raise ValueError(
                    f'has "{unknown[0]}" in `expect.{key}`, but its fields are {", ".join(known) or "none"}'
                )
        return self

    @model_validator(mode="after")
    def _placeholders_can_be_filled(self) -> Self:
        used = list(templates.placeholders(self.templated))
        for name, form in used:
            if name not in self.variable_names:
                known = ", ".join(sorted(self.variable_names))
                raise ValueError(
                    f"has {{{{{name}}}}}, "
                    + (f"which needs {_NEEDS[name]}" if name in _NEEDS else f"but has only {known}")
                )
            if form and name == "value":
                raise ValueError("gives {{value}} a format, which only dates and {{values}} take")
        if self.each and not {name for name, _ in used} & {"value", "values", "start", "end", "stop"}:
            raise ValueError("has `each`, but no {{value}} or {{start}}, so every input would make the same request")
        return self


class ServiceSource(Source):
    """A source that talks to one endpoint that is meant for programs."""

    url: WebAddress
    """The endpoint."""
    max_pages: Count | None = None
    """Pages to request for each input in a run; the next run goes on from there."""
    max_records: Count | None = None
    """Records to read in a run; the next run goes on from there."""
    robots: Annotated[Literal["obey", "not_applicable"], AnyCase] = "obey"
    """`not_applicable` is for a service whose terms invite clients though its robots.txt keeps crawlers out."""
    terms: WebAddress | None = None
    """The address of those terms. `robots: not_applicable` needs it."""

    @property
    def url_templates(self) -> list[str]:
        return [self.url]

    @property
    def limits(self) -> dict[str, tuple[Counted, int | None]]:
        return {"max_pages": ("input_page", self.max_pages), "max_records": ("record", self.max_records)}

    def _targets(self) -> list[str]:
        return [self.url]

    def is_invited_to(self, origin: str) -> bool:
        return self.robots != "obey" and origin in self.secrets_by_origin

    @model_validator(mode="after")
    def _invited(self) -> Self:
        if self.robots != "obey" and not self.terms:
            raise ValueError(
                "has `robots: not_applicable`, which needs `terms`: the URL of the terms that invite API clients"
            )
        return self
