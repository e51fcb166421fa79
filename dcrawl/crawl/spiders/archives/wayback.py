"""A Wayback Machine, pywb, or another CDX server."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from dcrawl.crawl.run.fallback import ARCHIVE
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.archives.provider import IndexStep, Provider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.enums import BlockerType, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import NO_DATA, Block, DataKey, Link
from dcrawl.protocols.archives.cdx import IndexPage, Selection, Snapshot
from dcrawl.protocols.archives.wayback import Wayback

ROWS_A_PAGE = 1000
CAPS = (100_000, 150_000)  # at which pywb and the Wayback Machine stop without saying so


@dataclass(frozen=True)
class _Resumption:
    whole: bool = False  # It is asked for without paging.
    key: str | None = None  # to resume from
    open: tuple[Snapshot, ...] = ()  # the last page's last choice, since this one may have later captures of that URL
    is_narrowed: bool = False  # The selection's narrower query is tried before the walk goes on from `key`.


class WaybackProvider(Provider[_Resumption]):
    """Pages through the index by its resume keys."""

    step_key = DataKey("step", IndexStep[_Resumption])

    @cached_property
    def archive(self) -> Wayback:
        return Wayback(self.source.url_templates[0])

    def first_links(self, chain: str, selection: Selection) -> Iterator[Link]:
        yield self._index_link(IndexStep(chain, 0, selection, _Resumption()))

    async def read_index(self, fetched: Fetched, step: IndexStep[_Resumption]) -> Result:
        page = await self.index_page(fetched)
        if step.own.is_narrowed:
            return Result(UrlOutcome.FETCHED, links=self._after_narrowing(page, step))
        if isinstance(page, Block):
            return Result(page)
        key, count, result = page.resume_key, len(page.snapshots), Result(UrlOutcome.FETCHED)
        if count and f"&limit={count}&" in fetched.url and not key and not step.number:
            # It may know `limit` but no resume keys.
            return replace(result, links=[self._index_link(step.then(_Resumption(whole=True)))])
        fingerprint = int(text_hash(f"{step.chain} {key}")[:15], 16)
        if key and self.context.history.seen([fingerprint]):
            key, result.verdict = None, Block(BlockerType.STALLED, "the index gives the same resume key again")
        elif not key and count in CAPS:
            result.verdict = Block(
                BlockerType.TRUNCATED, f"the index stops at its cap of {count:,} captures; narrow `match` or the dates"
            )
        chosen = step.selection.chosen([*step.own.open, *page.snapshots])
        undecided = tuple(chosen[-1:] if key else ())
        result.links = [self._link(snapshot, step) for snapshot in chosen[: len(chosen) - len(undecided)]]
        if key:
            result.fingerprints.append(fingerprint)
            is_narrowed = not step.number and count <= ROWS_A_PAGE and step.selection.narrower_query is not None
            following = replace(step.own, key=key, open=undecided, is_narrowed=is_narrowed)
            result.links.append(self._index_link(step.then(following)))
        return result

    def _after_narrowing(self, page: IndexPage | Block, step: IndexStep[_Resumption]) -> list[Link]:
        """Its captures, unless the rows that it left out could change the choice: a revisit may be of an error page."""
        if isinstance(page, IndexPage) and not page.resume_key and len(page.snapshots) not in CAPS:
            chosen = step.selection.chosen(page.snapshots)
            if chosen and set(chosen).isdisjoint(page.unresolved):
                return [self._link(each, step) for each in step.selection.chosen([*step.own.open, *chosen])]
        return [self._index_link(step.then(replace(step.own, is_narrowed=False)))]

    def after_block(self, step: IndexStep[_Resumption]) -> list[Link]:
        return [self._link(each, step) for each in step.own.open]

    async def read_capture(self, fetched: Fetched) -> Result:
        return await self.spider.read_memento(fetched)

    def _index_link(self, step: IndexStep[_Resumption]) -> Link:
        is_paged = not (self.archive.is_pywb or step.own.whole)
        paging = {"limit": ROWS_A_PAGE, "showResumeKey": "true", "resumeKey": step.own.key} if is_paged else {}
        if step.own.is_narrowed:
            paging = {**paging, "resumeKey": None, **(step.selection.narrower_query or {})}
        url = self.archive.index_url({**step.selection.query, **paging})
        return self.step_link(url, step, NO_DATA.having(ARCHIVE, self.archive.base))

    def _link(self, snapshot: Snapshot, step: IndexStep[_Resumption]) -> Link:
        url = self.archive.capture_url(snapshot.url, snapshot.timestamp)
        return self.capture_link(url, snapshot, step.selection, NO_DATA.having(ARCHIVE, self.archive.base))
