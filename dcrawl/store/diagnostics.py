"""A run's `diagnostics.jsonl`: a line for each event that may explain how it went."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from dcrawl.store.folder import Folder
from dcrawl.store.spool import Spool

Guard = Callable[[], AbstractContextManager[None]]


class Diagnostics(ABC):
    """Takes events from any thread. `writing` surrounds each write."""

    def __init__(self, folder: Folder, run_id: str, writing: Guard) -> None:
        self.path = folder.run(run_id) / "diagnostics.jsonl"
        self._name = folder.relative(self.path)
        self._writing = writing

    def add(self, event: str, **facts: object) -> None:
        self._write(json.dumps({"at": datetime.now(UTC).isoformat(), "event": event, **facts}, default=str) + "\n")

    def save(self) -> None:  # noqa: B027
        """Make the events as durable as the next commit."""

    def flush(self) -> None:  # noqa: B027
        """Bring the file up to date."""

    @abstractmethod
    def _write(self, line: str) -> None: ...


class AppendedDiagnostics(Diagnostics):
    """Appends each event to the file at once."""

    def _write(self, line: str) -> None:
        with self._writing(), self.path.open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                line = line if file.read(1) == b"\n" else "\n" + line  # A full disk can leave half a line.
            file.write(line.encode())


class SpooledDiagnostics(Diagnostics):
    """Keeps events in the spool until the file is written whole."""

    def __init__(self, folder: Folder, run_id: str, writing: Guard, spool: Spool) -> None:
        super().__init__(folder, run_id, writing)
        self._spool = spool
        self._lines: list[str] = []

    def save(self) -> None:
        self.save_to(self._spool)

    def save_to(self, spool: Spool) -> None:
        if self._lines:
            lines, self._lines = self._lines, []
            spool.add(self._name, "".join(lines).encode())

    def flush(self) -> None:
        with self._writing():
            self.save()
            self._spool.write_log(self._name)

    def _write(self, line: str) -> None:
        self._lines.append(line)
