"""A folder that an earlier version wrote can be opened, verified and continued."""

import json
import shutil

import pytest
from record_fixture import KEY, unpack
from support.over_time import history
from support.pages import page
from support.shop import FIXTURES, STORY, URL, shop_for

import dcrawl
from dcrawl.tables import FORMAT_VERSION

FORMATS = [f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("name", FORMATS)
def test_it_opens_verifies_and_goes_on_where_it_stopped(name, project):
    shutil.copytree(FIXTURES / name, project.out)
    shutil.copy(FIXTURES / "job.yaml", project.file)
    collection = dcrawl.open(project.out)
    [lamp] = collection.documents(filters=[("title", "=", "Lamp")]).itertuples()
    assert lamp.version == 2 and b"<b>6.50</b>" in collection.body(lamp.doc_id)
    assert collection.records("products")[["key", "price"]].values.tolist() == [["lamp", 6.5]]
    assert project.verify()["checked"]["runs"] == 3
    earlier = len(project.rows("documents"))

    with shop_for(project, day=2) as shop:
        project.run("-o", project.out)
        pages = [visit for visit in shop.pages if not visit.path.startswith("/api/")]
        pending = ["/members", "/news", "/paper", "/story", "/story/longer", "/story/print"]
        assert sorted(visit.path for visit in pages) == pending
        assert [visit.path for visit in pages if "if-none-match" not in visit.headers] == ["/members"]
        assert [visit.query for visit in shop.pages if visit.path == "/api/orders"] == [{"since": "2020-02-02"}]
        assert project.run_json["counts"]["documents"] == project.run_json["counts"]["records"] == 0

        shop.routes |= {"/lamp": page("Lamp", "/copy"), "/copy": page("Copy", text=STORY)}
        project.run("-o", project.out)
        assert "/staff" not in shop.paths
    added = [(row["url"], row["version"], row["duplicate_kind"]) for row in project.rows("documents")[earlier:]]
    assert added == [(URL + "/lamp", 3, None), (URL + "/copy", 1, "exact")]
    project.verify()


@pytest.mark.parametrize("name", FORMATS)
def test_a_job_is_checked_against_its_rows_without_a_change_to_it(name, project):
    shutil.copytree(FIXTURES / name, project.out)
    job = (FIXTURES / "job.yaml").read_text().replace("type: float", "type: int")
    project.file.write_text(f"output: {project.out.name}\n{job}")
    assert 'products: converted "price" to int' in project.dcrawl("check", project.file).stdout
    project.file.write_text(project.file.read_text().replace("key: id", "key: name"))
    assert "already has its rows" in project.dcrawl("check", project.file, expect=2).stderr
    state = "state/state.sqlite"
    assert (project.out / state).read_bytes() == (FIXTURES / name / state).read_bytes()


def kept(project, name):
    unpack(f"format-1-{name}", project.out)
    shutil.copy(FIXTURES / "job.yaml", project.file)
    project.env |= {} if name in ("finished", "addon") else {"DCRAWL_LEDGER_KEY": KEY}
    return project


def runs(project):
    return [json.loads(path.read_text()) for path in sorted(project.out.glob("runs/*/run.json"))]


def test_a_killed_run_is_resumed_as_itself_with_nothing_lost_or_doubled(project):
    unbroken = kept(project.copy("unbroken"), "finished")
    killed = kept(project, "killed").last_run.name
    assert project.ask("status")["state"] == "resumable" and "not sealed" in project.verify()["not_checked"][0]
    with shop_for(unbroken, day=2):
        unbroken.run("-o", unbroken.out)
    with shop_for(project, day=2) as shop:
        assert f"Resuming run {killed}" in project.run("-o", project.out).stderr
    assert [visit.path for visit in shop.pages] == ["/api/orders"]
    assert project.run_json["run_id"] == killed and project.run_json["outcome"] == "complete"
    for table in ("documents", "records/products", "records/orders"):
        assert history(project.out, table) == history(unbroken.out, table)
    for table in ("urls", "blockers", "ledger"):
        assert len(project.rows(table)) == len(unbroken.rows(table))
    assert project.ask("diff")["counts"] == unbroken.ask("diff")["counts"] == {"new": 1, "changed": 2, "deleted": 2}
    assert project.verify()["not_checked"] == []


def test_a_signed_folder_is_migrated_by_a_claim_and_keeps_its_claims_and_redactions(project):
    kept(project, "signed")
    changes, [lamp] = project.ask("diff"), dcrawl.open(project.out).documents(filters=[("title", "=", "Lamp")]).doc_id
    assert project.ask("claim", "It is a lamp", "--doc", lamp, "--quote", "The lamp")["n"] == 2
    assert [run["format_version"] for run in runs(project)] == [1, 1, 1, 2, 2]
    assert project.ask("diff") == changes and project.ask("why", URL + "/staff")["reason"] == "redacted"
    assert project.verify()["checked"].items() >= {"quotes": 2, "signatures": 6}.items()
    project.file.write_text(f"output: out\n{project.file.read_text()}")
    project.dcrawl("replay", project.file, "-o", "again")
    assert history(project.folder / "again", "documents") == history(project.out, "documents")
    with shop_for(project, day=2) as shop:
        project.run()
    assert "/staff" not in shop.paths and project.verify()["not_checked"] == []


def test_the_add_on_goes_on_in_its_folder(project):
    kept(project, "addon")
    settings = ("-s", 'ADDONS={"dcrawl.Addon": 0}', "-s", "DCRAWL_OUTPUT=out", "-s", "DCRAWL_KEY=url")
    with shop_for(project, day=2):
        project.call("scrapy", "runspider", FIXTURES / "shop_spider.py", *settings)
    added = [(row["key"], row["version"]) for row in project.rows("records/shop") if row["pass"] == 2]
    assert added == [(URL + "/lamp", 2)] and len(project.rows("records/shop")) == 4
    assert project.run_json["format_version"] == FORMAT_VERSION
    project.verify()


def test_a_killed_run_of_an_earlier_format_is_followed_by_one_with_other_fields(project):
    kept(project, "killed").file.write_text(project.file.read_text().replace("{title: name,", "{label: name,"))
    with shop_for(project, day=2):
        assert 'added "label"; removed "title"' in project.run("-o", project.out).stderr
    rows = project.rows("records/products")
    assert all(row["label"] == row["title"] for row in rows) and any(row["label"] for row in rows)
    assert project.verify()["not_checked"] == [] and project.run_json["outcome"] == "complete"
