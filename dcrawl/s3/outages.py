"""Which folders' requests wait for an S3 server that is away. All others give up after a few tries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 300.0


@dataclass(eq=False)
class Patience:
    """Is shared by all requests for one folder, so that one outage is waited for only once."""

    prefix: str  # BUCKET/PATH/
    check_hold: Callable[[], object] | None
    away_since: float | None = None


_patient: list[Patience] = []


@contextmanager
def waiting_for_s3(root: Path, check_hold: Callable[[], object] | None = None) -> Iterator[None]:
    """`check_hold` is called before a write is tried again, and raises if the lock or lease has been lost meanwhile."""
    _patient.append(patience := Patience(str(root).partition("://")[2].rstrip("/") + "/", check_hold))
    try:
        yield
    finally:
        _patient.remove(patience)


def patience_for(name: str) -> Patience | None:
    return next((each for each in _patient[::-1] if f"{name}/".startswith(each.prefix)), None)
