"""The downloader middleware that stands in for scrapy-playwright's download handler."""

import inspect
from collections.abc import Callable
from email.message import Message
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.utils.misc import load_object

from dcrawl.crawl.addon.pass_state import PassState
from dcrawl.crawl.addon.playwright.options import RefusedFeature, check_meta, context_options
from dcrawl.crawl.addon.playwright.visit import METHODS_DONE, Visit
from dcrawl.crawl.browser.chromium import NoBrowser
from dcrawl.crawl.browser.renderer import BrowserCrashed
from dcrawl.crawl.browser.rendering import BrowserRenderer
from dcrawl.crawl.browser.tab import Tab
from dcrawl.crawl.components import Provided
from dcrawl.crawl.download.meta import POLICY_FILE, Unavailable
from dcrawl.crawl.run.results import Reply, Result
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.run.unit import Unit
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.enums import AccessMethod, BlockerType, Flag
from dcrawl.extract.block_pages import block_page_in
from dcrawl.items import Block, Capture

OF_PAGE = "dcrawl_of_page"  # in the `meta` of what a page asks for
_FOR_SUBREQUESTS = ("cookiejar", "dont_merge_cookies", "proxy")
_DISPLAYED = (b"application/json", b"text/plain")  # A browser shows these in a `pre`, where spiders look for them.
_MOST_WARNINGS = 10
_NOT_KEPT = "had its scripts set cookies or storage, which are not sent or kept; give such cookies to the request"
_NOT_READ = "pages could not be read in the browser; the blocker report says why"
_NOT_WHOLE = "pages in the browser did not get, or could not do, all that the spider asked; the warnings say why"


