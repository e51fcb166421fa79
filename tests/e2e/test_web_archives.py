"""Wayback servers, Common Crawl, and the fallback."""

import pytest
from support.archives import common_crawl, record, wayback
from support.pages import html, page
from support.project import site
from support.pywb import add_collection, replaying
from support.web import Answer, gaps, in_turn, moved, text_file

DEAD = "http://dead.example"


def archive(server, provider="wayback", **keys):
    return {"kind": "archive", "provider": provider, "base_url": server.url, "match": "dead.example/*", **keys}


def found(project, source="s0"):
    rows = (row for row in project.rows("documents") if row["source"] == source)
    return sorted((row["url"].removeprefix(DEAD), f"{row['archived_at']:%Y-%m}", row["title"]) for row in rows)


def test_captures_are_chosen_across_resume_keys_and_never_fetched_twice(serve, project):
    times = ["20190101000000", "20190601000000", "20190615000000", "20200101000000"]
    captures = {(at, DEAD + "/a"): f"A {at[:8]}" for at in times} | {
        ("20210101000000", DEAD + "/a"): Answer("Gone", 404),
        ("20190101000000", DEAD + "/b"): "B",
    }
    server = serve(wayback(captures, rows_a_page=2))
    project.write(
        *(archive(server, captures=each) for each in ("latest", "yearly", "monthly", "all")),
        archive(server, until="2019-06"),
    ).run()
    assert [[title[2:] for path, _, title in found(project, f"s{n}") if path == "/a"] for n in range(5)] == [
        ["20200101"],
        ["20190101", "20200101"],
        ["20190101", "20190601", "20200101"],
        ["20190101", "20190601", "20190615", "20200101"],
        ["20190615"],
    ]
    claim = project.rows("ledger")[0]
    assert (claim["source_url"], claim["archive_url"]) == (DEAD + "/a", f"{server.url}/web/20200101000000id_/{DEAD}/a")
    assert project.ask("why", DEAD + "/b")["document"]["title"] == "B"
    server.visits.clear()
    project.run()
    assert set(server.paths) == {"/cdx/search/cdx"} and project.run_json["counts"]["documents"] == 0
    project.verify()


def test_url_and_time_come_from_the_final_reply_and_an_archived_status_is_only_history(serve, project):
    live, at = serve({"*": page("Live")}), "20190101000000"
    captures = {(at, DEAD + path): "Listed" for path in ("/shifted", "/moved", "/busy", "/lost")}
    routes = wayback(captures)
    listed = routes["/cdx/search/cdx"]
    held = {
        ("20200301000000", DEAD + "/shifted"): "Neighbour",
        (at, DEAD + "/moved"): moved(live.url + "/new", 301),
        (at, live.url + "/new"): "Target",
    }
    server = serve(
        {
            **wayback({**held, (at, DEAD + "/busy"): Answer("Later", 429, {"Retry-After": 86400})}),
            "/cdx/search/cdx": listed,
        }
    )
    project.write(archive(server)).run()
    assert found(project) == [("/shifted", "2020-03", "Neighbour"), (live.url + "/new", "2019-01", "Target")]
    assert (
        live.visits == []
        and sum("busy" in path for path in server.paths) == 1
        and project.blocker["type"] == "rate_limited"
    )
    assert [row["reason"] for row in project.rows("urls") if "lost" in row["url"]] == ["not_archived"]


def test_an_index_that_breaks_off_is_partial_and_a_limit_leaves_the_rest(serve, project):
    routes = wayback({("20190101000000", f"{DEAD}/{n}"): f"Page {n}" for n in range(6)}, rows_a_page=2)
    index = routes["/cdx/search/cdx"]
    breaking = serve(
        {**routes, "/cdx/search/cdx": lambda visit: Answer("Slow", 504) if "resumeKey" in visit.query else index(visit)}
    )
    project.write(archive(breaking), archive(serve(routes), max_pages=4)).run(expect=3)
    assert (len(found(project)), len(found(project, "s1"))) == (2, 4) and project.blocker["type"] == "server_error"
    project.run("--source", "s1")
    assert len(found(project, "s1")) == 6


def test_the_example_job(serve, project):
    server = serve(wayback({("20150101000000", "http://example.org/"): "Then"}))
    project.dcrawl("init", "archive")
    project.file.write_text(
        project.file.read_text().replace("http://localhost:8000", server.url) + "politeness: {delay: 0}\n"
    )
    project.run("-o", project.out)
    assert project.rows("documents")[0]["title"] == "Then"


