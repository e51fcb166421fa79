"""Snowballing and timelines, on a folder whose state lives in PostgreSQL."""

from support import homes
from support.homes import BLOCK, in_folder
from support.openalex import openalex
from support.posts import news, status
from support.project import preset
from support.web import as_json

project = homes.project


def test_a_snowball_goes_on_after_a_run_and_a_new_compare_is_no_edit(project, serve):
    works, timeline = serve(openalex({1: [2, 3], 2: [], 3: []})), serve({"*": as_json([status()])})
    search = preset("openalex", works, params={"search": "terns"})
    project.write(search, preset("mastodon", timeline, compare=None), cluster=BLOCK).run()
    project.dcrawl("snowball", project.file, "W1", "--max-records", 1, expect=3)
    timeline.routes["*"] = as_json([status(likes=3)])
    assert news(project.write(search, preset("mastodon", timeline), cluster=BLOCK)) == {}
    project.dcrawl("snowball", project.file)
    assert len(project.keys("_snowball")) == 2 and in_folder(project, "SELECT * FROM versions") == []
