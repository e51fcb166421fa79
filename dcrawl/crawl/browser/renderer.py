"""What a spider sees of rendering, whether a browser does it now or a recorded folder has its result."""

import hashlib
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from scrapy.http import Response

from dcrawl.crawl.run.results import Reply
from dcrawl.extract.page import DOM_TYPE
from dcrawl.items import Block
from dcrawl.store.warc.writing import WarcRecord

PARTLY_RENDERED = "Dcrawl-Partly-Rendered"  # a header of a `conversion` record


class BrowserCrashed(Exception):
    """The browser died, or gave no answer."""


@dataclass
class Rendering:
    """What became of a page once its scripts had run."""

    dom: bytes = b""
    moved_to: str | None = None  # where they tried to go
    problem: Block | None = None
    refused: list[str] = field(default_factory=list)  # what it asked for and did not get, and why
    lacks_data: bool = False  # Its own site's scripts or data are among those.

    async def screenshot(self) -> bytes | None:
        return None

    def as_record(self, url: str, served: Reply) -> tuple[WarcRecord, str]:
        """The DOM as a `conversion` record, with any secret masked, and the hash of that."""
        masked = served.secrets.mask_bytes(self.dom)
        record = WarcRecord("conversion", datetime.now(UTC), DOM_TYPE, masked)
        record.headers = {"WARC-Target-URI": url, "WARC-Refers-To": served.capture.record_id}
        if self.lacks_data:
            record.headers[PARTLY_RENDERED] = "true"
        return record, hashlib.sha256(masked).hexdigest()


class Renderer(ABC):
    """Runs the scripts of pages that were already fetched."""

    @abstractmethod
    def rendering(self, url: str, response: Response) -> AbstractAsyncContextManager[Rendering | None]:
        """None if the page is to be taken as it was served. Raises NoBrowser, BrowserCrashed or NotNow."""

    async def close(self) -> None:  # noqa: B027
        pass
