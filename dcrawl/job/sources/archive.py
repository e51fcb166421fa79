"""The keys of an `archive` source."""

import glob
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from dcrawl.extract.dates import read_date
from dcrawl.job.sources.base import Counted, Source
from dcrawl.job.values import AnyCase, Count, OneOrMore, Regex, WebAddress
from dcrawl.protocols.archives import wayback
from dcrawl.protocols.archives.cdx import Selection, moment_of, timestamp_of
from dcrawl.protocols.templates import PLACEHOLDER, Variables, fill_text
from dcrawl.tables import Column
from dcrawl.wording import plural

COMMON_CRAWL_INDEX, COMMON_CRAWL_DATA = "https://index.commoncrawl.org", "https://data.commoncrawl.org"


def _digits(text: str) -> str:
    """A year, month, day or time as the start of a timestamp."""
    if re.fullmatch(r"[0-9]{4}(?:[0-9]{2}){0,5}", text) and moment_of(text):
        return text
    if (moment := read_date(text)) is None:
        raise ValueError("must be a year, month, day or time, such as 2020, 2020-01 or 2020-01-31")
    return timestamp_of(moment.time) if moment.time and ":" in text else moment.date.replace("-", "")


def _period(text: str) -> str:
    return text if PLACEHOLDER.search(text) else _digits(text)


Period = Annotated[str, AfterValidator(_period)]


class ArchiveSource(Source):
    """Pages as a web archive holds them."""

    provider: Annotated[Literal["wayback", "commoncrawl", "files"], AnyCase]
    """`wayback` (also pywb and other CDX servers), `commoncrawl` or `files`."""
    match: str | None = None
    """One URL, a prefix such as `example.org/news/*`, or a domain such as `*.example.org`. Optional for `files`."""
    since: Period | None = Field(None, alias="from")
    """The first year, month, day or time of capture."""
    until: Period | None = None
    """The last, inclusive."""
    captures: Annotated[Literal["latest", "yearly", "monthly", "all"], AnyCase] = "latest"
    """Of each URL: `latest`, the first of each period (`yearly`, `monthly`), or `all`, the default for `files`."""
    allow: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """If given, a capture is read only if one of these expressions is found in its URL."""
    deny: Annotated[list[Regex], OneOrMore] = Field(default_factory=list)
    """A capture is not read if one of these expressions is found in its URL."""
    base_url: WebAddress | None = None
    """Another server for the provider. For pywb, the collection's address, such as `http://localhost:8080/news`."""
    paths: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """For `files`: WARC, ARC or WACZ files, or folders of them, relative to the job file. `*` and `**` match many."""
    max_pages: Count | None = 100
    """Captures to read in a run; null, as is the default for `files`, for no limit."""

    _files: list[Path] = PrivateAttr(default_factory=list)
    _base: Path = PrivateAttr(default_factory=Path)

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_files(cls, value: Any) -> Any:
        is_files = isinstance(value, dict) and str(value.get("provider")).strip().lower() == "files"
        return {"captures": "all", "max_pages": None, **value} if is_files else value

    @model_validator(mode="after")
    def _fits_its_provider(self, info: ValidationInfo) -> Self:
        is_files = self.provider == "files"
        if is_files != bool(self.paths) or (is_files and self.base_url):
            raise ValueError("takes `paths`, and no `base_url`, exactly when its provider is `files`")
        if not (is_files or self.templated[0]):
            raise ValueError("needs `match`, such as example.org/*")
        found: set[Path] = set()
        self._base = base = (info.context or {}).get("base", Path()).resolve()
        for pattern in () if (info.context or {}).get("is_recorded") else self.paths:
            if not (paths := _expand(pattern, base)):
                raise ValueError(f"has the path {pattern}, which matches no file")
            found |= paths
        self._files = sorted(path.relative_to(base) if path.is_relative_to(base) else path for path in found)
        return self

    @property
    def base(self) -> Path:
        return self._base

    @property
    def files(self) -> list[Path]:
        """From `base`, unless they are outside it."""
        return self._files

    @property
    def url_templates(self) -> list[str]:
        homes = {"wayback": [wayback.HOME], "commoncrawl": [COMMON_CRAWL_INDEX, COMMON_CRAWL_DATA], "files": []}
        return [self.base_url] if self.base_url else homes[self.provider]

    @property
    def templated(self) -> list[Any]:
        """With `each` and no `match`, the inputs are what is matched."""
        implied = "{{value}}" if self.each and not self.each.dates else None
        return [self.match or implied, self.since, self.until]

    @property
    def request(self) -> Any:
        chosen_by = {"provider", "match", "since", "until", "captures", "allow", "deny", "base_url", "paths"}
        return self.model_dump(include={"name", "kind", *chosen_by})

    @property
    def columns(self) -> list[Column] | None:
        return None

    @property
    def reads_pages(self) -> bool:
        return True

    @property
    def limits(self) -> dict[str, tuple[Counted, int | None]]:
        return {"max_pages": ("page", self.max_pages)}

    def _targets(self) -> list[str]:
        place = plural(len(self.files), "file") if self.paths else f"{self.templated[0]} from {self.provider}"
        return [place, f"{self.captures} captures"]

    def earlier_url(self, url: str) -> str | None:
        return url.replace("&limit=1000&showResumeKey=", "&limit=5000&showResumeKey=")

    def is_invited_to(self, origin: str) -> bool:
        """Common Crawl's robots.txt keeps crawlers off the very paths that it publishes for programs to read."""
        return self.provider == "commoncrawl" and origin in self.secrets_by_origin

    def selection(self, variables: Variables) -> Selection:
        """Raises ValueError if an input is no date where one is needed."""
        match, since, until = (text and fill_text(text, variables) for text in self.templated)
        bounds = (_digits(text) if text else "" for text in (since, until))
        return Selection(match, next(bounds), next(bounds), self.captures, tuple(self.allow), tuple(self.deny))


def _expand(pattern: str, base: Path) -> set[Path]:
    written = base / Path(pattern).expanduser()
    if written.is_dir():
        return {
            path.resolve() for path in written.rglob("*") if re.search(r"(?i)\.(?:w?arc|wet|wacz)(?:\.gz)?$", path.name)
        }
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=base, recursive=True)  # noqa: PTH207
    return {
        path.resolve()
        for path in ([written] if written.is_file() else (base / each for each in matches))
        if path.is_file()
    }
