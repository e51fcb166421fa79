"""Looking in a web archive for a page that is gone or refused.

The page's blocker travels with the archive's requests, and is written with the result of the last one.
"""

from collections.abc import Iterable

from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.items import Block, DataKey, EntryData, Link, Role, Row
from dcrawl.masking import TOKEN
from dcrawl.protocols.archives.cdx import IndexPage, Selection, Snapshot
from dcrawl.protocols.archives.wayback import Wayback
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.urls import route_in
from dcrawl.store.state.frontier import Entry

ARCHIVE = DataKey("archive", str)  # the base of the Wayback server that an entry asks
SNAPSHOT = DataKey("snapshot", Snapshot)  # the capture that it asks for
BLOCKER = DataKey("blocker", tuple[str, Row])  # the row that waits for it, after its URL's key
# The others are a site's rules, a wall for all, a legal block, or no fault of the site's.
_ELIGIBLE = (
    BlockerType.NOT_FOUND,
    BlockerType.FORBIDDEN,
    BlockerType.CAPTCHA,
    BlockerType.SERVER_ERROR,
    BlockerType.NETWORK,
)


def index_link(archive: Wayback | None, entry: Entry, blocker: Row) -> Link | None:
    """The query of the archive's index for a blocked page, if one is called for."""
    if archive is None or blocker["type"] not in _ELIGIBLE or entry.role is Role.SITEMAP or ARCHIVE in entry.data:
        return None
    if TOKEN.search(entry.url):  # Its address is not public.
        return None
    if route_in(entry.url):  # An archive has only the application's empty shell.
        return None
    last_good = {} if archive.is_pywb else {"filter": "statuscode:200", "limit": -5}
    url = archive.index_url({"url": entry.url, "output": "json", "matchType": "exact", **last_good})
    data = EntryData(is_free=True).having(ARCHIVE, archive.base).having(BLOCKER, (entry.key, blocker))
    return link_to(url, None, f"fallback {entry.key}", Role.LISTED)._replace(data=data, input=entry.input)


def copy_link(entry: Entry, index: IndexPage) -> Link | None:
    """The request for the page's last good capture, which takes the blocker over."""
    url_key, blocker = entry.data[BLOCKER]
    selection = Selection(blocker["url"])
    copies = (each for each in index.snapshots if each.status[0] == "2" and selection.matches(each.url))
    if not (chosen := selection.chosen(copies)):
        return None
    address = Wayback(entry.data[ARCHIVE]).capture_url(chosen[0].url, chosen[0].timestamp)
    link = link_to(address, None, f"fallback copy {url_key}", Role.LISTED)
    return link._replace(data=entry.data.having(SNAPSHOT, chosen[0]))


def awaited_blocker(
    entry: Entry, verdict: Block | SkipReason | UrlOutcome, links: Iterable[Link]
) -> tuple[str, Row] | None:
    """The blocker, with its result, that was waiting for a settled entry and that none of its links has taken over."""
    if BLOCKER not in entry.data or any(BLOCKER in link.data for link in links):
        return None
    if isinstance(verdict, Block):
        is_refusal = verdict.type in (BlockerType.FORBIDDEN, BlockerType.ROBOTS, BlockerType.GEO)
        result = f"{'refused' if is_refusal else 'blocked'}: {entry.url} gave {verdict.type}, {verdict.evidence[:200]}"
    elif verdict is SkipReason.OPT_OUT:
        result = f"refused: the copy at {entry.url} states an opt-out"
    elif isinstance(verdict, UrlOutcome) and SNAPSHOT in entry.data:
        result = f"found: {entry.url}"
    else:
        result = f"not-found: asked {entry.url}"
    url_key, blocker = entry.data[BLOCKER]
    return url_key, blocker | {"fallback": result}
