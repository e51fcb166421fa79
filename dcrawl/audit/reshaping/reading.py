"""What a source's present fields find in the bytes that a stored row came from."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from dcrawl.items import Row
from dcrawl.store.warc.bodies import Place


@dataclass
class Reading:
    """Of one row."""

    values: Row
    invalid: list[str]
    as_written: set[str]  # the fields that look where they did when the row was written
    key: str | None = None
    data: dict[str, Any] = field(default_factory=dict)  # of a page: the text of each field
    # The page has since stopped fitting the row's selectors, so new ones were not written for the row's bytes.
    is_redesigned: bool = False
    latest: "Reading | None" = None  # the same record, on the redesigned page


class Reader(Protocol):
    """Reads the rows of one kind of source again."""

    def read(self, row: Row, *, is_current: bool) -> Reading | None:
        """None if the row's bytes are lost, or it is not found in them."""

    def data_of(self, row: Row, values: Row, reading: Reading | None) -> str:
        """The `data` that a pass would now make of the same record, whose fields have these `values`."""

    def key_of(self, row: Row, values: Row, reading: Reading | None) -> str | None:
        """Likewise its `key`, if the source has one."""


def place_of(row: Row) -> Place:
    return Place(row["warc_file"], row["warc_offset"])
