"""One page in the browser, and the steps that are run on it before it is read."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.browser.chromium import within
from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.extract.block_pages import block_page_in, wall_in_panel

BROWSER_SECONDS = 60  # to open a tab or take a picture, which a busy machine slows through no fault of the page
_QUIET_SECONDS, _QUIET_IF_EMPTY, _LONGEST_UNREST = 0.5, 3.0, 5.0
_POLL_SECONDS = 0.1
_SERIALISE = files(__package__).joinpath("serialise.js").read_text()
_ROWS = files(__package__).joinpath("rows.js").read_text()
_PANELS = files(__package__).joinpath("panels.js").read_text()
_PANELS_BESIDE_ROWS = f"([rows, element]) => ({_PANELS})(({_ROWS})(rows) ?? [], element)"
_ITEMS = f"""rows => {{
  const texts = ({_ROWS})(rows)?.map(row => row.textContent.trim() || row.innerHTML);
  const links = [...document.links].map(link => link.href);
  return [Boolean(texts), texts ?? [...(document.body?.innerText ?? "").split("\\n"), ...links]];
}}"""
_STATE = "[document.readyState, document.getElementsByTagName('*').length, document.body?.innerText.trim().length ?? 0]"


class Unfinished(Exception):
    """A step could not do all that it was to do. The page is read as it last stood still, and no later step runs."""


class _Left(Exception):
    """The page tried to go to another address."""


@dataclass(kw_only=True)
class Tab(Rendering):
    """A page that is open. A step acts on `page`, and then calls `settle`."""

    url: str
    response: Response
    seconds: float  # that its scripts may keep the browser busy
    rows: str | None = None  # selects what is content, and so no part of a wall
    options: Mapping[str, Any] = field(default_factory=dict)  # of its browser context
    listeners: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # by the name of the page's event
    meta: Mapping[str, Any] = field(default_factory=dict)  # of its requests
    headers: Mapping[str, str] = field(default_factory=dict)  # that are added to those
    is_unwanted: Callable[[Any], Awaitable[bool]] | None = None  # Such a request is dropped, and is not missed.
    context: Any = None
    page: Any = None  # Playwright's

    is_served: bool = False
    is_acting: bool = False  # The steps have begun.
    open_requests: int = 0
    active_at: float = 0.0
    answers: dict[str, asyncio.Task[Response | None]] = field(default_factory=dict)
    postponed: NotNow | None = None
    script_error: str | None = None  # the last since the page stood still
    _known_panels: set[tuple[str, str]] | None = None

    async def screenshot(self) -> bytes | None:
        with suppress(Exception):  # The blocker stands without its picture.
            picture: bytes = await self.page.screenshot(timeout=BROWSER_SECONDS * 1000)
            return picture
        return None

    async def read(self, steps: Sequence["Step"]) -> None:
        """Let the page load, run the steps, and leave the result in `dom`. Raises TimeoutError if its scripts hang."""
        with suppress(_Left):
            await self._stand_still()
            self.dom = await self._serialised()
            if steps:
                await self._run(steps)

    async def settle(self, until: Callable[[], Awaitable[bool]] | None = None, seconds: float = 0.0) -> None:
        """Wait for what a step has set off, and take the page as it then is. Raises Unfinished at a wall or a refusal.

        With `until`, wait up to `seconds` more for that to hold. Time spent on the page's requests is not counted.
        """
        await self._stand_still()
        while until and seconds > 0 and not self.unfinished and not await until():
            await self._pause()
            seconds -= 0 if self.open_requests else _POLL_SECONDS
        if until:
            await self._stand_still()
        dom = await self._serialised()
        await self._stop_at_walls(dom)
        self.dom = dom
        if self.unfinished:
            raise Unfinished(self.unfinished)

    async def before_acting(self, element: Any = None) -> None:
        """Raises Unfinished if a wall is up, or if the element that is to be touched is part of one."""
        await self._stop_at_walls(None, element)
        # The same address may give the next batch, and each batch may make as many requests as a page.
        self.answers = {url: task for url, task in self.answers.items() if not task.done()}
        self.script_error = None

    async def items(self) -> tuple[bool, Counter[str]]:
        """Whether the page is taken as rows, and the texts of those or else its lines and links."""
        are_rows, items = await self.evaluate(_ITEMS, self.rows)
        return are_rows, Counter(filter(None, items))

    async def evaluate(self, script: str, argument: Any = None) -> Any:
        return await within(self.seconds, self.page.evaluate(script, argument))

    async def _run(self, steps: Sequence["Step"]) -> None:
        from playwright.async_api import Error

        self.is_acting = True
        self.page.on("pageerror", lambda error: setattr(self, "script_error", error.message.partition("\n")[0][:200]))
        try:
            await self._stop_at_walls(self.dom)
            for step in steps:
                await self.before_acting()
                await step(self)
                await self.settle()
            if self.lacks_data:
                raise Unfinished(f"it did not get {self.refused[0]}")
        except Unfinished as reason:
            self.unfinished = str(reason)
        except _Left:
            self.leads_to, self.moved_to = self.moved_to, None
        except Error as error:
            await self.evaluate(_STATE)  # This raises too if it is the browser that failed.
            self.unfinished = "a step failed: " + error.message.partition("\n")[0][:200]

    async def _stop_at_walls(self, dom: bytes | None, element: Any = None) -> None:
        """A login box that the page has had from the start, and that covers nothing, is no wall."""
        panels = await self.evaluate(_PANELS_BESIDE_ROWS, [self.rows, element])
        beside = [(text, markup) for text, markup in panels["beside"]]
        known = self._known_panels = set(beside) if self._known_panels is None else self._known_panels
        whole_page = block_page_in(dom, self.url) if dom else None
        walls = [
            whole_page and whole_page.type,
            *(wall_in_panel(*panel, is_in_the_way=True) for panel in panels["inTheWay"]),
            *(wall_in_panel(*panel, is_in_the_way=False) for panel in beside if panel not in known),
        ]
        if wall := next(filter(None, walls), None):
            raise Unfinished(f"it has a wall ({wall}), which dcrawl does not touch")

    async def _stand_still(self) -> None:
        """Wait until the page has all that it asked for and no longer changes."""
        self.active_at = changed_at = time.monotonic()
        before = None
        while True:
            await self._pause()
            if self.open_requests:
                continue
            state, now = await self.evaluate(_STATE), time.monotonic()
            changed_at, before = changed_at if state == before else now, state
            quiet = _QUIET_SECONDS if state[0] == "complete" and state[2] > 50 else _QUIET_IF_EMPTY
            is_still = now - max(changed_at, self.active_at) >= quiet or now - self.active_at >= _LONGEST_UNREST
            if is_still and not (self.open_requests or self.postponed or self.moved_to):
                return

    async def _pause(self) -> None:
        if self.moved_to:
            raise _Left
        if self.postponed:
            raise self.postponed
        await asyncio.sleep(_POLL_SECONDS)

    async def _serialised(self) -> bytes:
        return str(await self.evaluate(_SERIALISE, self.url)).encode(errors="replace")


Step = Callable[[Tab], Awaitable[None]]
