"""Folders that the release's cluster finished, or left with their state in its database."""

import pytest
from support import homes, released_cluster
from support.homes import database_down, in_folder
from support.released_cluster import BLOCK, JOB
from support.shop import URL, shop_for

project = homes.project


def changes(project):
    return sorted((row["url"].removeprefix(URL), row["change"]) for row in project.rows("documents") if row["pass"] > 1)


@pytest.mark.parametrize(("name", "block"), [("finished", BLOCK), ("killed", BLOCK), ("killed", "")])
def test_it_goes_on(project, postgres, name, block):
    released_cluster.unpack(project, postgres, name)
    with database_down(project):
        assert project.verify() and project.ask("status")["state"] == ("resumable" if name == "killed" else "idle")
    project.file.write_text(JOB + block)
    with shop_for(project, day=2) as shop:
        assert ("Resuming" in project.run().stderr) == (name == "killed")
    assert ("/lamp" in shop.paths) == (name == "finished")  # The killed run's row is proved by its spooled WARC.
    assert changes(project) == [("/hat", "deleted"), ("/lamp", "changed")]
    assert not project.verify()["not_checked"] and len(postgres.schemas) == bool(block)


def test_it_keeps_its_format_until_its_database_is_there_or_given_up(project, postgres):
    released_cluster.unpack(project, postgres)
    project.file.write_text(JOB)
    with database_down(project):
        assert "has the state of" in project.run(expect=1).stderr
    assert in_folder(project, "PRAGMA user_version") == [(1,)]
    postgres.query(f"DROP SCHEMA {postgres.schemas[0]} CASCADE")
    assert "dcrawl recover" in project.run(expect=1).stderr
    project.dcrawl("recover", project.file)
    with shop_for(project, day=2):
        project.run()
    assert changes(project) == [("/hat", "deleted"), ("/lamp", "changed")] and project.verify()
