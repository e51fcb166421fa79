"""Reading a page as a browser shows it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dcrawl.crawl.browser.chromium import NoBrowser
from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.browser.renderer import BrowserCrashed
from dcrawl.crawl.browser.tab import Step
from dcrawl.crawl.run.results import Reply, Result, Retry
from dcrawl.crawl.spiders.context import Fetched, SpiderContext
from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.page import Page, PageRules, read_rendered
from dcrawl.items import Block, Capture, Role
from dcrawl.protocols.urls import route_in

_FRAME_CHARACTERS = 200  # An application that got no data still draws its menus and an error notice.


class RenderedPage(NamedTuple):
    """A page, and the reply that points to what it was read from."""

    page: Page
    reply: Reply
    screenshot: str | None = None
    unfinished: str | None = None  # why the steps may have left something out


async def read_in_browser(
    context: SpiderContext, rules: PageRules, plain: Page, fetched: Fetched, steps: Sequence[Step]
) -> RenderedPage | Result:
    """`plain` is the page as it was served. A result says that the browser failed on it."""
    try:
        async with context.renderer.rendering(fetched.url, fetched.response, steps, rules.rows) as rendering:
            if rendering is None:
                return RenderedPage(plain, fetched.reply)
            if rendering.problem or rendering.moved_to:
                return RenderedPage(Page(plain.media_type, rendering.problem, rendering.moved_to), fetched.reply)
            return await _read_dom(context, rules, plain, fetched, rendering)
    except NoBrowser as absence:
        keys = "`actions`" if steps else "`render: always`"
        asked = "it is a hash route" if route_in(fetched.url) else f"the source has {keys}"
        need = plain.block.evidence if plain.block else asked
        block = Block(BlockerType.NEEDS_BROWSER, f"{need}, and {absence}")
        return RenderedPage(replace(plain, block=block), fetched.reply)
    except BrowserCrashed as crash:
        block = Block(BlockerType.PROCESSING_ERROR, f"the browser failed on this page: {crash}")
        verdict = context.retry_or(block, fetched.entry)
        # Another page may have been the cause, so there is always a second attempt.
        return Result(Retry() if verdict is block and fetched.entry.attempts == 1 else verdict)


async def _read_dom(
    context: SpiderContext, rules: PageRules, plain: Page, fetched: Fetched, rendering: Rendering
) -> RenderedPage:
    record, dom_hash = rendering.as_record(fetched.url, fetched.reply)
    is_masked = fetched.capture.redacted or record.head != rendering.dom
    capture = Capture(*context.archive(record), fetched.capture.fetched_at, dom_hash, is_masked)
    page = await context.extract(
        read_rendered, rendering.dom, fetched.url, fetched.headers, plain.encoding, shared=rules
    )
    unfinished = rendering.unfinished or _go_on(page, rendering.leads_to, rules)
    if rendering.lacks_data or unfinished:
        page.flags.append(Flag.PARTLY_RENDERED)
    if rendering.lacks_data and not page.rows and len(page.text or "") < _FRAME_CHARACTERS:
        page.block = page.block or plain.block
    if page.block and page.block.type is BlockerType.NEEDS_BROWSER:
        refused = f"; it did not get {', '.join(rendering.refused[:3])}" if rendering.refused else ""
        page.block = Block(page.block.type, f"the page stayed empty in a browser{refused}")
    picture = await rendering.screenshot() if page.block else None
    screenshot = context.save_screenshot(f"{context.source.name} {fetched.url}", picture) if picture else None
    return RenderedPage(page, replace(fetched.reply, capture=capture), screenshot, unfinished)


def _go_on(page: Page, target: str | None, rules: PageRules) -> str | None:
    """A click that leaves the page is taken for its "next" link. Returns why that cannot be followed, if so."""
    link = rules.scope.link(target, None, Role.NEXT_PAGE) if target and rules.scope and not page.block else None
    if link is None:
        return None
    page.links.insert(0, link)
    return f"an action leads to {link.url}, which is skipped as {link.skip}" if link.skip else None
