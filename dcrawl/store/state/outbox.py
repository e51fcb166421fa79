"""The runs of which a recipient has yet to be told.

Each is an empty file beside the database, since messages are sent once the folder has been let go.
"""

from collections.abc import Iterable

from dcrawl.store.files import entries_in
from dcrawl.store.layout import Layout


class Outbox:
    """A recipient goes by its place in the job, so one whose address is mended still gets what it missed."""

    def __init__(self, folder: Layout, recipient: int) -> None:
        self._folder, self._home, self._ending = folder, folder.state / "outbox", f".{recipient}"

    def add(self, run_id: str) -> None:
        self._folder.write_text(self._home / f"{run_id}{self._ending}", [])

    def runs(self) -> list[str]:
        """Oldest first."""
        return sorted(name.removesuffix(self._ending) for name in entries_in(self._home) if name.endswith(self._ending))

    def remove(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            (self._home / f"{run_id}{self._ending}").unlink(missing_ok=True)
