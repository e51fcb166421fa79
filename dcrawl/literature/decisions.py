"""What people decided about works, as rows of the ledger.

A row names members by their ids, which are hashes. So it keeps nothing of a record that is redacted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dcrawl.audit.claims import notes_of, read_entries
from dcrawl.enums import AccessMethod, RobotsStatus, SourceType
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.tables import LEDGER

_KIND = "D"  # what a row's id starts with


@dataclass(frozen=True)
class Decision:
    """One row. What its values mean is up to its topic."""

    members: tuple[str, ...]  # as `Work.member_ids` was when it was made
    values: dict[str, str]
    run_id: str
    date: str


def decision_row(topic: str, statement: str, members: Sequence[str], /, **values: str | None) -> Row:
    """For `add_rows`. No value may be called `topic` or `members`."""
    return dict.fromkeys(LEDGER.types) | {
        "kind": _KIND,
        "claim": statement,
        "source_url": f"urn:dcrawl:{topic}",
        "source_type": SourceType.UNKNOWN,
        "date_accessed": datetime.now(UTC).date().isoformat(),
        "access_method": AccessMethod.MANUAL_NEEDED,
        "contradiction": "none",
        "confidence": "low",
        "notes": notes_of(topic=topic, members=",".join(members), **values),
        "robots_status": RobotsStatus.NOT_APPLICABLE,
        "record_type": "process",
    }


def read_decisions(folder: Folder, topic: str) -> list[Decision]:
    """Oldest first."""
    found = []
    for entry in read_entries(folder, _KIND):
        if entry.row["source_url"] == f"urn:dcrawl:{topic}":
            values = {name: value for name, value in entry.notes.items() if name not in ("topic", "members")}
            members = tuple(filter(None, entry.notes.get("members", "").split(",")))
            found.append(Decision(members, values, entry.row["run_id"], entry.row["date_accessed"]))
    return found
