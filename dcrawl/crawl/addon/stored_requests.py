"""Storing queued requests so that those which share a value, such as an item that each adds to, still do."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from scrapy import Request

from dcrawl.crawl.addon.plain_requests import as_plain, from_plain
from dcrawl.crawl.addon.plain_values import Codec, NotPlain
from dcrawl.store.state.spider_state import NamedValues

_CHANGED_TWICE = "a value that several requests share may have been changed twice, by work that was repeated"


@dataclass
class _Shared:
    """A shared value, while a request that is under way holds it."""

    name: str
    value: Any
    stored: Any = None
    holders: set[str] = field(default_factory=set)  # the keys of those requests
    is_lost: bool = False  # It can no longer be stored, so it stays in memory.


class StoredRequests:
    """A changeable value that one callback gives to several requests is stored once, and again as each changes it."""

    def __init__(self, codec: Codec, values: NamedValues, fall_short: Callable[[str], None]) -> None:
        self._codec, self._values, self._fall_short = codec, values, fall_short
        self._open: dict[str, _Shared] = {}
        self._with_spider: set[str] = set()  # the keys of the requests whose callbacks may have run, until their commit
        self._of_last_start: dict[int, _Shared] = {}

    def load(self, key: str, data: Any) -> Request:
        """Raises ValueError or TypeError if the spider has changed since. `release` must follow."""
        return from_plain(data, self._codec, partial(self._resolve, key))

    def reaches_spider(self, key: str) -> None:
        self._with_spider.add(key)

    def release(self, key: str) -> None:
        self._with_spider.discard(key)
        for shared in list(self._open.values()):
            shared.holders.discard(key)
            if not (shared.holders or shared.is_lost):
                del self._open[shared.name]

    def store_start(self, name: str, request: Request) -> Any:
        """As plain data, or the ValueError that says why not. `name` is the same each time that `start` gives it."""
        before, self._of_last_start = self._of_last_start, {}

        def refer(value: Any) -> str:
            stored, shared = self._codec.encode(value), self._of_last_start.get(id(value)) or before.get(id(value))
            if shared is None or shared.stored != stored:
                shared = _Shared(f"{name} {len(self._of_last_start)}", value, stored)
                if self._values.get(shared.name) is None:
                    self._values.save(shared.name, {"value": stored})
            self._of_last_start[id(value)] = shared
            return shared.name

        return self._plain(request, refer)

    def store(self, key: str, requests: Sequence[Request]) -> list[Any]:
        """Likewise for the requests that a unit gave. It saves what that has changed, so its commit must follow."""
        self._with_spider.discard(key)
        held = [shared for shared in self._open.values() if key in shared.holders]
        met: dict[int, Any] = {}
        repeated: dict[int, Any] = {}

        def count(value: Any) -> str | None:
            is_repeated = id(value) in met
            (repeated if is_repeated else met)[id(value)] = value
            return "repeated" if is_repeated else None

        plain = [self._plain(request, count) for request in requests]
        if not (held or repeated):
            return plain
        for shared in held:
            with suppress(NotPlain):
                self._codec.encode(shared.value, count)
        known = {id(shared.value): shared for shared in self._open.values()}
        holders = {key}.union(*(shared.holders for shared in held))
        for value in (value for value in repeated.values() if id(value) not in known):
            shared = known[id(value)] = _Shared(uuid.uuid4().hex, value, holders=set(holders))
            self._open[shared.name] = shared
            held.append(shared)
        faults = {shared.name: self._save(shared, known) for shared in held}

        def refer(value: Any) -> str | None:
            if (shared := known.get(id(value))) and (fault := faults.get(shared.name)):
                raise fault
            return shared.name if shared else None

        return [self._plain(request, refer) for request in requests]

    def _plain(self, request: Request, refer: Callable[[Any], str | None]) -> Any:
        try:
            return as_plain(request, self._codec, refer)
        except ValueError as cause:
            return cause

    def _save(self, shared: _Shared, known: dict[int, _Shared]) -> NotPlain | None:
        def refer(value: Any) -> str | None:
            return known[id(value)].name if id(value) in known and value is not shared.value else None

        try:
            self._codec.encode(shared.value)  # A reference could hide that it holds itself.
            stored = self._codec.encode(shared.value, refer)
        except NotPlain as fault:
            shared.is_lost, shared.stored = shared.is_lost or shared.stored is not None, None
            self._values.save(shared.name, {"lost": str(fault)})
            return fault
        if stored != shared.stored:
            early = sorted(shared.holders & self._with_spider) if shared.stored else []
            self._values.save(shared.name, {"value": stored, "early": early})
            shared.stored = stored
        return None

    def _resolve(self, key: str, name: str) -> Any:
        row, shared = self._values.get(name) or {"lost": "a value that is no longer stored"}, self._open.get(name)
        if shared and key in shared.holders:
            return shared.value
        if "lost" in row and shared is None:
            raise NotPlain(row["lost"])
        if key in row.get("early", ()):
            self._fall_short(_CHANGED_TWICE)
        value = self._codec.decode(row.get("value"), partial(self._resolve, key))  # which holds its shared parts too
        shared = self._open.setdefault(name, _Shared(name, value, row.get("value")))
        shared.holders.add(key)
        return shared.value
