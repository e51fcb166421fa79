"""What a reply's status says about getting the page."""

import html
import re

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.http import Head
from dcrawl.protocols.ratelimit import quota_spent

JUDGED_BYTES = 32768  # at the start of a refusal's body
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
    r"|pardon our interruption|enable javascript and cookies to continue|human verification|incapsula incident"
    r"|sie (?:ein mensch|kein (?:ro)?bot(?:er)?) sind|sind sie ein (?:mensch|roboter)|ihr browser wird (?:über|ge)prüft"
    r"|vous (?:êtes (?:bien )?(?:un )?(?:être )?humain|n['’]êtes pas un robot)|vérification de votre navigateur"
    r"|que (?:usted )?(?:eres|es) (?:un )?(?:ser )?humano|no (?:eres|es) un robot|comprobando (?:tu|su) navegador"
    r"|você (?:é (?:um )?humano|não é um robô)|(?:di essere|che sei) (?:un )?(?:essere )?umano"
    r"|non (?:sei|essere) un robot"
    r"|(?:u|je) (?:een mens|geen robot) bent|(?:że )?(?:jesteś człowiekiem|nie jesteś robotem)"
    r"|(?:insan olduğunuzu|robot olmadığınızı)|bạn (?:là con người|không phải là (?:người máy|robot))"
    r"|(?:bahwa )?anda (?:adalah manusia|bukan robot)|вы не робот|что вы человек|проверка (?:вашего )?браузера"
    r"|ви не робот|(?:أنك|انك) (?:إنسان|لست (?:برنامج )?روبوت)"
    r"|(?:完成|进行|進行|通过)(?:下方|以下)?(?:安全|人机|人機)?(?:验证|驗證)(?:后|後|，|,)|^(?:安全验证|安全驗證|人机验证|人機驗證)"
    r"|(?:访问|环境|環境)(?:异常|異常)|(?:您|你)是(?:否是)?真人|(?:拖动|拖動|按住)(?:下方)?滑[块塊]"
    r"|ロボットでは(?:ない|ありません)|人間であることを確認|사람인지 확인|로봇이 아(?:님|닙)",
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
    start = body[:JUDGED_BYTES].decode(errors="replace")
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
