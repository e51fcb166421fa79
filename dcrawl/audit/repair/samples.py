"""The part of a source's rows and archived replies that a repair is judged by."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dcrawl.enums import BlockerType, UrlOutcome
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches
from dcrawl.store.warc.replies import ArchivedReplies, ArchivedReply, Place, place_of
from dcrawl.tables import URLS, records_name

_ASKED = ("source", "pass", "run_id", "url", "outcome", "reason", "status", "warc_file", "warc_offset")
_MOST_ROWS = 20_000
_MOST_EARLIER = 2  # versions of a page, from the rows and from the passes each


@dataclass
class RepairSample:
    """Some of a source's newest replies, and the current rows that they may hold."""

    rows: list[Row] = field(default_factory=list)  # those of the sampled pages first, and then the newest
    page_size: int = 0  # how many rows one reply gave
    newest: list[ArchivedReply] = field(default_factory=list)
    earlier: list[ArchivedReply] = field(default_factory=list)  # versions of the same pages, newest first
    has_known_pages: bool = False  # whether any page that had rows was asked for again
    blocked: Counter[str] = field(default_factory=Counter)  # why pages that had rows were not had this time


def sample_of(folder: Folder, source: str, most_pages: int, *, is_site: bool) -> RepairSample:
    table = records_name(source)
    if table not in folder.table_names():
        return RepairSample()
    sizes: dict[str, Counter[Place]] = defaultdict(Counter)
    for row in _current(folder, table, ("fetched_from", "warc_file", "warc_offset")):
        sizes[row["fetched_from"]][place_of(row)] += 1
    if not sizes:
        return RepairSample()
    asked = _last_pass(folder, source)
    # A wall is no redesign. An API's reply in which `records` finds nothing may be one.
    is_usable = {None, *(() if is_site else (BlockerType.MALFORMED, BlockerType.NOT_FOUND, BlockerType.TRUNCATED))}
    usable = [
        row for row in asked if _has_body(row) and (row["outcome"] != UrlOutcome.BLOCKED or row["reason"] in is_usable)
    ]
    # By their hashes, the pages are spread over the site, and are the same each time.
    usable.sort(key=lambda row: (row["url"] in sizes, row["run_id"], zlib.crc32(row["url"].encode())), reverse=True)
    chosen, urls = usable[:most_pages], {row["url"] for row in usable[:most_pages]}
    histories: dict[str, list[Row]] = defaultdict(list)
    for row in folder.rows(URLS.name, _ASKED):
        if row["url"] in urls and row["source"] == source and _has_body(row):
            histories[row["url"]].append(row)
    replies, sample = ArchivedReplies(folder, rendered=is_site), RepairSample()
    for row in chosen:
        url, history = row["url"], histories[row["url"]]
        history = history[: history.index(row) + 1]
        sample.newest += filter(None, [replies.last_of(history)])
        if is_site:
            lately = [replies.last_of(history[:-back]) for back in range(1, min(len(history), _MOST_EARLIER + 1))]
            quoted = [replies.at(place, url) for place, _ in sizes.get(url, Counter()).most_common(_MOST_EARLIER)]
            sample.earlier += filter(None, dict.fromkeys([*lately, *quoted]))
    sample.blocked.update(
        row["reason"] for row in asked if row["url"] in sizes and row["outcome"] == UrlOutcome.BLOCKED
    )
    sample.has_known_pages = any(row["url"] in sizes for row in asked)
    sample.page_size = max(max(sizes[url].values()) for url in urls & sizes.keys() or sizes)
    sample.rows = heapq.nlargest(
        _MOST_ROWS, _current(folder, table, None), key=lambda row: (row["fetched_from"] in urls, row["run_id"])
    )
    return sample


def _current(folder: Folder, table: str, columns: tuple[str, ...] | None) -> Iterator[Row]:
    return (row for batch in current_batches(folder, table, columns) for row in batch.to_pylist())


def _last_pass(folder: Folder, source: str) -> list[Row]:
    """What was asked for in the newest pass. An older one may be from before the change."""
    last: list[Row] = []
    for row in folder.rows(URLS.name, _ASKED):
        if row["source"] == source and row["outcome"] != UrlOutcome.SKIPPED and (row["warc_file"] or row["reason"]):
            last = last if last and last[0]["pass"] == row["pass"] else []
            last.append(row)
    return last


def _has_body(row: Row) -> bool:
    return bool(row["warc_file"]) and row["status"] in (200, 203, 304)
