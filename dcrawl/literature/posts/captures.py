"""Which of a web archive's captures of a post to try, and whether one shows the post."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from dcrawl.extract.page import Page
from dcrawl.items import Document
from dcrawl.protocols.archives.cdx import Snapshot, url_name
from dcrawl.protocols.post_urls import PostAddress, known_post

MOST_TRIED = 6
_SHORT = 1500  # characters; a longer page that has such words is about them
_FIRST_SNOWFLAKE, _SNOWFLAKE_EPOCH = 30_000_000_000, 1288834974657  # X's ids have held their time since 2010.
_SHELL_WORDS = re.compile(
    r"javascript is (?:not available|disabled)|something went wrong, but don|browser is no longer supported"
    r"|(?:log|sign) ?in(?:to| to) (?:continue|see|view|facebook|instagram|x\b|twitter|tiktok|linkedin|threads)"
    r"|you must log in|see more on facebook|join linkedin|sign up to see|don.t miss what.s happening"
    r"|this (?:content|page|post|video|tweet|account) (?:is ?n.t|is not|is no longer|does ?n.t) (?:available|exist)"
    r"|this (?:post|tweet|video) (?:is unavailable|was deleted)|account (?:has been )?suspended"
    r"|(?:posts|tweets) are protected|this account is private",
    re.IGNORECASE,
)
_GENERIC_TITLE = re.compile(
    r"\W+|twitter|make your day|it.s what.s happening|dive into anything|the heart of the internet|home|error"
    r"|(?:log|sign) ?(?:into|in|up)|\b(?:or|on|to)\b",
    re.IGNORECASE,
)


def to_try(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Oldest first, since that choice stays as captures are added; and some later ones, in case those are walls."""
    served = sorted({each for each in snapshots if each.status[0] == "2"}, key=lambda each: each.timestamp)
    if len(served) <= MOST_TRIED:
        return served
    return [served[round(place * (len(served) - 1) / (MOST_TRIED - 1))] for place in range(MOST_TRIED)]


def newest(snapshots: Iterable[Snapshot | None]) -> Snapshot | None:
    """Of those for which the site served something, or said that it is gone."""
    telling = (each for each in snapshots if each and (each.status[0] == "2" or each.status in ("404", "410")))
    return max(telling, key=lambda each: each.timestamp, default=None)


def is_same_post(url: str, address: PostAddress) -> bool:
    other = known_post(url) or PostAddress(url, None)
    if address.id:
        return (other.site_name, other.id) == (address.site_name, address.id)
    return url_name(other.url).lower() == url_name(address.url).lower()


def fault_of(page: Page, url: str, address: PostAddress) -> str | None:
    """Why a capture does not show the post, if it does not."""
    text = page.text or ""
    if not is_same_post(url, address):
        return f"it leads to {url[:200]}"
    if page.block:
        return page.block.evidence
    if not text:
        return "it has no text"
    if not page.is_html:  # An archive has some posts as their platform's API gave them.
        return None if address.id and address.id in text else f"it is a file of type {page.media_type}"
    is_named = bool(_GENERIC_TITLE.sub("", (page.title or "").lower().replace((address.site_name or "").lower(), "")))
    if len(text) < _SHORT and (said := _SHELL_WORDS.search(text)) and not _title_quotes(page):
        return f"it says {said[0]!r} and little else"
    return None if is_named or not (address.site_name and page.title) else f"its title is only {page.title!r}"


def _title_quotes(page: Page) -> bool:
    """A page that shows a post has some of its words in its title, whatever banner it has too."""
    words, text = (
        re.findall(r"\w+", (page.title or "").lower()),
        " ".join(re.findall(r"\w+", (page.text or "").lower())),
    )
    runs = (" ".join(words[start : start + 4]) for start in range(len(words) - 3))
    return not _SHELL_WORDS.search(page.title or "") and any(run in text for run in runs)


def add_what_its_address_says(document: Document) -> None:
    """A platform's page seldom marks its author or date."""
    if (address := known_post(document.url)) is None or address.platform:
        return
    document.site_name = document.site_name or address.site_name
    if address.account:
        handle = f"@{address.account}"
        document.authors = [f"{document.authors[0]} ({handle})" if document.authors else handle]
    if address.id and _FIRST_SNOWFLAKE < int(address.id) < 2**63:
        seconds = ((int(address.id) >> 22) + _SNOWFLAKE_EPOCH) // 1000
        document.published_raw = datetime.fromtimestamp(seconds, UTC).isoformat()
