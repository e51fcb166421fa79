"""What the components that handle one request tell each other, through its `meta` and through exceptions."""

from typing import Any

from scrapy import Request

from dcrawl.crawl.exchange import Reply

REPLY = "dcrawl_reply"  # set by the handler
READ_TO_LIMIT = "dcrawl_read_to_limit"  # take the start of a body that is too large
POLICY_FILE = "dcrawl_policy_file"  # a request for the rules themselves, which no rule can forbid
CAPTURE = "dcrawl_capture"  # a request for an archive's copy of a page
HOPS_LEFT = "dcrawl_hops_left"


class FetchFailed(Exception):
    """No reply came, or not all of one."""

    def __init__(self, reply: Reply, readable: bytes) -> None:
        super().__init__(reply.block.evidence if reply.block else "")
        self.reply = reply
        self.readable = readable


def exact_request(url: str, meta: dict[str, Any] | None = None, **options: Any) -> Request:
    """A request for a URL that is already resolved, which Scrapy is not to escape again."""
    return Request(url, meta={"verbatim_url": True, **(meta or {})}, dont_filter=True, **options)
