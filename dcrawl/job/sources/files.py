"""The keys of a `files` source."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from dcrawl.job.file_listing import FileLister
from dcrawl.job.file_patterns import FilePattern, check_pattern, parse_pattern
from dcrawl.job.sources.base import Source
from dcrawl.job.values import OneOrMore
from dcrawl.tables import Column
from dcrawl.wording import plural


class FilesSource(Source):
    """Files on this machine."""

    default_delay: ClassVar[float | None] = 0.0

    paths: Annotated[list[Annotated[str, AfterValidator(check_pattern)]], OneOrMore, Field(min_length=1)]
    """Files, folders or patterns such as `papers/**/*.pdf`, relative to the job file."""

    _base: Path = PrivateAttr(default_factory=Path)
    _patterns: list[FilePattern] = PrivateAttr(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _takes_no_inputs(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("each") is not None:
            raise ValueError("has `each`, which a `files` source does not take; list the files in `paths`")
        return value

    @model_validator(mode="after")
    def _starts_at_the_job(self, info: ValidationInfo) -> Self:
        self._base = (info.context or {}).get("base", Path()).resolve()
        self._patterns = [parse_pattern(written, self._base) for written in self.paths]
        return self

    @property
    def patterns(self) -> list[FilePattern]:
        return self._patterns

    @property
    def url_templates(self) -> list[str]:
        return []

    @property
    def request(self) -> Any:
        return self.paths

    @property
    def columns(self) -> list[Column] | None:
        return None

    @property
    def reads_pages(self) -> bool:
        return True

    def is_invited_to(self, origin: str) -> bool:
        return True

    def _targets(self) -> list[str]:
        listing = FileLister(self._base).find(self._patterns)
        size = sum(each.size for each in listing.files.values())
        return [f"{plural(len(listing.files), 'file')} of {plural(size, 'byte')}", *listing.faults()]
