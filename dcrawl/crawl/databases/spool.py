"""A query's result in a temporary file, from which it is taken a page at a time."""

import hashlib
import tempfile
import weakref
from datetime import UTC, datetime

from pydantic import BaseModel

from dcrawl.enums import FieldType
from dcrawl.items import Block
from dcrawl.protocols.databases.results import encode_page

PAGE_ROWS, PAGE_BYTES = 1000, 4_000_000


class QueryFailed(Exception):
    """There is no result; `block` says why."""

    def __init__(self, block: Block) -> None:
        super().__init__(block.evidence)
        self.block = block


class PageFacts(BaseModel):
    """Where a page belongs. They are archived beside it, so that a page that has not changed is stored once."""

    result: str  # a hash of all the result's pages
    number: int  # from 0
    pages: int
    cut: str | None = None  # why the result is not whole
    warning: str | None = None  # the server's
    types: list[FieldType] = []  # that would suit the columns


class ResultSpool:
    """Memory holds one page of it at most."""

    def __init__(self, columns: list[str]) -> None:
        self.asked_at = datetime.now(UTC)
        self.rows = self.size = 0
        self.cut: str | None = None
        self.warning: str | None = None
        self._columns, self._types = columns, list[FieldType]()
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._hash = [0], hashlib.sha256()
        self._page, self._size_before = list[bytes](), 0

    def add(self, row: bytes) -> None:
        if len(self._page) == PAGE_ROWS or self.size - self._size_before > PAGE_BYTES:
            self._write_page()
        self._page.append(row)
        self.rows += 1
        self.size += len(row)

    def end(self, types: list[FieldType]) -> None:
        self._types = types
        self._write_page()

    def page(self, result: str, number: int) -> tuple[PageFacts, bytes]:
        """That page if this is that result, and otherwise the first."""
        own, pages = self._hash.hexdigest()[:24], len(self._starts) - 1
        number = number if result == own else 0
        self._file.seek(self._starts[number])
        facts = PageFacts(result=own, number=number, pages=pages, cut=self.cut, warning=self.warning, types=self._types)
        return facts, self._file.read(self._starts[number + 1] - self._starts[number])

    def _write_page(self) -> None:
        page = encode_page(self._columns, self._page)
        self._file.write(page)
        self._hash.update(page)
        self._starts.append(self._starts[-1] + len(page))
        self._page, self._size_before = [], self.size
