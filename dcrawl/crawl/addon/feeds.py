"""Feed exports that survive a kill.

Scrapy's own exporter writes them, but is given only items that are committed. A resumed crawl takes back what the
earlier process wrote, and gives it all the items again, so that a feed of any format comes out whole.
"""

import asyncio
import copy
import logging
import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exporters import JsonLinesItemExporter
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, ItemFilter, StdoutFeedStorage

from dcrawl.crawl.addon.plain_values import Codec, NotPlain
from dcrawl.crawl.run.run import Run
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import canonical_json
from dcrawl.store import files
from dcrawl.store.state.spider_state import FeedItems, NamedValues

logger = logging.getLogger("dcrawl")
_SECONDS_BETWEEN = 1.0
_DATED = re.compile(r"%\((?:batch_)?time\)")
_DIGITS = re.compile(r"\.?\d+")
_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")
_SEALED = "sealed"  # the last group of items in a run that has ended


@dataclass
class _Progress:
    """How far one feed is, as the state has it."""

    first: int  # It has the groups of items after this one,
    last: int  # up to this one.
    # By path: the size before this pass wrote to it, or None if it was not there; and the size after.
    sizes: dict[str, tuple[int | None, int]] = field(default_factory=dict)
    is_being_written: bool = False
    is_shared: bool = False  # Something else has written to its file between its items.


class _Feed(ItemFilter):
    """Stands in for a feed's own filter, and also keeps out the items that the feed is not to get."""

    def __init__(self, own: ItemFilter) -> None:
        self._own = own
        self.name, self.progress = "", _Progress(0, 0)
        self.is_due = False  # for the group of items that is being exported
        self.after = 0  # This process gives it the groups after this one.
        self.is_upload = False  # Nothing has arrived until it is closed.
        self.paths: set[str] = set()  # that this process has noted
        self.growing: set[str] = set()  # those of them whose size may have changed since

    def accepts(self, item: Any) -> bool:
        return self.is_due and self._own.accepts(item)


