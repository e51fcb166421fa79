"""Looking in a web archive for a page that is gone or refused.

The page's blocker travels with the archive's requests, and is written with the result of the last one.
"""

from dcrawl.crawl.books import Books
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.items import FREE, Block, Link, Role, Row
from dcrawl.masking import TOKEN
from dcrawl.protocols.archives.cdx import IndexPage, Selection
from dcrawl.protocols.archives.wayback import Wayback
from dcrawl.protocols.scope import link_to
from dcrawl.store.state.frontier import Entry

# In an entry's data:
ARCHIVE = "archive"  # the base of the Wayback server that it asks
SNAPSHOT = "snapshot"  # the capture that it asks for
_BLOCKER = "blocker"
# The others are a site's rules, a wall for all, a legal block, or no fault of the site's.
_ELIGIBLE = (
    BlockerType.NOT_FOUND,
    BlockerType.FORBIDDEN,
    BlockerType.CAPTCHA,
    BlockerType.SERVER_ERROR,
    BlockerType.NETWORK,
)


class Fallback:
    def __init__(self, archive: Wayback | None, books: Books) -> None:
        self._archive = archive
        self._books = books

    def inquiry(self, entry: Entry, blocker: Row) -> Link | None:
        """The query of the archive's index for a blocked page, if one is called for."""
        archive = self._archive
        if archive is None or blocker["type"] not in _ELIGIBLE or entry.role is Role.SITEMAP or ARCHIVE in entry.data:
            return None
        if TOKEN.search(entry.url):  # Its address is not public.
            return None
        last_good = {} if archive.is_pywb else {"filter": "statuscode:200", "limit": -5}
        url = archive.index_url({"url": entry.url, "output": "json", "matchType": "exact", **last_good})
        link = link_to(url, None, f"fallback {entry.key}", Role.LISTED)
        return link._replace(
            data={ARCHIVE: archive.base, _BLOCKER: [entry.key, blocker], FREE: True}, input=entry.input
        )

    def follow_up(self, entry: Entry, index: IndexPage) -> Link | None:
        """The request for the page's last good capture, which takes the blocker over."""
        url_key, blocker = entry.data[_BLOCKER]
        selection = Selection(blocker["url"])
        copies = (each for each in index.snapshots if each.status[0] == "2" and selection.matches(each.url))
        if not (chosen := selection.chosen(copies)):
            return None
        address = Wayback(entry.data[ARCHIVE]).capture_url(chosen[0].url, chosen[0].timestamp)
        data = {**entry.data, SNAPSHOT: chosen[0][:2]}
        del entry.data[_BLOCKER]
        return link_to(address, None, f"fallback copy {url_key}", Role.LISTED)._replace(data=data)

    def is_awaited(self, entry: Entry) -> bool:
        """Whether a blocker's row waits for this request."""
        return _BLOCKER in entry.data

    def settled(self, entry: Entry, verdict: Block | SkipReason | UrlOutcome) -> None:
        if not self.is_awaited(entry):
            return
        if isinstance(verdict, Block):
            is_refusal = verdict.type in (BlockerType.FORBIDDEN, BlockerType.ROBOTS, BlockerType.GEO)
            result = (
                f"{'refused' if is_refusal else 'blocked'}: {entry.url} gave {verdict.type}, {verdict.evidence[:200]}"
            )
        elif verdict is SkipReason.OPT_OUT:
            result = f"refused: the copy at {entry.url} states an opt-out"
        elif isinstance(verdict, UrlOutcome) and SNAPSHOT in entry.data:
            result = f"found: {entry.url}"
        else:
            result = f"not-found: asked {entry.url}"
        url_key, blocker = entry.data[_BLOCKER]
        self._books.report_blocker(url_key, blocker | {"fallback": result})
