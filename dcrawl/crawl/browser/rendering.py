"""Running a page's scripts. Each request that they make goes through the downloader, like any other."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings

from dcrawl.crawl.browser.chromium import Chromium, within
from dcrawl.crawl.browser.renderer import BrowserCrashed, Renderer, Rendering
from dcrawl.crawl.download.meta import REPLY, FetchFailed
from dcrawl.crawl.download.subrequests import Subrequests
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.crawl.scheduling.robots_cache import RobotsCache
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.urls import host_of, key_of, origin_of, resolve, site_of

if TYPE_CHECKING:
    from playwright.async_api import Page, Route

MOST_REQUESTS = 100  # for one page
_TABS = 4
_QUIET_SECONDS, _QUIET_IF_EMPTY, _LONGEST_UNREST = 0.5, 3.0, 5.0
_POLL_SECONDS = 0.1
_BROWSER_SECONDS = 60  # to open a tab or take a picture, which a busy machine slows through no fault of the page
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
_SERIALISE = files(__package__).joinpath("serialise.js").read_text()
_STATE = "[document.readyState, document.getElementsByTagName('*').length, document.body?.innerText.trim().length ?? 0]"


@dataclass(kw_only=True)
class _Visit(Rendering):
    """One page in the browser."""

    url: str
    response: Response
    context: Any = None
    tab: Any = None

    is_served: bool = False
    open_requests: int = 0
    active_at: float = 0.0
    answers: dict[str, asyncio.Task[Response | None]] = field(default_factory=dict)
    postponed: NotNow | None = None

    async def screenshot(self) -> bytes | None:
        with suppress(Exception):  # The blocker stands without its picture.
            picture: bytes = await self.tab.screenshot(timeout=_BROWSER_SECONDS * 1000)
            return picture
        return None


class BrowserRenderer(Renderer):
    """Loads each page in a fresh profile of Chromium."""

    def __init__(self, run: Run, robots: RobotsCache, subrequests: Subrequests, settings: BaseSettings) -> None:
        self._job, self._shutdown, self._diagnostics = run.job, run.shutdown, run.store.diagnostics
        self._robots, self._subrequests = robots, subrequests
        self._user_agent = settings["USER_AGENT"]
        self._chromium = Chromium(settings)
        self._tabs = asyncio.Semaphore(_TABS)
        self._assets: OrderedDict[str, Response] = OrderedDict()  # Most pages of a site share their scripts.

    async def close(self) -> None:
        await self._chromium.close()

    @asynccontextmanager
    async def rendering(self, url: str, response: Response) -> AsyncIterator[Rendering]:
        visit = _Visit(url=url, response=response)
        async with self._shutdown.abortable(), self._tabs:
            try:
                await self._load(visit)
                yield visit
            finally:
                for task in visit.answers.values():
                    task.cancel()
                with suppress(Exception):  # It may be dead already.
                    await asyncio.wait_for(visit.context.close(), 10) if visit.context else None

    async def _load(self, visit: _Visit) -> None:
        browser = await self._chromium.running()
        options: dict[str, Any] = {
            "service_workers": "block",
            "accept_downloads": False,
            "viewport": {"width": 1100, "height": 700},
        }
        try:
            async with asyncio.timeout(_BROWSER_SECONDS):
                visit.context = await browser.new_context(user_agent=self._user_agent, **options)
                await visit.context.add_init_script(_WITHOUT_SOCKETS)
                await visit.context.route("**/*", lambda route: self._answer(route, visit))
                visit.tab = await visit.context.new_page()
                await visit.tab.goto(visit.url, wait_until="commit", timeout=0)
            await self._settle(visit.tab, visit)
        except NotNow:
            raise
        except Exception as error:  # When its driver dies, Playwright raises a bare Exception.
            if visit.moved_to is None:
                await self._chromium.discard_if_dead(browser)
                cause = str(error).partition("\n")[0] or f"it did not open a tab within {_BROWSER_SECONDS} s"
                raise BrowserCrashed(cause) from None

    async def _settle(self, tab: "Page", visit: _Visit) -> None:
        """Wait until the page has all that it asked for and stands still. Time spent on its requests is not counted."""
        limit, before = self._job.limits.max_parse_seconds, None
        visit.active_at = changed_at = time.monotonic()
        try:
            while not visit.moved_to:
                if visit.postponed:
                    raise visit.postponed
                await asyncio.sleep(_POLL_SECONDS)
                if visit.open_requests:
                    continue
                state, now = await within(limit, tab.evaluate(_STATE)), time.monotonic()
                changed_at, before = changed_at if state == before else now, state
                quiet = _QUIET_SECONDS if state[0] == "complete" and state[2] > 50 else _QUIET_IF_EMPTY
                is_still = now - max(changed_at, visit.active_at) >= quiet or now - visit.active_at >= _LONGEST_UNREST
                if is_still and not visit.open_requests and not visit.postponed:
                    html = await within(limit, tab.evaluate(_SERIALISE, visit.url))
                    visit.dom = str(html).encode(errors="replace")
                    break
        except TimeoutError:
            visit.problem = Block(
                BlockerType.PROCESSING_ERROR, f"its scripts ran for more than {limit:g} s (limits.max_parse_seconds)"
            )
        if len(visit.dom) > (most := self._job.limits.max_body_bytes):
            visit.problem = Block(BlockerType.TOO_LARGE, f"the rendered page is past the limit of {most:,} bytes")

    async def _answer(self, route: "Route", visit: _Visit) -> None:
        with suppress(Exception):  # The page, or the whole browser, may be gone by now.
            response = await self._response_for(route.request, visit)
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
            await route.fulfill(status=response.status, headers=headers, body=secrets.mask_body(response.body))

    async def _response_for(self, request: Any, visit: _Visit) -> Response | None:
        if request.is_navigation_request() and _is_in_main_frame(request, visit):
            if not visit.is_served:
                visit.is_served = True
                return visit.response
            # A reload is how a bot check ends, so it is never made. Another address is judged like any redirect.
            if request.method == "GET" and key_of(request.url) != key_of(visit.url):
                visit.moved_to = request.url
            return None
        if request.resource_type not in _WANTED or (target := resolve(request.url, keep_noise=True)) is None:
            return None
        if request.method != "GET" or len(visit.answers) >= MOST_REQUESTS:
            cause = f"past {MOST_REQUESTS} requests" if request.method == "GET" else f"a {request.method} request"
            self._refuse(visit, request, cause)
            return None
        if target.url in self._assets:
            self._assets.move_to_end(target.url)
            return self._assets[target.url]
        if target.url not in visit.answers:  # A page that polls gets its first answer again.
            visit.open_requests += 1
            visit.answers[target.url] = asyncio.create_task(self._fetch(target.url, request, visit))
        return await asyncio.shield(visit.answers[target.url])

    async def _fetch(self, url: str, request: Any, visit: _Visit) -> Response | None:
        headers = {name: value for name, value in request.headers.items() if not name.startswith(_NOT_PASSED_ON)}
        try:
            response = await self._download(url, headers)
        except HostPutOff as postponement:
            if host_of(url) == host_of(visit.url):
                visit.postponed = postponement
            self._refuse(visit, request, "its host was put off")
            return None
        except NotNow as postponement:
            visit.postponed = postponement
            return None
        except (IgnoreRequest, PrivateAddress, FetchFailed) as refusal:
            self._refuse(visit, request, str(refusal))
            return None
        except Exception as error:
            self._shutdown.fail(error)
            return None
        finally:
            visit.open_requests, visit.active_at = visit.open_requests - 1, time.monotonic()
        if response.status >= 300:
            self._refuse(visit, request, f"HTTP {response.status}")
        elif request.resource_type in ("script", "stylesheet"):
            self._assets[url] = response
            while sum(len(each.body) + 1000 for each in self._assets.values()) > _CACHE_BYTES:
                self._assets.popitem(last=False)
        else:  # Redacting the page removes these replies too.
            self._diagnostics.add("page_data", page=visit.url, url=response.url)
        return None if 300 <= response.status < 400 else response

    async def _download(self, url: str, headers: dict[str, str]) -> Response:
        policy = await self._robots.policy(origin_of(url))
        if policy is None:
            raise NotNow if self._shutdown.has_begun else HostPutOff
        if verdict := policy.verdict(url):
            raise IgnoreRequest(verdict.evidence if isinstance(verdict, Block) else "it is at a private address")
        last = await self._subrequests.fetch(url, self._job.politeness.retries, headers)
        if last.response is None:
            raise FetchFailed(last.reply, last.body)
        return last.response

    def _refuse(self, visit: _Visit, request: Any, cause: str) -> None:
        url, own = request.url, site_of(host_of(visit.url))
        is_own = f".{host_of(url)}".endswith(f".{own}")
        visit.lacks_data |= is_own and request.resource_type != "stylesheet"
        if len(visit.refused) < MOST_REQUESTS:
            visit.refused.append(f"{url[:200]} ({cause})")
            self._diagnostics.add("page_request_refused", page=visit.url, url=url, cause=cause)


def _is_in_main_frame(request: Any, visit: _Visit) -> bool:
    from playwright.async_api import Error

    try:
        return request.frame is visit.tab.main_frame
    except Error:  # It is a new window's first request.
        return False
