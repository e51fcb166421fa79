"""A dataset to hand on: the current rows, a data dictionary, a dataset card and checksums."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dcrawl.audit.datapackage import resource, slug
from dcrawl.audit.exports.parquet import write_parquet
from dcrawl.audit.exports.selection import TableRows
from dcrawl.audit.reports import fill
from dcrawl.items import Row
from dcrawl.protocols.urls import host_of
from dcrawl.store.files import sha256_of
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import REDACTION
from dcrawl.store.tables.current import current_batches
from dcrawl.store.warc.index import pieces_of, warc_lengths
from dcrawl.tables import BLOCKERS, DOCUMENTS, FORMAT_VERSION, LEDGER, Table, child_name

_TEXT_COLUMNS = {
    DOCUMENTS.name: ("text", "description", "page_starts", "tables", "structured"),
    LEDGER.name: ("evidence",),
    BLOCKERS.name: ("evidence",),
}


@dataclass
class SourceFacts:
    """What a dataset card says of one source."""

    kind: str = ""
    passes: int = 0
    outcome: str = ""
    reason: str = ""
    terms: str | None = None
    documents: int = 0
    records: int = 0
    first: datetime | None = None
    last: datetime | None = None
    hosts: Counter[str] = field(default_factory=Counter)
    licenses: Counter[str] = field(default_factory=Counter)
    opt_outs: Counter[str] = field(default_factory=Counter)
    blockers: Counter[str] = field(default_factory=Counter)  # in its last pass


def write_package(target: Path, folder: Folder, tables: list[Table], without: set[str], name: str) -> None:
    resources, described = [], []
    for table in tables:
        columns = tuple(
            c for c in table.columns if "text" not in without or c.name not in _TEXT_COLUMNS.get(table.name, ())
        )
        kept, path = Table(table.name, table.description, columns), target / f"{table.name.replace('/', '-')}.parquet"
        write_parquet(path, selection := TableRows(folder, kept, history=False))
        resources.append(_described(kept, path))
        described.append((path.name, kept, selection.count))
    for path, length in ({} if "warc" in without else warc_lengths(folder)).items():
        (target / "warc").mkdir(exist_ok=True)
        with (target / "warc" / path.name).open("wb") as copy:
            copy.writelines(pieces_of(path, length))
    now = datetime.now(UTC)
    about = {
        "name": slug(name),
        "title": name,
        "created": now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "format_version": FORMAT_VERSION,
    }
    (target / "datapackage.json").write_text(json.dumps({**about, "resources": resources}, indent=1) + "\n")
    values = {"name": name, "now": now, "tables": described, "without": without, "sources": _sources(folder, tables)}
    values["redactions"] = len({run[REDACTION]["url"] for run in folder.run_jsons() if run.get(REDACTION)})
    for file, template in (("README.md", "card.md"), ("DICTIONARY.md", "dictionary.md")):
        (target / file).write_text("".join(fill(template, values)), encoding="utf-8")
    files = sorted(path for path in target.rglob("*") if path.is_file())
    (target / "SHA256SUMS").write_text(
        "".join(f"{sha256_of(path)}  {path.relative_to(target)}\n" for path in files), encoding="utf-8"
    )


def _described(table: Table, path: Path) -> dict[str, Any]:
    """Frictionless reads a Parquet list as a NumPy array, which it then refuses as an `array`."""
    described: dict[str, Any] = resource(table, path.name) | {"hash": f"sha256:{sha256_of(path)}"}
    for column in described["schema"]["fields"]:
        if column["type"] == "array":
            column |= {"type": "any", "description": f"{column['description']} A list of strings.".strip()}
    return described


def _sources(folder: Folder, tables: list[Table]) -> dict[str, SourceFacts]:
    sources: dict[str, SourceFacts] = defaultdict(SourceFacts)
    parents: dict[str, str] = {}  # of child tables
    for run in folder.run_jsons():
        declared: dict[str, Any] = {source["name"]: source for source in run["job"]["sources"]}
        for name, source_run in run["sources"].items():
            parents |= {child_name(name, child): name for child in declared[name].get("children", ())}
            facts = sources[name]
            facts.kind, facts.terms = declared[name]["kind"], declared[name].get("terms")
            facts.passes, facts.outcome, facts.reason = (
                source_run["pass"] or facts.passes,
                source_run["outcome"],
                source_run["reason"],
            )
    for table in (table for table in tables if "fetched_at" in table.types):
        names = ["source", "fetched_at", *(("url", "license", "opt_outs") if table is DOCUMENTS else ("fetched_from",))]
        for batch in current_batches(folder, table.name, names):
            for row in batch.to_pylist():
                _count(sources[parents.get(row["source"]) or row["source"]], row)
    for row in folder.rows(LEDGER.name, ("source", "row_table", "license_spdx")):
        if row["row_table"].startswith("records/"):
            facts = sources[parents.get(row["source"]) or row["source"]]
            facts.licenses.setdefault(row["license_spdx"] or "not stated", 0)
    for row in folder.rows(BLOCKERS.name, ("source", "pass", "type")):
        if row["pass"] == sources[row["source"]].passes:
            sources[row["source"]].blockers[row["type"]] += 1
    return sources


def _count(facts: SourceFacts, row: Row) -> None:
    moment = row["fetched_at"]
    facts.first, facts.last = min(facts.first or moment, moment), max(facts.last or moment, moment)
    facts.hosts[host_of(row.get("url") or row["fetched_from"])] += 1
    facts.opt_outs.update(row.get("opt_outs") or ())
    if "license" in row:
        facts.documents += 1
        facts.licenses[row["license"] or "not stated"] += 1
    else:
        facts.records += 1
