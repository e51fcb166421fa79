"""A path of a `files` source as people write it, and which addresses it matches."""

import fnmatch
import posixpath
import re
from dataclasses import dataclass
from itertools import product, takewhile
from pathlib import Path

from dcrawl.masking import TOKEN
from dcrawl.protocols import file_urls
from dcrawl.protocols.file_urls import composed

MOST_CHOICES = 100
_ANY_FOLDERS = "**"
_CHOICES = re.compile(r"\{([^{}]*,[^{}]*)\}")
Steps = frozenset[int]  # the places in a pattern that the next name may match


@dataclass(frozen=True)
class FilePattern:
    """The names up to its first wildcard, and an expression for each name after that. None stands for `**`."""

    written: str
    start: str  # of its addresses
    root: tuple[str, ...]
    rest: tuple[re.Pattern[str] | None, ...]
    wants_hidden: frozenset[int]  # the places that spell a hidden name out
    is_plain: bool  # It has no wildcard, so it is one file or all in one folder.

    @property
    def first_steps(self) -> Steps:
        return self._with_following({0})

    def steps_in(self, name: str, steps: Steps, *, is_hidden: bool = False) -> Steps:
        """Those inside a folder of this name. There are none if nothing in it can match."""
        last, inside = len(self.rest) - 1, set()
        for step in steps & self.wants_hidden if is_hidden else steps:
            if (expression := self.rest[step]) is None:
                inside.add(step)
            elif step < last and expression.match(composed(name)):
                inside.add(step + 1)
        return self._with_following(inside)

    def ends_at(self, name: str, steps: Steps, *, is_hidden: bool = False) -> bool:
        """Whether a file of this name matches."""
        last, expression = len(self.rest) - 1, self.rest[-1]
        is_allowed = last in steps and (last in self.wants_hidden or not is_hidden)
        return bool(is_allowed and expression and expression.match(composed(name)))

    def matches(self, url: str) -> bool:
        """Hidden or not."""
        start, names = file_urls.split(url)
        root, inside = tuple(map(composed, names[: len(self.root)])), names[len(self.root) :]
        if (start, root) != (self.start, self.root) or ".." in inside:
            return False
        steps = self.first_steps
        for name in inside[:-1]:
            steps = self.steps_in(name, steps)
        return self.ends_at(inside[-1], steps) if inside else self.is_plain

    def _with_following(self, steps: set[int]) -> Steps:
        return frozenset(steps | {step + 1 for step in steps if self.rest[step] is None})


def check_pattern(written: str) -> str:
    parse_pattern(written, Path())
    return written


def parse_pattern(written: str, base: Path) -> FilePattern:
    """`base` is the job's folder. Raises ValueError."""
    _refuse_what_is_no_path(written)
    path = composed(written).replace("\\", "/")
    names = [name for name in path.split("/") if name not in ("", ".")]
    plain = list(takewhile(lambda name: not (_CHOICES.search(name) or {"*", "?"} & set(name)), names))
    wild = names[len(plain) :]
    if ".." in wild:
        raise ValueError("has `..` after a wildcard")
    rest: list[str] = []
    for name in [*wild, *[_ANY_FOLDERS] * (not wild or path.endswith("/"))]:
        if name.startswith(_ANY_FOLDERS) and rest[-1:] != [_ANY_FOLDERS]:  # Whoever writes `**.pdf` means `**/*.pdf`.
            rest.append(_ANY_FOLDERS)
        rest += [name] * (name != _ANY_FOLDERS)
    rest += ["*"] * (rest[-1] == _ANY_FOLDERS)
    expressions = tuple(None if name == _ANY_FOLDERS else _expression(name) for name in rest)
    wants_hidden = frozenset(index for index, name in enumerate(rest) if re.fullmatch(r"[.~].*|[^*?]*", name))
    folder = ("/" if path.startswith("/") else "./" if path.startswith("./") else "") + "/".join(plain)
    return FilePattern(written, *_root_of(folder, base), expressions, wants_hidden, not wild)


def _refuse_what_is_no_path(written: str) -> None:
    if not written.strip():
        raise ValueError("is empty; `.` is the job's own folder")
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", written):
        raise ValueError("has a control character, as a backslash in double quotes makes; write / between folders")
    if TOKEN.search(written):
        raise ValueError("has a secret, but every output must name the files; write ${env:NAME}")
    if re.match(r"(?i)[a-z][\w+.-]+://|file:", written):
        raise ValueError("is a URL, where a path on this machine is needed")
    if re.match(r"(?i)[a-z]:[\\/]|\\\\", written):
        raise ValueError("names a Windows drive or share; write the path that it has on this machine")


def _root_of(folder: str, base: Path) -> tuple[str, tuple[str, ...]]:
    """However it is written, a place inside the job's folder goes by its path from there."""
    start, whole = file_urls.BESIDE_JOB, Path(posixpath.normpath(base / posixpath.expanduser(folder)))
    if whole.is_relative_to(base) and base.is_absolute():
        folder = str(whole.relative_to(base))
    elif folder.partition("/")[0] == "~":
        start, folder = file_urls.AT_HOME, folder[2:]
    elif (folder := posixpath.expanduser(folder)).startswith("/"):
        start = file_urls.ABSOLUTE
    return start, tuple(composed(name) for name in posixpath.normpath(folder).split("/") if name not in ("", "."))


def _expression(name: str) -> re.Pattern[str]:
    """Brackets are themselves, as they are far more common in names than in patterns."""
    pieces, count = _CHOICES.split(name.replace("[", "[[]")), 1
    choices = [re.split(r" *, *", piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    for each in choices:
        if (count := count * len(each)) > MOST_CHOICES:
            raise ValueError(f"has more than {MOST_CHOICES} choices in one name")
    spelled = map("".join, product(*choices))
    return re.compile("|".join(map(fnmatch.translate, spelled)), re.IGNORECASE)
