"""One request's page in the browser, from its page methods until its callback is done with it."""

import asyncio
import copy
import inspect
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn

from scrapy import Request

from dcrawl.crawl.addon.plain_requests import PAGE
from dcrawl.crawl.addon.playwright.guarded import ACTING, Guarded
from dcrawl.crawl.addon.playwright.options import RefusedFeature
from dcrawl.crawl.browser.chromium import within
from dcrawl.crawl.browser.rendering import BrowserRenderer
from dcrawl.crawl.browser.tab import Tab, Unfinished
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.items import Capture

METHODS = "playwright_page_methods"
METHODS_DONE = "playwright_page_methods_done"  # in the request for the page that one of them has led to
_PAUSE_SECONDS = 0.2
_STORED = """() => {
  try { return JSON.stringify([document.cookie, {...localStorage}, {...sessionStorage}]); } catch { return ""; }
}"""


class Visit:
    """Runs a request's page methods, and archives each state of the page that the spider gets to see."""

    def __init__(self, request: Request) -> None:
        self.methods, self.done = _own_methods(request), request.meta.get(METHODS_DONE, 0)
        self.tab: Tab | None = None
        self.url = request.url  # A router may change it.
        self.capture: Capture | None = None  # of the page as it last stood still
        self.unfinished: str | None = None  # why the page may lack something
        self.error: Exception | None = None  # that a page method raised
        self.is_cut = False  # by a stop, so that its work must be done again
        self.has_lost_browser = False
        self.has_stored = False  # The spider's acts made the page's scripts store something.
        self._stored: str | None = None
        self._called_at = 0.0
        self._meta, self._is_held = request.meta, bool(request.meta.get("playwright_include_page"))
        self._archive: Callable[[Tab], Capture] | None = None
        self._archived = b""
        self._captures: dict[int, tuple[Any, Capture | None]] = {}  # by the id of an item
        self._loaded, self._closed = asyncio.Event(), asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        if self._is_held:
            self._meta[PAGE] = Guarded(None, self)

    async def load(self, renderer: BrowserRenderer, tab: Tab) -> None:
        """Raises NoBrowser, BrowserCrashed or NotNow."""
        self.tab, self._task = tab, asyncio.create_task(self._keep_open(renderer, tab))
        await self._loaded.wait()
        if self._task.done():
            self._task.result()
        self.unfinished = self.unfinished or tab.unfinished

    def hand_over(self, archive: Callable[[Tab], Capture]) -> None:
        """The spider is about to see the page."""
        assert self.tab is not None
        self._archive, self._called_at = archive, time.monotonic()
        self._meta.pop(METHODS_DONE, None)
        self._archive_if_changed(self.tab)
        if self._is_held:
            self._meta[PAGE] = Guarded(self.tab.page, self)

    def yielded(self, item: Any) -> None:
        """The page may have changed by the time that the item has left the pipelines."""
        self._captures[id(item)] = item, self.capture

    def capture_of(self, item: Any) -> Capture | None:
        return self._captures.get(id(item), (item, self.capture))[1]

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    @asynccontextmanager
    async def calling(self) -> AsyncIterator[None]:
        """A callback that has slept may find the page changed, and what it reads must be in the archive."""
        if self._archive and time.monotonic() - self._called_at > _PAUSE_SECONDS:
            await self.settle()
        try:
            yield
        finally:
            self._called_at = time.monotonic()

    async def element(self, expression: str, argument: Any = None) -> Any:
        assert self.tab is not None
        script = f"argument => {{ const node = {expression}; return node === document.body ? null : node; }}"
        return (await within(self.tab.seconds, self.tab.page.evaluate_handle(script, argument))).as_element()

    async def before_acting(self, element: Any) -> None:
        assert self.tab is not None
        self._stored = self._stored or await self.tab.evaluate(_STORED)
        try:
            await self.tab.before_acting(element)
        except Unfinished as wall:
            self.unfinished = str(wall)
            raise

    async def settle(self) -> None:
        """What the page did not get is noted, and the spider goes on as it would in any browser."""
        tab = self.tab
        assert tab is not None
        try:
            await tab.settle()
        except Unfinished as reason:
            self.unfinished, tab.unfinished = self.unfinished or str(reason), None
        except NotNow:
            self.is_cut = True
            raise
        except Exception:
            if tab.moved_to and self._archive:
                self.refuse(_leaving(tab))
            raise
        self._archive_if_changed(tab)
        if self._stored and not self.has_stored:
            self.has_stored = self._stored != await tab.evaluate(_STORED)

    def refuse(self, refusal: RefusedFeature) -> NoReturn:
        """It is noted as well, since a spider may catch every exception and go on."""
        self.unfinished = self.unfinished or str(refusal)
        raise refusal from None

    def close(self) -> None:
        self._closed.set()

    async def end(self) -> None:
        """Handles of the closed page are let go, so that a request with a copy of this `meta` can be stored."""
        self.close()
        if self._task:
            await asyncio.wait([self._task])
        for method in self.methods:
            if isinstance(method.result, Guarded):
                method.result = None

    async def _keep_open(self, renderer: BrowserRenderer, tab: Tab) -> None:
        """In a task of its own, which a stop can cancel."""
        try:
            steps = [self._run_methods] if self._is_held or self.methods[self.done :] else []
            async with renderer.opened(tab, steps):
                self.url = tab.page.url
                if self._is_held:
                    self._loaded.set()
                    await self._closed.wait()
                    await self._check_browser(tab)
        except NotNow:
            self.is_cut = True
            if not self._loaded.is_set():
                raise
        finally:
            self._loaded.set()

    async def _check_browser(self, tab: Tab) -> None:
        """A callback that clicks until that fails takes a dead browser for the end of its list."""
        try:
            await tab.evaluate("0")
        except Exception:
            self.has_lost_browser, self.unfinished = True, "the browser failed while the callback had the page"

    async def _run_methods(self, tab: Tab) -> None:
        page = Guarded(tab.page, self)
        for method in self.methods[self.done :]:
            self.done += 1
            try:
                call = partial(method.method, page) if callable(method.method) else getattr(page, method.method)
                result = call(*method.args, **method.kwargs)
                method.result = await result if inspect.isawaitable(result) else result
            except (Unfinished, NotNow):
                raise
            except Exception as error:
                if tab.moved_to and not callable(method.method):
                    self.done -= method.method not in ACTING  # It only waited, and for the next page.
                    return
                self.error = _leaving(tab) if tab.moved_to else error
                tab.moved_to = None
                await tab.evaluate("0")  # This raises if it is the browser that failed.
                raise Unfinished(str(self.error).partition("\n")[0]) from None

    def _archive_if_changed(self, tab: Tab) -> None:
        if self._archive and tab.dom != self._archived:
            tab.unfinished = self.unfinished
            try:
                self.capture, self._archived = self._archive(tab), tab.dom
            finally:
                tab.unfinished = None


def _own_methods(request: Request) -> list[Any]:
    """Copies take their place in the request, since other requests may have the same ones, and each gets a result."""
    from scrapy_playwright.page import PageMethod

    stated = request.meta.get(METHODS) or []
    methods = list(stated.values() if isinstance(stated, dict) else stated)
    if not all(isinstance(method, PageMethod) for method in methods):
        raise TypeError(f"{METHODS} may only hold `PageMethod`s")
    copies = [copy.copy(method) for method in methods]
    by_id = dict(zip(map(id, methods), copies, strict=True))
    for values in (request.meta, request.cb_kwargs):
        values.update({name: by_id[id(value)] for name, value in values.items() if id(value) in by_id})
    if stated:
        request.meta[METHODS] = dict(zip(stated, copies, strict=True)) if isinstance(stated, dict) else copies
    return copies


def _leaving(tab: Tab) -> RefusedFeature:
    instead = "yield a request, or click with a `PageMethod` that names the method"
    return RefusedFeature(f"going to {tab.moved_to} from inside a function or a callback", instead)
