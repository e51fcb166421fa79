"""The result of rendering a page, and its record in the WARC."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from dcrawl.crawl.run.results import Reply
from dcrawl.extract.page import DOM_TYPE
from dcrawl.items import Block
from dcrawl.store.warc.writing import WarcRecord

# Headers of a `conversion` record.
_PARTLY_RENDERED = "Dcrawl-Partly-Rendered"
_AFTER_STEPS = {"unfinished": "Dcrawl-Unfinished", "leads_to": "Dcrawl-Leads-To"}


@dataclass
class Rendering:
    """What became of a page once its scripts had run."""

    dom: bytes = b""
    moved_to: str | None = None  # where they tried to go
    problem: Block | None = None
    refused: list[str] = field(default_factory=list)  # what it asked for and did not get, and why
    lacks_data: bool = False  # Its own site's scripts or data are among those.
    unfinished: str | None = None  # why the steps that were run on it may have left something out
    leads_to: str | None = None  # where a step tried to go. The page is as it was before that.

    @staticmethod
    def from_record(dom: bytes, headers: Mapping[str, str]) -> "Rendering":
        rendering = Rendering(dom, lacks_data=_PARTLY_RENDERED in headers)
        for name, header in _AFTER_STEPS.items():
            setattr(rendering, name, unquote(headers.get(header, "")) or None)
        return rendering

    async def screenshot(self) -> bytes | None:
        return None

    def as_record(self, url: str, served: Reply) -> tuple[WarcRecord, str]:
        """The DOM as a `conversion` record, with any secret masked, and the hash of that."""
        masked = served.secrets.mask_bytes(self.dom)
        record = WarcRecord("conversion", datetime.now(UTC), DOM_TYPE, masked)
        record.headers = {"WARC-Target-URI": url, "WARC-Refers-To": served.capture.record_id}
        if self.lacks_data:
            record.headers[_PARTLY_RENDERED] = "true"
        for name, header in _AFTER_STEPS.items():
            if text := getattr(self, name):
                record.headers[header] = quote(served.secrets.mask_fragments(text), " /:?&=()'`,;", errors="replace")
        return record, hashlib.sha256(masked).hexdigest()
