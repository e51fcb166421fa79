"""The folder that a server works in, and keeping paths inside it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcrawl.api.errors import OutsideRoot
from dcrawl.errors import UsageError
from dcrawl.paths import is_remote, notes_on
from dcrawl.store.folder import Folder


class Root:
    """A folder of jobs and collections, or one collection."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder; make it, or name the folder that holds your collections")
        self.path = path.resolve()

    def __contains__(self, path: Path) -> bool:
        """Wherever its symbolic links lead."""
        try:
            return not is_remote(path) and path.resolve().is_relative_to(self.path)
        except (OSError, RuntimeError, ValueError):  # a loop of links, or a null byte
            return False

    def inside(self, name: str | Path, base: Path | None = None) -> Path:
        """The real path of a name, which starts at `base` or here. Raises OutsideRoot.

        Hidden files are refused too: that is where keys and other programs' settings are kept.
        """
        written, path = str(name), (base or self.path) / name
        if not written.isprintable() or len(written) > 1000 or max(map(len, path.parts)) > 200:
            raise OutsideRoot(f"{written[:100]!r} is not a usable path")
        if "://" in written or written.startswith("~") or path not in self:
            raise OutsideRoot(f'"{written}" is outside {self.path}; give a path inside it')
        if any(part.startswith(".") for part in path.resolve().relative_to(self.path).parts):
            raise OutsideRoot(f'"{written}" is hidden; give a path with no name that starts with a dot')
        return path.resolve()

    def name_of(self, path: Path) -> str:
        """What `inside` takes for it."""
        return path.resolve().relative_to(self.path).as_posix()


def is_collection(path: Path) -> bool:
    """Be it damaged, or of a newer format."""
    folder = Folder(path)
    return folder.database.is_file() or bool(folder.run_folders())


@contextmanager
def in_turn(path: Path, purpose: str) -> Iterator[None]:
    """Wait until no other thread or process is doing the same with a folder."""
    with (notes_on(path) / f"{purpose}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
