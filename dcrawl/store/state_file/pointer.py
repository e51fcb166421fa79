"""What a folder keeps of a state that lives in a cluster's database: where that is, and how things stand there."""

import json
import re
from dataclasses import asdict, dataclass, field

from dcrawl.errors import RECOVER, StoreError
from dcrawl.store.signatures import Query, Signatures

SCHEMA_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
_SUBJECT = "pointer"


@dataclass
class Pointer:
    """Beside it, the folder's own database has the runs, their files and counts, and the sources, but no queue."""

    schema: str
    address: str  # as the job has it, with a token for each secret
    token: str  # The schema has it too. It changes with each step, so a copy of either is told from the original.
    step: int = 0
    is_there: bool = False  # Else the folder has the state, and the schema is left from a move that was stopped.
    is_held: bool = False  # by a process that is going, or that was killed
    has_open_run: bool = False
    pending: dict[str, int] = field(default_factory=dict)  # by source
    versioned: list[str] = field(default_factory=list)  # the sources that have versions

    @property
    def is_ahead(self) -> bool:
        """Whether the schema may have rows and files of which the folder knows nothing."""
        return self.is_there and (self.is_held or self.has_open_run)

    def is_signed(self, signatures: Signatures) -> bool:
        return signatures.holds(_SUBJECT, self.schema, self.address)

    def needs_another_key(self, query: Query, key: bytes | None) -> bool:
        """Also in a folder that has no signed manifest yet."""
        has_signature = bool(list(query("SELECT 1 FROM signatures WHERE subject = ?", _SUBJECT)))
        return has_signature and not (key and self.is_signed(Signatures(query, key)))

    def save(self, query: Query, signatures: Signatures) -> None:
        remove_pointer(query)
        query("INSERT INTO pointer VALUES (?)", json.dumps(asdict(self)))
        signatures.sign(_SUBJECT, self.schema, self.address)


def read_pointer(query: Query) -> Pointer | None:
    for (facts,) in list(query("SELECT facts FROM pointer")):
        try:
            pointer = Pointer(**json.loads(facts))
            if SCHEMA_NAME.fullmatch(pointer.schema):
                return pointer
        except (ValueError, TypeError):
            pass
        raise StoreError(f"the state's record of a cluster's database is damaged; {RECOVER}")
    return None


def moved_to(query: Query) -> Pointer | None:
    """None if the state is all here."""
    pointer = read_pointer(query)
    return pointer if pointer and pointer.is_there else None


def is_away(query: Query) -> bool:
    """Whether the state lives in a cluster's database, or a killed cluster of format 1 has left it there."""
    return bool(moved_to(query) or list(query("SELECT 1 FROM loans")))


def remove_pointer(query: Query) -> None:
    query("DELETE FROM pointer")
    query("DELETE FROM signatures WHERE subject = ?", _SUBJECT)
