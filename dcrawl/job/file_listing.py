"""What a `files` source's paths find on this machine, and which folders could not be seen into."""

import errno
import os
import re
import stat
import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block
from dcrawl.job.file_patterns import FilePattern, Steps
from dcrawl.protocols import file_urls
from dcrawl.protocols.file_urls import composed, escaped

_HIDDEN = re.compile(
    r"(?is)\..*|~\$.*|thumbs\.db|desktop\.ini|__MACOSX|\$RECYCLE\.BIN|System Volume Information|lost\+found"
)
_BLOCKER_TYPES = {
    errno.ENOENT: BlockerType.NOT_FOUND,
    errno.ENOTDIR: BlockerType.NOT_FOUND,
    errno.EACCES: BlockerType.FORBIDDEN,
    errno.EPERM: BlockerType.FORBIDDEN,
    errno.ELOOP: BlockerType.REDIRECT_LOOP,
}
_EMPTY = Block(BlockerType.NOT_FOUND, "the folder is empty, as it is when its disk is not mounted")
_IN_OUTPUT = Block(BlockerType.FORBIDDEN, "it is in an output folder, which every run changes; keep the two apart")
_MOST_NAMED = 5
_SECOND = 1_000_000_000


class ListedFile(NamedTuple):
    """A file that matches."""

    size: int
    stamp: str | None  # differs once the file has changed; None if it is too new to tell
    stored_as: str | None = None  # its address by the names that the disk has, if those are not composed


class FileListing(BaseModel):
    """One look at all the paths, by address. That of a folder ends in a slash."""

    files: dict[str, ListedFile] = {}
    skipped: dict[str, SkipReason] = {}
    unreadable: dict[str, Block] = {}
    absent: list[str] = []  # those of the unreadable that their own folder shows to be no file
    unmatched: list[str] = []  # paths whose folder is there, but has no such file
    mounts: list[str] = []  # folders that are on another disk than the one above them

    def faults(self) -> list[str]:
        """A few lines for a person."""
        named = [f"{url} cannot be read ({block.evidence})" for url, block in self.unreadable.items()]
        more = [f"{len(named) - _MOST_NAMED:,} more cannot be read"] * (len(named) > _MOST_NAMED)
        return [*map(no_match, self.unmatched), *named[:_MOST_NAMED], *more]

    def not_gone(self) -> set[str]:
        """The files that are there, and the files and folders of which nothing can be said."""
        hidden = (url for url, reason in self.skipped.items() if reason is SkipReason.HIDDEN)
        as_folders = (f"{url}/" for url in self.unreadable)
        return {*self.files, *hidden, *as_folders, *(self.unreadable.keys() - self.absent)}


class _Place(NamedTuple):
    path: str
    url: str
    stored_as: str

    def child(self, name: str, known_as: str) -> "_Place":
        return _Place(f"{self.path}/{name}", self.url + escaped(known_as), self.stored_as + escaped(name))

    def as_folder(self) -> "_Place":
        return _Place(self.path, f"{self.url}/", f"{self.stored_as}/")


class _Folder(NamedTuple):
    place: _Place
    steps: Steps
    status: os.stat_result


def block_for(error: OSError) -> Block:
    """Without the path, which is this machine's."""
    return Block(_BLOCKER_TYPES.get(error.errno or 0, BlockerType.PROCESSING_ERROR), error.strerror or "it failed")


