"""A recorded folder in place of a database."""

from datetime import datetime

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.databases.spool import PageFacts
from dcrawl.crawl.databases.transport import FACTS_HEADER, PAGE_REQUEST, DatabaseReply, respond
from dcrawl.crawl.download.capture import question_in
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.replay.index import ReplayIndex, failure_in
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.job.sources.base import Source
from dcrawl.store.writer import Writer


class RecordedDatabase(Transport):
    """Gives each request the page or the failure that it got when it was recorded, and archives that anew."""

    def __init__(self, store: Writer, source: Source, index: ReplayIndex) -> None:
        self._store, self._source, self._index = store, source, index

    async def fetch(self, request: Request, slot: Slot) -> Response:
        question = question_in(request.meta[PAGE_REQUEST].archived())
        own, body, elapsed_ms = self._index.page_for(self._source, request.url, question)
        answer = DatabaseReply(asked_at=datetime.fromisoformat(own.headers["WARC-Date"]), elapsed_ms=elapsed_ms)
        if own.headers["WARC-Type"] == "metadata":
            answer.failure = failure_in(own)
        else:
            answer.facts, answer.body = PageFacts.model_validate_json(own.headers[FACTS_HEADER]), bytes(body)
            answer.was_masked = "Dcrawl-Masked" in own.headers
        return respond(request, answer, self._store)
