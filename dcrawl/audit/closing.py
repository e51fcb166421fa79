"""The files that are written when a run ends."""

import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import version

from dcrawl.audit.blockers import grouped_blockers
from dcrawl.audit.chart import chart_of
from dcrawl.audit.datapackage import datapackage
from dcrawl.audit.facts import Facts, gather
from dcrawl.audit.ledger_csv import remove_ledger_csv, write_ledger_csv
from dcrawl.audit.reports import render
from dcrawl.audit.summary import Summary
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import signing_key
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import FETCH_SOURCE, RunRecord, is_fetch_run
from dcrawl.store.store import Store

_LIBRARIES = ("scrapy", "pyarrow", "selectolax", "lxml")  # those that shape the rows


REPORTS = ("blockers.md", "report.md", "report.html")


def write_outputs(store: Store, summary: Summary) -> None:
    folder, run = store.folder, summary.run
    home, sources = folder.run(run.id), store.state.runs.sources()
    facts = gather(
        store, run.id, {name: Frontier(store.db, sources[name].id).pending_by_host() for name in run.sources}
    )
    if summary.sources:
        summary.sources[-1].warnings.extend(filter(None, (facts.damage, store.lock_warning)))
    for name, pieces in reports(store, summary, facts):
        folder.write_text(home / name, pieces)
    folder.write_json(home / "sources.json", _sources(summary, facts))
    write_run_json(folder, summary)
    write_derived(store, run)


def reports(store: Store, summary: Summary, facts: Facts) -> Iterator[tuple[str, Iterator[str]]]:
    chart = chart_of(store.state.runs.samples(summary.run.id))
    with grouped_blockers(store.folder, summary.run.id) as blockers:
        for name in REPORTS:
            yield name, render(name, summary, facts, blockers, chart)


def write_derived(store: Store, run: RunRecord) -> None:
    """The files at the folder's top, as of a run."""
    folder = store.folder
    if not (is_fetch_run(run.job) and store.state.runs.sources().keys() - {FETCH_SOURCE}):  # The job's report stays.
        with (folder.run(run.id) / "report.html").open("rb") as report, folder.writing(folder.report) as copy:
            shutil.copyfileobj(report, copy)
    folder.write_json(folder.datapackage, datapackage(folder, run.job["name"], store.tables()))
    if run.job["ledger_csv"]:
        write_ledger_csv(folder, signing_key())
    else:
        remove_ledger_csv(folder)


def write_run_json(folder: Folder, summary: Summary) -> None:
    facts = summary.as_json()
    facts["versions"] |= {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    folder.write_json(folder.run(summary.run.id) / "run.json", facts)


def _sources(summary: Summary, facts: Facts) -> list[dict[str, object]]:
    declared = {source["name"]: source for source in summary.run.job["sources"]}
    return [
        {
            "name": source.name,
            **{key: declared[source.name][key] for key in ("kind", "source_type", "license")},
            **source.as_json(),
            "hosts": [host.as_json() for host in facts.hosts if host.source == source.name],
            "other_hosts": {"hosts": 0, "pending": 0, **facts.other_hosts.get(source.name, {})},
        }
        for source in summary.sources
    ]
