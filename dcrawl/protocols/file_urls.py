"""The `file:` addresses of a `files` source, which start where the job's path does.

So `file:papers/a.pdf` is beside the job, `file:~/a.pdf` is at home, and `file:///mnt/a.pdf` is absolute.
"""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

BESIDE_JOB, AT_HOME, ABSOLUTE = "file:", "file:~/", "file:///"
LISTING_URL = "file:?listing"


def is_file_url(url: str) -> bool:
    return url.startswith(BESIDE_JOB)


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, and a copy of the same file elsewhere may not."""
    return unicodedata.normalize("NFC", name)


def escaped(name: str) -> str:
    return "%7E" if name == "~" else quote(os.fsencode(name), safe="")


def split(url: str) -> tuple[str, list[str]]:
    """Where an address starts, and the names that lead on from there."""
    start = next(each for each in (ABSOLUTE, AT_HOME, BESIDE_JOB) if url.startswith(each))
    return start, [os.fsdecode(unquote_to_bytes(name)) for name in url.removeprefix(start).split("/") if name]


def path_of(url: str, base: Path) -> Path:
    start, names = split(url)
    return (Path.home() if start == AT_HOME else Path("/") if start == ABSOLUTE else base).joinpath(*names)


def folders_above(url: str) -> Iterator[str]:
    yield BESIDE_JOB
    yield from (url[: index + 1] for index, character in enumerate(url) if character == "/")


def spellings(typed: str) -> list[str]:
    """The addresses that a person may mean by a path or an address, escaped or not; then those of its folders."""
    path = typed.strip().removeprefix("file://").removeprefix(BESIDE_JOB)
    paths = (path, os.fsdecode(unquote_to_bytes(os.fsencode(path))), path.replace("\\", "/"))
    own = list(map(_url_of, paths))
    folders = (folder for url in own for folder in reversed(list(folders_above(f"{url}/"))))
    return list(dict.fromkeys([*own, *folders]))


def _url_of(path: str) -> str:
    start = ABSOLUTE if path.startswith("/") else AT_HOME if path.startswith("~/") else BESIDE_JOB
    names = path.removeprefix("~/").split("/")
    return start + "/".join(escaped(composed(name)) for name in names if name not in ("", "."))
