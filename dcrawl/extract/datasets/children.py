"""The lists inside records, read as the records of child tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dcrawl.extract.datasets.records import PathRule, ReadRecord, read_records
from dcrawl.protocols.services.replies import find_records

Children = dict[str, list[ReadRecord]]  # of one parent, by the name of their list in the job


@dataclass(frozen=True)
class ChildRules:
    """Paths from a parent record to one list's children, and into each of those."""

    name: str
    records: str
    key: str | None
    fields: tuple[PathRule, ...]


def read_children(
    parents: Iterable[Any], reads: Iterable[ReadRecord], rules: tuple[ChildRules, ...], base: str
) -> dict[str, Children]:
    """By each parent's key or, where it lacks one, its data."""
    return {
        read.key or read.data_json: {
            each.name: list(read_records(find_records(each.records, parent) or (), each.key, each.fields, base=base))
            for each in rules
        }
        for parent, read in zip(parents, reads, strict=True)
    }
