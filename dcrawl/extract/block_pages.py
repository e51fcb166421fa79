"""Pages that come with status 200 but stand in the place of the content.

Every rule needs the page to have little else on it: an article about captchas, or one with a login box in its header,
is content.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.enums import BlockerType
from dcrawl.extract.metadata import Metadata, read_metadata
from dcrawl.extract.text import visible_text
from dcrawl.items import Block
from dcrawl.protocols.statuses import CHALLENGE_MARKUP, CHALLENGE_WORDS, GEO_WORDS

_SHORT = 1000  # characters of main text beyond which a page is always content
_BARE = 300

_LOGIN_WORDS = (
    r"(?:log|sign)[ -]?(?:in|on)|authenticat\w+|anmeld\w+|einloggen|connexion|se connecter|iniciar sesi[oó]n|accedi"
    r"|inloggen|entrar|đăng nhập|вход|войти|ログイン|登录|登入|로그인"
)
_LOGIN_TITLE = re.compile(rf"(?<!\w)(?:{_LOGIN_WORDS})(?!\w)", re.IGNORECASE)
_LOGIN_PATH = re.compile(r"/(?:(?:wp-)?(?:log|sign)[-_]?(?:in|on)|auth|sso|session/new)(?:[/.;]|$)", re.IGNORECASE)
_LOGIN_DEMAND = re.compile(
    r"(?:log|sign)[ -]?in (?:is required|required|to (?:continue|view|see|read|access))"
    r"|you (?:must|need to) (?:be )?(?:log|sign)(?:ged|ed)?[ -]?in(?! to (?:post|comment|reply|leave|vote))",
    re.IGNORECASE,
)
_PAYWALL_DEMAND = re.compile(
    r"subscribe (?:now |today )?to (?:continue|keep|read|unlock|access)"
    r"|to (?:continue|keep) reading,? (?:please )?subscribe"
    r"|(?:for|to) (?:paid |paying )?subscribers only|only (?:available )?(?:for|to) (?:paid |paying )?subscribers"
    r"|subscription (?:is )?required|reached your (?:\w+ ){0,3}limit|(?:purchase|buy) (?:access|this article)",
    re.IGNORECASE,
)
_CONSENT_WORDS = (
    r"\buses? (?:\w+ ){0,2}cookies|\b(?:accept|allow|reject|decline) (?:all|(?:\w+ ){0,2}cookies)"
    r"|\bi (?:agree|accept)\b|^(?:accept|agree)(?: (?:and|&) \w+)?$|value your privacy|\bconsent\b"
    r"|cookie[ -]?(?:policy|settings|preferences|notice|banner|bar)"
    r"|akzeptieren|zustimmen|verwenden cookies|tout accepter|aceptar (?:tod|cookies)|accetta tutt"
)
# For each kind of wall: what shows it anywhere in a page, and what does so in a part that is in a reader's way.
_PANEL_SIGNS = {
    "captcha": (rf"{CHALLENGE_WORDS.pattern}|{CHALLENGE_MARKUP.pattern}|<[^>]*captcha", r"not a robot"),
    "paywall": (rf"{_PAYWALL_DEMAND.pattern}|subscribe to (?:see|view|load)|<[^>]*paywall", r"^subscribe(?: now)?$"),
    "login": (
        rf'{_LOGIN_DEMAND.pattern}|(?:log|sign)[ -]?(?:in|up) (?:to load|for more)|<input [^>]*type="password"',
        rf"^(?:{_LOGIN_WORDS}|sign[ -]?up)(?: with \w+)?$|<[^>]*(?:login|signin|auth|reg)[-_]?(?:wall|modal|gate)",
    ),
    "consent": (r"(?!)", rf"{_CONSENT_WORDS}|<[^>]*(?:consent|gdpr|onetrust|didomi|cookiebot|usercentrics|sp_message)"),
}
_TITLE_PARTS = re.compile(r"\s+[|–—·:»-]+\s+|:\s+")
_ERROR_TITLES = (
    (
        BlockerType.NOT_FOUND,
        r"(?:error )?404(?: error)?|(?:error )?(?:404\W*)?(?:page |file )?not found(?: \(404\))?"
        r"|(?:this |the )?page (?:does not|doesn't|doesn’t) exist"
        r"|(?:this |the )?page (?:cannot|can't|could not) be found"
        r"|seite nicht gefunden|page (?:introuvable|non trouvée)|página no encontrada|страница не найдена",
    ),
    (BlockerType.FORBIDDEN, r"403\W*forbidden|access denied|request rejected|you have been blocked"),
    (BlockerType.RATE_LIMITED, r"(?:429\W*)?too many requests|rate limit exceeded"),
    (
        BlockerType.SERVER_ERROR,
        r"(?:50\d\W*)?(?:internal server error|service (?:temporarily )?unavailable|bad gateway|gateway time-?out)"
        r"|error establishing a database connection|(?:down for|under) maintenance",
    ),
)
_APP_ROOT = "#root, #app, #__next, #__nuxt, app-root, [data-reactroot], [ng-app]"
_NEEDS_SCRIPT = re.compile(r"(?:enable|requires?|turn on) javascript|javascript (?:is )?(?:required|disabled)", re.I)


def find_block_page(tree: LexborHTMLParser, html: str, text: str, about: Metadata, url: str) -> Block | None:
    """The block that the page amounts to, if any. `text` is its main text."""
    if len(text) > _SHORT:
        return None
    shown = " ".join(visible_text(html).split())
    titles = [" ".join(title.split()) for title in (about.title, about.heading) if title]
    return (
        _challenge(html, text, shown, titles)
        or _login(tree, text, titles, url)
        or _demand(text, shown, about)
        or _error_page(text, titles)
    )


def block_page_in(body: bytes, url: str) -> Block | None:
    """The login or challenge that came in place of data, if one did."""
    html = body[:262144].decode(errors="replace")
    if not re.search(r"<(?:html|body|form|title|script)\b", html[:4096], re.IGNORECASE) or "<?xml" in html[:100]:
        return None
    tree = LexborHTMLParser(html)
    block = find_block_page(tree, html, visible_text(html), read_metadata(tree), url)
    return block if block and block.type in (BlockerType.LOGIN, BlockerType.CAPTCHA, BlockerType.PAYWALL) else None


def wall_in_panel(text: str, tags: str, *, is_in_the_way: bool) -> str | None:
    """The kind of wall that a displayed part of a page is, if any. `tags` are its own start tag and its widgets'."""
    said = f"{text.replace('<', ' ')}\n{tags}"
    for kind, signs in _PANEL_SIGNS.items():
        if any(re.search(sign, said, re.IGNORECASE | re.MULTILINE) for sign in signs[: 1 + is_in_the_way]):
            return kind
    return None


