"""The canonical page is the original among its duplicates, in whatever order and run they come."""

import pytest
from support.pages import page, words
from support.project import site, target_of
from support.web import Answer

import dcrawl

TEXT = words("boats", 300)
NOINDEX = '<meta name="robots" content="noindex">'


def naming(path, text=TEXT, head=""):
    return page("Boats", text=text, head=f'<link rel="canonical" href="{path}">{head}')


def run(project, server, *paths):
    """A source for each, so that they come in this order."""
    project.write(*(site(server.url + path, name=path.strip("/") or "home") for path in paths)).run()
    return sorted(map(target_of, dcrawl.open(project.out).documents().url))


@pytest.mark.parametrize("order", [("/alias", "/real"), ("/real", "/alias")])
@pytest.mark.parametrize(
    ("alias", "real"),
    [
        (naming("/real"), naming("/real")),
        (naming("/real", TEXT + " Redirected from Alias."), page("Boats", text=TEXT)),
        (page("Boats", text=TEXT, head=NOINDEX), page("Boats", text=TEXT)),
        (naming("/real", head=NOINDEX), naming("/real", head=NOINDEX)),
    ],
    ids=["both name it", "only the alias does", "noindex", "all noindex"],
)
def test_in_either_order(serve, project, order, alias, real):
    server = serve({"/alias": alias, "/real": real})
    assert run(project, server, *order) == ["/real"]
    assert project.run_json["counts"]["duplicates"] == 1 and len(project.rows("documents")) == 2


def test_across_runs_and_versions_until_it_is_gone(serve, project):
    routes = {"/a": naming("/real"), "/b": naming("/real"), "/real": naming("/real")}
    server = serve(routes)
    assert run(project, server, "/a") == ["/a"]
    assert run(project, server, "/a", "/real", "/b") == ["/real"]
    assert project.by_path("documents", "original_of")["/real"] == [project.by_path("documents", "doc_id")["/a"]]
    assert f"Repeats:  {server.url}/real" in project.dcrawl("why", project.out, server.url + "/a").stdout
    for edit in (" One more boat.", " Two more boats."):  # An alias is now read before the page that it repeats.
        server.routes |= dict.fromkeys(("/a", "/real"), naming("/real", TEXT + edit))
        assert run(project, server, "/a", "/real", "/b") == ["/real"]
    server.routes["/real"] = Answer(status=404)
    project.run(expect=None)
    assert "/a" in map(target_of, dcrawl.open(project.out).documents().url)
    project.verify()


def test_an_alias_is_current_again_once_the_canonical_page_says_something_else(serve, project):
    server = serve({"/a": naming("/real"), "/real": naming("/real")})
    assert run(project, server, "/a", "/real") == ["/real"]
    server.routes["/real"] = naming("/real", words("other"))
    assert run(project, server, "/a", "/real") == ["/a", "/real"]


def test_redacting_the_canonical_page_names_its_alias(serve, project):
    server = serve({"/a": naming("/real", TEXT + " More."), "/real": naming("/real")})
    run(project, server, "/a", "/real")
    done = project.dcrawl("redact", project.out, server.url + "/real", "--reason", "asked")
    assert f"{server.url}/a" in done.stdout + done.stderr
    assert list(map(target_of, dcrawl.open(project.out).documents().url)) == ["/a"]


@pytest.mark.parametrize("target", ["/", "/a", "/missing", "http://127.0.0.9/away"])
def test_a_wrong_canonical_loses_nothing(serve, project, target):
    server = serve({path: naming(target, words(path)) for path in ("/", "/a", "/b")})
    assert run(project, server, "/a", "/b", "/") == ["/", "/a", "/b"]
