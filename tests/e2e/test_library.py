"""`dcrawl.run` and `dcrawl.open`."""

import asyncio
import re
import shutil

import pandas as pd
import pytest
from support.keeping import serving
from support.pages import page, words
from support.project import ROOT, Project, api, site, wait_until
from support.services import items
from support.shop import FIXTURES
from support.web import Answer, after, as_json

import dcrawl

ODD = [{"id": "a", "big": 2**53 + 1, "version": "x", "nested": {"a": [1]}}, {"id": "b", "huge": 2**70}]


@pytest.fixture(scope="module")
def project_twice(tmp_path_factory):
    """Run twice from inside an event loop, as in a notebook."""
    project = Project(tmp_path_factory.mktemp("library") / "project")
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

    async def notebook():
        first = dcrawl.run(project.file)
        routes.update({"/first": page("First again"), "/gone": Answer("Gone", 410)})
        return first, dcrawl.run(str(project.file))

    with serving(routes) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        numbered = api(server.url + "/many", fields={"number": {"path": "id", "type": "int"}})
        project.write(site(server.url + "/"), numbered, api(server.url + "/odd"))
        project.results = asyncio.run(notebook())
    return project


@pytest.fixture
def collection(project_twice):
    return dcrawl.open(project_twice.out)


def test_each_run_gives_its_outcome_counts_and_folder(project_twice):
    first, second = project_twice.results
    assert (first.outcome, first.counts["documents"], first.counts["records"]) == ("complete", 6, 1202)
    assert (second.outcome, second.counts["documents"], second.counts["records"]) == ("complete", 2, 0)
    assert second.output == project_twice.out and second.run_id == project_twice.last_run.name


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
    project.write(site("http://127.0.0.1/", max_dept=1))
    mistakes = {
        "s1, s2": collection.records,
        'no column "txt"': lambda: collection.documents(columns=["txt"], chunksize=5),
        "at least 1": lambda: collection.ledger(chunksize=0),
        "not a dcrawl output folder": lambda: dcrawl.open(project.folder),
        'did you mean "max_depth"': lambda: dcrawl.run(project.file),
        "needs an output": lambda: dcrawl.run(project.file, replay=project.out),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()


def test_a_folder_in_use_can_be_read_and_exported_but_not_run_or_redacted(serve, project):
    server = serve({"/": page("Home", "/slow"), "/slow": after(60, None)})
    with project.write(site(server.url + "/"), politeness={"timeout": 60}).running():
        wait_until(lambda: "/slow" in server.paths)
        assert dcrawl.open(project.out).documents().empty
        assert "is going" in project.dcrawl("export", project.out, "--format=wacz", "-o", "x.wacz").stderr
        assert "another run" in project.dcrawl("redact", project.out, server.url, "--reason=x", expect=1).stderr
        with pytest.raises(RuntimeError, match="another run"):
            dcrawl.run(project.file)


def test_the_manuals_examples_of_reading_run(project):
    shutil.copytree(FIXTURES / "format-1", project.folder / "out/shop")
    _, *examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert "http://shop.example.test/lamp" in project.call("python", "-c", "\n".join(examples)).stdout
