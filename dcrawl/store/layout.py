"""Where each thing is in an output folder."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

from dcrawl.errors import StoreError
from dcrawl.paths import cache_home, is_remote, short_name
from dcrawl.store.files import entries_in, folders_in, replacing
from dcrawl.tables import FORMAT_VERSION

EMPTY_PART = "0-empty.parquet"
WARC_FOLDER = "warc"
_NAMED_AFTER_RUN = re.compile(r"\d{8}T\d{6}\.\d+Z(?=-)")
STAGED_SLASH = "+"  # stands for "/" in a staged file's name; no table's name has one
_THROUGH = "_"  # in a merged part's name, between the first part that it holds and the last
PART_NAME = re.compile(rf"(?:[\dT.]+Z-\d+{_THROUGH})?[\dT.]+Z-\d+\.parquet")


def check_format(version: object, where: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreError(
            f"{where} has format_version {version}, which is newer than this dcrawl reads ({FORMAT_VERSION}); "
            "upgrade dcrawl to use it"
        )


def json_text(value: object) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def warc_name(run_id: str, number: int) -> str:
    return f"{WARC_FOLDER}/{run_id}-{number:05}.warc.gz"


def is_run_file(name: str) -> bool:
    return name.startswith("runs/")


def by_place(names: Iterable[str]) -> dict[str, list[str]]:
    """By their folder, oldest first."""
    places = defaultdict(list)
    for name in sorted(names):
        places[name.rpartition("/")[0]].append(name)
    return dict(places)


def is_merged(name: str) -> bool:
    return _THROUGH in name.rpartition("/")[2]


def span_of(name: str) -> tuple[str, str]:
    """The first and last of the parts that a part holds, each as `RUN-NUMBER`. They are one unless it is merged."""
    first, _, last = name.rpartition("/")[2].removesuffix(".parquet").partition(_THROUGH)
    return first, last or first


def merged_name(first: str, last: str) -> str:
    """Of the part that holds these two and all between them. It sorts where they did."""
    return f"{first.rpartition('/')[0]}/{span_of(first)[0]}{_THROUGH}{span_of(last)[1]}.parquet"


def superseded(names: list[str]) -> set[str]:
    """Those of one table's parts that lie within the span of another."""
    if not any(map(is_merged, names)):
        return set()
    spans = {name: span_of(name) for name in names}
    widest_first = sorted(names, key=lambda name: spans[name][1], reverse=True)
    gone, reach = set(), ""
    for name in sorted(widest_first, key=lambda name: spans[name][0]):
        if spans[name][1] <= reach:
            gone.add(name)
        reach = max(reach, spans[name][1])
    return gone


class Layout:
    """The paths of an output folder. It says nothing about which of the files there can be trusted."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / "state"
        self.database = self.state / "state.sqlite"
        self.database_log = self.state / "state.sqlite-wal"
        self.staging = self.state / "staging"
        self.batches = self.state / "batches"
        self.lock = self.state / "lock"
        self.progress = self.state / "progress.json"
        self.catalog = self.state / "catalog"
        self.ledger_end = self.state / "ledger.json"
        self.is_remote = is_remote(root)
        # For what needs this machine's own disk.
        self.local_state = cache_home() / "state" / short_name(root) if self.is_remote else self.state
        self.journal = self.local_state / "flights"
        self.unsealed_decisions = self.local_state / "decisions.log"
        self.cookie_key = self.local_state / "cookies.key"  # of a cluster's
        self.ledger_csv = root / "ledger.csv"
        self.ledger_signature = root / "ledger.csv.hmac"
        self.datapackage = root / "datapackage.json"
        self.report = root / "report.html"
        self.set_aside = root / "set-aside"

    def runs_with_data(self) -> set[str]:
        """Those that have left a WARC file or a part of the ledger, whatever has become of the rest."""
        names = (name for place in (WARC_FOLDER, "ledger") for name in entries_in(self.root / place))
        return {found[0] for name in names if (found := _NAMED_AFTER_RUN.match(name))}

    def with_state_in(self, place: Path) -> "Layout":
        """For opening a state that is not in its usual place, but on this machine's disk."""
        other = Layout(self.root)
        other.state = other.local_state = place
        other.database, other.database_log = place / self.database.name, place / self.database_log.name
        other.is_remote = False
        return other

    def check_format(self) -> None:
        newest = next(filter(None, map(self.run_json, reversed(self.run_folders()))), {})
        check_format(newest.get("format_version"), self.root)

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def run_folders(self) -> list[str]:
        """The names of those that look like a run's, oldest first."""
        return [name for name in folders_in(self.root / "runs") if name.endswith("Z")]

    def run_json(self, run_id: str) -> dict[str, Any] | None:
        try:
            facts = json.loads((self.run(run_id) / "run.json").read_bytes())
        except (OSError, ValueError):
            return None
        return facts if isinstance(facts, dict) else None

    def manifest(self, run_id: str) -> Path:
        return self.run(run_id) / "manifest.json"

    def staged(self, name: str) -> Path:
        """Where a file is written before it is recorded, and then moved to `name`."""
        return self.staging / name.replace("/", STAGED_SLASH)

    def relative(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def inside(self, name: str) -> Path | None:
        """The file that a row or manifest names, unless the name leads out of the folder."""
        path = Path(name)
        return None if not name or path.is_absolute() or ".." in path.parts else self.root / path

    def writing(self, path: Path) -> AbstractContextManager[BinaryIO]:
        return replacing(path, self.staging)

    def write_text(self, path: Path, pieces: Iterable[str]) -> None:
        with self.writing(path) as file:
            file.writelines(piece.encode(errors="replace") for piece in pieces)

    def write_json(self, path: Path, value: object) -> None:
        self.write_text(path, [json_text(value)])
