"""Finding the output folder that an operation is given."""

from pathlib import Path

from dcrawl.api.errors import NotACollection
from dcrawl.errors import UsageError
from dcrawl.store.folder import Folder


def existing_folder(root: Path) -> Folder:
    try:
        return Folder.existing(root)
    except UsageError as error:
        raise NotACollection(str(error)) from None


def unsealed_run(folder: Folder) -> str | None:
    """The run that is going or was stopped, some of whose rows may not be published yet."""
    return next((run_id for run_id in folder.run_ids()[-1:] if not folder.manifest(run_id).exists()), None)
