"""All that a spider is given."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeVar

from scrapy.http import Response

from dcrawl.crawl.browser.renderer import Renderer
from dcrawl.crawl.download.responses import body_of
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.results import Place, Reply, Retry
from dcrawl.crawl.run.source_run import Pass
from dcrawl.crawl.spiders.history import History
from dcrawl.extract.dates import read_date
from dcrawl.items import Block, Capture
from dcrawl.job.each import Input
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.masking import Secrets
from dcrawl.spooling.body import Body
from dcrawl.store.state.captures import Captures
from dcrawl.store.state.frontier import Entry
from dcrawl.store.warc.bodies import Bodies
from dcrawl.store.warc.writing import WarcRecord
from dcrawl.tables import Table

_T = TypeVar("_T")


class _Extract(Protocol):
    def __call__(self, function: Callable[..., _T], /, *arguments: Any, shared: object) -> Awaitable[_T]: ...


class _Log(Protocol):
    def __call__(self, event: str, **facts: object) -> None: ...


@dataclass(frozen=True, kw_only=True)
class SpiderContext:
    """A spider's source and pass, what it may look up, and the few things that it may have done at once."""

    job: Job
    source: Source
    this_pass: Pass
    inputs: Callable[[], Iterable[Input]]  # of this pass; one empty input if the source has no `each`
    is_seeding: Callable[[], bool]  # whether some seeds are not queued yet
    history: History
    bodies: Bodies  # that earlier runs archived
    records_table: Table | None
    child_tables: Mapping[str, Table]  # by names such as `orders__lines`
    captures: Captures  # an index of local archive files, to which adding the same again changes nothing
    local_queues: int  # among which work that needs no request may be shared
    renderer: Renderer
    database: Callable[[], Transport]  # makes the one that answers a `database` source
    files: Callable[[], Transport]  # likewise for a `files` source
    extract: _Extract  # calls `function(*arguments, shared)`, which must be pure, in an extraction process
    retry_or: Callable[[Block, Entry], Retry | Block]  # another attempt in place of a block, if any is left
    slow_down: Callable[[str, Reply], None]  # pauses a host, as after status 429
    put_off: Callable[[str, str], None]  # leaves a host for the next run, for a reason
    lock_records: Callable[[], Awaitable[None]]  # keeps the history of records as it is until this unit is committed
    archive: Callable[[WarcRecord], Place]  # for bytes that a row is made from, and that came by no request
    save_screenshot: Callable[[str, bytes], str]
    echoed_by: Callable[[str], Secrets]  # an origin
    log: _Log  # adds an event to the run's diagnostics


@dataclass(frozen=True)
class Fetched:
    """An entry, and the reply that it got. That is as the server sent it; results are masked afterwards."""

    entry: Entry
    response: Response
    reply: Reply
    block: Block | None  # what its status or framing says against it
    opt_outs: list[str]  # those that the site's policy files state for the URL

    @property
    def url(self) -> str:
        return self.entry.url

    @property
    def status(self) -> int:
        return self.response.status

    @property
    def body(self) -> Body:
        return body_of(self.response)

    @property
    def headers(self) -> Mapping[str, str]:
        return self.reply.head.headers if self.reply.head else {}

    @property
    def capture(self) -> Capture:
        return self.reply.capture

    @property
    def served_at(self) -> datetime | None:
        """By the server's own clock, if it says."""
        moment = read_date(self.headers.get("date", ""))
        return moment.time if moment else None
