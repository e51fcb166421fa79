"""Whether a page is a wall or an error page.

Every rule needs the page to have little else on it: an article about captchas, or one with a login box in its header,
is content. So is a manual's short page that explains an error.
"""

import re
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser

from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages import phrases
from dcrawl.extract.block_pages.shown import ShownPage, Zone
from dcrawl.extract.metadata import Metadata, read_metadata
from dcrawl.items import Block
from dcrawl.protocols.statuses import CHALLENGE_MARKUP, CHALLENGE_WORDS, GEO_WORDS

_SHORT = 1000  # characters of main text beyond which a page is content, unless it is named as a consent page
_BARE = 300
_WALLS = (BlockerType.LOGIN, BlockerType.CAPTCHA, BlockerType.PAYWALL, BlockerType.CONSENT)


def find_block_page(tree: LexborHTMLParser, html: str, text: str, about: Metadata, url: str) -> Block | None:
    """The block that the page amounts to, if any. `text` is its main text."""
    return _Suspect(tree, text, about, url).block(html)


def block_page_in(body: bytes, url: str) -> Block | None:
    """The wall that came in place of data, if one did."""
    html = body[:262144].decode(errors="replace")
    if not re.search(r"<(?:html|body|form|title|script)\b", html[:4096], re.IGNORECASE) or "<?xml" in html[:100]:
        return None
    shown = ShownPage(tree := LexborHTMLParser(html))
    block = None if shown.is_long else find_block_page(tree, html, shown.text, read_metadata(tree, url), url)
    return block if block and block.type in _WALLS else None


def wall_in_panel(text: str, tags: str, *, is_in_the_way: bool) -> str | None:
    """The kind of wall that a displayed part of a page is, if any. `tags` are its own start tag and its widgets'."""
    said = f"{text.replace('<', ' ')}\n{tags}"
    for kind, signs in phrases.PANEL_SIGNS.items():
        if any(re.search(sign, said, re.IGNORECASE | re.MULTILINE) for sign in signs[: 1 + is_in_the_way]):
            return kind
    return None


def is_login_address(url: str) -> bool:
    return bool(phrases.LOGIN_PATH.search(url.partition("://")[2].partition("?")[0]))


