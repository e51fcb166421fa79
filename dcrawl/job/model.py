"""The keys of a job file. Their descriptions are the manual's."""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, ValidationInfo, field_validator

from dcrawl.enums import SourceType
from dcrawl.errors import UsageError
from dcrawl.extract.files.reading import FileRules
from dcrawl.extract.main_content.reading import ContentRules
from dcrawl.extract.page import PageRules
from dcrawl.job.extract import Extract
from dcrawl.job.job_file import JobFile
from dcrawl.job.notify import Recipient, one_or_more
from dcrawl.job.research import Research
from dcrawl.job.sources.api import children_of
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.expect import Expect
from dcrawl.job.sources.kinds import of_its_kind
from dcrawl.job.values import (
    AnyCase,
    Concurrency,
    Count,
    HostPattern,
    Name,
    Points,
    PositiveSeconds,
    Seconds,
    Section,
    Untyped,
)
from dcrawl.masking import TOKEN, Secrets
from dcrawl.paths import locate
from dcrawl.protocols.addresses import PrivateHosts
from dcrawl.protocols.scope import Scope

_MOST_AUTO_WORKERS = 8
_ALONE: dict[str, Any] = {"webhook": None, "notify": [], "metrics": None, "cluster": None}
_WRITING_SETTINGS = ("FEEDS", "FEED_URI", "ITEM_PIPELINES", "LOG_FILE")


class HostRule(Section):
    """Politeness for some hosts, in place of the job's."""

    delay: Seconds | None = None
    """Replaces `politeness.delay` for these hosts."""
    concurrency_per_host: Concurrency | None = None
    """Replaces `politeness.concurrency_per_host` for these hosts."""


class Politeness(Section):
    """How gently hosts are asked."""

    delay: Seconds = 1.0
    """Least seconds between the starts of two requests to a host. Unless given, it is 0.5 for `api` sources."""
    concurrency_per_host: Concurrency = 1
    """Most requests open on one host."""
    concurrency: Concurrency = 32
    """Most requests open in all, not counting those that a host leaves [unanswered](conduct.md#silent-hosts)."""
    concurrency_per_address: Concurrency | None = 4
    """Most requests open on the hosts that [share an address](conduct.md#shared-addresses); null for no limit."""
    delay_per_address: Seconds = 0
    """Least seconds between the starts of two requests to such hosts."""
    timeout: PositiveSeconds = 30
    """Seconds that a reply may take, or stay silent. Each 50 kB received earns one more second in all."""
    retries: Annotated[int, Field(ge=0, le=100)] = 3
    """Further attempts after a 5xx, 429, network failure or cut reply."""
    backoff: Seconds = 2.0
    """Seconds before the first retry; doubles for each one after."""
    max_wait: Seconds = 300
    """A host that asks for a longer wait than this many seconds is left pending for the next run."""
    hosts: dict[HostPattern, HostRule] = Field(default_factory=dict)
    """Rules by host name or pattern, such as `"*.gov": {delay: 2}`. The most specific match decides."""

    def retry_wait(self, attempts: int) -> float:
        return min(self.backoff * 2.0 ** min(attempts - 1, 64), self.max_wait)

    def for_host(self, host: str, default_delay: float | None = None) -> tuple[float, int]:
        """The job's delay and concurrency for a host."""
        patterns = sorted((p for p in self.hosts if fnmatchcase(host, p)), key=lambda p: (p != host, -len(p)))
        rules = [self.hosts[pattern] for pattern in patterns]
        general = self.delay if default_delay is None or "delay" in self.model_fields_set else default_delay
        delay = next((rule.delay for rule in rules if rule.delay is not None), general)
        return delay, next(filter(None, (rule.concurrency_per_host for rule in rules)), self.concurrency_per_host)


class Checkpoint(Section):
    """How often work is committed."""

    items: Count = 50
    """Commit after this many URLs or rows."""
    seconds: PositiveSeconds = 5
    """Commit at least this often."""


class Limits(Section):
    """Bounds on a run and on each reply."""

    max_seconds: PositiveSeconds | None = None
    """End the run after this long, leaving the rest pending."""
    max_body_bytes: Count = 100_000_000
    """A larger body, on the wire, decompressed or unpacked, is a `too_large` blocker."""
    max_bytes_in_flight: Count = 500_000_000
    """While the bodies that are being received or read have more, besides the largest, the others wait."""
    max_error_rate: Annotated[float, Field(ge=0, le=1)] = 0.2
    """A host is left pending once more than this share of its last 50 URLs failed."""
    max_parse_seconds: PositiveSeconds = 60
    """A page that takes longer to extract is a `processing_error` blocker."""


class Dedup(Section):
    """When a document counts as a duplicate."""

    near: Annotated[float, Field(gt=0, le=1)] | None = 0.8
    """Jaccard similarity of five-word shingles from which a text is a near duplicate; null for exact only."""


