"""What a spider sees of rendering, whether a browser does it now or a recorded folder has its result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from scrapy.http import Response

from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.browser.tab import Step


class BrowserCrashed(Exception):
    """The browser died, or gave no answer."""


class Renderer(ABC):
    """Runs the scripts of pages that were already fetched."""

    @abstractmethod
    def rendering(
        self, url: str, response: Response, steps: Sequence[Step] = (), rows: str | None = None
    ) -> AbstractAsyncContextManager[Rendering | None]:
        """None if the page is to be taken as it was served. Raises NoBrowser, BrowserCrashed or NotNow.

        The steps are run once it has loaded, and before it is serialised. `rows` selects its records, if it has any.
        """

    async def close(self) -> None:  # noqa: B027
        pass
