"""No command serves or signs a row that someone put into a signed folder."""

import hashlib
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.over_time import traces
from support.pages import page
from support.project import api, site
from support.web import as_json

import dcrawl

FORGED = "Forgery999"


def forge(table, name, **values):
    rows = pq.read_table(max(table.glob("2*.parquet")))
    pq.write_table(pa.Table.from_pylist([rows.to_pylist()[0] | values], rows.schema), table / name)


@pytest.fixture
def signed(serve, project):
    """With a source that asks for each record of another."""
    routes = {"/": page("Lamp", text="The lamp costs five euros."), "/list": as_json({"items": [{"id": "a"}]})}
    project.server = server = serve(routes | {"*": lambda visit: as_json({"items": [{"id": visit.path}]})})
    project.env["DCRAWL_LEDGER_KEY"] = "a key"
    details = api(server.url + "/item/{{value}}", each={"source": "s1"})
    project.write(site(server.url + "/"), api(server.url + "/list"), details).run()
    return project


def test_strangers_reach_no_answer_export_report_or_later_run(signed):
    project, [lamp] = signed, signed.rows("documents")
    text, name = f"The lamp costs {FORGED}.", f"{project.last_run.name}-000099.parquet"
    doc_id = lamp["doc_id"].removesuffix("1") + "2"
    digest = hashlib.sha256(text.encode()).hexdigest()
    forge(project.out / "documents", name, doc_id=doc_id, version=2, text=text, title=FORGED, content_hash=digest)
    forge(project.out / "records/s1", name, key=FORGED)
    forge(project.out / "ledger", name, claim=FORGED)
    forge(project.out / "urls", name, url=lamp["url"], outcome="redirected", redirect_to=FORGED)
    shutil.copy(max(project.out.glob("warc/*")), project.out / "warc" / f"{FORGED}.warc.gz")
    strangers = traces(project.out, FORGED)

    for command in (["search", "lamp"], ["diff"], ["why", lamp["url"]]):
        assert FORGED not in project.dcrawl(command[0], project.out, *command[1:], "--json").stdout
    assert project.ask("status")["tables"]["documents"] == 1
    assert list(dcrawl.open(project.out).documents().title) == ["Lamp"]
    refused = project.dcrawl("claim", project.out, "Dear", "--doc", doc_id, "--quote", FORGED, expect=2)
    assert "has no document" in refused.stderr
    project.ask("claim", "Cheap", "--doc", lamp["doc_id"], "--quote", "five euros")
    project.server.routes["/"] = page("Lamp", text="The lamp costs six euros.")
    project.run()
    project.ask("redact", project.server.url + "/item/a", "--reason", "asked")
    project.dcrawl("replay", project.file, "-o", "again")
    project.dcrawl("export", project.out, "--format", "package", "-o", "package")

    assert not any(FORGED in path for path in project.server.paths)
    assert traces(project.folder, FORGED) == [f"out/{each}" for each in strangers]
    problems = project.ask("verify", expect=1)["problems"]
    assert len(problems) == 5 and all(problem.endswith("is in no run's manifest") for problem in problems)


def test_a_part_that_was_replaced_stops_every_command_that_would_use_it(signed):
    project, [lamp] = signed, signed.rows("documents")
    forge(project.out / "documents", max(project.out.glob("documents/2*")).name, text=FORGED)
    for command, *arguments in (
        ["search", FORGED],
        ["diff"],
        ["claim", "Dear", "--doc", lamp["doc_id"], "--quote", FORGED],
        ["export", "--format", "csv", "-o", "tables"],
        ["redact", lamp["url"], "--reason", "asked"],
    ):
        assert "has changed since" in project.dcrawl(command, project.out, *arguments, expect=1).stderr
    assert len(list(project.out.glob("runs/*"))) == 1
