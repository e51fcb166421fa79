"""The soak's last part: `recover`, `compact` and a migration are killed at random steps, and must lose no row."""

import random
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
from measuring import DCRAWL, ENVIRONMENT
from record_fixture import KEY, unpack

LONGEST_COMMAND = 900
_DYING = (
    "import sys; from support.crash_points import die_at_change; from dcrawl.cli.main import main; "
    "die_at_change(int(sys.argv[1])); sys.exit(main(sys.argv[2:]))"
)


class Upkeep:
    """A step is a rename or a commit. The moment is chosen so, as most of a command's time goes before its first."""

    def __init__(
        self, folder: Path, out: Path, dice: random.Random, expect: Callable[[bool, str], None], events: Counter[str]
    ) -> None:
        self._folder, self._out, self._dice, self._expect, self._events = folder, out, dice, expect, events
        self._environment = ENVIRONMENT

    def kill_each(self, kills: int) -> None:
        """Each is killed up to so many times in a row, and then left to end."""
        job, out = self._folder / "job.json", self._out
        rows = _rows_in(out)
        shutil.rmtree(out / "state")
        for table in ("records/records", "ledger"):
            part = self._dice.choice(sorted((out / table).glob("2*.parquet")))
            part.write_bytes(part.read_bytes()[: self._dice.randrange(part.stat().st_size)])
        self._survive("recover", [job], out, rows, kills)

        self._environment = ENVIRONMENT | {"DCRAWL_LEDGER_KEY": KEY}
        released = unpack("format-1-signed", self._folder / "released")
        rows = _rows_in(released)
        # Redacting a URL that it does not have changes no row, but is a command that writes.
        self._survive("redact", [released, "http://absent.example.test/", "--reason", "none"], released, rows, kills)
        self._survive("compact", [released], released, rows, kills)
        self._expect(any(released.glob("*/*_*.parquet")), "the compaction merged nothing")

    def _survive(self, command: str, arguments: list[Path | str], out: Path, rows: Counter[str], kills: int) -> None:
        name, killed = "migration" if command == "redact" else command, 0
        for _ in range(kills):
            step = self._dice.randint(1, 8 if killed else 6)
            status = self._call(sys.executable, "-c", _DYING, str(step), command, *arguments)
            self._expect(status in (0, -signal.SIGKILL), f"{name} exited {status} after a kill")
            killed += status == -signal.SIGKILL
        self._expect(killed > 0, f"{name} was never killed")
        self._events[f"kills of {name}"] = killed
        self._expect(self._call(DCRAWL, command, *arguments) == 0, f"{name} did not end well")
        self._expect(_rows_in(out) == rows, f"{name} lost, doubled or changed a row")
        self._expect(self._call(DCRAWL, "verify", out) == 0, f"verify failed after {name}")

    def _call(self, *command: Path | str) -> int:
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=LONGEST_COMMAND)
        self._expect("Traceback" not in done.stderr, f"a command said: {done.stderr}")
        return done.returncode


def _rows_in(out: Path) -> Counter[str]:
    """As another program reads them, less the null cells, since a migration adds columns."""
    tables = [*(out / name for name in ("documents", "urls", "blockers", "ledger")), *out.glob("records/*")]
    rows = ((table.name, row) for table in tables for row in pq.read_table(table).to_pylist())
    return Counter(str([name, sorted((k, str(v)) for k, v in row.items() if v is not None)]) for name, row in rows)
