"""What an asking may spend, what it has spent, and telling how it goes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dcrawl.evidence.llm.endpoint import ModelFailed

EventKind = Literal[
    "note", "plan", "round", "search", "read", "scout", "claim", "review", "coverage", "answer", "failure", "end"
]


class AskBudget(NamedTuple):
    """The most that one asking may spend, or what it has spent."""

    searches: int
    reads: int
    seconds: float


@dataclass(frozen=True)
class AskEvent:
    """One step of an asking. Its text may hold a page's words or a model's, so it is never markup."""

    kind: EventKind
    question: str | None  # a sub-question's id; None if it is about the whole
    text: str
    round: int  # 0, and then each round of revision
    spent: AskBudget
    budget: AskBudget
    url: str | None = None  # of a read or a claim
    claim: int | None = None  # of a claim or a review
    status: str | None = None  # a review's verdict, a sub-question's coverage, or how a read ended


class AskProgress:
    """One asking's clock, spending and failures. Any thread may tell it something; the listener hears one at a time."""

    def __init__(self, budget: AskBudget, listener: Callable[[AskEvent], None], is_stopped: Callable[[], bool]) -> None:
        self.budget, self._listener, self.is_stopped = budget, listener, is_stopped
        self._started, self._lock = time.monotonic(), threading.RLock()
        self.round = 0
        self.queries: list[str] = []
        self.urls: list[str] = []
        self.failures: list[str] = []
        self.shortfalls: list[str] = []  # why the report cannot be complete

    @property
    def searches_left(self) -> int:
        return self.budget.searches - len(self.queries)

    @property
    def reads_left(self) -> int:
        return self.budget.reads - len(self.urls)

    @property
    def spent(self) -> AskBudget:
        return AskBudget(len(self.queries), len(self.urls), round(time.monotonic() - self._started, 1))

    def deadline(self, share: float) -> float:
        return self._started + share * self.budget.seconds

    def has_time(self, share: float) -> bool:
        """For work that is still wanted, so having none is a shortfall."""
        if self.is_stopped():
            raise KeyboardInterrupt
        if is_over := time.monotonic() >= self.deadline(share):
            self.shortfalls.append("the time ran out")
        return not is_over

    def tell(
        self,
        kind: EventKind,
        question: str | None,
        text: str,
        *,
        url: str | None = None,
        claim: int | None = None,
        status: str | None = None,
    ) -> None:
        with self._lock:
            self._listener(AskEvent(kind, question, text, self.round, self.spent, self.budget, url, claim, status))

    def fail(self, question: str | None, message: str, shortfall: str | None = None) -> None:
        """Something that the report must mention."""
        with self._lock:
            self.shortfalls += [shortfall] if shortfall else []
            if (line := f"{question}: {message}" if question else message) not in self.failures:
                self.failures.append(line)
                self.tell("failure", question, message)

    @contextmanager
    def consulting(self, question: str | None, role: str, what: str) -> Iterator[None]:
        """A model that fails costs the rest of the block, and nothing else."""
        try:
            yield
        except ModelFailed as error:
            if not self.is_stopped():
                self.fail(question, f"The {role} gave no {what}: {error}", f"the model gave no {what}")
