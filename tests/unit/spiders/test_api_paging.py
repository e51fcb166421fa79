"""Paging by an object or a header, and replies that have more than the job's paging finds."""

import json

import pytest
from support.project import api
from support.services import items, keys, oai_list, repository
from support.web import as_json, as_xml

from dcrawl.protocols.services.paging import End, PageSeen, Paging, Walk, advance

OBJECT = {"type": "params", "path": "continue"}


def wiki(visit):
    """Its second page has no list, and its fourth repeats the third."""
    asked = json.loads(visit.body) if visit.body else visit.query
    steps = [{"a": "1|x", "continue": "-||"}, {"b": 7}, {"c": "é&"}, {"c": "2"}, None]
    sent = {name: str(value) for name, value in asked.items() if name != "list"}
    at = next((n + 1 for n, step in enumerate(steps[:-1]) if sent == {k: str(v) for k, v in step.items()}), 0)
    assert asked["list"] == "all" and (at or not sent)
    page = [{"items": items(2)}, {}, {"items": items(2, 2)}, {"items": items(2, 2)}, {"items": items(1, 4)}][at]
    return as_json(page | ({"continue": steps[at]} if steps[at] else {}))


def test_an_object_replaces_the_last_ones_parameters_in_the_query_or_the_body(serve, project):
    def in_xml(visit):
        if visit.query.get("next") == "b":
            return as_xml('<api><p id="1"/></api>')
        return as_xml('<api><continue next="b"/><p id="0"/></api>')

    server = serve({"/": wiki, "/xml": in_xml})
    project.write(
        api(server.url, params={"list": "all"}, paginate=OBJECT, max_pages=3),
        api(server.url, method="POST", body={"list": "all"}, paginate={**OBJECT, "in": "body"}),
        api(server.url + "/xml", records="p", key="@id", paginate=OBJECT),
    ).run(expect=3)
    project.run()
    assert project.keys() == project.keys("s1") == keys(5) and project.keys("s2") == keys(2)


def test_a_header_gives_the_next_cursor_or_url(serve, project):
    def listing(visit):
        at = int(visit.query.get("after", 0))
        more = {"X-Next": at + 1, "X-Next-Url": f"?after={at + 1}"} if at < 2 else {"X-Next": ""}
        return as_json({"items": items(1, at)}, **more)

    url = serve({"/": listing}).url
    project.write(
        api(url, paginate={"type": "cursor", "param": "after", "header": "x-NEXT"}),
        api(url, paginate={"type": "next_url", "header": "X-Next-Url"}),
    ).run()
    assert project.keys() == project.keys("s1") == keys(3)


@pytest.mark.parametrize(
    ("more", "headers", "is_plain", "advice"),
    [
        ({"continue": {"other": "x"}}, {}, True, "{type: params, path: continue}"),
        ({"continue": {"other": "x"}, "items": []}, {}, True, "{type: params, path: continue}"),
        ({"continue": {"from": None}, "has_more": True}, {}, True, "has_more"),
        ({"truncated": True}, {}, True, "says that there is more"),
        ({"next_url": "/?page=2"}, {}, False, "{type: next_url, path: next_url}"),
        ({}, {"X-Next-Cursor": "x"}, False, "header: X-Next-Cursor"),
        ({}, {"Link": "</2>; rel=next"}, False, "link_header"),
    ],
)
def test_a_reply_that_has_more_than_the_job_finds_deletes_nothing(serve, project, more, headers, is_plain, advice):
    server = serve({"/": as_json({"items": items(3)})})
    project.write(api(server.url, paginate={"type": "cursor", "path": "continue.from"})).run()
    server.routes["/"] = as_json({"items": items(2), **more}, **headers)
    done = project.run(expect=None)
    assert project.keys() == keys(3) and advice in done.stderr and (done.returncode != 0) == is_plain
    assert [row["type"] for row in project.rows("blockers")] == ["truncated"] * is_plain


def test_a_cursor_under_another_name_in_the_same_object_is_no_end_but_a_link_back_is(serve, project):
    routes = {"/a": {"paging": {"child_token": "x"}}, "/b": {"paging": {"prev_token": "x", "limit": 2}}}
    server = serve(dict.fromkeys(routes, as_json({"items": items(3)})))
    project.write(*(api(server.url + path, paginate={"type": "cursor", "path": "paging.token"}) for path in routes))
    project.run()
    server.routes |= {path: as_json({"items": items(2), **more}) for path, more in routes.items()}
    project.run()
    assert [source["counts"]["deleted"] for source in project.run_json["sources"].values()] == [0, 1]


@pytest.mark.parametrize(
    ("paginate", "message"),
    [
        ({"type": "params"}, "needs `path`"),
        ({"type": "cursor"}, "needs `path` or `header`"),
        ({"type": "cursor", "path": "a", "header": "B"}, "not both"),
        ({"type": "page", "header": "B"}, "takes no `header`"),
        ({**OBJECT, "start": 1}, "only a map"),
    ],
)
def test_paging_that_cannot_work_is_refused(project, paginate, message):
    assert message in project.write(api("http://127.0.0.1:1/", paginate=paginate)).run(expect=2).stderr


def test_a_text_in_place_of_the_object_is_a_blocker(serve, project):
    project.write(api(serve({"/": as_json({"items": items(1), "continue": "x"})}).url, paginate=OBJECT)).run(expect=1)
    assert "no object of parameters" in project.blocker["evidence"]


def test_a_repositorys_empty_pages_with_new_tokens_lead_to_its_records(serve, project):
    def pages(visit):
        at = int(visit.query.get("resumptionToken", 0))
        return oai_list([], str(at + 1), size=2) if at < 60 else oai_list([1, 2])

    project.write({"kind": "oai", "url": serve({"/": repository(pages)}).url}).run()
    assert project.keys() == ["1", "2"]


@pytest.mark.parametrize(("circle", "most"), [(2, 6), (7, 20), (10_000, 500)])
def test_empty_pages_end_when_their_tokens_go_round_or_never_stop(circle, most):
    walk, paging = Walk(), Paging("cursor", most_empty_pages=500)
    while not isinstance(walk, End):
        walk = advance(paging, walk, PageSeen(f"t{walk.pages % circle}", has_more=True))
    assert walk.block.type == "stalled" and min(circle, most) <= walk.walk.pages <= most
