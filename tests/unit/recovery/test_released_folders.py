"""Folders of format 1, with a stopped run, and of the add-on."""

import json
import shutil

import pytest
from record_fixture import KEY, unpack
from support.damage import cut, lost, parts, recover, remove, rows
from support.museum import SOURCES, as_released
from support.shop import FIXTURES, URL, shop_for

TABLES = ("documents", "records/products")


def kept(project, name):
    unpack(f"format-1-{name}", project.out)
    project.file.write_text(f"output: out\n{(FIXTURES / 'job.yaml').read_text()}")
    project.env |= {} if name in ("finished", "addon") else {"DCRAWL_LEDGER_KEY": KEY}
    return project


def ids(project):
    return sorted((row["doc_id"], row["run_id"], row["duplicate_of"]) for row in project.rows("documents"))


def next_pass(project):
    with shop_for(project, day=2):
        project.run()
    project.verify()
    return [sorted((row.get("doc_id") or row["key"], row["version"]) for row in project.rows(each)) for each in TABLES]


def test_a_signed_one_is_recovered_and_migrated_and_goes_on_as_it_would_have(project):
    before, claims = ids(kept(project, "signed")), project.ask("claims")
    undamaged = project.copy("undamaged")
    remove(project.out / "state")
    for table in TABLES:
        remove(parts(project, table)[0])
    [loss] = recover(project, expect=3)["lost"]  # No hash is left of a near duplicate's text as the release read it.
    assert (loss["kind"], [row["url"] for row in loss["rows"]]) == ("text", [URL + "/story/longer"])
    assert ids(project) == before
    assert project.verify() and project.ask("claims") == claims and project.run_json["job"]["migration"]["to"] == 2
    assert next_pass(project) == next_pass(undamaged)


def test_a_killed_run_is_resumed_as_itself_after_a_recovery(project):
    killed = kept(project, "killed").last_run.name
    remove(parts(project, "records/products")[0])
    assert recover(project)["lost"] == [] and project.verify()
    earlier = shutil.copytree(project.out / "state", project.folder / "backup")
    with shop_for(project, day=2):
        project.run()
    assert project.last_run.name == killed and project.verify()["not_checked"] == []
    remove(project.out / "state")
    earlier.rename(project.out / "state")
    assert "dcrawl recover" in project.run(expect=1).stderr and (project.last_run / "manifest.json").exists()
    assert recover(project)["lost"] == [] and project.verify()


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_killed_run_that_has_lost_its_state_is_collected_again(project, is_trusted):
    killed, undamaged = kept(project, "killed").last_run.name, project.copy("undamaged")
    remove(project.out / "state")
    project.env |= {"DCRAWL_TRUST_RUN": killed} if is_trusted else {}
    assert ("rows", "runs") in lost(recover(project, expect=3))
    assert (project.out / "runs" / killed).exists() == is_trusted
    assert next_pass(project) == next_pass(undamaged)


def test_a_stopped_redaction_is_finished_with_a_recovery(project):
    stopped = kept(project, "stopped-redaction").last_run.name
    cut(parts(project, "records/products")[0])
    assert "DCRAWL_TRUST_RUN" in project.dcrawl("recover", project.file, expect=1).stderr
    project.env["DCRAWL_TRUST_RUN"] = stopped
    recover(project)
    del project.env["DCRAWL_TRUST_RUN"]
    assert project.verify() and project.run_json["redaction"]["rows"]


def test_the_addons_folder_needs_no_job(project):
    [table] = (f"records/{path.name}" for path in (kept(project, "addon").out / "records").iterdir())
    before = rows(project, table)
    shutil.rmtree(project.out / "state")
    remove(parts(project, table)[0])
    assert "nothing is lost" in project.dcrawl("recover", project.out).stdout
    assert rows(project, table) == before and project.verify()


def test_a_text_that_is_now_read_otherwise_comes_back_so_and_is_named(project):
    before = {row["doc_id"]: row["text"] for row in as_released(project, *SOURCES).rows("documents")}
    for path in (project.out / "state", project.out / "documents", project.folder / "saved.warc.gz"):
        remove(path)
    loss, claims = json.loads(project.dcrawl("recover", project.out, "--json", expect=3).stdout)["lost"]
    after = {row["doc_id"]: row["text"] for row in project.rows("documents")}
    assert after.keys() == before.keys() and (loss["kind"], claims["kind"]) == ("text", "claims")
    assert {row["id"] for row in loss["rows"]} == {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize("name", ["finished", "signed", "killed", "stopped-claim", "addon"])
def test_a_sound_one_is_not_even_migrated(project, name):
    before = kept(project, name).fingerprint()
    assert "nothing was changed" in project.dcrawl("recover", project.out).stdout and project.fingerprint() == before
