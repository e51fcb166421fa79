"""One source's description of a work."""

from dataclasses import dataclass, field
from enum import IntEnum, auto

from dcrawl.literature.references.names import AuthorName

RETRACTION, WITHDRAWAL, CONCERN = "retraction", "withdrawal", "expression of concern"
UNTYPED = ("webpage", "document")  # the kinds of what does not say that it is a paper or the like


class Describer(IntEnum):
    """Who wrote a description. Other things being equal, an earlier one is believed."""

    CROSSREF = auto()
    PUBMED = auto()
    DATACITE = auto()
    IMPORT = auto()
    PUBLISHER = auto()  # in a page's citation tags
    ARXIV = auto()
    OPENALEX = auto()
    OTHER = auto()
    PAGE = auto()
    FILE = auto()


@dataclass(slots=True)
class Reference:
    """The fields that a citation needs, and those by which two descriptions are compared."""

    describer: Describer
    kind: str | None = None  # a type of CSL, if the source names one
    title: str | None = None
    authors: tuple[AuthorName, ...] = ()
    editors: tuple[AuthorName, ...] = ()
    issued: tuple[int, ...] = ()  # the year, and for a web page its month and day
    is_dated_online: bool = False  # by when it went online, which for an old volume is decades after it was printed
    accessed: tuple[int, ...] = ()
    venue: str | None = None
    volume: str | None = None
    issue: str | None = None
    pages: str | None = None
    edition: str | None = None
    publisher: str | None = None
    abstract: str | None = None
    url: str | None = None
    identifiers: dict[str, str] = field(default_factory=dict)
    versions: tuple[str, ...] = ()  # the DOIs of what it states to be the same paper, as a preprint or as published
    files: tuple[str, ...] = ()  # the addresses of its full text
    genre: str = ""  # the source's own words for what it is, in lower case, such as "letter; comment"
    is_preprint: bool = False
    warnings: tuple[str, ...] = ()  # RETRACTION, WITHDRAWAL or CONCERN
    warns_of: tuple[tuple[str, str, str], ...] = ()  # for a notice: a warning, and the scheme and id of its subject
    database: str | None = None

    @property
    def year(self) -> int | None:
        return self.issued[0] if self.issued else None
