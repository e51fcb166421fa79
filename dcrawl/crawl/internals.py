"""Every use of Scrapy's private API. `tests/unit/crawl/test_internals.py` fails when one of them moves."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request
from scrapy.core.engine import ExecutionEngine
from scrapy.pipelines import ItemPipelineManager
from scrapy.signalmanager import SignalManager
from scrapy.utils.defer import deferred_from_coro


def on_request_finished(engine: ExecutionEngine, callback: Callable[[Request], Awaitable[None]]) -> None:
    """Call back once for each scheduled request, after all its items have left the pipelines. No signal says that."""
    remove_request = engine._remove_request

    async def finish(result: Any, request: Request) -> None:
        try:
            await callback(request)
        finally:
            remove_request(result, request)

    engine._remove_request = lambda result, request: deferred_from_coro(finish(result, request))  # type: ignore[method-assign, assignment]


def item_steps(manager: ItemPipelineManager) -> list[Callable[[Any], Any]]:
    """Each pipeline's `process_item`, in order, as a function of the item alone."""
    return [
        (lambda item, method=method: method(item, manager._spider))  # type: ignore[misc]
        if method in manager._mw_methods_requiring_spider
        else method
        for method in filter(None, manager.methods["process_item"])
    ]


def has_receivers(manager: SignalManager, signal: object) -> bool:
    """Sending a signal that nobody receives still costs as much as a pipeline."""
    return any(True for _ in liveReceivers(getAllReceivers(manager.sender, signal)))


def on_downloaded(engine: ExecutionEngine, callback: Callable[[Request, Any], None]) -> None:
    """Call back with the response, request or failure that the downloader middlewares made of a scheduled request."""
    handle_output = engine._handle_downloader_output

    def downloaded(result: Any, request: Request) -> Any:
        callback(request, result)
        return handle_output(result, request)

    engine._handle_downloader_output = downloaded  # type: ignore[method-assign]


def leave_bodies_unread(engine: ExecutionEngine) -> None:
    """The scraper would load each response's body only to count its bytes. Call it once the spider is open."""
    slot: Any = engine.scraper.slot
    add, finish = slot.add_response_request, slot.finish_response

    def add_unread(result: Any, request: Request) -> Any:
        done = add(None, request)
        slot.queue[-1] = (result, request, done)
        return done

    slot.add_response_request = add_unread
    slot.finish_response = lambda result, request: finish(None, request)


def wake(engine: ExecutionEngine) -> None:
    """Have the engine ask the scheduler now. Left alone, it asks again only after five seconds."""
    if engine._slot is not None and engine._slot.closing is None:
        engine._slot.nextcall.schedule()


def lift_download_limits(engine: ExecutionEngine) -> None:
    """Scrapy counts a silent request like any other. The settings stay as they are, for components that read them."""
    engine.downloader.total_concurrency, engine.downloader.domain_concurrency = 0, sys.maxsize


def is_stopping(engine: ExecutionEngine) -> bool:
    """As after Scrapy's own signal handler. `running` is false before the start too."""
    return engine._stopping


def cookies_for(jar: Any, host: str) -> list[Any]:
    """Those that Scrapy's jar may send to a host. Its public way there goes through every cookie of every host."""
    from scrapy.http.cookies import potential_domain_matches

    names = [f"[{host}]"] * (":" in host) + [host]
    domains = {
        domain for name in names for each in (name, f"{name}.local") for domain in potential_domain_matches(each)
    }
    paths = (path for domain in domains for path in jar._cookies.get(domain, {}).values())
    return [cookie for by_name in paths for cookie in by_name.values()]


def use_bundled_suffix_list() -> None:
    """Otherwise the first cookie makes Scrapy download the public suffix list, from a host that no job names."""
    from scrapy.downloadermiddlewares import cookies
    from tldextract import TLDExtract

    cookies._split_domain = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
