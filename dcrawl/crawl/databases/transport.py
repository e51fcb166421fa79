"""The transport for databases. A query is run once, and each page of its result is then a unit of work."""

import asyncio
import hashlib
import importlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.databases.spool import PageFacts, QueryFailed, ResultSpool
from dcrawl.crawl.download.capture import append_once
from dcrawl.crawl.download.meta import REPLY, FetchFailed
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.items import Block, Capture
from dcrawl.job.sources.database import DatabaseSource
from dcrawl.masking import TOKEN, Secrets
from dcrawl.protocols.body_masking import mask_small_body
from dcrawl.protocols.databases.queries import bind
from dcrawl.protocols.databases.results import MEDIA_TYPE
from dcrawl.protocols.templates import Variables, placeholders
from dcrawl.spooling.body import Body
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.warc.writing import WarcRecord, warc_fields
from dcrawl.store.writer import Writer

PAGE_REQUEST, PAGE_FACTS = "dcrawl_page_request", "dcrawl_page_facts"  # in a request's meta, and then its response's
FACTS_HEADER = "Dcrawl-Page"


class PageRequest(NamedTuple):
    """A page of one input's result. With no `result`, it is the first of whatever the query now gives."""

    query: str
    variables: Variables
    result: str = ""
    number: int = 0

    def archived(self) -> bytes:
        """After the blank line comes what tells it from other requests for its URL."""
        used = {name: self.variables[name] for name, _ in placeholders(self.query)}
        head = json.dumps({"query": self.query, "values": used}, ensure_ascii=False, default=str)
        return f"{head}\r\n\r\npage {self.number + 1} {self.result}".encode(errors="backslashreplace")


@dataclass
class DatabaseReply:
    """A page or a failure, with any secret masked."""

    facts: PageFacts | None = None
    body: bytes = b""
    failure: Block | None = None
    was_masked: bool = False
    asked_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    elapsed_ms: int = 0


class DatabaseTransport(Transport):
    """If a result is lost between two pages, as by a kill, the query is run again.

    The pages go on from where they were if it gives the same, and otherwise start again. So they are all of one moment.
    """

    def __init__(self, run: Run, source: DatabaseSource, hosts: Hosts, check_leases: Callable[[], object]) -> None:
        assert source.connection is not None
        self._job, self._store, self._shutdown = run.job, run.store, run.shutdown
        self._source, self._address, self._hosts, self._check_leases = source, source.connection, hosts, check_leases
        self._spools: dict[str, ResultSpool] = {}  # by URL, until the last page is taken
        self._in_url, self._in_query = (
            run.job.secrets.only(TOKEN.findall(each)) for each in (source.url, source.query)
        )
        passwords = {f"password{number or ''}": each for number, each in enumerate(self._address.passwords)}
        self._passwords = Secrets(passwords)

    async def fetch(self, request: Request, slot: Slot) -> Response:
        wanted, began = request.meta[PAGE_REQUEST], time.monotonic()
        spool = self._spools.pop(request.url, None)
        try:
            if spool is None or not wanted.result:
                spool = await self._run_query(wanted, slot)
            answer = self._page_of(spool, wanted)
            if answer.facts and answer.facts.number + 1 < answer.facts.pages:
                self._spools[request.url] = spool
        except QueryFailed as error:
            evidence = self._in_query.mask_fragments(self._in_url.mask(self._passwords.mask(error.block.evidence)))
            answer = DatabaseReply(failure=Block(error.block.type, evidence))
        answer.elapsed_ms = round((time.monotonic() - began) * 1000)
        return respond(request, answer, self._store)

    def close(self) -> None:
        self._spools.clear()

    async def _run_query(self, wanted: PageRequest, slot: Slot) -> ResultSpool:
        # SQLAlchemy takes half a second to import.
        reader = await asyncio.to_thread(importlib.import_module, "dcrawl.crawl.databases.reader")
        source, job = self._source, self._job
        statement = bind(wanted.query, self._address.system, wanted.variables, self._in_query)
        seconds = min(source.timeout, job.politeness.timeout)
        limits = reader.QueryLimits(seconds, source.timeout, source.max_rows, job.limits.max_body_bytes)
        await slot.wait_until_due()
        if self._shutdown.has_begun:
            raise NotNow
        with self._store.writing():
            self._store.journal.touch()
        self._check_leases()
        slot.sent()
        self._hosts.changed(slot.host)
        self._store.tally.add(source.name, "requests")
        spool: ResultSpool = await reader.QueryReader(self._address, limits).read(statement)
        return spool

    def _page_of(self, spool: ResultSpool, wanted: PageRequest) -> DatabaseReply:
        facts, body = spool.page(wanted.result, wanted.number)
        # A row that has the word "postgres" or "test" does not echo a password that happens to be that.
        masked = mask_small_body(
            self._in_query, mask_small_body(self._passwords.only(self._passwords.names_in(body)), body)
        )
        return DatabaseReply(facts, masked, was_masked=masked != body, asked_at=spool.asked_at)


def respond(request: Request, answer: DatabaseReply, store: Writer) -> Response:
    """Archive an answer, and make it the request's response. Raises FetchFailed for a failure."""
    if answer.failure:
        facts = warc_fields({"failure": answer.failure.type, "detail": answer.failure.evidence})
        record = WarcRecord("metadata", answer.asked_at, "application/warc-fields", facts)
    else:
        assert answer.facts is not None
        headers = {FACTS_HEADER: json.dumps(answer.facts.model_dump(exclude_defaults=True))}
        headers |= {"Dcrawl-Masked": "secrets"} if answer.was_masked else {}
        record = WarcRecord("resource", answer.asked_at, MEDIA_TYPE, b"", Body(answer.body), headers)
    asked = WarcRecord("request", answer.asked_at, "text/plain; charset=utf-8", request.meta[PAGE_REQUEST].archived())
    record.headers["WARC-Target-URI"] = request.url
    asked.headers = {"WARC-Target-URI": request.url, "WARC-Concurrent-To": record.id}
    body_hash = None
    with store.writing():
        if answer.facts:
            body_hash, page = hashlib.sha256(answer.body).hexdigest(), str(answer.facts.number)
            place, body_place = append_once(store, [record, asked], fingerprint_of(request.url, page), body_hash)
        else:
            place = body_place = store.warc.append(record, asked)
    capture = Capture(*body_place, answer.asked_at, body_hash, answer.was_masked, record.id)
    reply = Reply(None, capture, place, answer.elapsed_ms, answer.failure, is_whole=not answer.failure)
    request.meta[REPLY], request.meta[PAGE_FACTS] = reply, answer.facts
    if answer.failure:
        raise FetchFailed(reply, Body())
    return Response(request.url, body=answer.body)
