"""Checked claims as the ledger holds them: reading them, checking their quotes again, and sealing their runs.

Claims, withdrawals, reviews and submissions are added by runs with no sources. The rows are committed together with
their run, so any later process can finish it.
"""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dcrawl.audit.documents.lookup import rows_with_ids
from dcrawl.audit.ledger import anchor
from dcrawl.audit.ledger_csv import write_ledger_csv
from dcrawl.audit.quotes import still_holds, text_of, url_of
from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import RunOutcome
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import LEDGER_KIND
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.manifests import signing_key
from dcrawl.store.state.runs import COMPACTION, MIGRATION, RECOVERY
from dcrawl.store.store import Store
from dcrawl.tables import LEDGER

CLAIM, WITHDRAWAL, REVIEW, SUBMISSION = "Q", "W", "R", "G"  # what the id of each kind of row starts with
TRANSLATION = "T"
NUMBER = "claim"  # in the job of such a run: the highest that a claim has had
REASON = "reason"  # likewise: what it added, in words that quote nothing


@dataclass(frozen=True)
class ResearchRow:
    """A ledger row that someone added while doing research."""

    row: Row

    @cached_property
    def notes(self) -> dict[str, str]:
        try:
            return dict(note.partition("=")[::2] for note in shlex.split(self.row["notes"] or ""))
        except ValueError:
            return {}

    @property
    def id(self) -> str:
        return str(self.row["claim_id"])


class Claim(ResearchRow):
    """A checked claim, as it was made."""

    @property
    def number(self) -> int:
        """What an answer cites it by. It is stored, since a redaction must not move the numbers of other claims."""
        return int(stated) if (stated := self.notes.get("n", "")).isdecimal() else 0

    @property
    def doc_id(self) -> str:
        return self.notes.get("doc", "")

    @property
    def gist(self) -> tuple[str, ...]:
        """What a review is about."""
        return self.row["claim"], self.doc_id, self.row["evidence"]


def notes_of(**notes: object) -> str:
    return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in notes.items() if value)


def is_claim_run(job: dict[str, Any] | None) -> bool:
    return NUMBER in (job or {})


def is_passed_over(job: dict[str, Any] | None) -> bool:
    """Whether it is the job of a run that says nothing about how the collecting stands."""
    return not {NUMBER, MIGRATION, COMPACTION, RECOVERY}.isdisjoint(job or {})


def read_claims(folder: Folder) -> list[Claim]:
    return [Claim(entry.row) for entry in read_entries(folder, CLAIM)]


def read_withdrawals(folder: Folder) -> dict[str, str]:
    """The reason for each, by its claim's id."""
    return {entry.notes["of"]: entry.notes["reason"] for entry in read_entries(folder, WITHDRAWAL)}


def read_entries(folder: Folder, kind: str) -> list[ResearchRow]:
    """Oldest first."""
    return list(map(ResearchRow, rows_with(folder, LEDGER.name, LEDGER_KIND, [kind])))


def quoted_rows(folder: Folder, claims: Iterable[Claim]) -> dict[str, Row]:
    """By `doc_id`, the versions of documents and records that some claims quote."""
    return rows_with_ids(folder, (claim.doc_id for claim in claims))


def faults(claims: Iterable[Claim], quoted: dict[str, Row]) -> Iterator[tuple[Claim, str]]:
    for claim in claims:
        row, stated = quoted.get(claim.doc_id), claim.row
        if row is None:
            yield claim, "quotes a document that is not in the folder"
        elif not still_holds(stated["evidence"] or "", text_of(row)):
            yield claim, f"has a quote that is not in {url_of(row)}"
        elif (stated["source_url"], stated["quote_or_anchor"]) != (
            url_of(row),
            anchor(row["warc_file"], row["warc_offset"]),
        ):
            yield claim, "names another source than the one that it quotes"


def finish_claim(store: Store) -> None:
    run = store.state.runs.latest()
    if run is None or run.sealed or not is_claim_run(run.job):
        return
    store.take_up(run)
    store.publish_all()
    reason = run.job.get(REASON, f"claim {run.job[NUMBER]} was added")
    with store.writing():
        summary = Summary(run, Ending.FINISHED, RunOutcome.COMPLETE, reason, [])
        store.folder.write_json(store.folder.run(run.id) / "run.json", summary.as_json())
        if run.job["ledger_csv"]:
            write_ledger_csv(store.folder, signing_key())
    store.diagnostics.add("claimed", number=run.job[NUMBER])
    store.seal()
