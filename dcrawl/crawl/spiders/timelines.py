"""Listings that have their newest records first, and may have no end.

A pass walks such a listing back over many runs. So each later run also catches up: it walks from the top again, down to
the records that were on top last time. One that breaks off moves no mark, so the next covers its gap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dcrawl.crawl.spiders.context import SpiderContext
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.job.each import Input


@dataclass(frozen=True)
class CatchUp:
    """One walk from the top of a listing."""

    number: int  # A run makes one for each input, but a replay makes those of all the pass's runs.
    floor: list[str]  # the marks at which it ends
    top: list[str] = field(default_factory=list)  # those of its first page
    run_id: str = ""  # in which that was read


class Timelines:
    """Keeps where the top of each input's listing was."""

    def __init__(self, context: SpiderContext) -> None:
        self._context = context
        self._prefix = f"top {context.source.request_hash} "

    def due(self, under_way: set[str | None]) -> Iterator[tuple[Input, CatchUp]]:
        """For each input whose walk began in an earlier run, unless it is still catching up from one."""
        history, this_pass = self._context.history, self._context.this_pass
        busy = history.pending_inputs(self._prefix)
        for given in self._context.inputs():
            floor, number, run_id = history.value(self._name(given.label)) or ([], 0, "")
            has_begun = given.label in under_way or number == this_pass.number
            if has_begun and run_id != this_pass.run_id and given.label not in busy:
                yield given, CatchUp(1, floor)

    def after(self, ended: CatchUp, floor: list[str]) -> CatchUp | None:
        """The next, if the top has not been read in this run, or a replay has more runs to go through."""
        this_pass = self._context.this_pass
        is_due = ended.run_id not in ("", this_pass.run_id) or ended.number < this_pass.later_runs
        return CatchUp(ended.number + 1, floor) if is_due else None

    def chain(self, label: str | None, catch_up: CatchUp) -> str:
        return f"{self._name(label)} {self._context.this_pass.run_id} {catch_up.number}"

    def has_caught_up(self, catch_up: CatchUp, records: Sequence[ReadRecord]) -> bool:
        """With no marks, as in a folder from before there were any, a page that ends in a known record will do."""
        if catch_up.floor or not records:
            return not set(catch_up.floor).isdisjoint(map(_mark, records))
        last = records[-1]
        identity = last.key or text_hash(last.data_json)
        return self._context.history.version((self._context.source.name, "record", identity)) is not None

    def reached(self, label: str | None, top: list[str]) -> dict[str, Any]:
        """The value to keep once nothing below `top` is left to catch up on."""
        this_pass = self._context.this_pass
        return {self._name(label): [top, this_pass.number, this_pass.run_id]}

    def _name(self, label: str | None) -> str:
        return self._prefix + text_hash(label or "")[:24]


def marks_of(records: Sequence[ReadRecord]) -> list[str]:
    """Those of a first page. Its upper half is left out, since pinned posts stay on top."""
    return [_mark(record) for record in records[len(records) // 2 :]]


def _mark(record: ReadRecord) -> str:
    return text_hash(record.key or record.data_json)[:12]