class Access(Section):
    """What may be fetched and kept."""

    allow_private: bool = False
    """Fetch from private, loopback and link-local addresses even where the job does not name the host."""
    opt_outs: Annotated[Literal["record", "skip"], AnyCase] = "record"
    """`record` notes a publisher's opt-outs on the document; `skip` makes no rows from such a page."""


class Score(Section):
    """The job's own points for the ledger's scores."""

    type: dict[SourceType, Points] = Field(default_factory=dict)
    """Points by source type, in place of the built-in ones."""
    authority: dict[HostPattern, Points] = Field(default_factory=dict)
    """Points by domain or suffix, such as `example.org` or `gov.vn`, in place of the built-in ones."""
    independence: dict[SourceType, Points] = Field(default_factory=dict)
    """Points by source type, in place of the built-in ones."""


class Cluster(Section):
    """Where a cluster's workers and state are."""

    database: Annotated[str, Field(min_length=1)]
    """A PostgreSQL address, `postgresql://...`. Write `${DCRAWL_DB}` to keep its password out of the outputs."""
    ray: str | None = None
    """The address of a Ray cluster, or `auto` for the one that this machine is part of; null starts a local Ray."""
    workers: Annotated[int, Field(ge=1, le=1000)] = 8
    """Crawl processes. The job's `workers` is then the extraction processes of each, and `auto` is one."""
    lease_seconds: Annotated[float, Field(ge=2, le=3600)] = 15
    """A worker that is silent for this long loses its hosts to the others."""
    dashboard: bool = False
    """Start the dashboard of a local Ray, on 127.0.0.1. It needs `ray[default]`."""


