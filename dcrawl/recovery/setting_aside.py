"""Keeping a copy of each damaged file in `set-aside/`, unless it may have what was redacted."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from dcrawl.recovery.redactions import Redactions
from dcrawl.recovery.report import Recovery
from dcrawl.recovery.survey.damage import Damage
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.layout import STAGED_SLASH

_SQLITE = b"SQLite format 3\0"
_PIECE = 1 << 20


class SetAside:
    """A copy's name has its hash, so a recovery that is killed and begun again makes no second one."""

    def __init__(self, folder: Folder, damage: Damage, redactions: Redactions, report: Recovery) -> None:
        self._folder, self._damage, self._redactions, self._report = folder, damage, redactions, report

    def keep(self, name: str, *, is_from_before_redaction: bool = False) -> None:
        """A folder is kept file by file."""
        for own in _files_in(self._folder, name):
            path = self._folder.root / own
            if is_from_before_redaction:
                self._report.deleted.append(own)
                continue
            # Its ending keeps other programs from taking it for part of the collection.
            copy = (
                self._folder.set_aside / f"{own.replace('/', STAGED_SLASH)[-200:]}.{files.sha256_of(path)[:8]}.damaged"
            )
            with path.open("rb") as source, self._folder.writing(copy) as file:
                shutil.copyfileobj(source, file)
            self._report.set_aside.append(self._folder.relative(copy))

    def keep_listed(self, name: str) -> None:
        """One that a later run rewrote may be the earlier one, put back from a copy. Its size tells."""
        entry, size = files.entry_at(self._folder.root / name), self._damage.files[name].size
        manifests = self._damage.seals.manifests.values() if self._redactions else ()
        earlier = {each.files[name].size for each in manifests if name in each.files} - {size}
        is_earlier = entry is not None and bool(earlier) and (entry.size in earlier or entry.size > size)
        self.keep(name, is_from_before_redaction=is_earlier)

    def keep_leftover(self, name: str) -> None:
        """It is only worth keeping if the part that took its place may be what is damaged."""
        table = name.rpartition("/")[0]
        if any(each.rpartition("/")[0] == table for each in self._damage.broken):
            self.keep(name, is_from_before_redaction=bool(self._redactions))

    def keep_csv(self) -> None:
        urls = {text for key, url, *_ in self._redactions.rows for text in (key, url)}
        path = self._folder.ledger_csv
        self.keep(path.name, is_from_before_redaction=bool(_found_in([path], {f",{url}," for url in urls})))

    def keep_state(self, paths: list[Path]) -> None:
        runs, start = {run_id for *_, run_id in self._redactions.rows}, b""
        if self._folder.database.is_file():
            with self._folder.database.open("rb") as file:
                start = file.read(len(_SQLITE))
        is_earlier = start == _SQLITE and ("" in runs or _found_in(paths, runs) != runs)
        for path in paths:
            self.keep(self._folder.relative(path), is_from_before_redaction=is_earlier)


def _files_in(folder: Folder, name: str) -> Iterator[str]:
    """A link is not followed: what it leads to is not the folder's, and stays where it is."""
    path = folder.root / name
    if path.is_symlink():
        return
    if path.is_file():
        yield name
    for inner in files.entries_in(path) if path.is_dir() else ():
        yield from _files_in(folder, f"{name}/{inner}")


def _found_in(paths: Iterable[Path], texts: set[str]) -> set[str]:
    found, overlap = set[str](), max(map(len, texts), default=0) * 4
    for path in (path for path in paths if texts and path.is_file()):
        with path.open("rb") as file:
            window = b""
            while piece := file.read(_PIECE):
                window = window[-overlap:] + piece
                found |= {text for text in texts - found if text.encode() in window}
    return found
