"""Copying the skill that ships with dcrawl to where an agent looks for skills."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from itertools import count
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.store.files import replacing

NAME = "dcrawl"
_RECORD = ".installed.json"  # the hash of each file as it was installed, by which an edit is told from an older version


@dataclass(frozen=True)
class InstalledSkill:
    """What an installation did. Files are named from the skill's folder."""

    folder: Path
    written: list[str]
    removed: list[str]  # those of an earlier version
    backups: list[str]  # of edited files


def shipped_skill() -> Path:
    return Path(str(files("dcrawl.configs"))) / "skills" / NAME


@storage_errors()
def install_skill(folder: Path, *, force: bool = False) -> InstalledSkill:
    """Into `folder`/dcrawl, as the specification names a skill's folder after it. Other files there are left alone."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file; give the folder in which your agent looks for skills")
    is_its_own = folder.resolve().name == NAME and (not folder.exists() or (folder / "SKILL.md").exists())
    home, source = folder if is_its_own else folder / NAME, shipped_skill()
    new = {path.relative_to(source).as_posix(): path.read_bytes() for path in sorted(source.rglob("*.md"))}
    installed = _recorded(home)
    held = {name: (home / name).read_bytes() for name in {*new, *installed} if (home / name).exists()}
    untouched = {name for name, content in held.items() if _hash(content) == installed.get(name)}
    edited = sorted(name for name in held.keys() & new.keys() - untouched if held[name] != new[name])
    if edited and not force:
        raise DcrawlError(
            f"{', '.join(edited)} in {home} {'was' if len(edited) == 1 else 'were'} edited, so nothing was installed; "
            "--force installs all the same, and keeps a copy of each edited file"
        )
    backups = [_free_name(home, name) for name in edited]
    written = [name for name in new if held.get(name) != new[name]]
    record = json.dumps({name: _hash(content) for name, content in new.items()}, indent=1).encode()
    copies = {backup: held[name] for backup, name in zip(backups, edited, strict=True)}
    for name, content in (copies | {name: new[name] for name in written} | {_RECORD: record}).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(home / name, home) as file:
            file.write(content)
    for name in (removed := sorted(untouched - new.keys())):
        (home / name).unlink()
    return InstalledSkill(home, written, removed, backups)


def _recorded(home: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        hashes = json.loads((home / _RECORD).read_bytes()).items()
        return {name: digest for name, digest in hashes if (home / name).resolve().is_relative_to(home.resolve())}
    return {}


def _hash(content: bytes) -> str:
    """Git on Windows changes the ends of lines, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _free_name(home: Path, name: str) -> str:
    return next(each for number in count(1) if not (home / (each := f"{name}.edited-{number}")).exists())
