"""Chromium, started when the first page needs it. It has no network of its own: dcrawl answers all its requests.

scrapy-playwright's download handler needs a Twisted reactor and lets the browser fetch for itself, so only its browser
provider is used.
"""

import asyncio
import math
import os
import shutil
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy.settings import BaseSettings, Settings

if TYPE_CHECKING:
    from playwright.async_api import Browser

VARIABLE = "DCRAWL_CHROMIUM"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_ARGUMENTS = (
    # No name or address resolves, so whatever slips past the routing reaches nothing.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)
_CLOSING_SECONDS = 5
_STEP_SECONDS = 0.1
_T = TypeVar("_T")


class NoBrowser(Exception):
    """Chromium is not there, or cannot be started."""


async def within(seconds: float, answer: Awaitable[_T]) -> _T:
    """Like `asyncio.wait_for`, but a time in which this process was busy or paused counts as one short step."""
    task = asyncio.ensure_future(answer)
    try:
        for _ in range(math.ceil(seconds / _STEP_SECONDS)):
            await asyncio.wait([task], timeout=_STEP_SECONDS)
            if task.done():
                return task.result()
        raise TimeoutError
    finally:
        task.cancel()


class Chromium:
    """One browser for all the pages of a source."""

    def __init__(self, settings: BaseSettings) -> None:
        self._stated = settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS").get("executable_path") or os.environ.get(VARIABLE)
        self._lock = asyncio.Lock()
        self._provider: Any = None
        self._browser: Browser | None = None
        self._absence: NoBrowser | None = None

    async def running(self) -> "Browser":
        """The browser, started again if it has died. Raises NoBrowser."""
        async with self._lock:
            if self._absence:
                raise self._absence
            if self._browser is None or not self._browser.is_connected():
                await self.close()
                self._browser = await self._launch()
            return self._browser

    async def discard_if_dead(self, browser: "Browser") -> None:
        """A browser whose driver has died still says that it is connected."""
        async with self._lock:
            try:
                await asyncio.wait_for(browser.new_browser_cdp_session(), _CLOSING_SECONDS)
            except Exception:
                if browser is self._browser:
                    await self.close()

    async def close(self) -> None:
        browser, provider, self._browser, self._provider = self._browser, self._provider, None, None
        for thing in filter(None, (browser, provider)):
            with suppress(Exception):  # It may be dead already.
                await asyncio.wait_for(thing.close(), _CLOSING_SECONDS)

    async def _launch(self) -> "Browser":
        from playwright.async_api import Error
        from scrapy_playwright.handler import Config
        from scrapy_playwright.provider import PlaywrightBrowserProvider

        path = self._stated or next(filter(None, map(shutil.which, _PROGRAMS)), None)
        options = {
            "executable_path": path,
            "args": _ARGUMENTS,
            "handle_sigint": False,
            "handle_sigterm": False,
            "handle_sighup": False,
        }
        self._provider = PlaywrightBrowserProvider(
            Config.from_settings(Settings({"PLAYWRIGHT_LAUNCH_OPTIONS": options}))
        )
        cause = ""
        await self._provider.start()
        # Chromium's sandbox cannot be had as root, or in many containers.
        for sandbox in (True, False) if os.geteuid() else (False,):
            self._provider.config.launch_options["chromium_sandbox"] = sandbox
            try:
                browser: Browser = await self._provider.launch_browser()
            except Error as error:
                cause = error.message.splitlines()[0]
            else:
                return browser
        await self.close()
        self._absence = NoBrowser(f"{path} could not be started ({cause})" if path else "no Chromium was found")
        raise self._absence
