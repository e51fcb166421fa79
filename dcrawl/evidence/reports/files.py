"""Where reports and references go, and writing them there."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.claims.standing import AssessedClaim
from dcrawl.evidence.reports.answers import read_answer
from dcrawl.paths import is_remote
from dcrawl.store.files import replacing

KEPT_ANSWER, SOURCES = "report.answer.md", "sources.json"
# The first release kept an answer only in its report.md.
_FIRST_ANSWER = re.compile(r"\nOutcome: \*\*\w+\*\*, [^\n]*\n\n## Answer\n\n(.*?)\n## Evidence\n", re.DOTALL)

_FILE_ENDINGS = (".svg", ".png", ".pdf", ".csv", ".html", ".md", ".docx", ".bib", ".ris", ".json", ".txt")


def destination(folder: Path, chosen: Path | None) -> Path:
    """Beside the collection, whose own files are all sealed or derived."""
    if is_remote(folder):
        folder = Path(folder.name or "collection")
    root = folder.resolve()
    if chosen and chosen.resolve().is_relative_to(root):
        raise UsageError(f"{chosen} is inside the collection; choose a folder outside {folder}")
    if chosen and (chosen.is_file() or (chosen.suffix.lower() in _FILE_ENDINGS and not chosen.is_dir())):
        raise UsageError(f"{chosen} is a file; -o names a folder")
    named = root if folder.name in ("", "..") else folder
    return chosen or named.with_name(f"{named.name}-report")


def write_file(path: Path, pieces: Iterable[str | bytes]) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, path.parent) as file:
            file.writelines(piece if isinstance(piece, bytes) else piece.encode(errors="replace") for piece in pieces)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
    return path


def kept_answer(home: Path, claims: list[AssessedClaim]) -> str | None:
    """The one that an earlier report there was given. Raises UsageError if its numbers meant other claims."""
    if not (home / KEPT_ANSWER).is_file():
        with suppress(OSError):
            found = _FIRST_ANSWER.search((home / "report.md").read_text("utf-8", "replace"))
            if found and "\\[" in found[1] and not found[1].startswith("The answer was left out"):
                return re.sub(r"\\([\[\]])", r"\1", found[1])
        return None
    ids, earlier = {claim.n: claim.claim_id for claim in claims}, {}
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = {each["n"]: each["claim_id"] for each in json.loads((home / SOURCES).read_bytes())["claims"]}
    if any(ids.get(number, claim_id) != claim_id for number, claim_id in earlier.items()):
        raise UsageError(f"{home} has the answer for another collection; give --answer, or another folder with -o")
    return read_answer(home / KEPT_ANSWER)
