"""`each` and templates."""

from support.pages import page
from support.project import api, site
from support.web import Answer, as_json, in_turn


def test_a_later_source_asks_for_rows_that_are_new_or_changed_or_failed_last_time(serve, project):
    listed = [
        {"id": "a", "parts": ["1", "2"]},
        {"id": "b", "parts": ["2", "3"]},
        {"id": "c", "parts": ["4", "5"]},
        {"id": "d"},
    ]
    failing = {"3,4"}

    def detail(visit):
        asked = visit.query["ids"]
        return (
            Answer("No", 404) if asked in failing else as_json({"items": [{"id": each} for each in asked.split(",")]})
        )

    server = serve({"/": lambda visit: as_json({"items": listed}), "/detail": detail})
    each = {"source": "s0", "field": "parts", "batch": 2}
    project.write(
        api(server.url, fields={"parts": {"path": "parts", "type": "list"}}),
        api(server.url + "/detail?ids={{value}}", each=each),
    )

    def asked_in_a_run():
        server.visits.clear()
        project.run()
        return [visit.query["ids"] for visit in server.pages if visit.query]

    assert asked_in_a_run() == ["1,2", "3,4", "5"] and project.blocker["input"] == "3,4"
    assert asked_in_a_run() == ["3,4"]
    failing.clear()
    listed[3]["parts"] = ["6"]
    assert asked_in_a_run() == ["3,4", "6"]
    assert asked_in_a_run() == []
    assert {key: row["input"] for key, row in project.by_key("s1").items()} == {
        "1": "1,2",
        "2": "1,2",
        "3": "3,4",
        "4": "3,4",
        "5": "5",
        "6": "6",
    }


def test_an_input_is_asked_for_again_if_its_request_changes_or_a_page_below_it_failed(serve, project):
    routes = {
        "/": as_json({"items": [{"id": "a"}]}),
        "/detail": lambda visit: as_json({"items": visit.query if "lang" in visit.query else None}),
    }
    server = serve({**routes, "/a": page("Landing", "/file"), "/file": in_turn(Answer("Oops", 500), page("File"))})
    each = {"each": {"source": "s0"}}
    for query in ("", "&lang=en"):
        project.write(
            api(server.url),
            api(server.url + "/detail?id={{value}}" + query, **each),
            site(server.url + "/{{value}}", **each),
            politeness={"retries": 0},
        ).run(expect=0 if query else 3)
    assert [row["type"] for row in project.rows("blockers")] == ["not_found", "server_error"]
    assert project.keys("s1") == ["a"] and list(project.by_path("documents")) == ["/a", "/file"]


def test_inputs_that_a_restart_drops_are_asked_for_again(serve, project):
    server = serve({"/": as_json({"items": [{"id": name} for name in "abc"]}), "*": lambda visit: page(visit.path)})
    project.write(api(server.url), site(server.url + "/{{value}}", each={"source": "s0"}, max_pages=1)).run(expect=3)
    project.write(api(server.url), site(server.url + "/{{value}}", each={"source": "s0"})).run("--restart")
    assert project.by_path("documents", "input") == {"/a": "a", "/b": "b", "/c": "c"} and server.paths.count("/a") == 2


def test_an_address_from_rows_is_crawled_but_gets_no_trust(serve, project):
    private = serve({"*": page("Private")})
    server = serve({"/a": page("A", "/b"), "/b": page("B")})
    server.routes["/"] = as_json(
        {"items": [{"id": url} for url in (server.url + "/a", private.url + "/x", "report.pdf")]}
    )
    project.write(api(server.url), site(each={"source": "s0"})).run()
    assert project.by_path("documents", "input") == {"/a": server.url + "/a", "/b": server.url + "/a"}
    assert project.fates() == {
        "/": "fetched",
        "/a": "fetched",
        "/b": "fetched",
        "/x": "private_address",
        "report.pdf": "invalid_url",
    }
    assert private.visits == []


def test_a_source_with_nothing_to_ask_for_does_not_hide_a_failure(serve, project):
    server = serve({"/": in_turn(Answer("No", 403), as_json({"items": []}))})
    project.write(api(server.url), api(server.url + "/{{value}}", each={"source": "s0"})).run(expect=1)
    project.run()


def test_a_source_whose_urls_were_all_skipped_says_why(serve, project):
    other = serve({"/": page("Private")})
    server = serve({"/list": as_json({"items": [{"id": other.url + "/"}]})})
    project.write(api(server.url + "/list"), {"kind": "site", "each": {"source": "s0"}})
    assert "(skipped: 1 private_address; `access.allow_private` allows those)" in project.run(expect=3).stderr