class Feeds:
    """Keeps a pass's items in the state, and exports them once they are committed."""

    def __init__(
        self,
        crawler: Crawler,
        exporter: FeedExporter,
        run: Run,
        codec: Codec,
        items: FeedItems,
        values: NamedValues,
        fall_short: Callable[[str], None],
    ) -> None:
        self._exporter, self._run, self._codec, self._stats = exporter, run, codec, crawler.stats
        self._items, self._values, self._fall_short = items, values, fall_short
        crawler.signals.disconnect(exporter.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(exporter.close_spider, signals.spider_closed)
        self._feeds = {template: _Feed(own) for template, own in exporter.filters.items()}
        exporter.filters.update(self._feeds)
        self._exported = 0
        self._has_begun = False
        self._live: dict[tuple[int, int], Any] = {}  # items that are not plain data, by group and place in it
        self._loose: Counter[str] = Counter()
        self._faults: set[str] = set()
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def open(self) -> None:
        self._task = asyncio.create_task(self._keep_exporting())

    def snapshot(self, item: Any) -> tuple[dict[str, Any], Any]:
        """An item as it is now: for the state, and a copy if that is not exact."""
        inexact: list[str] = []

        def stand_in(value: Any) -> str:
            inexact.append(type(value).__name__)
            return str(value)

        try:
            plain = self._codec.encode(item, stand_in=stand_in)
        except NotPlain:
            plain = stand_in(item)
        if inexact:
            with suppress(Exception):  # Not everything can be copied.
                item = copy.deepcopy(item)
        return ({"item": plain, "inexact": inexact[0]}, item) if inexact else ({"item": plain}, None)

    def add(self, origin: str, snapshots: list[tuple[dict[str, Any], Any]]) -> None:
        """A unit's commit must follow."""
        self._items.add(origin, [plain for plain, _ in snapshots])
        for place, (plain, item) in enumerate(snapshots):
            if "inexact" in plain:
                self._live[self._items.last, place] = item

    def add_loose(self, item: Any) -> None:
        """An item from no request, which `start` gives again at each resume."""
        self._loose[name := text_hash(canonical_json(ItemAdapter(item).asdict()))] += 1
        if not self._items.has(origin := f"{name} {self._loose[name]}"):
            self.add(origin, [self.snapshot(item)])

    async def close(self, *, has_ended: bool) -> None:
        """After a failure the feeds stay as a kill leaves them, since the state could not record a change."""
        if self._task is None:
            return
        self._closing.set()
        await self._task
        if self._run.shutdown.error:
            return
        await self._export(closes=True)
        if not has_ended:
            return
        for fault in self._faults:
            self._fall_short(fault)
        self._values.save(_SEALED, self._items.last)
        for template in filter(_DATED.search, self._feeds):  # The next run has files of its own.
            self._values.remove(self._feeds[template].name)

    def _begin(self) -> None:
        """By now the exporter has named its files, but has opened none."""
        sealed, self._has_begun = self._values.get(_SEALED) or 0, True
        for slot in self._exporter.slots:
            feed, path = self._feeds[slot.uri_template], _path_of(slot)
            feed.name = text_hash(slot.uri_template if _DATED.search(slot.uri_template) else path or slot.uri)
            feed.progress = _Progress(**self._values.get(feed.name) or {"first": sealed, "last": sealed})
            feed.is_upload, slot.filter = not isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage), feed
            can_start_again = self._take_back(feed, slot) if path else feed.is_upload and _overwrites(slot, True)
            feed.after = feed.progress.first if can_start_again else feed.progress.last
        self._exported = min(feed.after for feed in self._feeds.values())

    def _take_back(self, feed: _Feed, slot: FeedSlot) -> bool:
        """Remove what earlier processes wrote to a feed's files, unless something else has changed them since."""
        progress = feed.progress
        found = {path: (*sizes, _size_of(path)) for path, sizes in progress.sizes.items() if _is_of(slot, path)}
        for path, (before, after, size) in found.items():
            is_ours = size == after or (progress.is_being_written and (size or 0) >= (before or 0))
            if size and (progress.is_shared or not is_ours) and not _overwrites(slot, False):
                if progress.is_being_written or size < after or not _takes_more_lines(slot, path):
                    self._fall_short(f"something else has changed {path}, so it may not be whole")
                feed.progress = _Progress(progress.last, progress.last)
                return False
        self._record(is_being_written=True)
        for path, (before, _, size) in found.items():
            if size is not None and before is not None:
                os.truncate(path, min(before, size))
            else:
                Path(path).unlink(missing_ok=True)
        progress.last, progress.sizes = progress.first, {}
        self._record(is_being_written=False)
        return True

    async def _keep_exporting(self) -> None:
        try:
            while not self._closing.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), _SECONDS_BETWEEN)
                if self._exported < self._items.last:
                    await self._export(closes=False)
        except Exception as error:
            self._run.shutdown.fail(error)

    async def _export(self, *, closes: bool) -> None:
        if not self._has_begun:
            self._begin()
        last = self._items.last
        for feed in self._feeds.values():
            sizes = feed.progress.sizes
            feed.progress.is_shared |= any((_size_of(path) or 0) != sizes[path][1] for path in feed.growing)
        self._record(is_being_written=True)
        while groups := self._items.between(self._exported, last):
            for self._exported, group in groups:
                for feed in self._feeds.values():
                    feed.is_due = self._exported > feed.after
                for place, plain in enumerate(group):
                    self._export_item(plain, self._live.pop((self._exported, place), None))
            await asyncio.sleep(0)  # A full batch is closed in a task of its own.
        if closes:
            self._note_new_files()
            await self._exporter.close_spider(self._codec.spider)
            if any(name.startswith("feedexport/failed_count") for name in self._stats.get_stats()):
                self._faults.add("a feed could not be stored; the log says why")
        else:
            self._flush()
        for feed in self._feeds.values():
            self._measure(feed)
            if closes or not feed.is_upload:
                feed.progress.last = last
        self._record(is_being_written=False)

    def _export_item(self, plain: dict[str, Any], live: Any) -> None:
        self._note_new_files()
        if live is None and "inexact" in plain:
            self._faults.add(f"a {plain['inexact']} is not plain data, so after the stop a feed got only its text")
        try:
            item = self._codec.decode(plain["item"]) if live is None else live
            self._exporter.item_scraped(item, self._codec.spider)
        except Exception as error:
            logger.error("An item could not be exported", exc_info=error)
            self._faults.add(f"an item could not be written to a feed ({type(error).__name__}); the log says why")

    def _note_new_files(self) -> None:
        """The state must know a file's size before the first byte is added to it."""
        for slot in self._exporter.slots:
            feed = self._feeds[slot.uri_template]
            if slot.uri not in feed.paths:
                feed.paths.add(slot.uri)
                if path := _path_of(slot):
                    size = _size_of(path)
                    feed.progress.sizes[path] = (size and 0 if _overwrites(slot, False) else size, size or 0)
                    feed.growing.add(path)
                    self._record(is_being_written=True)

    def _flush(self) -> None:
        for slot in self._exporter.slots:
            if slot.file:
                try:
                    getattr(slot.file, "file", slot.file).flush()  # which is behind any post-processing
                except OSError as error:
                    self._faults.add(f"a feed could not be written ({error.strerror})")

    def _measure(self, feed: _Feed) -> None:
        for path in feed.growing:
            if size := _size_of(path):
                files.sync(Path(path))
            feed.progress.sizes[path] = (feed.progress.sizes[path][0], size or 0)
        feed.growing &= {_path_of(slot) for slot in self._exporter.slots}

    def _record(self, *, is_being_written: bool) -> None:
        for feed in self._feeds.values():
            if feed.name:
                feed.progress.is_being_written = is_being_written
                self._values.save(feed.name, asdict(feed.progress))
        self._run.checkpoints.commit()


def _path_of(slot: FeedSlot) -> str | None:
    """That of an ordinary local file. What went to a pipe or a device cannot be taken back."""
    if not isinstance(slot.storage, FileFeedStorage):
        return None
    path, is_stream = Path(slot.storage.path).resolve(), slot.storage.path.startswith(_STREAMS)
    return None if is_stream or (path.exists() and not path.is_file()) else str(path)


def _is_of(slot: FeedSlot, path: str) -> bool:
    """Whether it could be one of the feed's files. The state is not trusted to name any other."""
    own = _path_of(slot) or ""
    return path == own or ("%(" in slot.uri_template and _DIGITS.sub("", path) == _DIGITS.sub("", own))


def _takes_more_lines(slot: FeedSlot, path: str) -> bool:
    with Path(path).open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return slot.exporters[slot.format] is JsonLinesItemExporter and file.read() == b"\n"


def _overwrites(slot: FeedSlot, by_default: bool) -> bool:
    return bool(slot.feed_options.get("overwrite", by_default))


def _size_of(path: str) -> int | None:
    entry = files.entry_at(Path(path))
    return entry.size if entry else None
