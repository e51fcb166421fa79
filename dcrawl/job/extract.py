"""The keys under `extract`, in a job or in one source."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from dcrawl.extract.main_content.choosing import Comments
from dcrawl.extract.main_content.reading import check_element_selector
from dcrawl.job.values import AnyCase, OneOrMore, Section

_Elements = Annotated[str, AfterValidator(check_element_selector)]


class Extract(Section):
    """What is read from pages and files."""

    text: Annotated[Literal["auto", "accurate", "fast", "none"], AnyCase] = "auto"
    """`none` leaves `text` empty. `accurate` and `fast` are the same as `auto`."""
    markdown: bool = False
    """Fill `markdown`."""
    content: _Elements | None = None
    """CSS: a page's [main content](text.md) is exactly what this selects."""
    drop: Annotated[list[_Elements], OneOrMore] = Field(default_factory=list)
    """CSS: what these select is left out of it."""
    comments: Annotated[Comments, AnyCase] = "auto"
    """Whether readers' comments are main content. `auto`: where they are what the page is for, as in a forum."""
    tables: bool = False
    """Fill `tables` from pages and files."""
    structured: bool = False
    """Fill `structured` from JSON-LD, microdata, RDFa, OpenGraph and citation tags."""
    ocr: bool = False
    """Read pictures and scanned pages with Tesseract."""
    ocr_language: Annotated[str, Field(pattern=r"^\w+(\+\w+)*$")] = "eng"
    """Tesseract's name for their language, such as `vie` or `eng+fra`."""

    def overridden_by(self, own: Self | None) -> Self:
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self
