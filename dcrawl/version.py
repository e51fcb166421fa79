"""The release's number, and a name for the code that is running, which nobody has to remember to change."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

VERSION = "0.1.0"


@cache
def build_id() -> str:
    """A hash of dcrawl's files, and of the versions of Python, the installed libraries and Tesseract.

    Two builds may well read a page alike. All that follows from their differing is that this is checked.
    """
    state, package = hashlib.sha256(sys.version.encode()), Path(__file__).parent
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            with suppress(OSError):
                state.update(Path(folder, name).read_bytes())
    libraries: set[str] = set()
    for folder in sys.path:
        with suppress(OSError):
            libraries.update(each.name for each in Path(folder).glob("*-info"))
    tesseract = shutil.which("tesseract")
    state.update(ascii([sorted(libraries), tesseract and Path(tesseract).stat().st_mtime]).encode())
    return state.hexdigest()[:8]
