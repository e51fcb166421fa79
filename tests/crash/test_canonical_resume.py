"""A kill between an alias and its canonical page changes nothing."""

from support.pages import page, words
from support.project import site
from support.web import after

import dcrawl


def test_the_canonical_page_is_the_original_after_a_kill(serve, project):
    twin = page("Boats", "/real", text=words("boats"), head='<link rel="canonical" href="/real">')
    server = serve({"/alias": twin, "/real": after(60, twin)})
    project.write(site(server.url + "/alias"), checkpoint={"items": 1})
    project.stop_when(lambda: len(server.pages) == 2)
    server.routes["/real"] = twin
    project.run()
    assert list(dcrawl.open(project.out).documents().url) == [server.url + "/real"]
    assert len(project.rows("documents")) == 2 and project.run_json["counts"]["duplicates"] == 1
    project.verify()
