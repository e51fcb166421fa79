"""The keys of a `files` source."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from dcrawl.enums import FieldType
from dcrawl.job.file_listing import FileLister
from dcrawl.job.file_patterns import FilePattern, check_pattern, parse_pattern
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.expect import Remedies
from dcrawl.job.values import OneOrMore
from dcrawl.tables import Column
from dcrawl.wording import plural

_REFERENCE_ENDINGS = (".ris", ".bib", ".bibtex", ".nbib", ".medline", ".txt")
_DOCUMENT_ENDING = "(?:pdf|x?html?|md|markdown|[ct]sv|json|xml|eml|epub|rtf|docx?|xlsx?|pptx?|od[tsp]|png|jpe?g|tiff?)"
_ONLY_DOCUMENTS = re.compile(rf"(?i).*\.(?:{_DOCUMENT_ENDING}|\{{{_DOCUMENT_ENDING}(?: *, *{_DOCUMENT_ENDING})+\}})")
REFERENCE_COLUMNS = [
    Column("title", FieldType.STRING, "The entry's title."),
    Column("authors", FieldType.LIST, "Each as `Family, Given`, or a body's name."),
    Column("year", FieldType.INT, "The year of publication."),
    Column("venue", FieldType.STRING, "The journal, book or proceedings."),
    *(Column(name, FieldType.STRING, f"The entry's {name}.") for name in ("volume", "issue", "pages", "abstract")),
    Column("doi", FieldType.STRING, "Its DOI, in lower case."),
    Column("pmid", FieldType.STRING, "Its id in PubMed."),
    Column("link", FieldType.STRING, "Its first web address."),
    Column("type", FieldType.STRING, "Its type in CSL, such as `article-journal`."),
    Column("keywords", FieldType.LIST, "Its keywords and subject headings."),
    Column("database", FieldType.STRING, "The database that it says it was exported from."),
]


def may_have_references(url: str) -> bool:
    return url.lower().endswith(_REFERENCE_ENDINGS)


class FilesSource(Source):
    """Files on this machine."""

    default_delay: ClassVar[float | None] = 0.0
    remedies: ClassVar[Remedies] = Remedies(mend="Look at the files")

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
        """Paths that can match only documents need no table of references."""
        return None if all(map(_ONLY_DOCUMENTS.fullmatch, self.paths)) else list(REFERENCE_COLUMNS)

    @property
    def checked_fields(self) -> list[str] | None:
        """Each database fills other fields, so a file that lacks one is no drift."""
        names = [column.name for column in self.columns or ()]
        asked = [*self.expect.required, *self.expect.optional]
        return asked if {*asked} <= {*names} else names

    @property
    def shows_deletions(self) -> bool:
        return self.columns is not None

    @property
    def reads_pages(self) -> bool:
        return True

    def is_invited_to(self, origin: str) -> bool:
        return True

    def _targets(self) -> list[str]:
        listing = FileLister(self._base).find(self._patterns)
        size = sum(each.size for each in listing.files.values())
        return [f"{plural(len(listing.files), 'file')} of {plural(size, 'byte')}", *listing.faults()]