class _Suspect:
    """One page, and the rules for each kind of block."""

    def __init__(self, tree: LexborHTMLParser, text: str, about: Metadata, url: str) -> None:
        self._tree, self._text, self._about, self._url = tree, text, about, url
        self._titles = [" ".join(title[:300].split()) for title in (about.title, about.heading) if title]
        self._is_in_manual = bool(phrases.MANUAL_PATH.search(url.partition("://")[2]))

    def block(self, html: str) -> Block | None:
        if len(self._text) > _SHORT:
            return self._consent()
        return self._challenge(html) or self._consent() or self._login() or self._demand() or self._error_page()

    @cached_property
    def _shown(self) -> ShownPage:
        return ShownPage(self._tree)

    @cached_property
    def _is_manual(self) -> bool:
        """It takes two signs, since an error page may mention an API, and a manual has its own error pages."""
        signs = len({word.lower() for word in phrases.EXPLAINS.findall(self._shown.content)})
        return signs + self._signs_of_topic() + (self._is_in_manual or bool(signs and self._shown.has_menu)) >= 2

    def _signs_of_topic(self) -> int:
        """A page about an error is in its manual's menu under that name, or has the name in its address."""
        heading = " ".join((self._about.heading or "").lower().split()).rstrip("¶# ")
        is_error = _error_named(heading) or CHALLENGE_WORDS.match(heading)
        if is_error and any(
            each.zone is Zone.MARGIN and each.label.lower() == heading for each in self._shown.controls
        ):
            return 2
        name = self._url.lower().partition("?")[0].removesuffix(".html").rstrip("/").rpartition("/")[2]
        is_named = name != "404" and set(re.split(r"[\W_]+", name)) <= set(heading.split())
        return bool(self._is_in_manual and is_named and (is_error or heading.startswith("authenticat")))

    def _challenge(self, html: str) -> Block | None:
        shown, is_bare = self._shown.text, len(self._text) < _BARE
        headline = any(CHALLENGE_WORDS.match(title) for title in self._titles)
        widget = words = None
        if headline or is_bare or len(shown) < _BARE:  # On any other page, neither would count.
            widget = CHALLENGE_MARKUP.search(html)
            words = CHALLENGE_WORDS.search(" ".join([*self._titles, shown]))
        is_titled = headline and (widget or (is_bare and not self._is_manual))
        if words and (is_titled or (widget and is_bare and not self._has_own_form())):
            return Block(BlockerType.CAPTCHA, f"a bot challenge: the page says {words[0]!r}")
        if widget and len(shown) < 40 and not self._has_own_form():
            return Block(BlockerType.CAPTCHA, f"a bot challenge: the page is only a {widget[0]!r} widget")
        if words and len(shown) < _BARE / 2 and not (self._is_manual or self._has_own_form()):
            return Block(BlockerType.CAPTCHA, f"a bot challenge: the page says only {shown!r}")
        if len(shown) < _SHORT and not self._shown.has_menu:
            if (script := phrases.CHALLENGE_SCRIPT.search(html)) and script[0] not in shown:
                return Block(BlockerType.CAPTCHA, f"a bot challenge: the page has the script of one ({script[0]!r})")
            asks = self._tree.css_first('input[name*="captcha" i]:not([type=hidden]), form img[src*="captcha" i]')
            if len(shown) < _BARE and (asks or widget) and self._tree.css_first("form") and not self._has_own_form():
                return Block(BlockerType.CAPTCHA, "a bot challenge: the page is a form with only a captcha")
        return None

    def _has_own_form(self) -> bool:
        """A form that asks for more than the captcha's answer, such as one for messages."""
        kinds = [each.kind for each in self._shown.controls if "captcha" not in (each.node.attrs.get("name") or "")]
        return not {"textarea", "email", "password"}.isdisjoint(kinds) or kinds.count("text") > 1

    def _consent(self) -> Block | None:
        """A notice over a page's content is no wall, and nor is a site's own page of cookie settings."""
        named = next((title for title in self._titles if phrases.CONSENT_TITLE.search(title)), None)
        at_consent = phrases.CONSENT_ADDRESS.search(self._url.partition("?")[0])
        if not (named or at_consent) and len(self._text) > _SHORT:
            return None
        shown = self._shown
        if shown.is_long or not (accepting := shown.accepting) or not phrases.ABOUT_COOKIES.search(shown.text):
            return None
        is_all = len(shown.content) <= len(self._about.heading or "")
        is_the_content = any(each.zone is Zone.CONTENT and each.kind != "a" for each in accepting)
        if not (is_all or is_the_content or (at_consent and len(shown.content) < _BARE and not shown.has_menu)):
            return None
        asks = f"asks for {accepting[0].label!r}"
        if (named or at_consent) and (
            not shown.has_menu or (at_consent and re.search(r"=(?:https?|/|%2F)", self._url))
        ):
            return Block(BlockerType.CONSENT, f"a consent page titled {(named or self._about.title)!r}, which {asks}")
        if not (shown.content or shown.has_menu or shown.media or self._tree.css_first("script")):
            return Block(BlockerType.CONSENT, f"the page is only a notice about cookies, which {asks}")
        return None

    def _login(self) -> Block | None:
        named = next((title for title in self._titles if phrases.LOGIN_TITLE.search(title)), None)
        at_login, text = is_login_address(self._url), self._text
        own = [each for each in self._shown.controls if each.zone is Zone.CONTENT or at_login]
        if boxes := [each for each in own if each.kind == "password"]:
            if named and (at_login or not self._is_manual):
                return Block(BlockerType.LOGIN, f"a password form under the title {named[:100]!r}")
            if at_login or (len(text) < _BARE / 2 and not all(each.is_hidden for each in boxes)):
                return Block(BlockerType.LOGIN, "a password form and little else")
        if len(text) >= _BARE or self._is_manual:
            return None
        offers = (
            each.kind == "email" or phrases.SIGN_IN.fullmatch(each.label) for each in own if each.zone is Zone.CONTENT
        )
        if named and at_login and (len(self._shown.content) < 60 or any(offers) or not self._shown.has_menu):
            return Block(BlockerType.LOGIN, f"a sign-in page titled {named[:100]!r}")
        if demand := phrases.LOGIN_DEMAND.search(text):
            return Block(BlockerType.LOGIN, f"the page says {demand[0]!r} and little else")
        return None

    def _demand(self) -> Block | None:
        # Main-text extraction often drops the notice itself, so on a short or non-free page all of it is searched.
        text, shown, is_free = self._text, self._shown.text, self._about.is_free
        demand = phrases.PAYWALL_DEMAND.search(shown if len(shown) < _SHORT or not is_free else text)
        if demand and (not is_free or (len(text) < 2 * _BARE and not (self._is_in_manual and self._is_manual))):
            return Block(BlockerType.PAYWALL, f"the page says {demand[0]!r} after {len(text)} characters of text")
        if len(text) < _BARE and (refusal := GEO_WORDS.search(text)) and not self._is_manual:
            return Block(BlockerType.GEO, f"the page says {refusal[0]!r} and little else")
        return None

    def _error_page(self) -> Block | None:
        if len(self._text) > _BARE * 1.5:
            return None
        for title in self._titles:
            if (kind := _error_named(title)) and not self._is_manual:
                said = self._shown.content.replace(self._about.heading or title, "", 1)
                is_english = (self._about.language or "en").lower().startswith("en")
                if len(said) < _BARE / 3 or phrases.ADDRESSES_READER.search(said) or not is_english:
                    label = "a soft 404" if kind is BlockerType.NOT_FOUND else "an error page"
                    return Block(kind, f"{label}: a success status, but the title is {title[:100]!r}")
        return None


def _error_named(title: str) -> BlockerType | None:
    for part in phrases.TITLE_PARTS.split(title[:200]):
        bare = re.sub(r"^(?:oops|sorry)\W+|[.!]+$", "", part.lower())
        for kind, pattern in phrases.ERROR_TITLES:
            # A bare 404 is an error only as the whole title; beside other words it may be an item's number.
            if re.fullmatch(pattern, bare) and (bare != "404" or part == title):
                return kind
    return None
