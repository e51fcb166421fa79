"""`dcrawl ledger validate`, `sign`, `verify` and `score`."""

import hmac
import os
from argparse import Namespace
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from dcrawl.audit.ledger_csv import SIGNATURE_SCHEME
from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.ledger_files import BadLedger, LedgerFile
from dcrawl.extract.charset import decode
from dcrawl.store.files import replacing
from dcrawl.tables import SCORE_AXES

_MOST_PROBLEMS = 100
Result = tuple[dict[str, Any], list[str]]  # as JSON, and as lines


def ledger(arguments: Namespace) -> int:
    action, key = arguments.action, os.fsencode(os.environ.get(arguments.key_env, ""))
    if action in ("sign", "verify") and not key:
        raise UsageError(
            f"to {action} a ledger, put its key in DCRAWL_LEDGER_KEY, or in the variable that --key-env names"
        )
    try:
        file = LedgerFile.read(arguments.file)
        if file.departures:
            tell(f"Note: {file.path} {' and '.join(file.departures)}. dcrawl reads it; other tools may not.")
        problems = (
            _signature_problems(file, key) if action == "verify" else list(islice(file.problems(), _MOST_PROBLEMS))
        )
    except BadLedger as error:
        problems = [str(error)]
    if problems:
        facts: dict[str, Any] = {}
        lines = [
            *problems,
            *[f"Only the first {_MOST_PROBLEMS} problems are shown."] * (len(problems) == _MOST_PROBLEMS),
        ]
    else:
        facts, lines = (
            _sign(file, key) if action == "sign" else _score(file) if action == "score" else _passed(file, action)
        )
    say_json({"ok": not problems, "problems": problems, **facts}) if arguments.json else say(lines)
    return 1 if problems else 0


def _signature_file(file: LedgerFile) -> Path:
    return file.path.with_name(f"{file.path.name}.hmac")


def _passed(file: LedgerFile, action: str) -> Result:
    rows, verdict = sum(1 for _ in file.rows()), "is valid" if action == "validate" else "matches its signature"
    return {"rows": rows, "columns": len(file.header)}, [
        f"{file.path} {verdict}: {plural(rows, 'row')} of {len(file.header)} columns."
    ]


def _sign(file: LedgerFile, key: bytes) -> Result:
    path = _signature_file(file)
    try:
        with replacing(path, path.parent) as signature:
            signature.write(file.signature(key).encode())
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
    return {"signature": str(path)}, [f"Wrote {path}."]


def _signature_problems(file: LedgerFile, key: bytes) -> list[str]:
    path = _signature_file(file)
    try:
        stated = decode(path.read_bytes(), "", markup=False)[0].lower().split()
    except OSError as error:
        return [f"{path} cannot be read: {error.strerror}; `dcrawl ledger sign` writes it"]
    if len(stated) != 2 or stated[0] != SIGNATURE_SCHEME:
        return [f"{path} is not one line of {SIGNATURE_SCHEME} and a digest"]
    if not hmac.compare_digest(stated[1].encode(errors="replace"), file.signature(key).split()[1].encode()):
        return [f"{file.path} does not match its signature: it was changed, or the key is another one"]
    return []


def _score(file: LedgerFile) -> Result:
    rows = list(file.scores())
    bands = Counter(row["band"] for row in rows)
    lines = [f"total  band    {'  '.join(SCORE_AXES)}  claim_id"]
    for row in rows:
        axes = "  ".join(f"{row[axis]:>{len(axis)}}" for axis in SCORE_AXES)
        lines.append(f"{row['total']:>5}  {row['band']:<6}  {axes}  {' '.join(row['claim_id'].split())}")
    return {"scores": rows}, [*lines, ", ".join(f"{bands[name]:,} {name}" for name in ("high", "medium", "low")) + "."]
