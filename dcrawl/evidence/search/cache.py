"""Where a collection's search index is kept. It is outside the folder, and may be deleted at any time."""

from pathlib import Path
from typing import Literal

from dcrawl.paths import cache_home, short_name
from dcrawl.store.folder import Folder

_LAYOUT = 2  # Raise it when the tables, or the cutting of passages and words, change.


def index_path(folder: Folder, kind: Literal["current", "history", "vectors"]) -> Path:
    """Earlier versions have an index of their own, so that they neither slow nor sway an ordinary search."""
    return cache_home() / f"{short_name(folder.root)}.{_LAYOUT}.{kind}.sqlite"


def drop_index(folder: Folder) -> None:
    for each in cache_home().glob(f"{short_name(folder.root)}.*"):
        each.unlink(missing_ok=True)
