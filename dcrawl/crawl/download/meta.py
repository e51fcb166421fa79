"""What the components that handle one request tell each other, through its `meta` and through exceptions."""

from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from dcrawl.crawl.run.results import Reply, Retry, processing_error
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.enums import SkipReason
from dcrawl.errors import DcrawlError
from dcrawl.items import Block
from dcrawl.spooling.body import Body

REPLY = "dcrawl_reply"  # set by the transport
SHARE = "dcrawl_share"  # of the bytes in flight. None for a subrequest, which the largest body may be waiting for.
READ_TO_LIMIT = "dcrawl_read_to_limit"  # take the start of a body that is too large
POLICY_FILE = "dcrawl_policy_file"  # a request for the rules themselves, which no rule can forbid
TOKEN_REQUEST = "dcrawl_token_request"  # Neither it nor its reply may be archived.
CAPTURE = "dcrawl_capture"  # a request for an archive's copy of a page
MIN_TIMEOUT = "dcrawl_min_timeout"  # seconds that its service may take, whatever the job's `timeout`
HOPS_LEFT = "dcrawl_hops_left"


class FetchFailed(Exception):
    """No reply came, or not all of one."""

    def __init__(self, reply: Reply, readable: Body) -> None:
        super().__init__(reply.block.evidence if reply.block else "")
        self.reply = reply
        self.readable = readable


class Unavailable(Exception):
    """A transport that sends no request does not have what was asked for."""

    def __init__(self, verdict: Block | SkipReason) -> None:
        super().__init__(verdict.evidence if isinstance(verdict, Block) else verdict)
        self.verdict = verdict


def verdict_for(error: Exception) -> Retry | SkipReason | Block:
    """What an error of the downloader means for the URL."""
    if isinstance(error, NotNow | DcrawlError):
        return Retry()
    if isinstance(error, Unavailable):
        return error.verdict
    if isinstance(error, PrivateAddress):
        return SkipReason.PRIVATE_ADDRESS
    if isinstance(error, IgnoreRequest):
        return SkipReason.EXCLUDED
    return processing_error(error)


def exact_request(url: str, meta: dict[str, Any] | None = None, **options: Any) -> Request:
    """A request for a URL that is already resolved, which Scrapy is not to escape again."""
    return Request(url, meta={"verbatim_url": True, **(meta or {})}, dont_filter=True, **options)
