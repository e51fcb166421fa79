"""`dcrawl.open`."""

import pandas as pd
import pytest
from support.in_process import in_this_process
from support.over_time import serving
from support.pages import page, words
from support.project import Project, api, site
from support.services import items
from support.web import Answer, as_json

import dcrawl
from dcrawl.api.collecting import RunRequest, run

ODD = [{"id": "a", "big": 2**53 + 1, "version": "x", "nested": {"a": [1]}}, {"id": "b", "huge": 2**70}]


@pytest.fixture(scope="module")
def project_twice(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reading") / "project")
    routes = {
        "/": page("Home", "/first", "/copy", "/other", "/echo", "/gone"),
        "/first": page("First"),
        "/copy": page("Copy", text=words("First")),
        "/other": page("Other"),
        "/echo": page("Echo", text=words("Other")),
        "/gone": page("Gone"),
        "/many": as_json({"items": items(1200)}),
        "/odd": as_json({"items": ODD}),
    }

    with serving(routes) as server, in_this_process():
        numbered = api(server.url + "/many", fields={"number": {"path": "id", "type": "int"}})
        project.write(site(server.url + "/"), numbered, api(server.url + "/odd"))
        first = run(RunRequest(project.file)).summary
        routes.update({"/first": page("First again"), "/gone": Answer("Gone", 410)})
        second = run(RunRequest(project.file)).summary
    assert (first.outcome, first.counts["documents"], first.counts["records"]) == ("complete", 6, 1202)
    assert (second.outcome, second.counts["documents"], second.counts["records"]) == ("complete", 2, 0)
    return project


@pytest.fixture
def collection(project_twice):
    return dcrawl.open(project_twice.out)


def test_a_duplicate_is_left_out_only_while_its_original_is_current(collection):
    assert sorted(collection.documents().title) == ["Copy", "First again", "Home", "Other"]
    assert sorted(collection.documents(duplicates=True).title) == ["Copy", "Echo", "First again", "Home", "Other"]
    everything = collection.documents(history=True, duplicates=True)
    assert everything.change.value_counts().to_dict() == {"new": 6, "changed": 1, "deleted": 1}
    assert list(collection.blockers().type) == ["not_found"] and len(collection.ledger()) == 1209


def test_the_body_of_any_version_is_the_bytes_that_were_served(collection):
    versions = collection.documents(history=True, filters=[("title", "in", ["First", "First again"])])
    assert [collection.body(name).decode() for name in versions.doc_id] == [
        page("First").body,
        page("First again").body,
    ]
    with pytest.raises(KeyError):
        collection.body("nothing-1")


def test_columns_filters_and_chunks_work_together(collection):
    choice = {"columns": ["key"], "filters": [[("number", "<", 1000)], [("key", "=", "1100")]]}
    chunks = list(collection.records("s1", chunksize=400, **choice))
    assert [chunk.shape for chunk in chunks] == [(400, 1), (400, 1), (201, 1)]
    assert (
        list(pd.concat(chunks).key) == list(collection.records("s1", **choice).key) == [*map(str, range(1000)), "1100"]
    )
    assert collection.documents(filters=[("title", "=", "First")]).empty, "a filter does not bring an old version back"
    assert collection.records("s2", filters=[("key", "=", "none")]).empty


def test_undeclared_members_become_columns_with_every_digit(collection):
    frame = collection.records("s2").set_index("key")
    assert (frame.big["a"], frame.huge["b"], frame.nested["a"]) == (2**53 + 1, 2**70, {"a": [1]})
    assert (frame.version["a"], frame["data.version"]["a"]) == (1, "x") and pd.isna(frame.big["b"])
    assert list(collection.records("s2", columns=["id"]).id) == ["a", "b"]


def test_mistakes_raise_at_once_and_say_what_there_is(collection, project):
    mistakes = {
        "s1, s2": collection.records,
        'no column "txt"': lambda: collection.documents(columns=["txt"], chunksize=5),
        "at least 1": lambda: collection.ledger(chunksize=0),
        "not a dcrawl output folder": lambda: dcrawl.open(project.folder),
        "needs an output": lambda: dcrawl.run(project.file, replay=project.out),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()
