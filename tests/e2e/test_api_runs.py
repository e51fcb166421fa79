"""`kind: api` through kills, limits, secrets and later passes."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from support.project import api
from support.services import items, keys, paged
from support.web import after, as_json, gaps, in_turn, moved, text_file

PAGE = {"type": "page"}


def test_a_killed_listing_goes_on_from_its_page(serve, project):
    pages = paged(items(300))
    server = serve({"/": lambda visit: after(0.02, pages(visit))(visit)})
    project.write(api(server.url, paginate=PAGE), checkpoint={"items": 1})
    for requests in (8, 20):
        project.stop_when(lambda n=requests: len(server.pages) >= n)
    project.run()
    assert project.keys() == keys(300) and len(server.pages) <= 31 + 4
    assert len({row["claim_id"] for row in project.rows("ledger")}) == len(project.rows("ledger")) == 300
    project.verify()


@pytest.mark.parametrize(("limit", "counts"), [({"max_pages": 2}, [40, 50]), ({"max_records": 17}, [17, 34, 50])])
def test_a_limit_leaves_the_rest_of_each_listing_to_the_next_run(serve, project, limit, counts):
    server = serve({"/a": paged(items(25), n=25), "/b": paged(items(25, 25), n=25)})
    project.write(api(server.url + "/{{value}}", each=["a", "b"], paginate=PAGE, total="n", **limit))
    for count in counts:
        printed = project.run(expect=0 if count == 50 else 3).stderr
        assert len(project.keys()) == count and (count == 50 or next(iter(limit)) in printed)
        if count == 40:
            assert project.ask("why", server.url + "/a?page=3")["outcome"] == "pending"
    assert project.keys() == keys(50) and {(row["pass"], row["input"]) for row in project.rows("records/s0")} == {
        (1, "a"),
        (1, "b"),
    }


def test_a_changed_request_does_not_go_on_with_the_old_one(serve, project):
    server = serve({"/": paged(items(25))})
    project.write(api(server.url, params={"q": "old"}, paginate=PAGE, max_pages=1)).run(expect=3)
    project.write(api(server.url, params={"q": "new"}, paginate=PAGE)).run()
    assert [visit.target for visit in server.pages[1:3]] == ["/?q=new&page=1", "/?q=new&page=2"]


def test_a_secret_goes_only_to_its_own_origin_and_into_no_output(serve, project):
    secret = 'open "sesame"/4711'
    elsewhere = serve({"/": as_json({"items": items(1, 2)})})
    first = lambda visit: as_json({"items": [{"id": 0, "echo": json.loads(visit.body)}], "next": "/two"})  # noqa: E731
    server = serve(
        {"/": first, "/two": as_json({"items": items(1, 1), "next": "/three"}), "/three": moved(elsewhere.url, 307)}
    )
    project.env["TOKEN"] = secret
    places = {
        "params": {"key": "${TOKEN}"},
        "headers": {"X-Key": "${TOKEN}", "X-Plain": "1"},
        "body": {"key": "${TOKEN}"},
    }
    source = api(server.url, method="POST", paginate={"type": "next_url", "path": "next"}, **places)
    done = project.write(source, access={"allow_private": True}).run("-v", "--json")
    assert [(visit.query["key"], visit.headers["x-key"], json.loads(visit.body)["key"]) for visit in server.pages] == [
        (secret,) * 3
    ] * 3
    assert project.keys() == keys(3) and elsewhere.pages[0].method == "POST" and b"X-" not in elsewhere.pages[0].raw
    assert project.by_key()["0"]["flags"] == ["redacted"] and "sesame" not in done.stdout + done.stderr + str(
        elsewhere.visits
    )
    for path in filter(lambda path: path.is_file(), project.out.rglob("*")):
        assert b"sesame" not in (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()), (
            path
        )
    assert "sesame" not in str([project.rows(table) for table in ("records/s0", "urls", "ledger")])
    project.verify()


def test_terms_replace_robots_txt_only_for_the_services_own_origin(serve, project):
    closed = text_file("User-agent: *\nDisallow: /")
    elsewhere = serve({"/robots.txt": closed})
    server = serve({"/robots.txt": closed, "/": as_json({"items": items(1), "next": elsewhere.url})})
    invited = api(server.url, robots="not_applicable", terms=server.url, paginate={"type": "next_url", "path": "next"})
    project.write(api(server.url), invited, access={"allow_private": True}).run(expect=3)
    assert [(row["source"], row["robots_status"]) for row in project.rows("ledger")] == [
        ("s0", "disallowed"),
        ("s1", "not_applicable"),
        ("s1", "disallowed"),
    ]
    assert [visit.path for visit in server.visits + elsewhere.visits] == ["/robots.txt", "/", "/robots.txt"]


def test_a_services_own_limit_and_its_word_for_too_fast_slow_the_host(serve, project):
    steady = serve({"/": paged(items(20))})
    throttling = serve({"/": in_turn(as_json({"error": "slow"}, **{"Retry-After": 1}), as_json({"items": items(1)}))})
    paid = serve({"/": as_json({"error": "Pay"}, 429)})
    errors = {"error": "error", "throttled": "error == 'slow'", "final": "error == 'Pay'"}
    project.write(
        api(steady.url, paginate=PAGE, min_delay=0.3),
        api(throttling.url, **errors),
        api(paid.url, **errors),
        politeness={"backoff": 0.3},
    ).run(expect=3)
    assert min(gaps(steady.visits)) >= 0.3 and gaps(throttling.pages)[0] >= 1 and project.keys("s1") == ["0"]
    assert project.blocker["type"] == "api_error" and len(paid.pages) == 1


def test_since_advances_for_each_input_and_only_after_a_whole_listing(serve, project):
    good = {"items": [{"id": 1, "at": "2026-03-05T12:00:00Z", "rank": 1}, {"id": 2, "at": "2026-03-04T00:00:00Z"}]}
    broken = {"items": [{"id": 3, "at": "2026-03-09"}], "next": "/missing"}
    future = {"items": [{"id": 4, "at": "2999-01-01"}]}
    server = serve({"/good": as_json(good), "/broken": as_json(broken), "/future": as_json(future)})
    source = api(
        server.url + "/{{value}}", each=["good", "broken", "future"], params={"from": "{{since}}"}, volatile=["rank"]
    )
    source |= {
        "paginate": {"type": "next_url", "path": "next"},
        "incremental": {"start": "2020-01-01T00:00:00Z", "path": "at", "overlap": "6h"},
    }
    project.write(source).run(expect=3)
    good["items"][0]["rank"] = 2
    server.routes["/good"] = as_json(good)
    project.run(expect=3)
    asked = {visit.path: visit.query.get("from") for visit in server.pages}
    assert (asked["/good"], asked["/broken"]) == ("2026-03-05T06:00:00Z", "2020-01-01T00:00:00Z")
    assert "2026" < asked["/future"] < datetime.now(UTC).isoformat() and len(project.rows("records/s0")) == 4
