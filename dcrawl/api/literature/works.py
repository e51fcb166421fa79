"""Listing a collection's works, and deciding that two are one or that one is two."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.api.research.claiming import add_rows
from dcrawl.errors import UsageError
from dcrawl.evidence.claims.proposals import MAX_NAME, bounded
from dcrawl.items import Row
from dcrawl.literature.decisions import read_decisions
from dcrawl.literature.works import pairs
from dcrawl.literature.works.model import DoubtfulPair, Work, WorkMember, Works
from dcrawl.literature.works.reading import read_works
from dcrawl.store.store import Store

__all__ = [
    "DoubtfulPair",
    "PairVerdict",
    "Work",
    "WorkMember",
    "Works",
    "decide_pairs",
    "unfinished_run",
    "work_json",
    "works",
]


@dataclass(frozen=True)
class PairVerdict:
    """Each side names a work or, to split one, a member."""

    first: str
    second: str
    are_same: bool


@storage_errors()
def works(root: Path) -> Works:
    return read_works(existing_folder(root))


@storage_errors()
def unfinished_run(root: Path) -> str | None:
    return unsealed_run(existing_folder(root))


@storage_errors()
def decide_pairs(root: Path, verdicts: Sequence[PairVerdict], by: str | None = None, note: str | None = None) -> Works:
    """All in one run, or none. Returns the works as they then are."""
    by, note = by and bounded("the name", by, MAX_NAME), note and bounded("the note", note)
    before = works(root)
    sides = [(*_sides(before, each), each.are_same) for each in verdicts]

    def prepare(store: Store) -> tuple[list[Row], None]:
        known, rows = pairs.verdicts(read_decisions(store.folder, pairs.TOPIC)), []
        for first, second, are_same in sides:
            if any(known.get((min(a, b), max(a, b))) != are_same for a in first for b in second):
                rows.append(pairs.pair_row(first, second, are_same=are_same, by=by, note=note))
        return rows, None

    add_rows(root, "decision", prepare)
    return works(root)


def _sides(found: Works, verdict: PairVerdict) -> tuple[list[str], list[str]]:
    names = verdict.first, verdict.second
    for name, work in (names, names[::-1]):
        if file := found.loose_file(name):
            return [file.id], found.named(work).member_ids
    one, other = map(found.named, names)
    if one is not other:
        return one.member_ids, other.member_ids
    # A member stands for itself, and its work for all the other members.
    members = [found.member(name) for name in names]
    ids = [[each.id for each in (member.arrival, *member.inherited)] if member else [] for member in members]
    first, second = (own or [name for name in one.member_ids if name not in rest] for own, rest in (ids, ids[::-1]))
    if members[0] is members[1] or not (first and second):
        if verdict.are_same:
            return [], []
        listed = ", ".join(f"{member.source}:{member.key}" for member in one.members[:10])
        raise UsageError(f"both name the work {one.id}; to split it, name one or two of its members: {listed}")
    return first, second


def work_json(work: Work) -> dict[str, Any]:
    return {
        "work_id": work.id,
        "title": work.title,
        "authors": work.authors,
        "year": work.year,
        "venue": work.venue,
        "identifiers": work.identifiers,
        "retracted": work.is_retracted,
        "warnings": work.warnings,
        "members": [
            {"source": each.source, "key": each.key, "doc_id": each.doc_id, "title": each.reference.title}
            for each in work.members
        ],
    }
