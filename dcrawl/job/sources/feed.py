"""The keys of a `feed` source."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from dcrawl.enums import FieldType
from dcrawl.job.sources.expect import Remedies
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.job.values import (
    OneOrMore,
    WebAddress,
)
from dcrawl.tables import Column


class FeedSource(SourceWithHeaders):
    """The entries of some feeds."""

    remedies: ClassVar[Remedies] = Remedies(mend="Look at what the feed has now")

    urls: Annotated[list[WebAddress], OneOrMore] = Field(default_factory=list)
    """RSS, Atom or JSON Feed addresses. With `each` and none of these, the inputs are the addresses."""
    follow: bool = False
    """Also collect each entry's page as a document."""

    @property
    def url_templates(self) -> list[str]:
        return self.urls or ["{{value}}"] * bool(self.each)

    @property
    def reads_pages(self) -> bool:
        return self.follow

    @property
    def lists_only_newest(self) -> bool:
        return True

    @property
    def columns(self) -> list[Column]:
        return [
            Column("title", FieldType.STRING, "The entry's title."),
            Column("link", FieldType.STRING, "The entry's page."),
            Column("published", FieldType.TIMESTAMP, "When it was published, else updated; `data` has it as written."),
            Column("summary", FieldType.STRING, "Its summary, as plain text."),
            *self.carried_columns,
        ]

    @model_validator(mode="after")
    def _has_feeds(self) -> Self:
        if not self.url_templates:
            raise ValueError("needs `urls`")
        return self
