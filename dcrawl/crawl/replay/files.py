"""A recorded folder in place of local files."""

from datetime import datetime

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.local_files import FILE_REQUEST, FileReply, respond
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.replay.index import ReplayIndex, failure_in
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.job.sources.base import Source
from dcrawl.store.writer import Writer


class RecordedFiles(Transport):
    """Gives each request the listing, file or failure that it got when it was recorded, and archives that anew."""

    def __init__(self, store: Writer, source: Source, index: ReplayIndex) -> None:
        self._store, self._source, self._index = store, source, index

    async def fetch(self, request: Request, slot: Slot) -> Response:
        own, body, elapsed_ms = self._index.page_for(self._source, request.meta[FILE_REQUEST].url, "")
        answer = FileReply(read_at=datetime.fromisoformat(own.headers["WARC-Date"]), elapsed_ms=elapsed_ms)
        if own.headers["WARC-Type"] == "metadata":
            answer.failure = failure_in(own)
        else:
            answer.body, answer.media_type = body, own.headers["Content-Type"]
        return respond(request, answer, self._source.name, self._store)
