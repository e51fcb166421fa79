"""`dcrawl ledger`."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.paths import local_path
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.research.ledgers import LedgerResult, LedgerScore, LedgerSize

_T = TypeVar("_T")
_Shown = tuple[dict[str, object], list[str]]  # as JSON, and as lines


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "ledger",
        "validate, sign, verify or score any ledger CSV",
        epilog="Exits 1 if the ledger has a problem.",
    )
    parser.add_argument("action", choices=("validate", "sign", "verify", "score"))
    parser.add_argument("file", type=local_path, metavar="FILE", help="its signature is FILE.hmac")
    parser.add_argument("--key-env", default="DCRAWL_LEDGER_KEY", metavar="NAME", help="default: DCRAWL_LEDGER_KEY")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research import ledgers

    file, key = arguments.file, os.fsencode(os.environ.get(arguments.key_env, ""))
    match arguments.action:
        case "validate":
            return _present(arguments, ledgers.validate(file), partial(_passed, f"{file} is valid"))
        case "verify":
            return _present(arguments, ledgers.verify(file, key), partial(_passed, f"{file} matches its signature"))
        case "sign":
            return _present(arguments, ledgers.sign(file, key), _signed)
        case _:
            return _present(arguments, ledgers.score(file), _scored)


def _present(arguments: Namespace, result: "LedgerResult[_T]", show: Callable[[_T], _Shown]) -> int:
    from dcrawl.api.research.ledgers import MOST_PROBLEMS

    if result.departures:
        tell(f"Note: {arguments.file} {' and '.join(result.departures)}. dcrawl reads it; other tools may not.")
    facts, lines = ({}, list(result.problems)) if result.value is None else show(result.value)
    if len(result.problems) == MOST_PROBLEMS:
        lines.append(f"Only the first {MOST_PROBLEMS} problems are shown.")
    say_json({"ok": not result.problems, "problems": result.problems, **facts}) if arguments.json else say(lines)
    return 1 if result.problems else 0


def _passed(verdict: str, size: "LedgerSize") -> _Shown:

    return asdict(size), [f"{verdict}: {plural(size.rows, 'row')} of {size.columns} columns."]


def _signed(signature: Path) -> _Shown:
    return {"signature": str(signature)}, [f"Wrote {signature}."]


def _scored(rows: "list[LedgerScore]") -> _Shown:
    from dcrawl.tables import SCORE_AXES

    bands = Counter(row["band"] for row in rows)
    lines = [f"total  band    {'  '.join(SCORE_AXES)}  claim_id"]
    for row in rows:
        axes = "  ".join(f"{row.get(axis)!s:>{len(axis)}}" for axis in SCORE_AXES)
        lines.append(f"{row['total']:>5}  {row['band']:<6}  {axes}  {' '.join(row['claim_id'].split())}")
    return {"scores": rows}, [*lines, ", ".join(f"{bands[name]:,} {name}" for name in ("high", "medium", "low")) + "."]
