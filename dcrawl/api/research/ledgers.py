"""Validating, signing, verifying and scoring any ledger CSV."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Generic, TypedDict, TypeVar, cast

from dcrawl.audit.ledger_csv import SIGNATURE_SCHEME
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.ledger_files import BadLedger, LedgerFile
from dcrawl.store.files import replacing

MOST_PROBLEMS = 100
_T = TypeVar("_T")


@dataclass(frozen=True)
class LedgerResult(Generic[_T]):
    """A ledger's problems or, if it has none, what was asked for."""

    problems: list[str]  # the first MOST_PROBLEMS
    departures: list[str]  # from the format's own way of saving, which other tools may insist on
    value: _T | None = None


@dataclass(frozen=True)
class LedgerSize:
    """The rows and columns of a ledger that passed."""

    rows: int
    columns: int


class LedgerScore(TypedDict):
    """One row's five scores, with their total and its band."""

    claim_id: str
    source_url: str
    type: int
    authority: int
    recency: int
    methodology: int
    independence: int
    total: int
    band: str


def validate(path: Path) -> LedgerResult[LedgerSize]:
    return _examine(path, _invalid_cells, _size)


def sign(path: Path, key: bytes) -> LedgerResult[Path]:
    """Write the signature of a valid ledger beside it."""
    _require_key(key, "sign")
    return _examine(path, _invalid_cells, lambda file: _write_signature(file, key))


def verify(path: Path, key: bytes) -> LedgerResult[LedgerSize]:
    _require_key(key, "verify")
    return _examine(path, lambda file: _signature_problems(file, key), _size)


def score(path: Path) -> LedgerResult[list[LedgerScore]]:
    return _examine(path, _invalid_cells, lambda file: cast(list[LedgerScore], list(file.scores())))


def _examine(
    path: Path, problems_of: Callable[[LedgerFile], list[str]], value_of: Callable[[LedgerFile], _T]
) -> LedgerResult[_T]:
    departures: list[str] = []
    try:
        file = LedgerFile.read(path)
        departures = file.departures
        problems = problems_of(file)
    except BadLedger as error:
        return LedgerResult([str(error)], departures)
    return LedgerResult(problems, departures, None if problems else value_of(file))


def _require_key(key: bytes, action: str) -> None:
    if not key:
        raise UsageError(
            f"to {action} a ledger, put its key in DCRAWL_LEDGER_KEY, or in the variable that --key-env names"
        )


def _invalid_cells(file: LedgerFile) -> list[str]:
    return list(islice(file.problems(), MOST_PROBLEMS))


def _size(file: LedgerFile) -> LedgerSize:
    return LedgerSize(sum(1 for _ in file.rows()), len(file.header))


def _write_signature(file: LedgerFile, key: bytes) -> Path:
    path = file.signature_path
    try:
        with replacing(path, path.parent) as signature:
            signature.write(file.signature(key).encode())
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
    return path


def _signature_problems(file: LedgerFile, key: bytes) -> list[str]:
    path = file.signature_path
    try:
        stated = file.stated_signature()
    except OSError as error:
        return [f"{path} cannot be read: {error.strerror}; `dcrawl ledger sign` writes it"]
    if len(stated) != 2 or stated[0] != SIGNATURE_SCHEME:
        return [f"{path} is not one line of {SIGNATURE_SCHEME} and a digest"]
    if not hmac.compare_digest(stated[1].encode(errors="replace"), file.signature(key).split()[1].encode()):
        return [f"{file.path} does not match its signature: it was changed, or the key is another one"]
    return []