class PlaywrightMiddleware(Provided):
    """Opens the reply to a request with `meta["playwright"]` in the browser, once redirects and cookies are done."""

    def __init__(
        self, crawler: Crawler, run: Run, units: OpenUnits, renderer: BrowserRenderer, state: PassState
    ) -> None:
        self._crawler, self._run, self._units, self._renderer, self._state = crawler, run, units, renderer, state
        self.visits: dict[Unit, Visit] = {}
        self._crashed: set[str] = set()
        self._faults: set[str] = set()
        crawler.signals.connect(renderer.close, signals.spider_closed)

    def process_request(self, request: Request) -> None:
        if request.meta.get("playwright") and (unit := self._units.get(request)):
            try:
                self._begin(request, unit)
            except Exception:
                self._state.fall_short(_NOT_READ)
                raise

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        meta, unit = request.meta, self._units.get(request)
        if not meta.get("playwright") or POLICY_FILE in meta or OF_PAGE in meta:
            return response
        if unit and (unit.verdict or unit.reply is None or response.status >= 300 or _is_challenge(response)):
            return response
        if not _is_page(response):
            meta["playwright_suggested_filename"] = _file_name_of(response)
            return response
        try:
            if unit is None:
                raise RefusedFeature('meta["playwright"] in a request that is not scheduled', "yield the request")
            return await self._rendered(request, response, unit)
        except NotNow:
            return request
        except Exception:
            self._state.fall_short(_NOT_READ)
            raise

    def judge(self, visit: Visit, url: str, result: Result) -> None:
        """Mark what came from a page that may not be whole."""
        tab = visit.tab
        if tab is None and result.items and visit.methods[visit.done :]:
            self._warn(
                result,
                url,
                "is no page that the browser opens, so its page methods were not run",
            )
        if tab is None or visit.capture is None or visit.error:
            return
        if visit.has_stored:
            self._warn(result, url, _NOT_KEPT)
        # What another site did not give is seldom missed, unless the spider then found nothing at all.
        is_empty = bool(tab.refused) and not (result.items or result.links)
        is_short = visit.unfinished or tab.lacks_data or is_empty
        for item in result.items:
            item.access_method = AccessMethod.PLAYWRIGHT
            item.flags += [Flag.PARTLY_RENDERED] if is_short else []
        if is_short:
            reason = visit.unfinished or f"it did not get {', '.join(tab.refused[:3])}"
            self._warn(result, url, f"is not whole: {reason}. Rows from such pages are flagged `partly_rendered`")
            if visit.unfinished or not result.items:
                self._state.fall_short(_NOT_WHOLE)

    def _warn(self, result: Result, url: str, fault: str) -> None:
        """Any number of pages may have the same fault, so a few speak for all."""
        if fault not in self._faults and len(self._faults) < _MOST_WARNINGS:
            self._faults.add(fault)
            result.warn(f"{url} {fault}")

    def _begin(self, request: Request, unit: Unit) -> Visit:
        meta = request.meta
        visit = self.visits[unit] = Visit(request)
        check_meta(meta)
        name = meta.setdefault("playwright_context", "default")
        if isinstance(jar := meta.get("cookiejar"), tuple) and jar[:1] == ("playwright_context",):
            del meta["cookiejar"]  # It was copied from a response in another context.
        if name != "default":
            meta.setdefault("cookiejar", ("playwright_context", name))
        if (stated := meta.get("playwright_context_kwargs")) is not None:
            self._state.contexts.save(str(name), context_options(stated, "playwright_context_kwargs"))
        if referer := (meta.get("playwright_page_goto_kwargs") or {}).get("referer"):
            request.headers["Referer"] = referer
        return visit

    async def _rendered(self, request: Request, response: Response, unit: Unit) -> Request | Response:
        assert isinstance(response, TextResponse) and unit.reply is not None
        visit, tab = self.visits.get(unit) or self._begin(request, unit), self._tab_for(request, response)
        try:
            await visit.load(self._renderer, tab)
        except NoBrowser as absence:
            block = Block(BlockerType.NEEDS_BROWSER, f'the request has meta["playwright"], and {absence}')
            raise Unavailable(block) from None
        except BrowserCrashed as crash:
            if unit.entry.key not in self._crashed:  # Another page may have been the cause.
                self._crashed.add(unit.entry.key)
                return request
            raise Unavailable(
                Block(BlockerType.PROCESSING_ERROR, f"the browser failed on this page: {crash}")
            ) from None
        if tab.problem:
            raise Unavailable(tab.problem)
        if target := tab.moved_to or tab.leads_to:
            return _redirected(request, target, visit.done)
        visit.hand_over(partial(self._archive, response.url, unit.reply))
        if visit.error:
            raise visit.error
        flags = [*response.flags, "playwright"]
        return response.replace(cls=HtmlResponse, url=visit.url, body=tab.dom, encoding="utf-8", flags=flags)

    def _tab_for(self, request: Request, response: Response) -> Tab:
        meta, settings = request.meta, self._crawler.settings
        name = meta["playwright_context"]
        stated = settings.getdict("PLAYWRIGHT_CONTEXTS").get(name) or self._state.contexts.get(str(name)) or {}
        aborts = settings.get("PLAYWRIGHT_ABORT_REQUEST")
        options = context_options(stated, "PLAYWRIGHT_CONTEXTS")
        headers = {"user-agent": (request.headers.get("User-Agent") or b"").decode(errors="replace")}
        headers["accept-language"] = options.get("locale") or ""
        return Tab(
            url=request.url,
            response=response.replace(request=request),
            seconds=self._run.job.limits.max_parse_seconds,
            options=options,
            headers={name: value for name, value in headers.items() if value},
            listeners={
                event: handler if callable(handler) else getattr(self._crawler.spider, handler)
                for event, handler in (meta.get("playwright_page_event_handlers") or {}).items()
            },
            meta={OF_PAGE: True} | {key: meta[key] for key in _FOR_SUBREQUESTS if key in meta},
            is_unwanted=partial(self._is_unwanted, load_object(aborts)) if aborts else None,
        )

    async def _is_unwanted(self, aborts: Callable[[Any], Any], request: Any) -> bool:
        try:
            answer = aborts(request)
            return bool(await answer if inspect.isawaitable(answer) else answer)
        except Exception as error:  # The page would wait for its answer for ever.
            self._state.fall_short(
                f"pages lack requests for which PLAYWRIGHT_ABORT_REQUEST raised {type(error).__name__}"
            )
            return True

    def _archive(self, url: str, served: Reply, tab: Tab) -> Capture:
        record, dom_hash = tab.as_record(url, served)
        with self._run.store.writing():
            place = self._run.store.warc.append(record)
        return Capture(*place, served.capture.fetched_at, dom_hash, served.capture.redacted)


def _is_page(response: Response) -> bool:
    is_displayed = (response.headers.get("Content-Type") or b"").startswith(_DISPLAYED)
    is_text = isinstance(response, HtmlResponse) or (is_displayed and isinstance(response, TextResponse))
    return is_text and not (response.headers.get("Content-Disposition") or b"").lower().startswith(b"attachment")


def _file_name_of(response: Response) -> str:
    """As in a browser, it names no folder."""
    message = Message()
    message["Content-Disposition"] = (response.headers.get("Content-Disposition") or b"").decode(errors="replace")
    name = message.get_filename() or unquote(urlsplit(response.url).path)
    return name.replace("\\", "/").rpartition("/")[2].strip(". ") or "download"


def _is_challenge(response: Response) -> bool:
    """Its scripts are never run."""
    block = block_page_in(response.body, response.url) if isinstance(response, HtmlResponse) else None
    return block is not None and block.type is BlockerType.CAPTCHA


def _redirected(request: Request, target: str, done: int) -> Request:
    meta = {**request.meta, METHODS_DONE: done, "redirect_urls": [*request.meta.get("redirect_urls", ()), request.url]}
    headers = {name: values for name, values in request.headers.items() if name in (b"User-Agent", b"Accept-Language")}
    return Request(
        target,
        request.callback,
        headers={**headers, b"Referer": request.url.partition("#")[0]},
        meta=meta,
        priority=request.priority,
        dont_filter=request.dont_filter,
        errback=request.errback,
        cb_kwargs=request.cb_kwargs,
    )
