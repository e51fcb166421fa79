"""The files that a folder has, whatever vouches for them."""

import re
from functools import cached_property
from pathlib import Path

from dcrawl.audit.verifying.strangers import data_files
from dcrawl.store.files import FileStat, entry_at, sha256_of
from dcrawl.store.folder import Folder
from dcrawl.store.layout import is_merged, span_of
from dcrawl.store.manifests import FileRecord, own_files

_RUN = r"\d{8}T\d{6}\.\d{3,6}Z"
_DATA_FILE = re.compile(
    rf"warc/({_RUN})-\d+\.warc\.gz|(?:[a-z]+|records/[^/]+)/({_RUN})-\d+(?:_{_RUN}-\d+)?\.parquet",
)


def run_named_in(name: str) -> str | None:
    """The run after which a WARC file or a part is named, if it is named like one."""
    found = _DATA_FILE.fullmatch(name)
    return found and (found[1] or found[2])


def runs_in(name: str) -> tuple[str, str]:
    """The first and the last run whose rows a part may hold."""
    first, last = span_of(name)
    return first.partition("-")[0], last.partition("-")[0]


class Disk:
    """Reads each file itself, since a disk can spoil one without changing its stamp, but only once."""

    def __init__(self, folder: Folder, hashes: dict[str, str]) -> None:
        """`hashes` are those that this command has already worked out, by stamp."""
        self._folder, self._hashes = folder, hashes

    @cached_property
    def data_files(self) -> list[str]:
        return list(data_files(self._folder))

    def named_after(self, run_id: str) -> list[str]:
        return [name for name in self.data_files if run_named_in(name) == run_id and not is_merged(name)]

    def own_files(self, run_id: str) -> list[str]:
        return list(map(self._folder.relative, own_files(self._folder, run_id)))

    def record(self, name: str, run_id: str) -> FileRecord | None:
        """Of the file as it is; None if there is none."""
        path = self._folder.inside(name)
        return self._record(path, run_id) if path else None

    def path_of(self, name: str, record: FileRecord) -> Path | None:
        """Where a file is as it was recorded: in its place, or waiting to be moved there."""
        paths = filter(None, (self._folder.inside(name), self._folder.staged(name)))
        return next((path for path in paths if self._record(path, record.run) == record), None)

    def _record(self, path: Path, run_id: str) -> FileRecord | None:
        entry = entry_at(path)
        return None if entry is None or entry.is_folder else FileRecord(run_id, entry.size, self._hash(path, entry))

    def _hash(self, path: Path, entry: FileStat) -> str:
        if entry.stamp not in self._hashes:
            self._hashes[entry.stamp] = sha256_of(path)
        return self._hashes[entry.stamp]
