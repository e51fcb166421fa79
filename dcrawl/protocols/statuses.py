"""What a reply's status says about getting the page."""

import html
import re

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.http import Head
from dcrawl.protocols.ratelimit import quota_spent

REDIRECTS = frozenset({301, 302, 303, 307, 308})
GONE = frozenset({404, 410})
RETRYABLE = frozenset({BlockerType.RATE_LIMITED, BlockerType.SERVER_ERROR, BlockerType.NETWORK, BlockerType.TRUNCATED})
# These say that there is no such listing or page, or that it is not for us; any other block may hide the rest of it.
PLAIN_ENDS = frozenset({BlockerType.NOT_FOUND, BlockerType.REDIRECT_LOOP, BlockerType.ROBOTS})

CHALLENGE_MARKUP = re.compile(
    r"cf-turnstile|cf-chl-|_cf_chl_|cf-browser-verification|g-recaptcha|h-captcha|px-captcha|captcha-delivery\.com"
    r"|_Incapsula_Resource|awswaf\.com|anubis_challenge|ddos-guard|sgcaptcha",
    re.IGNORECASE,
)
CHALLENGE_WORDS = re.compile(
    r"just a moment\.\.\.|checking your browser|checking if the site connection is secure|are you a (?:ro)?bot\b"
    r"|(?:verify|verifying|confirm|prove|make sure|making sure) (?:that )?you(?: are|'re|’re) "
    r"(?:a )?(?:human|not a (?:ro)?bot)"
    r"|unusual traffic from your|complete the (?:security check|captcha)|solve (?:the|this) captcha"
    r"|press (?:&|and) hold"
    r"|pardon our interruption|enable javascript and cookies to continue|human verification|incapsula incident",
    re.IGNORECASE,
)
GEO_WORDS = re.compile(
    r"(?:not available|unavailable|not accessible|blocked|restricted) (?:in|from) your (?:country|region|location)"
    r"|banned the country or region|block access from your country",
    re.IGNORECASE,
)
_BY_STATUS = {
    401: BlockerType.LOGIN,
    402: BlockerType.PAYWALL,
    404: BlockerType.NOT_FOUND,
    407: BlockerType.NETWORK,
    408: BlockerType.NETWORK,
    410: BlockerType.NOT_FOUND,
    429: BlockerType.RATE_LIMITED,
    451: BlockerType.GEO,
    511: BlockerType.LOGIN,
}
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1|\Z)[^>]*>?|<[^>]*>?", re.IGNORECASE | re.DOTALL)


def judge(head: Head, body: bytes) -> Block | None:
    """The block that a reply amounts to; None for a success or a redirect."""
    status, headers = head.status, head.headers
    for name in ("cf-mitigated", "x-amzn-waf-action"):
        if headers.get(name, "").lower() in ("challenge", "captcha"):
            return Block(BlockerType.CAPTCHA, f"{head.summary} with {name}: {headers[name]}")
    if status < 300 or (status < 400 and headers.get("location")):
        return None
    if status < 400:
        return Block(BlockerType.MALFORMED, f"{head.summary} with no Location header")
    start = body[:32768].decode(errors="replace")
    words = " ".join(html.unescape(_MARKUP.sub(" ", start)).split())
    kind = _BY_STATUS.get(status) or (BlockerType.SERVER_ERROR if status >= 500 else BlockerType.FORBIDDEN)
    if status == 403 and ("retry-after" in headers or quota_spent(headers)):
        kind = BlockerType.RATE_LIMITED
    elif status == 403 and GEO_WORDS.search(words):
        kind = BlockerType.GEO
    elif status in (403, 405, 503) and (sign := CHALLENGE_WORDS.search(words) or _bare_challenge(start, words)):
        return Block(BlockerType.CAPTCHA, f"{head.summary} with a bot challenge ({sign[0]!r})")
    asked = "".join(
        f", {name}: {headers[name][:80]}" for name in ("retry-after", "www-authenticate") if name in headers
    )
    readable = words and "\ufffd" not in words[:160]
    return Block(kind, head.summary + asked + (f": {words[:160]}" if readable else ""))


def _bare_challenge(markup: str, words: str) -> re.Match[str] | None:
    """A challenge widget on a page with little else; an error page in the site's layout may have one in a form."""
    return CHALLENGE_MARKUP.search(markup) if len(words) < 600 else None
