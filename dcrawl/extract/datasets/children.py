"""The lists inside records, read as the records of child tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dcrawl.extract.datasets.records import PathRule, ReadRecord, read_records
from dcrawl.protocols.services.replies import find_records
from dcrawl.spooling.lists import SpooledList


@dataclass(frozen=True)
class ChildRules:
    """Paths from a parent record to one list's children, and into each of those."""

    name: str
    records: str
    key: str | None
    fields: tuple[PathRule, ...]


def read_children(parent: Any, rules: tuple[ChildRules, ...], base: str) -> dict[str, Sequence[ReadRecord]]:
    return {
        each.name: SpooledList(read_records(find_records(each.records, parent) or (), each.key, each.fields, base=base))
        for each in rules
    }
