"""What a search finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    """A passage, with the version of the document or record that it is from."""

    doc_id: str
    url: str
    title: str | None
    source: str
    passage: str
    start: int  # in characters of the text, as `show` counts them
    end: int
    version: int
    is_current: bool
    published: str | None  # YYYY, YYYY-MM or YYYY-MM-DD: as exact as the source was
    captured: str  # the day on which a web archive captured this version, or else it was fetched
    language: str | None

    @property
    def date(self) -> str:
        """The date that filters go by."""
        return self.published or self.captured