class Job(Section):
    """A validated job file."""

    name: Name
    """Names the job in reports."""
    output: Annotated[str, Field(min_length=1)] | None = None
    """The output folder, relative to the job file, or a URL such as `s3://bucket/news`; `out/<name>` if null."""
    contact: Annotated[str, Field(max_length=200)] | None = None
    """An address or URL, sent in the User-Agent so that a site's operator can reach you."""
    workers: Annotated[int, Field(ge=1, le=256)] | None = Field(default=None, json_schema_extra={"shown": "auto"})
    """Extraction processes; `auto` is one for each core, up to 8."""
    politeness: Politeness = Field(default_factory=Politeness)
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    limits: Limits = Field(default_factory=Limits)
    extract: Extract = Field(default_factory=Extract)
    dedup: Dedup = Field(default_factory=Dedup)
    access: Access = Field(default_factory=Access)
    score: Score = Field(default_factory=Score)
    cluster: Cluster | None = None
    """Shares the work among several processes or machines; see [Cluster](cluster.md)."""
    research: Research | None = None
    """The question that the collection is to answer; see [Evidence](evidence.md#the-plan)."""
    ledger_csv: bool = True
    """Also write the ledger as `ledger.csv`."""
    webhook: Annotated[str, Field(pattern=r"^(https?://\S+|~secret\.\w+~)$")] | None = None
    """A URL that is sent each run's outcome and counts, as JSON. `${NAME}` keeps it out of the outputs."""
    notify: Annotated[list[Recipient], BeforeValidator(one_or_more)] = Field(default_factory=list)
    """Services that are told what changed or broke; see [Monitoring](monitoring.md#notifications)."""
    metrics: Annotated[str, Field(min_length=1)] | None = None
    """A file, relative to the job file, that gets [each run's figures](monitoring.md#metrics) for Prometheus."""
    settings: dict[str, Untyped] = Field(default_factory=dict)
    """Raw Scrapy settings, for experts."""
    sources: list[Annotated[Source, PlainValidator(of_its_kind)]]
    """What to collect, in order. With `research` it may be `[]`, and the pages come by `dcrawl fetch`."""

    _file: JobFile = PrivateAttr(default_factory=lambda: JobFile(""))
    _base: Path = PrivateAttr(Path())
    _folder: Path = PrivateAttr(Path())
    _secrets: Secrets = PrivateAttr(default_factory=Secrets)
    _private_hosts: PrivateHosts | None = PrivateAttr(None)
    _carried_origin: dict[str, Any] | None = PrivateAttr(None)

    @field_validator("sources")
    @classmethod
    def _has_a_purpose(cls, value: list[Source], info: ValidationInfo) -> list[Source]:
        if not (value or info.data.get("research", True)):
            raise ValueError("must not be empty")
        return value

    @field_validator("workers", mode="before")
    @classmethod
    def _auto(cls, value: object) -> object:
        return None if str(value).lower() == "auto" else value

    @field_validator("output")
    @classmethod
    def _one_line(cls, value: str | None) -> str | None:
        if value and not value.isprintable():
            raise ValueError("must be the path or URL of a folder")
        return value

    @field_validator("metrics")
    @classmethod
    def _on_this_machine(cls, value: str | None) -> str | None:
        if value and ("://" in value or not value.isprintable() or value.lower() in ("true", "false")):
            raise ValueError("must be the path of a file, such as dcrawl.prom")
        return value

    def place(self, file: JobFile, base: Path, output_base: Path, secrets: Secrets) -> None:
        """Say where the job came from, and what its secret tokens stand for."""
        self._file, self._base, self._secrets = file, base.resolve(), secrets
        try:
            self._folder = locate(secrets.reveal(self.output or f"out/{self.name}"), output_base)
        except UsageError as error:
            raise UsageError(f"{self.line_of('output')}: {error}") from None

    def distrust_hosts(self, allowed: PrivateHosts) -> None:
        """Say that its addresses are not the user's choice, so that naming a host does not let it be private."""
        self._private_hosts = allowed

    def carry_origin(self, origin: dict[str, Any]) -> None:
        """Have its runs record the file and approval of another job, to whose folder it only adds."""
        self._carried_origin = origin

    def offline(self, folder: Path) -> "Job":
        """The job for a replay, in which nothing is worth waiting for or trying again."""
        politeness = self.politeness.model_copy(update={"retries": 0})
        limits = self.limits.model_copy(update={"max_seconds": None, "max_error_rate": 1.0})
        job = self.model_copy(update=_ALONE | {"politeness": politeness, "limits": limits})
        job._folder = folder
        return job

    def brief(self, folder: Path, rows: int) -> "Job":
        """The job for a sample of some rows, which waits little, judges nothing and writes nowhere else."""
        manners = self.politeness
        unjudged = {"expect": Expect(drift=False)}
        keys = {
            "politeness": manners.model_copy(
                update={"retries": min(manners.retries, 1), "max_wait": min(manners.max_wait, 20)}
            ),
            "limits": self.limits.model_copy(
                update={"max_seconds": 2 * (manners.timeout + rows * max(manners.delay, 1))}
            ),
            "settings": {name: value for name, value in self.settings.items() if name not in _WRITING_SETTINGS},
            "sources": [source.model_copy(update=unjudged) for source in self.sources],
        }
        job = self.model_copy(update=keys | _ALONE | {"workers": 1, "research": None})
        job._folder = folder
        return job

    def as_json(self) -> dict[str, Any]:
        """Every key with its value. Secrets are tokens here, as they are everywhere in a job."""
        sources = [source.model_dump(mode="json", by_alias=True) for source in self.sources]
        return self.model_dump(mode="json", exclude={"sources"}) | {"sources": sources}

    @property
    def table_sources(self) -> list[tuple[int, Source]]:
        """Each source and then its child tables, with the source's place in the job."""
        return [(index, each) for index, source in enumerate(self.sources) for each in (source, *children_of(source))]

    def owner_of(self, table: str) -> Source:
        """The source with this name, or with this child table."""
        return next(self.sources[index] for index, each in self.table_sources if each.name == table)

    def extract_for(self, source: Source) -> Extract:
        return self.extract.overridden_by(source.extract)

    def page_rules(self, source: Source, scope: Scope | None, **more: Any) -> PageRules:
        extract = self.extract_for(source)
        files = FileRules(extract.tables, extract.ocr_language if extract.ocr else None, self.limits.max_body_bytes)
        content = ContentRules(extract.content, tuple(extract.drop), extract.comments)
        has_text = extract.text != "none"
        return PageRules(scope, has_text, extract.markdown, content, structured=extract.structured, files=files, **more)

    def pace_for(self, host: str, visitor: Source | None) -> tuple[float, int]:
        """A host's delay and concurrency: the strictest of the sources that name it, else the visiting source's."""
        sources = [source for source in self.sources if host in source.hosts] or [visitor or self.sources[0]]
        delays, concurrencies = zip(
            *(self.politeness.for_host(host, each.default_delay) for each in sources), strict=True
        )
        own_limits = filter(None, (source.max_connections for source in sources))
        return max(*delays, *(source.min_delay for source in sources)), min([*concurrencies, *own_limits])

    @property
    def file(self) -> JobFile:
        return self._file

    @property
    def base(self) -> Path:
        """The job file's folder, where its own components are looked for."""
        return self._base

    @property
    def origin(self) -> str:
        return self._file.name

    @property
    def written(self) -> Any:
        """The file's own keys and values."""
        return self._file.data

    def line_of(self, *location: str | int) -> str:
        return self._file.place(location)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def metrics_file(self) -> Path:
        return self._base / Path(self._secrets.reveal(self.metrics or "")).expanduser()

    def shown(self, path: Path) -> str:
        """A path in its folder, without any secret that `output` names."""
        return self._secrets.only(TOKEN.findall(self.output or "")).mask(str(path))

    @property
    def secrets(self) -> Secrets:
        return self._secrets

    @property
    def private_hosts(self) -> PrivateHosts | None:
        return self._private_hosts

    @property
    def carried_origin(self) -> dict[str, Any] | None:
        return self._carried_origin

    @property
    def worker_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.workers or (1 if self.cluster else min(cores, _MOST_AUTO_WORKERS))
