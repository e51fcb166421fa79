"""Where a collection's search index is kept. It is outside the folder, and may be deleted at any time."""

import os
from pathlib import Path

from dcrawl.extract.cleaning import text_hash
from dcrawl.store.folder import Folder

_LAYOUT = 1  # Raise it when the tables, or the cutting of passages and words, change.


def index_path(folder: Folder) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dcrawl"
    return home / f"{text_hash(str(folder.root.resolve()))[:24]}.{_LAYOUT}.sqlite"


def drop_index(folder: Folder) -> None:
    path = index_path(folder)
    for each in path.parent.glob(path.name.partition(".")[0] + ".*"):
        each.unlink(missing_ok=True)
