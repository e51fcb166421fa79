"""What must hold after the soak. Each check gives the faults that it finds."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

# The other columns say when and where a row was made, or which path led to its URL first.
_COLUMNS = {
    "documents": "url title text content_hash body_hash version change flags source pass",
    "urls": "url outcome reason redirect_to status source pass input",
    "blockers": "url type status source pass",
    "records/records": "key data content_hash version change source pass",
}
_UNSEALED = re.compile(
    r"report\.html|datapackage\.json|ledger\.csv|.*/0-empty\.parquet|runs/[^/]+/manifest\.json"
    r"|state/(state\.sqlite(\.\d+)?|catalog|[a-z_]+\.json)"
)
_LEEWAY = 0.002  # seconds, between the kernel's clock and the crawler's

Rows = dict[str, list[dict[str, Any]]]


class Request(NamedTuple):
    """`at` is when the server's kernel received it."""

    at: float
    target: str
    cookie: str = ""


@dataclass(frozen=True)
class Log:
    """What one server was asked."""

    host: str
    delay: float
    requests: list[Request]
    sets_cookies: bool = False


@dataclass(frozen=True)
class Findings:
    """What the cluster did, beside what one process did."""

    rows: Rows
    expected: Rows
    logs: list[Log]
    driver_moves: list[tuple[float, float]]  # when the driver was killed, and when its last worker had gone
    files: set[str]
    sealed: set[str]
    runs: int

    def faults(self) -> list[str]:
        return [*self._wrong_rows(), *self._wrong_conduct(), *self._lost_cookies(), *self._wrong_files()]

    def _wrong_rows(self) -> Iterator[str]:
        ours, theirs = _comparable(self.rows), _comparable(self.expected)
        for name in theirs:
            if not theirs[name]:
                yield f"the web gave no {name}"
            for word, rows in (("lacks", theirs[name] - ours[name]), ("has extra", ours[name] - theirs[name])):
                if rows:
                    yield f"{name}: the cluster {word} {rows.total()}, such as {str(next(iter(rows)))[:300]}"

    def _wrong_conduct(self) -> Iterator[str]:
        for log in self.logs:
            for (earlier, first, _), (later, second, _) in pairwise(sorted(log.requests)):
                if later - earlier < log.delay - _LEEWAY:
                    yield f"{log.host}: {second} came {later - earlier:.3f} s after {first}, at {later:.1f}"
            if any(request.target.startswith("/private") for request in log.requests):
                yield f"{log.host}: robots.txt was broken"

    def _lost_cookies(self) -> Iterator[str]:
        """Each page gives the cookie for the next. Their key stays on the driver's machine."""
        for log in (log for log in self.logs if log.sets_cookies):
            served = {}
            for at, target, cookie in sorted(request for request in log.requests if request.target.startswith("/page")):
                served[place := int(target.removeprefix("/page/"))] = at
                if place and int(cookie.removeprefix("next=") or 0) < place:
                    given_at = served[place - 1]
                    if cookie or not any(given_at < gone and killed < at for killed, gone in self.driver_moves):
                        yield f"{log.host}: {target} came with the cookie {cookie!r}, at {at:.1f}"

    def _wrong_files(self) -> Iterator[str]:
        if strays := sorted(name for name in self.files - self.sealed if not _UNSEALED.fullmatch(name)):
            yield f"stray files: {strays[:10]}"
        if self.runs != 1:
            yield f"the run was not resumed as itself: there are {self.runs}"

    def blind_spots(self) -> Iterator[str]:
        """Spoils sound findings in each way, and names any that the checks then miss."""
        documents, log = self.rows["documents"], self.logs[0]
        copy = next(row for row in documents if row["duplicate_of"])
        others = [row for row in documents if row is not copy]
        early, forbidden = Request(log.requests[-1].at + log.delay / 2, "/early"), Request(0, "/private/1")
        forgetful = [replace(each, requests=[one._replace(cookie="") for one in each.requests]) for each in self.logs]
        spoiled = {
            "a duplicate that was not found": self._with("documents", [*others, copy | {"duplicate_of": None}]),
            "a wrong title": self._with("documents", [*others, copy | {"title": "Wrong"}]),
            "lost cookies": replace(self, logs=forgetful),
            "an early request": replace(self, logs=[replace(log, requests=[*log.requests, early])]),
            "a forbidden request": replace(self, logs=[replace(log, requests=[*log.requests, forbidden])]),
            "a stray file": replace(self, files=self.files | {"state/batches/7-1"}),
            "a second run": replace(self, runs=2),
        }
        for table, rows in self.rows.items():
            spoiled[f"a lost row of {table}"] = self._with(table, rows[1:])
            spoiled[f"a doubled row of {table}"] = self._with(table, [*rows, rows[0]])
        return (f"the checks miss {name}" for name, findings in spoiled.items() if not findings.faults())

    def _with(self, table: str, rows: list[dict[str, Any]]) -> "Findings":
        return replace(self, rows=self.rows | {table: rows})


def read_findings(folder: Path, embedded: Path, logs: list[Log], driver_moves: list[tuple[float, float]]) -> Findings:
    manifests = [json.loads(path.read_text()) for path in folder.glob("runs/*/manifest.json")]
    sealed = {file["path"] for manifest in manifests for file in manifest["files"]}
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    return Findings(_rows(folder), _rows(embedded), logs, driver_moves, files, sealed, len(list(folder.glob("runs/*"))))


def _rows(folder: Path) -> Rows:
    rows = {table: pq.read_table(folder / table).to_pylist() for table in (*_COLUMNS, "ledger")}
    [run] = sorted(folder.glob("runs/*/run.json"))[-1:]
    counts = json.loads(run.read_text())["counts"]
    return rows | {"counts": [{name: count} for name, count in counts.items() if name != "requests"]}


def _comparable(rows: Rows) -> dict[str, Counter[Any]]:
    """Which of a group of duplicates is the original depends on their order, so groups are compared."""
    found = {
        table: Counter(tuple(str(row[name]) for name in columns.split()) for row in rows[table])
        for table, columns in _COLUMNS.items()
    }
    groups = defaultdict(list)
    for row in rows["documents"]:
        groups[row["duplicate_of"] or row["doc_id"]].append(row)
    first = {row["url"]: min(each["url"] for each in group) for group in groups.values() for row in group}
    found["groups of duplicates"] = Counter(
        (*sorted(row["url"] for row in group), *sorted(str(row["duplicate_kind"]) for row in group))
        for group in groups.values()
        if len(group) > 1
    )
    found["ledger"] = Counter(
        (row["row_table"], first.get(row["source_url"], row["row_key"] or row["source_url"])) for row in rows["ledger"]
    )
    return found | {"counts": Counter(map(str, rows["counts"]))}