def test_common_crawl_is_read_by_crawl_page_and_range(serve, project):
    new = [
        [(DEAD + "/a", "2025-01-01", "A early")],
        [],
        [(DEAD + "/a", "2025-02-01", "A new"), (DEAD + "/b", "2025-03-01", "B")],
    ]
    routes = common_crawl(
        {"CC-2025": new, "CC-2024": [[(DEAD + "/a", "2024-02-01", "A old"), (DEAD + "/c", "2024-02-01", "C")]]}
    )
    index, busy = routes["/CC-2025-index"], in_turn(Answer("Slow down", 503), None)
    server = serve(
        {**routes, "/CC-2025-index": lambda visit: (visit.query.get("page") == "2" and busy(visit)) or index(visit)}
    )
    project.write(
        *(archive(server, "commoncrawl", **keys) for keys in ({}, {"from": 2024}, {"captures": "yearly"}))
    ).run()
    titles = [[title for *_, title in found(project, source)] for source in ("s0", "s1", "s2")]
    assert (
        titles == [["A new", "B"], ["A new", "B", "C"], ["A old", "A early", "B", "C"]]
        and project.rows("blockers") == []
    )
    assert {(row["archive_url"], row["robots_status"]) for row in project.rows("ledger")} == {
        (server.url + "/data.warc.gz", "not_applicable")
    }
    project.verify()


@pytest.fixture
def pywb(tmp_path):
    """A real pywb with the collection `old`."""
    revisit = record(
        DEAD + "/a",
        "2021-01-01",
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n",
        "revisit",
        WARC_Payload_Digest="sha1:SAME",
        WARC_Refers_To_Target_URI=DEAD + "/a",
        WARC_Refers_To_Date="2019-01-01T00:00:00Z",
    )
    records = [
        record(DEAD + "/a", "2019-01-01", "A", WARC_Payload_Digest="sha1:SAME"),
        record(DEAD + "/b?x=1", "2020-01-01", "B"),
        revisit,
    ]
    (tmp_path / "old.warc.gz").write_bytes(b"".join(records))
    add_collection(tmp_path, "old", "old.warc.gz")
    with replaying(tmp_path) as server:
        yield f"http://{server}/old"


def test_a_real_pywb(pywb, project):
    source = {"kind": "archive", "provider": "wayback", "base_url": pywb, "captures": "all"}
    project.write({**source, "match": "dead.example/*"}, {**source, "match": "nothing.example/*"}).run()
    assert found(project) == [("/a", "2019-01", "A"), ("/a", "2021-01", "A"), ("/b?x=1", "2020-01", "B")]
    project.verify()


def test_the_fallback_is_tried_once_for_public_pages_and_each_result_is_recorded(serve, project):
    walls = {
        "/gone": 404,
        "/refused": 403,
        "/never": 410,
        "/withheld": 404,
        "/flaky": 404,
        "/members": 401,
        "/paid": 402,
        "/abroad": 451,
    }
    routes = {path: Answer("No", status) for path, status in walls.items()}
    server = serve(
        {**routes, "/robots.txt": text_file("User-agent: *\nDisallow: /no"), "/": page("Home", *walls, "/no")}
    )
    copies = {
        ("20200101000000", server.url + path): Answer(html(f"Old {path}", "/further"))
        for path in [*walls, "/no", "/gone/too"]
        if path != "/never"
    }
    held = wayback({**copies, ("20240101000000", server.url + "/gone"): Answer("Gone", 404)})
    index, replay = held.values()
    web_archive = serve(
        {
            "/cdx/search/cdx": lambda visit: (
                Answer("Blocked Site Error", 403) if "withheld" in visit.target else index(visit)
            ),
            "*": lambda visit: Answer("Oops", 500) if "flaky" in visit.target else replay(visit),
        }
    )
    project.write(
        site(server.url, fallback={"provider": "wayback", "base_url": web_archive.url}),
        politeness={"hosts": {web_archive.host: {"delay": 0.05}}},
    ).run()
    assert {path: (row["title"], bool(row["archived_at"])) for path, row in project.by_path("documents").items()} == {
        "/": ("Home", False),
        "/gone": ("Old /gone", True),
        "/refused": ("Old /refused", True),
    }
    results = {
        path: text and text.partition(":")[0]
        for path, text in project.by_path("blockers", "fallback").items()
        if path in (*walls, "/no")
    }
    assert results == {
        "/gone": "found",
        "/refused": "found",
        "/never": "not-found",
        "/withheld": "refused",
        "/flaky": "blocked",
        "/members": None,
        "/paid": None,
        "/abroad": None,
        "/no": None,
    }
    notes = {row["source_url"]: row["notes"] for row in project.rows("ledger") if row["record_type"] == "blocker"}
    assert notes[server.url + "/never"].startswith("result=blocked reason=not_found fallback_result=not-found")
    assert (
        web_archive.paths.count("/cdx/search/cdx") == 5
        and "/further" not in server.paths
        and min(gaps(web_archive.visits)) >= 0.05
    )
    assert "Web archive: `found: " in (project.last_run / "blockers.md").read_text()
    project.verify()


def test_a_blocker_is_reported_even_if_its_archive_is_put_off(serve, project):
    server, copies = serve({"/": page("Home", "/a", "/b")}), serve({"*": Answer("Later", 429, {"Retry-After": 9999})})
    project.write(site(server.url, fallback={"provider": "wayback", "base_url": copies.url})).run()
    results = project.by_path("blockers", "fallback")
    assert "gave rate_limited" in results["/a"] and "the archive was put off" in results["/b"]
    assert len(copies.pages) == 1