def is_login_address(url: str) -> bool:
    return bool(_LOGIN_PATH.search(url.partition("://")[2].partition("?")[0]))


def _challenge(html: str, text: str, shown: str, titles: list[str]) -> Block | None:
    widget = CHALLENGE_MARKUP.search(html)
    words = CHALLENGE_WORDS.search(" ".join([*titles, shown]))
    headline = any(CHALLENGE_WORDS.match(title) for title in titles)
    if words and ((widget and (headline or len(text) < _BARE)) or (headline and len(text) < _BARE)):
        return Block(BlockerType.CAPTCHA, f"a bot challenge: the page says {words[0]!r}")
    if widget and len(shown) < 40:
        return Block(BlockerType.CAPTCHA, f"a bot challenge: the page is only a {widget[0]!r} widget")
    if words and len(shown) < _BARE / 2:
        return Block(BlockerType.CAPTCHA, f"a bot challenge: the page says only {shown!r}")
    return None


def _login(tree: LexborHTMLParser, text: str, titles: list[str], url: str) -> Block | None:
    named = next((title for title in titles if _LOGIN_TITLE.search(title)), None)
    at_login = is_login_address(url)
    if any(not _in_margin(box) for box in tree.css("input[type=password i]")):
        if named:
            return Block(BlockerType.LOGIN, f"a password form under the title {named[:100]!r}")
        if at_login or len(text) < _BARE / 2:
            return Block(BlockerType.LOGIN, "a password form and little else")
    if named and at_login and len(text) < _BARE:
        return Block(BlockerType.LOGIN, f"a sign-in page titled {named[:100]!r}")
    if len(text) < _BARE and (demand := _LOGIN_DEMAND.search(text)):
        return Block(BlockerType.LOGIN, f"the page says {demand[0]!r} and little else")
    return None


def _in_margin(node: LexborNode | None) -> bool:
    while node is not None:
        marks = f"{node.id} {node.attrs.get('class')}".lower() if node.tag == "div" else ""
        if node.tag in ("header", "nav", "aside", "footer", "dialog") or re.search(
            r"header|sidebar|modal|navbar", marks
        ):
            return True
        node = node.parent
    return False


def _demand(text: str, shown: str, about: Metadata) -> Block | None:
    # Main-text extraction often drops the notice itself, so on a short or non-free page all of it is searched.
    searched = shown if len(shown) < _SHORT or not about.is_free else text
    if (demand := _PAYWALL_DEMAND.search(searched)) and (len(text) < 2 * _BARE or not about.is_free):
        return Block(BlockerType.PAYWALL, f"the page says {demand[0]!r} after {len(text)} characters of text")
    if len(text) < _BARE and (refusal := GEO_WORDS.search(text)):
        return Block(BlockerType.GEO, f"the page says {refusal[0]!r} and little else")
    return None


def _error_page(text: str, titles: list[str]) -> Block | None:
    if len(text) > _BARE * 1.5:
        return None
    for title in titles:
        for part in _TITLE_PARTS.split(title[:200]):
            bare = re.sub(r"^(?:oops|sorry)\W+|[.!]+$", "", part.lower())
            for kind, pattern in _ERROR_TITLES:
                # A bare 404 is an error only as the whole title; beside other words it may be an item's number.
                if re.fullmatch(pattern, bare) and (bare != "404" or part == title):
                    label = "a soft 404" if kind is BlockerType.NOT_FOUND else "an error page"
                    return Block(kind, f"{label}: a success status, but the title is {title[:100]!r}")
    return None


def needs_browser(tree: LexborHTMLParser, html: str, text: str) -> Block | None:
    """A page that shows next to nothing until its scripts run."""
    if len(text) > _BARE or tree.css_first("script[src], script:not([type*=json])") is None:
        return None
    shown = " ".join(visible_text(html).split())
    root = tree.css_first(_APP_ROOT)
    if root is not None and len(root.text(strip=True)) < 30 and len(text) < _BARE / 3:
        return Block(BlockerType.NEEDS_BROWSER, "the page is an empty application shell that scripts fill")
    if len(shown) < _BARE / 2 and (notice := _NEEDS_SCRIPT.search(html)) and tree.css_first("body img") is None:
        return Block(BlockerType.NEEDS_BROWSER, f"the page says {notice[0]!r} and shows little else")
    if not shown and tree.css_first("a[href], img, frame, iframe, video, embed, object") is None:
        return Block(BlockerType.NEEDS_BROWSER, "the page has scripts and no text")
    return None
