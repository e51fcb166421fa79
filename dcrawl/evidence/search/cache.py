"""Where a collection's search index is kept. It is outside the folder, and may be deleted at any time."""

from pathlib import Path

from dcrawl.paths import cache_home, short_name
from dcrawl.store.folder import Folder

_LAYOUT = 1  # Raise it when the tables, or the cutting of passages and words, change.


def index_path(folder: Folder) -> Path:
    return cache_home() / f"{short_name(folder.root)}.{_LAYOUT}.sqlite"


def drop_index(folder: Folder) -> None:
    path = index_path(folder)
    for each in path.parent.glob(path.name.partition(".")[0] + ".*"):
        each.unlink(missing_ok=True)
