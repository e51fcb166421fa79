"""`dcrawl export`, with each format read by the tool that its users have."""

import csv
import hashlib
import json
import os
import time
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import rdflib
from rdflib.namespace import PROV, RDF
from support import pywb
from support.over_time import serving, tagged, traces
from support.pages import page, words
from support.project import Project, api, need, site
from support.web import Answer, as_json, moved

ODD = ["/Mixed/Case?b=2&a=1", "/caf%C3%A9/", "/a%20b?q=x+y%2Fz", "/item%3A1?path=%2Fa%3Fb", "/~user/(1)?empty="]
RECORDS = [
    {
        "id": 1,
        "name": "=HYPERLINK(1)",
        "count": 2**53 + 1,
        "share": -0.5,
        "tags": ["a", "b"],
        "day": "2020-01-02",
        "on": True,
    },
    {"id": 2, "name": 'Zoë, "Z"\nand\u2028more'},
    {"id": 3, "name": " @SUM(A1)", "count": -3, "tags": []},
]
TYPES = {"name": "string", "count": "int", "share": "float", "tags": "list", "day": "date", "on": "bool"}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Two passes, with a 304, a revisit, a change, a deletion, a duplicate, a blocker and a redaction."""
    project = Project(tmp_path_factory.mktemp("exports") / "project")
    routes = {
        "/": tagged(page("Home", "/same", "/twin", "/old", "/gone", "/denied", "/private", *ODD)),
        "/same": page("Same", head='<meta name="robots" content="noai">'),
        "/twin": page("Twin", text=words("Same")),
        "/old": moved("/edited"),
        "/denied": Answer("No", 403),
        "/items": as_json({"items": [*RECORDS, {"id": 4}]}),
        "*": lambda visit: page(visit.target),
    }
    with serving(routes) as server:
        fields = {name: {"path": name, "type": kind} for name, kind in TYPES.items()}
        project.write(site(server.url + "/", license="CC0-1.0"), api(server.url + "/items", fields=fields)).run()
        time.sleep(1)  # A replay index orders captures only by whole seconds.
        routes |= {"/edited": page("Edited"), "/gone": Answer("Gone", 410), "/items": as_json({"items": RECORDS})}
        project.run()
    project.url = server.url
    project.dcrawl("redact", project.out, server.url + "/private", "--reason", "asked")
    return project


def export(project, form, name, *more, **options):
    project.printed = project.dcrawl("export", project.out, "--format", form, "-o", name, *more, **options)
    return project.folder / name


def test_csv_has_the_current_rows_and_no_cell_is_a_formula(collection):
    before = collection.fingerprint()
    path = export(collection, "csv", "items.csv")
    assert collection.printed.stdout == "Wrote items.csv: 3 rows of records/s1.\n"
    assert path.read_bytes().startswith(b"\xef\xbb\xbfkey,") and collection.fingerprint() == before
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [[row[name] for name in TYPES] for row in csv.DictReader(file)] == [
            ["'=HYPERLINK(1)", "9007199254740993", "-0.5", '["a","b"]', "2020-01-02", "true"],
            [RECORDS[1]["name"], "", "", "", "", ""],
            ["' @SUM(A1)", "-3", "", "[]", "", ""],
        ]


def test_jsonl_has_a_file_for_each_table_and_a_line_for_each_row(collection):
    def rows(path):
        return [json.loads(line) for line in path.read_text().splitlines()]

    folder = export(collection, "jsonl", "lines")
    assert sorted(path.stem for path in folder.iterdir()) == ["blockers", "documents", "ledger", "records-s1"]
    assert [row["data"] for row in rows(folder / "records-s1.jsonl")] == RECORDS
    assert sorted(row["title"] for row in rows(folder / "documents.jsonl")) == sorted(["Home", "Same", "Edited", *ODD])
    everything = rows(export(collection, "jsonl", "all.jsonl", "--table", "documents", "--history"))
    assert [row["doc_id"] for row in everything] == [row["doc_id"] for row in collection.rows("documents")]


@pytest.mark.parametrize(
    ("form", "target", "more", "message"),
    [
        ("csv", "x.csv", ["--table", "nothing"], "choose from documents"),
        ("package", "x", ["--without", "pictures"], "takes warc, text or both"),
        ("csv", "out/documents/x.csv", [], "part of the collection"),
        ("package", ".", [], "already exists"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(collection, form, target, more, message):
    before = sorted(collection.folder.rglob("*"))
    export(collection, form, target, *more, expect=2)
    assert message in collection.printed.stderr and sorted(collection.folder.rglob("*")) == before


@pytest.mark.filterwarnings("ignore:ConjunctiveGraph")
def test_prov_ties_each_claim_to_its_source_and_its_run(collection):
    graph = rdflib.Graph().parse(export(collection, "prov", "prov.jsonld"), format="json-ld")
    ledger = collection.rows("ledger")
    assert len(set(graph.subjects(PROV.wasGeneratedBy))) == len(ledger) > 15
    for row in ledger:
        claim, source = rdflib.URIRef(f"urn:dcrawl:claim:{row['claim_id']}"), rdflib.URIRef(row["source_url"])
        activity = graph.value(claim, PROV.wasGeneratedBy)
        assert (claim, PROV.wasDerivedFrom, source) in graph and (activity, PROV.used, source) in graph
        assert (activity, RDF.type, PROV.Activity) in graph and row["run_id"] in activity
        assert graph.value(activity, PROV.startedAtTime).toPython() < graph.value(activity, PROV.endedAtTime).toPython()


def test_a_package_is_valid_described_and_checksummed(collection):
    folder = export(collection, "package", "package")
    collection.call("frictionless", "validate", folder / "datapackage.json")
    sums = dict(line.split("  ")[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "SHA256SUMS")
    assert sums == {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    documents = pd.read_parquet(folder / "documents.parquet")
    assert sorted(documents.title) == sorted(["Home", "Same", "Edited", *ODD])
    assert all(
        (folder / name).read_bytes() == (collection.out / name).read_bytes() for name in set(documents.warc_file)
    )
    assert pd.read_parquet(folder / "records-s1.parquet")["count"][0] == 2**53 + 1
    card, dictionary = ((folder / name).read_text() for name in ("README.md", "DICTIONARY.md"))
    for fact in ("`site`, in 2 passes", "8 documents", "3 records", "1 `forbidden`", "CC0-1.0 (8)", "`noai` (1)"):
        assert fact in card
    assert f"Fetched: {documents.fetched_at.min():%Y-%m-%d}" in card and "1 URL was redacted" in card
    assert all(f"| `{name}` |" in dictionary for name in [*documents.columns, *TYPES])


def test_a_package_without_warc_and_text_holds_no_pages_words(collection):
    folder = export(collection, "package", "public", "--without", "warc,text")
    collection.call("frictionless", "validate", folder / "datapackage.json")
    assert traces(collection.out, words("Same")[:20]) and traces(folder, words("Same")[:20]) == []
    assert {"url", "title", "content_hash"} <= set(pq.read_schema(folder / "documents.parquet").names)
    assert not (folder / "warc").exists() and "are left out" in (folder / "README.md").read_text()


@pytest.fixture(scope="module")
def wacz(collection):
    return export(collection, "wacz", "site.wacz")


def test_a_wacz_is_valid_and_lists_the_current_pages(collection, wacz):
    with zipfile.ZipFile(wacz) as package:
        _, *pages = map(json.loads, package.read("pages/pages.jsonl").splitlines())
        index = package.read("indexes/index.cdxj").splitlines()
    assert sorted(each["title"] for each in pages) == sorted(["Home", "Same", "Twin", "Edited", *ODD])
    assert index == sorted(index) and not any(b"/private" in line for line in index)
    program = Path(need(os.environ.get("DCRAWL_TEST_WACZ"), "wacz, whose bin folder DCRAWL_TEST_WACZ names")) / "wacz"
    assert "Validation succeeded" in collection.call(program, "validate", "-f", wacz).stdout


def test_pywb_replays_a_wacz_by_its_own_index(collection, wacz, tmp_path):
    with zipfile.ZipFile(wacz) as package:
        package.extractall(tmp_path / "collections/site")

    def replayed(path, year=2999):
        status, body = pywb.get(server, f"/site/{year}id_/{collection.url}{path}")
        return status, body.decode()

    with pywb.replaying(tmp_path) as server:
        titles = {"/": "Home", "/same": "Same", "/edited": "Edited"} | {path: path for path in ODD}
        assert [path for path, title in titles.items() if words(title) not in replayed(path)[1]] == []
        assert words("/edited") in replayed("/edited", 2000)[1]
        assert [replayed(path)[0] for path in ("/old", "/gone", "/private")] == [302, 410, 404]
