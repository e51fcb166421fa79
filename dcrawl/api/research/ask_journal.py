"""The steps of a folder's last asking, kept in the user's cache so that another process can show them."""

import fcntl
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from dcrawl.api.workspace.root import in_turn
from dcrawl.evidence.ask.progress import AskBudget, AskEvent
from dcrawl.paths import notes_on


@dataclass(frozen=True)
class AskJournal:
    """One that is not going, and whose last event is no `end`, was cut short."""

    events: list[AskEvent]
    is_going: bool

    @property
    def ending(self) -> AskEvent | None:
        return next((each for each in self.events[-1:] if each.kind == "end"), None)

    def about(self, question: str) -> list[AskEvent]:
        return [each for each in self.events if each.question == question and each.kind != "plan"]

    def spent_on(self, question: str) -> Counter[str]:
        """By the kind of event. One that has a status tells how a step ended, and is no step."""
        return Counter(each.kind for each in self.about(question) if not each.status)


@contextmanager
def journal_for(folder: Path) -> Iterator[Callable[[AskEvent], None]]:
    """Gives what adds an event. An asking does not fail for want of a cache."""
    try:
        file = (notes_on(folder) / "ask.jsonl").open("ab", buffering=0)
    except OSError:
        yield lambda event: None
        return

    def add(event: AskEvent) -> None:
        with suppress(OSError):
            file.write(json.dumps(asdict(event)).encode() + b"\n")

    with file:
        fcntl.flock(file, fcntl.LOCK_SH)
        file.truncate(0)
        yield add


def read_journal(folder: Path) -> AskJournal | None:
    path = notes_on(folder) / "ask.jsonl"
    if not path.exists():
        return None
    # Readers take turns, or one would take another's lock for an asking's.
    with in_turn(folder, "journal"), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_going = False
        except BlockingIOError:
            is_going = True
        *lines, _ = file.read().split(b"\n")
    events = []
    for line in lines:
        with suppress(ValueError, TypeError, KeyError):
            keys = json.loads(line)
            events.append(AskEvent(**keys | {name: AskBudget(*keys[name]) for name in ("spent", "budget")}))
    return AskJournal(events, is_going)
