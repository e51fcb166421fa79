"""Running a page's scripts. Each request that they make goes through the downloader, like any other."""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings

from dcrawl.crawl.browser.chromium import Chromium
from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.browser.renderer import BrowserCrashed, Renderer
from dcrawl.crawl.browser.tab import BROWSER_SECONDS, Step, Tab
from dcrawl.crawl.download.meta import REPLY, FetchFailed
from dcrawl.crawl.download.subrequests import Subrequests
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.crawl.scheduling.robots_cache import RobotsCache
from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages import block_page_in, is_login_address
from dcrawl.items import Block
from dcrawl.protocols.body_masking import mask_small_body
from dcrawl.protocols.urls import host_of, key_of, origin_of, resolve, site_of, without_route
from dcrawl.spooling.body import Body

if TYPE_CHECKING:
    from playwright.async_api import Route

MOST_REQUESTS = 100  # for one page, and for each click or scroll
_TABS = 4
_FEWER_TABS = ("PLAYWRIGHT_MAX_CONTEXTS", "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT")  # Each tab has a context of its own.
_CACHE_BYTES = 50_000_000
_WANTED = ("document", "script", "stylesheet", "xhr", "fetch")
_NOT_PASSED_ON = ("user-agent", "cookie", "host", "accept-encoding", "accept-language", "range", "sec-", "upgrade-")
_NOT_PASSED_BACK = (
    "content-length",
    "transfer-encoding",
    "set-cookie",
    "alt-svc",
    "link",
    "refresh",
    "content-disposition",
)
_WITHOUT_SOCKETS = (
    """for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport"]) delete window[name]"""
)
# The page's own handlers could send such a form by other means. Without them it is a request, which is refused.
_WITHOUT_POSTING = """addEventListener("submit", event => {
  const method = event.submitter?.getAttribute("formmethod") ?? event.target.getAttribute("method") ?? "";
  if (/^(post|dialog)$/i.test(method)) event.stopImmediatePropagation();
  if (/^dialog$/i.test(method)) event.preventDefault();
}, true)"""
_CHALLENGE_ADDRESS = re.compile(r"[^?]*(?:captcha|/turnstile/|/challenge-platform/|awswaf\.com)", re.IGNORECASE)


