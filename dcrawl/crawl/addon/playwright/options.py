"""Which of scrapy-playwright's settings and `meta` keys can be honoured. The others are named.

One that could change what a page holds is refused. One about waiting, or about the browser's process, is warned of.
"""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

from scrapy.settings import Settings

from dcrawl.errors import UsageError

logger = logging.getLogger("dcrawl")
_HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
_OWN_BROWSER = "dcrawl starts its own browser, which has no network"
_REFUSED_SETTINGS = ("PLAYWRIGHT_CDP_URL", "PLAYWRIGHT_CONNECT_URL", "PLAYWRIGHT_BROWSER_PROVIDER")
# They only change how a page is displayed, and what its scripts are told.
_CONTEXT_OPTIONS = frozenset(
    "color_scheme contrast device_scale_factor forced_colors geolocation has_touch is_mobile java_script_enabled "
    "locale no_viewport permissions reduced_motion screen strict_selectors timezone_id user_agent viewport".split()
)
_IDLE_CONTEXT_OPTIONS = frozenset({"accept_downloads", "default_browser_type", "ignore_https_errors"})
_IDLE_LAUNCH_OPTIONS = frozenset(
    "args channel chromium_sandbox handle_sighup handle_sigint handle_sigterm headless slow_mo timeout".split()
)
_IDLE_SETTINGS = {
    "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": "each request has DOWNLOAD_TIMEOUT",
    "PLAYWRIGHT_DOWNLOAD_TIMEOUT": "each request has DOWNLOAD_TIMEOUT",
    "PLAYWRIGHT_PROCESS_REQUEST_HEADERS": "Scrapy's headers are sent",
    "PLAYWRIGHT_RESTART_DISCONNECTED_BROWSER": "a browser that dies is started again",
}
_SCRAPYS_HEADERS = "scrapy_playwright.headers.use_scrapy_headers"
_SILENT_EVENTS = frozenset({"download", "filechooser", "popup", "websocket"})


class RefusedFeature(Exception):
    """The spider asked the browser for something that would get round dcrawl's conduct or its archive."""

    def __init__(self, name: str, instead: str = "") -> None:
        super().__init__(f"dcrawl.Addon refuses {name}" + (f"; {instead}" if instead else ""))


def is_playwrights(handler: Any) -> bool:
    return bool(_path_of(handler) == _HANDLER)


def check_settings(settings: Settings) -> None:
    launch = settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS")
    try:
        if name := next(filter(settings.get, _REFUSED_SETTINGS), None):
            raise RefusedFeature(name, _OWN_BROWSER)
        if settings.get("PLAYWRIGHT_BROWSER_TYPE") not in (None, "chromium"):
            raise RefusedFeature("PLAYWRIGHT_BROWSER_TYPE", "the browser is Chromium")
        if _path_of(settings.get("PLAYWRIGHT_PROCESS_REQUEST_HEADERS")) not in (None, "", _SCRAPYS_HEADERS):
            raise RefusedFeature(
                "PLAYWRIGHT_PROCESS_REQUEST_HEADERS", "a downloader middleware sees each of a page's requests"
            )
        if refused := sorted(launch.keys() - _IDLE_LAUNCH_OPTIONS - {"executable_path"}):
            raise RefusedFeature(f"`{refused[0]}` in PLAYWRIGHT_LAUNCH_OPTIONS", _instead_of(refused[0], _OWN_BROWSER))
        for options in settings.getdict("PLAYWRIGHT_CONTEXTS").values():
            context_options(options or {}, "PLAYWRIGHT_CONTEXTS")
    except RefusedFeature as refusal:
        raise UsageError(str(refusal)) from None
    for name in sorted(launch.keys() & _IDLE_LAUNCH_OPTIONS):
        _warn_of(f"`{name}` in PLAYWRIGHT_LAUNCH_OPTIONS", "it starts a headless browser in its own way")
    for name in filter(settings.__contains__, _IDLE_SETTINGS):
        _warn_of(name, _IDLE_SETTINGS[name])


def check_meta(meta: Mapping[str, Any]) -> None:
    if meta.get("playwright_page_init_callback"):
        raise RefusedFeature("playwright_page_init_callback", "it would act before the page is known to have no wall")
    for event in meta.get("playwright_page_event_handlers") or ():
        check_event(event)
    for name in sorted((meta.get("playwright_page_goto_kwargs") or {}).keys() - {"referer"}):
        _warn_of(f"`{name}` in playwright_page_goto_kwargs", "a page is read once it has all that it asked for")


def check_event(event: str) -> None:
    if event in _SILENT_EVENTS:
        raise RefusedFeature(f"a handler for the event `{event}`", "that never happens in its browser")


def context_options(stated: Mapping[str, Any], where: str) -> dict[str, Any]:
    if refused := sorted(stated.keys() - _CONTEXT_OPTIONS - _IDLE_CONTEXT_OPTIONS):
        instead = _instead_of(refused[0], "each page has a fresh profile; give cookies and headers to the request")
        raise RefusedFeature(f"`{refused[0]}` in {where}", instead)
    if stated.get("ignore_https_errors"):
        _warn_of(f"`ignore_https_errors` in {where}", "certificates are always checked")
    return {name: value for name, value in stated.items() if name in _CONTEXT_OPTIONS}


def _instead_of(option: str, otherwise: str) -> str:
    return 'use meta["proxy"] or `https_proxy`' if option == "proxy" else otherwise


def _path_of(thing: Any) -> Any:
    return f"{thing.__module__}.{thing.__name__}" if hasattr(thing, "__name__") else thing


@cache
def _warn_of(name: str, cause: str) -> None:
    """Once, though every request may have it."""
    logger.warning("%s has no effect under dcrawl.Addon: %s", name, cause)
