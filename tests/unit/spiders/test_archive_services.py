"""What the Wayback Machine and Common Crawl need of a client."""

import json
import re
from datetime import date, timedelta

import pytest
from support.archives import common_crawl, record, wayback
from support.pages import html
from support.web import Answer, as_json, as_xml, in_turn

URL = "http://dead.example/"


def archive(server, provider="wayback", **keys):
    return {"kind": "archive", "provider": provider, "base_url": server.url, "match": "dead.example", **keys}


def daily(count, **changed):
    """Rows of an index from 2010 on. `changed` has the status and digest for each timestamp that starts `_2010…`."""
    times = (f"{date(2010, 1, 1) + timedelta(days=day):%Y%m%d%H%M%S}" for day in range(count))
    special = lambda at: next((row for start, row in changed.items() if at.startswith(start[1:])), None)  # noqa: E731
    return [[URL, at, *(special(at) or ("200", at))] for at in times]


def cdx_server(serve, rows):
    """It filters, collapses neighbours and limits, as the Wayback Machine's manual says."""

    def index(visit):
        asked, found = visit.query, rows
        if pattern := asked.get("filter", "").removeprefix("statuscode:"):
            found = [row for row in found if re.fullmatch(pattern, row[2])]
        if digits := int(asked.get("collapse", "timestamp:0").removeprefix("timestamp:")):
            found = [row for n, row in enumerate(found) if not n or row[1][:digits] != found[n - 1][1][:digits]]
        start, limit = int(asked.get("resumeKey", 0)), int(asked["limit"])
        key = [[], [str(start + limit)]] if 0 < limit < len(found) - start else []
        found = found[limit:] if limit < 0 else found[start : start + limit]
        return as_json([["original", "timestamp", "statuscode", "digest"], *found, *key])

    return serve({**wayback({(at, url): at for url, at, *_ in rows}), "/cdx/search/cdx": index})


def days(project):
    return sorted(row["title"][:8] for row in project.rows("documents"))


@pytest.mark.parametrize(
    ("captures", "changed", "expected", "queries"),
    [
        ("latest", {}, ["20230909"], 2),
        ("latest", {"_202309": ("-", "20230831000000")}, ["20230909"], 2),
        ("latest", {"_202": ("404", "gone")}, ["20191231"], 6),
        ("latest", {"_20200101": ("404", "gone"), "_202": ("-", "gone")}, None, None),
        (
            "yearly",
            {"_201501": ("301", "away")},
            [f"{y}{'0201' if y == 2015 else '0101'}" for y in range(2010, 2024)],
            2,
        ),
    ],
)
def test_a_url_with_thousands_of_captures_takes_two_queries_where_that_chooses_the_same(
    serve, project, captures, changed, expected, queries
):
    server = cdx_server(serve, daily(5000, **changed))
    project.write(archive(server, captures=captures)).run()
    asked = [visit.query for visit in server.pages if "cdx" in visit.path]
    assert asked[0]["limit"] == "1000"
    if expected:
        assert (days(project), len(asked)) == (expected, queries)
    else:
        assert len(asked) == 6, "the last rows are revisits of something that they do not show"


def test_a_prefix_is_never_collapsed_as_that_would_hide_the_next_url(serve, project):
    server = cdx_server(serve, [*daily(1500), [URL + "b", "20140601000000", "200", "b"]])
    project.write(archive(server, match="dead.example/*", captures="yearly")).run()
    assert days(project) == [*(f"{year}0101" for year in range(2010, 2015)), "20140601"]


def test_a_server_that_refuses_the_narrower_query_is_walked(serve, project):
    server = cdx_server(serve, daily(1500))
    index = server.routes["/cdx/search/cdx"]
    server.routes["/cdx/search/cdx"] = lambda visit: Answer("No", 400) if "limit=-" in visit.target else index(visit)
    project.write(archive(server)).run()
    assert days(project) == ["20140208"]


def pauses(project):
    events = map(json.loads, (project.last_run / "diagnostics.jsonl").read_text().splitlines())
    return [event["seconds"] for event in events if event["event"] == "host_paused"]


@pytest.mark.parametrize("path", ["/collinfo.json", "/data.warc.gz"])
def test_common_crawls_403_pauses_the_host_for_ever_longer_and_is_asked_again(serve, project, path):
    routes = common_crawl({"CC-2025": [[(URL, "2025-01-01", "A")]]})
    refusal, usual = Answer("<h1>403 ERROR</h1>Request blocked.", 403), routes[path]
    turns = in_turn(refusal, refusal, refusal, None)
    server = serve({**routes, path: lambda visit: turns(visit) or (usual(visit) if callable(usual) else usual)})
    project.write(archive(server, "commoncrawl")).run()
    assert [row["title"] for row in project.rows("documents")] == ["A"] and pauses(project) == [0.02, 0.04, 0.08]


def test_a_file_that_common_crawls_bucket_denies_is_asked_for_once(serve, project):
    routes = common_crawl({"CC-2025": [[(URL, "2025-01-01", "A")]]})
    server = serve({**routes, "/data.warc.gz": as_xml("<Error><Code>AccessDenied</Code></Error>", 403)})
    project.write(archive(server, "commoncrawl")).run(expect=None)
    assert (project.blocker["type"], server.paths.count("/data.warc.gz"), pauses(project)) == ("forbidden", 1, [])


def test_a_record_with_a_wrong_length_is_a_blocker_and_the_rest_of_its_file_is_read(project):
    records = [record(f"{URL}{n}", "2020-01-01", bytes(Answer(html(str(n)))), compress=False) for n in range(4)]
    records[1] = records[1].replace(b"Content-Length: ", b"Content-Length: 1", 1)
    (project.folder / "a.warc").write_bytes(b"".join(records))
    (project.folder / "b.warc").write_bytes(record(URL + "b", "2020-01-01", "b"))
    project.write({"kind": "archive", "provider": "files", "paths": ["*.warc"]}).run(expect=3)
    assert sorted(row["title"] for row in project.rows("documents")) == ["0", "2", "3", "b"]
    assert f"a.warc at offset {len(records[0])}: the record does not have the length" in project.blocker["evidence"]
    project.verify()