class BrowserRenderer(Renderer):
    """Loads each page in a fresh profile of Chromium."""

    def __init__(self, run: Run, robots: RobotsCache, subrequests: Subrequests, settings: BaseSettings) -> None:
        self._job, self._shutdown, self._diagnostics = run.job, run.shutdown, run.store.diagnostics
        self._robots, self._subrequests = robots, subrequests
        self._user_agent = settings["USER_AGENT"]
        self._chromium = Chromium(settings)
        self._tabs = asyncio.Semaphore(min(_TABS, *(settings.getint(name) or _TABS for name in _FEWER_TABS)))
        self._assets: OrderedDict[str, Response] = OrderedDict()  # Most pages of a site share their scripts.

    async def close(self) -> None:
        await self._chromium.close()

    def rendering(
        self, url: str, response: Response, steps: Sequence[Step] = (), rows: str | None = None
    ) -> AbstractAsyncContextManager[Rendering]:
        tab = Tab(url=url, response=response, seconds=self._job.limits.max_parse_seconds, rows=rows)
        return self.opened(tab, steps)

    @asynccontextmanager
    async def opened(self, tab: Tab, steps: Sequence[Step]) -> AsyncIterator[Tab]:
        """The tab, loaded and read. Its page stays open inside the block."""
        async with self._shutdown.abortable(), self._tabs:
            try:
                await self._load(tab, steps)
                yield tab
            finally:
                for task in tab.answers.values():
                    task.cancel()
                with suppress(Exception):  # It may be dead already.
                    await asyncio.wait_for(tab.context.close(), 10) if tab.context else None

    async def _load(self, tab: Tab, steps: Sequence[Step]) -> None:
        browser = await self._chromium.running()
        options: dict[str, Any] = {
            "service_workers": "block",
            "accept_downloads": False,
            "viewport": {"width": 1100, "height": 700},
            "user_agent": self._user_agent,
            **tab.options,
        }
        try:
            async with asyncio.timeout(BROWSER_SECONDS):
                tab.context = await browser.new_context(**options)
                await tab.context.add_init_script(_WITHOUT_SOCKETS)
                if steps:
                    await tab.context.add_init_script(_WITHOUT_POSTING)
                await tab.context.route("**/*", lambda route: self._answer(route, tab))
                tab.page = await tab.context.new_page()
                for event, listener in tab.listeners.items():
                    tab.page.on(event, listener)
                await tab.page.goto(tab.url, wait_until="commit", timeout=0)
            await self._read(tab, steps)
        except NotNow:
            raise
        except Exception as error:  # When its driver dies, Playwright raises a bare Exception.
            if tab.moved_to is None:
                await self._chromium.discard_if_dead(browser)
                cause = str(error).partition("\n")[0] or f"it did not open a tab within {BROWSER_SECONDS} s"
                raise BrowserCrashed(cause) from None

    async def _read(self, tab: Tab, steps: Sequence[Step]) -> None:
        try:
            await tab.read(steps)
        except TimeoutError:
            evidence = f"its scripts ran for more than {tab.seconds:g} s (limits.max_parse_seconds)"
            tab.problem = Block(BlockerType.PROCESSING_ERROR, evidence)
        if len(tab.dom) > (most := self._job.limits.max_body_bytes):
            tab.problem = Block(BlockerType.TOO_LARGE, f"the rendered page is past the limit of {most:,} bytes")

    async def _answer(self, route: "Route", tab: Tab) -> None:
        with suppress(Exception):  # The page, or the whole browser, may be gone by now.
            response = await self._response_for(route.request, tab)
            if response is None:
                await route.abort("aborted")
                return
            # Scripts could hand a secret on, in any form, so they get what the WARC has.
            secrets = response.meta[REPLY].secrets
            headers = {
                str(name).lower(): secrets.mask(value)
                for name, value in response.headers.to_unicode_dict().items()
                if name.lower() not in _NOT_PASSED_BACK
            }
            await route.fulfill(status=response.status, headers=headers, body=mask_small_body(secrets, response.body))

    async def _response_for(self, request: Any, tab: Tab) -> Response | None:
        if request.is_navigation_request() and _frame_of(request) is tab.page.main_frame:
            if not tab.is_served:
                tab.is_served = True
                return tab.response
            # A reload is how a bot check ends, so it is never made. Another address is judged like any redirect.
            if request.method == "GET" and key_of(without_route(request.url)) != key_of(without_route(tab.url)):
                tab.moved_to = request.url
            elif tab.is_acting:
                self._refuse(tab, request, "a reload" if request.method == "GET" else f"a {request.method} request")
            return None
        if tab.is_unwanted and await tab.is_unwanted(request):
            return None
        if tab.is_acting and (cause := _not_for_steps(request)):
            self._refuse(tab, request, cause)
            return None
        if request.resource_type not in _WANTED or (target := resolve(request.url, keep_noise=True)) is None:
            return None
        if request.method != "GET" or len(tab.answers) >= MOST_REQUESTS:
            cause = f"past {MOST_REQUESTS} requests" if request.method == "GET" else f"a {request.method} request"
            self._refuse(tab, request, cause)
            return None
        if target.url in self._assets:
            self._assets.move_to_end(target.url)
            return self._assets[target.url]
        if target.url not in tab.answers:  # A page that polls gets its first answer again.
            tab.open_requests += 1
            tab.answers[target.url] = asyncio.create_task(self._fetch(target.url, request, tab))
        return await asyncio.shield(tab.answers[target.url])

    async def _fetch(self, url: str, request: Any, tab: Tab) -> Response | None:
        headers = {name: value for name, value in request.headers.items() if not name.startswith(_NOT_PASSED_ON)}
        try:
            response = await self._download(url, {**headers, **tab.headers}, dict(tab.meta))
        except HostPutOff as postponement:
            if host_of(url) == host_of(tab.url):
                tab.postponed = postponement
            self._refuse(tab, request, "its host was put off")
            return None
        except NotNow as postponement:
            tab.postponed = postponement
            return None
        except (IgnoreRequest, PrivateAddress, FetchFailed) as refusal:
            self._refuse(tab, request, str(refusal))
            return None
        except Exception as error:
            self._shutdown.fail(error)
            return None
        finally:
            tab.open_requests, tab.active_at = tab.open_requests - 1, time.monotonic()
        if response.status >= 300:
            self._refuse(tab, request, f"HTTP {response.status}")
        elif tab.is_acting and (wall := _wall_in(response, url)):
            self._refuse(tab, request, f"a {wall} page")
            return None
        elif request.resource_type in ("script", "stylesheet"):
            self._assets[url] = response
            while sum(len(each.body) + 1000 for each in self._assets.values()) > _CACHE_BYTES:
                self._assets.popitem(last=False)
        else:  # Redacting the page removes these replies too.
            self._diagnostics.add("page_data", page=tab.url, url=response.url)
        return None if 300 <= response.status < 400 else response

    async def _download(self, url: str, headers: dict[str, str], meta: dict[str, Any]) -> Response:
        policy = await self._robots.policy(origin_of(url))
        if policy is None:
            raise NotNow if self._shutdown.has_begun else HostPutOff
        if verdict := policy.verdict(url):
            raise IgnoreRequest(verdict.evidence if isinstance(verdict, Block) else "it is at a private address")
        last = await self._subrequests.fetch(url, self._job.politeness.retries, headers, meta)
        if last.response is None:
            raise FetchFailed(last.reply, Body(last.body))
        return last.response

    def _refuse(self, tab: Tab, request: Any, cause: str) -> None:
        url, own = request.url, site_of(host_of(tab.url))
        is_own = f".{host_of(url)}".endswith(f".{own}")
        tab.lacks_data |= is_own and request.resource_type != "stylesheet"
        if tab.is_acting and request.resource_type != "stylesheet":
            tab.unfinished = tab.unfinished or f"it did not get {url[:200]} ({cause})"
        if len(tab.refused) < MOST_REQUESTS:
            tab.refused.append(f"{url[:200]} ({cause})")
            self._diagnostics.add("page_request_refused", page=tab.url, url=url, cause=cause)


def _not_for_steps(request: Any) -> str | None:
    if request.resource_type == "eventsource":
        return "a stream of events"
    if request.is_navigation_request() and request.method == "GET" and _frame_of(request) is None:
        return "a new window"
    return "a bot challenge" if request.resource_type in _WANTED and _CHALLENGE_ADDRESS.match(request.url) else None


def _wall_in(response: Response, asked: str) -> BlockerType | None:
    """A script that gets a login page in place of its data seldom shows that."""
    if is_login_address(response.url) and not is_login_address(asked):
        return BlockerType.LOGIN
    is_html = b"html" in (response.headers.get("Content-Type") or b"")
    return block.type if is_html and (block := block_page_in(response.body, response.url)) else None


def _frame_of(request: Any) -> Any:
    from playwright.async_api import Error

    try:
        return request.frame
    except Error:  # It is a new window's first request.
        return None
