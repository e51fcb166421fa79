"""Pages that show next to nothing until their scripts run."""

import re

from selectolax.lexbor import LexborHTMLParser

from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages.shown import ShownPage, Zone
from dcrawl.items import Block

_BARE = 300  # characters of main text
_WITH_A_NOTICE = 2500
_LOADING = 20
_APP_ROOT = "#root, #app, #__next, #__nuxt, app-root, [data-reactroot], [ng-app]"
_SCRIPT = "script[src], script:not([type*=json])"
_NEEDS_SCRIPT = re.compile(r"(?:enable|requires?|turn on) javascript|javascript (?:is )?(?:required|disabled)", re.I)
_NOTICE_WORDS = re.compile(r"cookie|consent|privacy|browser|accept|dismiss", re.IGNORECASE)


def needs_browser(tree: LexborHTMLParser, html: str, text: str, *, was_rendered: bool = False) -> Block | None:
    """`text` is the main text, which on an empty page may be that of a notice. Once rendered, a little is enough."""
    if len(text) > _WITH_A_NOTICE or tree.css_first(_SCRIPT) is None:
        return None
    root = tree.css_first(_APP_ROOT)
    is_empty_app = root is not None and len(root.text(strip=True)) < 30
    if len(text) > _BARE and not (is_empty_app or _NOTICE_WORDS.search(text)):
        return None
    shown = ShownPage(tree)
    fallback = shown.within(Zone.FALLBACK)
    if shown.is_long or len(fallback) > _BARE:
        return None
    own = min(text, shown.content, key=len) if shown.notices else text
    if was_rendered and len(own) > _LOADING:
        return None
    if was_rendered and shown.accepting and shown.notices and not shown.media:
        return Block(BlockerType.CONSENT, f"in a browser it shows only a notice: {shown.notices[:100]!r}")
    if is_empty_app and len(own) < _BARE / 3:
        return Block(BlockerType.NEEDS_BROWSER, "the page is an empty application shell that scripts fill")
    rest = len(shown.text) - len(shown.notices)
    if rest < _BARE / 2 and (notice := _NEEDS_SCRIPT.search(html)) and not shown.media:
        return Block(BlockerType.NEEDS_BROWSER, f"the page says {notice[0]!r} and shows little else")
    has_links = any(each.kind == "a" and each.zone is not Zone.NOTICE for each in shown.controls)
    if not (rest or has_links or shown.media or tree.css_first("frame")):
        but = " but a notice" if shown.notices else ""
        return Block(BlockerType.NEEDS_BROWSER, f"the page has scripts and no text{but}")
    return None
