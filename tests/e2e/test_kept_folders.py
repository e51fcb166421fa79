"""A folder that an earlier version wrote can be opened, verified and continued."""

import shutil

import pytest
from support.keeping import traces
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
    assert "already has its rows" in project.dcrawl("check", project.file, expect=2).stderr
    state = "state/state.sqlite"
    assert (project.out / state).read_bytes() == (FIXTURES / name / state).read_bytes()


@pytest.mark.parametrize("name", FORMATS)
def test_it_names_no_place_on_the_machine_that_wrote_it(name):
    assert [
        place for word in ("/tmp/", "/home/", "/Users/", "site-packages") for place in traces(FIXTURES / name, word)
    ] == []
