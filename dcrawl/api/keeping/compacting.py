"""Merging a collection's small parts."""

from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.audit import compaction
from dcrawl.audit.compaction import Compaction
from dcrawl.store.adoption import require_key

__all__ = ["Compaction", "compact"]


@storage_errors()
def compact(root: Path) -> Compaction:
    """A stopped run is sealed as it stands, and the next goes on with its pending work."""
    with locked(existing_folder(root).root, check=lambda store: require_key(store.folder, "compacting it")) as store:
        seal_stopped_run(store)
        return compaction.compact(store)
