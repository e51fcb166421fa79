"""The units of work that have left the queue and are not committed yet."""

from typing import TYPE_CHECKING

from dcrawl.crawl.run.byte_budget import ByteBudget, Share
from dcrawl.crawl.run.unit import Unit
from dcrawl.crawl.scheduling.slot import Slot

if TYPE_CHECKING:
    from scrapy import Request


class OpenUnits:
    """Each by its request, and with the slot on its host and the share of the bytes that the request is to use."""

    def __init__(self, most_bytes: int) -> None:
        self.bytes = ByteBudget(most_bytes)
        self._open: dict[Request, tuple[Unit, Slot, Share]] = {}

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, request: "Request") -> bool:
        return request in self._open

    def __getitem__(self, request: "Request") -> Unit:
        return self._open[request][0]

    def get(self, request: "Request") -> Unit | None:
        return self[request] if request in self._open else None

    def slot_of(self, request: "Request") -> Slot | None:
        return self._open[request][1] if request in self._open else None

    def share_of(self, request: "Request") -> Share | None:
        return self._open[request][2] if request in self._open else None

    def hosts(self) -> set[str]:
        return {unit.entry.host for unit, *_ in self._open.values()}

    def add(self, request: "Request", unit: Unit, slot: Slot) -> None:
        self._open[request] = unit, slot, Share(self.bytes)

    def remove(self, request: "Request") -> None:
        unit, slot, share = self._open.pop(request)
        unit.finish()
        slot.release()
        share.release()
