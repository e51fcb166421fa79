"""The hosts that may have work, in the order in which they are to be looked at."""

import heapq
import time
from collections import deque
from collections.abc import Iterable
from enum import IntEnum, auto
from itertools import count
from typing import NamedTuple

from dcrawl.crawl.scheduling.capacity import Capacity
from dcrawl.items import is_local

_Place = tuple[float, int, str]  # when it is due, what breaks a tie, and the host
_MOST_OVERDUE = 2.0  # seconds, after which new hosts wait. Many servers close an idle connection after five.


class HostLine(IntEnum):
    """What a host waits for besides its own clock."""

    FIRST = auto()  # Nothing: it is part way to a page, having given its robots.txt or a redirect.
    KNOWN = auto()
    FOUND = auto()  # The new hosts that were there before it, since the job does not list its next URL and does theirs.
    NEW = auto()  # Its turn to be tried, since it may well be silent.
    SILENT = auto()  # That, and a socket that nobody else needs.


class Turn(NamedTuple):
    """A host at the head of its line."""

    host: str
    due: float
    line: HostLine
    is_ahead: bool = False  # of a new host that has waited longer


class HostQueue:
    """A heap for each line, by when its hosts are due. A host that waits here holds nothing but its name."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._heaps: dict[HostLine, list[_Place]] = {line: [] for line in HostLine}
        self._places: dict[str, _Place] = {}  # A place in a heap that is not here has been given up.
        self._numbers = count()
        self._closed: set[HostLine] = set()
        at_once = min(capacity.concurrency, capacity.most_sockets // 8 + 1)
        self._tried: deque[float] = deque([-float("inf")] * at_once, at_once)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    @property
    def names(self) -> Iterable[str]:
        return self._places

    @property
    def next_due(self) -> float | None:
        return min((max(self._heaps[line][0][0], self._opens_at(line)) for line in self._open_lines()), default=None)

    def waits(self) -> list[tuple[str, float]]:
        """Each host that is not due, with the seconds to go."""
        now = time.monotonic()
        places = (place for line in (HostLine.FIRST, HostLine.KNOWN) for place in self._heaps[line] if place[0] > now)
        return [(place[2], place[0] - now) for place in places if self._is_taken(place)]

    def push(self, name: str, due: float, line: HostLine = HostLine.KNOWN) -> None:
        if is_local(name):  # Those that are due go in the order of their names, so that files are read in order.
            self._put(HostLine.KNOWN, (0.0 if due <= time.monotonic() else due, 0, name))
        else:
            self._put(line, (due, next(self._numbers), name))

    def discard(self, name: str) -> None:
        self._places.pop(name, None)

    def pop(self) -> Turn | None:
        """The host that has been due for longest in a line that may move.

        While known hosts are overdue, trying more would only have their connections closed, to be opened again later.
        """
        now = time.monotonic()
        ready = [line for line in self._open_lines() if max(self._heaps[line][0][0], self._opens_at(line)) <= now]
        if not ready:
            return None
        line = HostLine.FIRST if HostLine.FIRST in ready else min(ready, key=lambda line: self._heaps[line][0])
        is_ahead = line is HostLine.NEW and HostLine.KNOWN in ready and self._is_known_overdue(now)
        line = HostLine.KNOWN if is_ahead else line
        due, _, name = heapq.heappop(self._heaps[line])
        del self._places[name]
        return Turn(name, due, line, is_ahead)

    def close(self, turn: Turn) -> None:
        """Put a host back at the head of its line, which stands still until it is reopened."""
        self._put(turn.line, (turn.due, -next(self._numbers), turn.host))
        self._closed.add(turn.line)

    def reopen(self) -> None:
        self._closed.clear()

    def count_try(self) -> None:
        self._tried.append(time.monotonic())

    def _is_known_overdue(self, now: float) -> bool:
        """A new host that is due at 0 is where a redirect leads, and waits for no other."""
        return self._heaps[HostLine.NEW][0][0] > 0 and self._heaps[HostLine.KNOWN][0][0] < now - _MOST_OVERDUE

    def _put(self, line: HostLine, place: _Place) -> None:
        self._places[place[2]] = place
        heapq.heappush(self._heaps[line], place)

    def _is_taken(self, place: _Place) -> bool:
        return self._places.get(place[2]) is place

    def _opens_at(self, line: HostLine) -> float:
        """New and silent hosts are tried at a pace, as if each kept one of `concurrency` places for a moment."""
        return self._tried[0] + self._capacity.try_seconds if line is HostLine.NEW or line is HostLine.SILENT else 0.0

    def _open_lines(self) -> list[HostLine]:
        for heap in self._heaps.values():
            while heap and not self._is_taken(heap[0]):
                heapq.heappop(heap)
        lines = [line for line, heap in self._heaps.items() if heap and line not in self._closed]
        if HostLine.NEW in lines and not self._capacity.has_socket:
            lines.remove(HostLine.NEW)
        if HostLine.SILENT in lines and not self._capacity.has_spare_socket:
            lines.remove(HostLine.SILENT)
        return lines
