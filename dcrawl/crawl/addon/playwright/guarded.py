"""Playwright's page as a spider gets it: it touches no wall, waits for what it sets off, and cannot fetch by itself."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NoReturn, Protocol

from dcrawl.crawl.addon.playwright.options import RefusedFeature, check_event

_NEW_REQUEST = "yield a request instead"
_REFUSED = {
    **dict.fromkeys("goto reload go_back go_forward request new_page".split(), _NEW_REQUEST),
    **dict.fromkeys(
        "route route_from_har route_web_socket unroute unroute_all set_extra_http_headers".split(),
        "dcrawl answers the page's requests, and PLAYWRIGHT_ABORT_REQUEST drops some",
    ),
    **dict.fromkeys("add_cookies clear_cookies cookies storage_state".split(), "the cookies are in Scrapy's jar"),
    **dict.fromkeys(
        "add_init_script add_locator_handler browser expect_download expect_file_chooser expect_navigation expect_page "
        "expect_popup expect_websocket new_cdp_session pause set_content set_input_files".split(),
        "",
    ),
}
_TOUCHING = frozenset(
    "check clear click dblclick dispatch_event drag_and_drop drag_to fill focus hover insert_text press "
    "press_sequentially select_option set_checked tap type uncheck".split()
)
ACTING = _TOUCHING | frozenset(
    "add_script_tag down eval_on_selector eval_on_selector_all evaluate evaluate_all evaluate_handle move "
    "scroll_into_view_if_needed set_viewport_size up wheel".split()
)
# These can lead to the page, or act on it. Its requests and responses are only read.
_GUARDED = frozenset(
    "BrowserContext ElementHandle Frame FrameLocator JSHandle Keyboard Locator Mouse Page Touchscreen".split()
)


class Conduct(Protocol):
    """What is done around a spider's calls."""

    @property
    def is_closed(self) -> bool: ...
    def calling(self) -> AbstractAsyncContextManager[None]: ...
    async def before_acting(self, element: Any) -> None: ...
    async def element(self, expression: str, argument: Any = None) -> Any: ...
    async def settle(self) -> None: ...
    def refuse(self, refusal: RefusedFeature) -> NoReturn: ...
    def close(self) -> None: ...


class Guarded:
    """Stands in for one of Playwright's objects, and guards those that it gives in turn."""

    def __init__(self, target: Any, conduct: Conduct) -> None:
        """There is no target for a page that was not opened."""
        self._target, self._conduct = target, conduct

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _REFUSED:
            self._conduct.refuse(RefusedFeature(f"Playwright's `{name}`", _REFUSED[name]))
        if name == "close":
            return self._close
        if self._target is None or (self._conduct.is_closed and name != "url"):
            return self._of_no_page(name)
        if name in ("on", "once", "expect_event", "wait_for_event"):
            return partial(self._listen, name)
        return self._attribute(name)

    def _listen(self, name: str, event: str, *arguments: Any, **options: Any) -> Any:
        try:
            check_event(event)
        except RefusedFeature as refusal:
            self._conduct.refuse(refusal)
        return self._attribute(name)(event, *arguments, **options)

    def _attribute(self, name: str) -> Any:
        value = getattr(self._target, name)
        if inspect.iscoroutinefunction(value):
            return partial(self._await, name, value)
        return partial(self._call, value) if inspect.ismethod(value) else self._guarded(value)

    async def _close(self, **options: Any) -> None:
        self._conduct.close()

    def _of_no_page(self, name: str) -> Any:
        """An errback closes the page or its context, whatever went wrong."""
        if name not in ("context", "is_closed"):
            cause = "it was closed, at the latest as its callback ended" if self._target else "the reply was not opened"
            raise AttributeError(f"there is no page in the browser, and so no `{name}`: {cause}")
        return self if name == "context" else lambda: True

    def _call(self, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        return self._guarded(method(*_bare(arguments), **_bare(options)))

    async def _await(self, name: str, method: Callable[..., Awaitable[Any]], /, *arguments: Any, **options: Any) -> Any:
        async with self._conduct.calling():
            if name in ACTING:
                await self._conduct.before_acting(
                    await self._element(arguments, options) if name in _TOUCHING else None
                )
            result = await self._call(method, *arguments, **options)
            # The page's requests go at their hosts' pace, which the spider's own waits know nothing of.
            if name in ACTING or name.startswith("wait_for"):
                await self._conduct.settle()
        return self._guarded(result)

    async def _element(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """That which a call is to touch."""
        target, kind = self._target, type(self._target).__name__
        if kind in ("Page", "Frame"):
            target = target.locator(arguments[0] if arguments else options.get("selector") or options["source"])
        elif kind == "Keyboard":
            return await self._conduct.element("document.activeElement")
        elif kind in ("Mouse", "Touchscreen"):
            point = [*arguments, *(options[name] for name in "xy" if name in options)]
            return await self._conduct.element("document.elementFromPoint(...argument)", point)
        elif kind != "Locator":
            return await _in_main_frame(target)
        return await _in_main_frame(await target.first.element_handle(timeout=options.get("timeout")))

    def _guarded(self, value: Any) -> Any:
        if type(value) is list:
            return [self._guarded(each) for each in value]
        is_guarded = type(value).__module__.startswith("playwright.") and type(value).__name__ in _GUARDED
        return Guarded(value, self._conduct) if is_guarded else value


async def _in_main_frame(element: Any) -> Any:
    """Walls are looked for in the page itself, where a frame stands for all that is in it."""
    while (frame := await element.owner_frame()) and frame.parent_frame:
        element = await frame.frame_element()
    return element


def _bare(value: Any) -> Any:
    if isinstance(value, Guarded):
        return value._target
    if type(value) is dict:
        return {name: _bare(each) for name, each in value.items()}
    return [_bare(each) for each in value] if type(value) in (list, tuple) else value
