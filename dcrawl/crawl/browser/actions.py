"""A site source's `actions`, as steps."""

import re
from collections import Counter
from functools import partial
from importlib.resources import files
from typing import Any

from dcrawl.crawl.browser.chromium import within
from dcrawl.crawl.browser.tab import Step, Tab, Unfinished
from dcrawl.job.sources.actions import Action

_PATIENCE = 3.0  # seconds for a script's own delay, before nothing is taken to be coming
_PASSING_LINES = 2  # such as "Loading" and "20 of 50", which come and go
_SCROLL = files(__package__).joinpath("scroll.js").read_text()
_IS_USABLE = """node => node.checkVisibility({visibilityProperty: true}) && node.getClientRects().length > 0
  && !node.matches(":disabled, [aria-disabled=true]")"""
_IS_COVERED = """node => {
  const box = node.getClientRects()[0], root = node.getRootNode();
  return !box || !node.contains(root.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}"""
_LOOK = """node => [node.innerText, node.className, node.checked, node.parentNode?.open,
  ...["expanded", "selected", "pressed", "current"].map(name => node.getAttribute("aria-" + name))].join()"""


def step_for(action: Action) -> Step:
    return partial(_click if action.click else _scroll if action.scroll else _wait, action)


async def _click(action: Action, tab: Tab) -> None:
    buttons, look = _Buttons(tab, action.click or ""), None
    for _ in range(action.times):
        if (button := await buttons.next()) is None:
            return
        await tab.before_acting(button)
        if await tab.evaluate(_IS_COVERED, button):
            raise Unfinished(f"something covers {action.click!r}")
        look, batch = await _look_of(tab, button), await _Batch.begin(tab, may_replace=action.times == 1)
        await button.click(timeout=tab.seconds * 1000)
        if not await batch.loaded():
            buttons.spent.append(button)
    if (button := await buttons.next()) is None:
        return
    # One click may be for a tab or a switch. That stays too, but looks different afterwards.
    if action.times > 1 or await _look_of(tab, button) == look:
        raise Unfinished(f"{action.click!r} could still be clicked after `times: {action.times}`; raise that")


async def _scroll(action: Action, tab: Tab) -> None:
    for _ in range(action.scroll or 0):
        await tab.before_acting()
        batch = await _Batch.begin(tab, may_replace=False)
        await tab.evaluate(_SCROLL)
        if not await batch.loaded():
            return
    raise Unfinished(f"more was still loading after `scroll: {action.scroll}`; raise that")


async def _wait(action: Action, tab: Tab) -> None:
    async def is_there() -> bool:
        return bool(await within(tab.seconds, tab.page.locator(f"css={action.wait_for}").count()))

    await tab.settle(is_there, action.timeout)
    if not await is_there():
        raise Unfinished(f"{action.wait_for!r} did not appear within {action.timeout:g} s")


async def _look_of(tab: Tab, button: Any) -> str:
    return re.sub(r"\d+", "", await tab.evaluate(_LOOK, button))


class _Buttons:
    """What a selector finds to click."""

    def __init__(self, tab: Tab, css: str) -> None:
        self._tab, self._css = tab, css
        self.spent: list[Any] = []  # Their last click loaded nothing.

    async def next(self) -> Any:
        """A button is often away or disabled for a moment, so one that is missing is waited for."""
        if (button := await self._first()) is None and not self.spent:
            await self._tab.settle(self._is_there, _PATIENCE)
            button = await self._first()
        return button

    async def _is_there(self) -> bool:
        return await self._first() is not None

    async def _first(self) -> Any:
        tab = self._tab
        found = await within(tab.seconds, tab.page.query_selector_all(f"css={self._css}"))
        # A page may draw its button anew each time, so as many are passed over as were spent and have gone.
        script = f"""([found, spent]) => {{
          const left = found.filter(node => !spent.includes(node)).filter({_IS_USABLE});
          return found.indexOf(left[spent.filter(node => !node.isConnected).length]);
        }}"""
        index = await tab.evaluate(script, [found, self.spent])
        return found[index] if index >= 0 else None


class _Batch:
    """What one click or scroll adds to the page: rows or, if the source has none, lines and links."""

    def __init__(self, tab: Tab, before: Counter[str], *, may_replace: bool) -> None:
        self._tab, self._before, self._dom, self._may_replace = tab, before, tab.dom, may_replace

    @classmethod
    async def begin(cls, tab: Tab, *, may_replace: bool) -> "_Batch":
        return cls(tab, (await tab.items())[1], may_replace=may_replace)

    async def loaded(self) -> bool:
        """Whether anything came. Raises Unfinished if it took the place of what was there, or a script failed."""
        tab = self._tab
        await tab.settle(self._has_grown, _PATIENCE)
        are_rows, after = await tab.items()
        gained, lost = (after - self._before).total(), (self._before - after).total()
        if not self._may_replace and lost > (0 if are_rows else _PASSING_LINES) and lost >= gained / 2:
            tab.dom = self._dom
            raise Unfinished("what it loads takes the place of what it had; try `next_page`, or the API that it asks")
        if not gained and tab.script_error:
            raise Unfinished(f"its script failed ({tab.script_error})")
        return bool(gained)

    async def _has_grown(self) -> bool:
        are_rows, now = await self._tab.items()
        return (now - self._before).total() > (0 if are_rows else _PASSING_LINES)
