"""A transport answers requests: from the web, from a recorded folder, or from this machine's files."""

from abc import ABC, abstractmethod

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.scheduling.slot import Slot


class Transport(ABC):
    """Answers the requests of one or more URL schemes."""

    @abstractmethod
    async def fetch(self, request: Request, slot: Slot) -> Response:
        """A `LocalResponse`, or one whose request has the archived `Reply` in its meta.

        Raises FetchFailed if that reply is not usable, and Unavailable if there is none.
        """

    def slow_down(self, host: str, reply: Reply) -> None:  # noqa: B027
        """A reply's body has said what its head did not: that requests come too fast."""

    def close(self) -> None:  # noqa: B027
        pass


class LocalResponse(Response):
    """What was read without any request to a server. Whatever makes a row of it must archive it first."""

    def __init__(self, url: str, *args: object, content: object = None, **options: object) -> None:
        super().__init__(url, *args, **options)  # type: ignore[arg-type]
        self.content = content


class EmptyTransport(Transport):
    """For work that needs nothing but the state."""

    SCHEME, URL = "data", "data:,"

    async def fetch(self, request: Request, slot: Slot) -> Response:
        return LocalResponse(request.url)
