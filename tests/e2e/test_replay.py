"""`dcrawl replay` rebuilds a collection from its WARC, under the same job or another, with no request."""

import re

import pyarrow.parquet as pq
import pytest
from support.archives import common_crawl, record, wayback
from support.over_time import history, serving, tagged
from support.pages import page, words
from support.project import ROOT, Project, api, site, target_of
from support.services import items, oai_list, oai_record, repository, rss
from support.shop import FIXTURES
from support.web import Answer, as_json, in_turn, moved, text_file

import dcrawl

OLD = "http://dead.example/a"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Two passes over every kind of source. The servers are gone afterwards."""
    project = Project(tmp_path_factory.mktemp("replay") / "project")
    project.env["TOKEN"] = "hunter22"
    (project.folder / "old.warc.gz").write_bytes(record(OLD, "2018-01-01", "From a file"))

    def search(visit):
        return as_json(
            {"items": items(2, start=2), "next": None} if b"more" in visit.body else {"items": items(2), "next": "more"}
        )

    routes = {
        "/robots.txt": text_file("User-agent: *\nDisallow: /no"),
        "/": tagged(page("Home", "/old", "/flaky", "/no", "/gone", "/cut", "/edited")),
        "/old": moved("/new"),
        "/new": page("New", "/deep"),
        "/deep": page("Deep", "/deeper"),
        "/flaky": in_turn(Answer("Oops", 503), page("Flaky")),
        "/gone": in_turn(page("Gone"), Answer("Gone", 410)),
        "/cut": bytes(page("Cut"))[:-40],
        "/edited": in_turn(page("Edited"), page("Edited again")),
        "/search": search,
        "/news": lambda visit: as_json({"items": [{"id": visit.query["since"], "at": "2021-01-01"}]}),
        "/oai": repository(lambda visit: oai_list([oai_record("a", visit.query.get("from", "First"))])),
        "/feed": rss({"title": "Entry", "link": "http://dead.example/entry"}),
    }
    with (
        serving(routes) as server,
        serving(wayback({("20190101000000", OLD): "From Wayback"}), "127.0.0.2") as captures,
        serving(common_crawl({"CC-MAIN-2020": [[(OLD, "2020-02-02", "From a crawl")]]}), "127.0.0.3") as crawl,
    ):
        archive, cursor = (
            {"kind": "archive", "match": "dead.example/*"},
            {"type": "cursor", "in": "body", "path": "next"},
        )
        project.sources = [
            site(server.url + "/", max_depth=2),
            api(server.url + "/search", method="POST", body={"q": "x"}, paginate=cursor, params={"key": "${TOKEN}"}),
            api(server.url + "/news?since={{since}}", incremental={"start": "2020-01-01", "path": "at"}),
            {"kind": "oai", "url": server.url + "/oai"},
            {"kind": "feed", "urls": [server.url + "/feed"]},
            {**archive, "provider": "wayback", "base_url": captures.url},
            {**archive, "provider": "commoncrawl", "base_url": crawl.url},
            {**archive, "provider": "files", "paths": ["old.warc.gz"]},
        ]
        project.write(*project.sources, politeness={"retries": 1})
        project.run()
        project.run()
        del project.env["TOKEN"]
        project.servers = [server, captures, crawl]
        yield project


def requests_made(project):
    return sum(len(server.visits) for server in project.servers)


def test_the_same_job_gives_the_same_rows_for_every_kind_without_a_request_or_a_secret(recorded):
    project, requests, before = recorded.copy("same"), requests_made(recorded), recorded.fingerprint()
    assert "Replayed 2 passes" in project.dcrawl("replay", project.file, "--from", recorded.out, "-o", "new").stderr
    assert requests_made(recorded) == requests and recorded.fingerprint() == before
    old, project.out = project.out, project.folder / "new"
    for table, count in {"documents": 11, "records/s1": 4, "records/s2": 2, "records/s3": 2, "records/s4": 1}.items():
        rows, before = (history(out, table, "fetched_at", "body_hash") for out in (project.out, old))
        for row in (row for row in (*rows, *before) if row["source"] == "s7"):
            del row["fetched_at"]  # A local file is read again.
        assert rows == before and len(rows) == count, table
    blockers = [
        pq.read_table(out / "blockers", columns=["pass", "url", "type"]).to_pylist() for out in (old, project.out)
    ]
    assert sorted(blockers[0], key=str) == sorted(blockers[1], key=str)
    assert {row["type"] for row in blockers[1]} == {"robots", "truncated", "not_found"}
    project.verify()


def test_a_changed_job_gives_new_columns_and_accounts_for_what_was_never_fetched(recorded):
    project, requests = recorded.copy("changed"), requests_made(recorded)
    pages, search, *_ = recorded.sources
    project.write(
        {**pages, "max_depth": 3, "deny": ["flaky"], "fields": {"heading": "title"}},
        {**search, "name": "renamed", "key": "name", "fields": {"number": {"path": "id", "type": "int"}}},
    )
    project.dcrawl("replay", project.file, "-o", "new")
    assert requests_made(recorded) == requests
    project.out = project.folder / "new"
    collection = dcrawl.open(project.out)
    assert sorted(collection.records("s0").heading) == ["Deep", "Edited again", "Home", "New"]
    assert collection.records("renamed").set_index("key").number.to_dict() == {f"Item {n}": n for n in range(4)}
    reasons = {target_of(row["url"]): row["reason"] for row in project.rows("urls") if row["outcome"] == "skipped"}
    assert reasons == {"/flaky": "excluded", "/deeper": "not_archived"}

    project.env["TOKEN"] = "hunter22"
    project.run("-o", project.out)
    assert project.run_json["counts"]["documents"] == project.run_json["counts"]["records"] == 0, "it can be continued"
    project.verify()


def test_a_folder_that_is_not_new_or_a_damaged_recording_is_refused_and_nothing_is_left(recorded):
    project = recorded.copy("refused")
    problems = {project.out / "inner": "is part of", project.folder: "is not empty", project.file: "is a file"}
    for taken, problem in {project.out: "is part of", **problems}.items():
        assert problem in project.dcrawl("replay", project.file, "-o", taken, expect=2).stderr
    warc = min(project.out.glob("warc/*"))
    warc.write_bytes(warc.read_bytes()[:3000])
    assert warc.name in project.dcrawl("replay", project.file, "-o", "new", expect=1).stderr
    assert [path.name for path in project.folder.glob("*new*")] == []


def test_a_rendered_page_is_read_again_from_its_dom_without_a_browser(chromium, serve, project):
    script = 'fetch("/text").then(r => r.json()).then(text => root.innerHTML = `<h1>Drawn</h1><p>${text}</p>`)'
    shell = Answer(
        f'<title>App</title><noscript>Enable JavaScript</noscript><div id="root"></div><script>{script}</script>'
    )
    server = serve({"/": shell, "/text": as_json(words("text"))})
    project.write(site(server.url + "/")).run()
    server.visits.clear()
    project.env["DCRAWL_CHROMIUM"] = "/bin/false"
    project.write(site(server.url + "/", fields={"heading": "h1"})).dcrawl("replay", project.file, "-o", "new")
    old, project.out = project.out, project.folder / "new"
    assert history(project.out, "documents") == history(old, "documents") and server.visits == []
    assert [row["heading"] for row in project.rows("records/s0")] == ["Drawn"]
    project.verify()


def test_the_manuals_test_of_a_job_passes_and_fails_as_it_should(project):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/over-time.md").read_text(), re.DOTALL)
    (project.folder / "tests").mkdir()
    (project.folder / "tests/test_job.py").write_text(example)
    (project.folder / "tests/recorded").symlink_to(FIXTURES / "format-1")
    job = (FIXTURES / "job.yaml").read_text()
    project.file.write_text(job)
    project.call("pytest", "-q")
    project.file.write_text(job.replace("path: price", "path: cost"))
    assert "AssertionError" in project.call("pytest", "-q", expect=1).stdout