def stamp_of(status: os.stat_result) -> str:
    """A copy or a sync may keep the time of modification, but not that of the last change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def no_match(written: str) -> str:
    hint = "; brackets stand for themselves, and a choice is written {a,b}" if "[" in written else ""
    return f'the path "{written}" matches no file{hint}'


class FileLister:
    """Walks the folders that the patterns can match in. It opens no file."""

    def __init__(self, base: Path, output: Path | None = None, mounts: Collection[str] = ()) -> None:
        """`mounts` are those of the last listing."""
        self.stopping = threading.Event()
        self._base, self._output, self._mounts = base, output and output.resolve(), mounts
        self._listing = FileListing()
        self._matched = 0

    def find(self, patterns: Sequence[FilePattern]) -> FileListing:
        listing = self._listing
        for pattern in patterns:
            self._matched = 0
            if self._list_root(pattern) and not self._matched:
                listing.unmatched.append(pattern.written)
        listing.skipped = {url: reason for url, reason in listing.skipped.items() if url not in listing.files}
        return listing

    def _list_root(self, pattern: FilePattern) -> bool:
        """Whether it could be seen into."""
        root = _Place(str(file_urls.path_of(pattern.start, self._base)), pattern.start, pattern.start)
        parent = place = root
        for name in pattern.root:
            parent, place = root, root.child(_stored_name(root.path, name), name)
            root = place.as_folder()
        try:
            status = Path(place.path).stat()
        except OSError as error:
            self._listing.unreadable[self._missing(pattern, place, parent, error)] = block_for(error)
            return False
        if self._output and Path(place.path).resolve().is_relative_to(self._output):
            self._listing.unreadable[root.url] = _IN_OUTPUT
        elif stat.S_ISDIR(status.st_mode):
            self._walk(pattern, root, status)
        elif pattern.is_plain:
            self._add_file(place, status)
        else:
            self._listing.unreadable[root.url] = Block(BlockerType.NOT_FOUND, "it is not a folder")
        return root.url not in self._listing.unreadable

    def _missing(self, pattern: FilePattern, place: _Place, parent: _Place, error: OSError) -> str:
        """A plain path may have been a file or a folder. Only a file is known to be gone, if its folder is there."""
        with suppress(OSError):
            is_absent = isinstance(error, FileNotFoundError) and not Path(place.path).is_symlink()
            if pattern.is_plain and is_absent and any(Path(parent.path).iterdir()):
                self._listing.absent.append(place.url)
        return place.url if pattern.is_plain else place.as_folder().url

    def _walk(self, pattern: FilePattern, root: _Place, status: os.stat_result) -> None:
        """Links come last, so that a folder with two names goes by its own."""
        waiting, walked = deque([_Folder(root, pattern.first_steps, status)]), set()
        while waiting and not self.stopping.is_set():
            folder, steps, status = waiting.pop()
            if (mark := (status.st_dev, status.st_ino or folder.path, steps)) in walked:
                self._listing.skipped[folder.url] = SkipReason.NOT_A_FILE
                continue
            walked.add(mark)
            inner: list[_Folder] = []
            for place, name in self._places_in(folder, is_root=folder is root):
                if found := self._visit(pattern, place, name, steps):
                    if found.status.st_dev != status.st_dev and found.place.url not in self._listing.mounts:
                        self._listing.mounts.append(found.place.url)
                    (waiting.appendleft if Path(place.path).is_symlink() else inner.append)(found)
            waiting.extend(reversed(inner))

    def _places_in(self, folder: _Place, *, is_root: bool) -> Sequence[tuple[_Place, str]]:
        try:
            names = sorted(each.name for each in Path(folder.path).iterdir())
        except OSError as error:
            self._listing.unreadable[folder.url] = block_for(error)
            return []
        if not names and (is_root or folder.url in self._mounts):
            self._listing.unreadable[folder.url] = _EMPTY
            self._listing.mounts += [folder.url] * (not is_root and folder.url not in self._listing.mounts)
        alike = Counter(map(composed, names))
        return [(folder.child(name, name if alike[composed(name)] > 1 else composed(name)), name) for name in names]

    def _visit(self, pattern: FilePattern, place: _Place, name: str, steps: Steps) -> _Folder | None:
        """Returns a folder to walk."""
        listing, is_hidden = self._listing, bool(_HIDDEN.fullmatch(name))
        as_file, as_folder = pattern.ends_at(name, steps), pattern.steps_in(name, steps)
        if not (as_file or as_folder):
            return None
        is_wanted = pattern.ends_at(name, steps, is_hidden=True) if is_hidden else as_file
        inside = pattern.steps_in(name, steps, is_hidden=True) if is_hidden else as_folder
        try:
            status = os.stat(place.path)  # noqa: PTH116
        except OSError as error:
            is_link = os.path.islink(place.path)  # noqa: PTH114
            if not (is_wanted or inside):
                listing.skipped[place.url] = SkipReason.HIDDEN
            elif is_link or not isinstance(error, FileNotFoundError):
                block = block_for(error)
                listing.unreadable[place.url] = Block(block.type, "the link leads nowhere: " * is_link + block.evidence)
            return None
        if not stat.S_ISDIR(status.st_mode):
            if is_wanted:
                self._add_file(place, status)
            elif as_file:
                listing.skipped[place.url] = SkipReason.HIDDEN
        elif as_folder and (not inside or self._is_output(Path(place.path))):
            listing.skipped[place.as_folder().url] = SkipReason.HIDDEN
        elif inside and _leads_back(Path(place.path)):
            listing.skipped[place.as_folder().url] = SkipReason.NOT_A_FILE
        elif inside:
            return _Folder(place.as_folder(), inside, status)
        return None

    def _add_file(self, place: _Place, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            self._listing.skipped[place.url] = SkipReason.NOT_A_FILE
            return
        self._matched += 1
        # A second change within one tick of the disk's clock would leave the same stamp.
        tick = _SECOND // 50 if status.st_ctime_ns % (_SECOND // 100) else 2 * _SECOND
        stamp = stamp_of(status) if abs(time.time_ns() - status.st_ctime_ns) > tick else None
        stored_as = None if place.stored_as == place.url else place.stored_as
        self._listing.files[place.url] = ListedFile(status.st_size, stamp, stored_as)

    def _is_output(self, folder: Path) -> bool:
        """This job's, another's, or that of a replay."""
        is_anyones = os.path.isfile(folder / "state/state.sqlite") and os.path.isdir(folder / "runs")  # noqa: PTH112, PTH113
        return is_anyones or bool(self._output and folder.resolve().is_relative_to(self._output))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())


def _stored_name(folder: str, name: str) -> str:
    with suppress(OSError):
        if not name.isascii() and not Path(folder, name).exists():
            return next((each.name for each in Path(folder).iterdir() if composed(each.name) == name), name)
    return name
