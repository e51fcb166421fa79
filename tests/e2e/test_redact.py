"""`dcrawl redact` leaves no trace, lasts, and can be killed."""

import gzip
import random

import pytest
from support.archives import common_crawl, record, wayback
from support.crash_points import dies_at_change
from support.over_time import serving, tagged, traces
from support.pages import html, page, words
from support.project import Project, api, site, target_of
from support.services import rss
from support.web import Answer, as_json, moved, text_file

import dcrawl

NAME = "Zyzzyva"
KEY = {"DCRAWL_LEDGER_KEY": "a key"}


def notice(version):
    text = f"{NAME} was named in version {version}. {words('notice')}"
    return tagged(page(f"About {NAME}", text=text, body=f"<b>{NAME}</b>"))


def redact(project, url, **options):
    return project.ask("redact", url, "--reason", "court order", **options)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Signed. /notice was reached by a redirect, changed, was unchanged, and then gave an error that quotes it."""
    project = Project(tmp_path_factory.mktemp("redact") / "project")
    project.env |= KEY
    routes = {"/": page("Home", "/before", "/short", "/after"), "/short": moved("/notice")}
    with serving({**routes, "*": lambda visit: page(visit.path)}) as project.server:
        source = site(project.server.url + "/", fields={"name": "b, title"}, key="name")
        project.write(source, politeness={"retries": 0})
        for answer in (notice(1), notice(2), notice(2), text_file(f"{NAME} has complained", 403)):
            project.server.routes["/notice"] = answer
            project.run()
            project.first = getattr(project, "first", None) or project.copy("first")
        project.server.routes["/notice"] = notice(3)
        yield project


def test_every_version_goes_from_every_file_and_is_never_fetched_again(collection):
    project, server = collection.copy("whole"), collection.server
    held = {name.split("/")[0] for name in traces(project.out, NAME)}
    assert held >= {"warc", "documents", "records", "ledger", "ledger.csv", "runs", "state"}
    others = [row for row in project.rows("documents") if "/notice" not in row["url"]]
    printed = project.dcrawl("redact", project.out, server.url + "/short#top", "--reason", "court order").stdout
    assert f"Redacted {server.url}/notice, {server.url}/short, which had 4 rows" in printed
    assert traces(project.out, NAME) == [] and traces(project.out, words("notice")[:20]) == []
    assert project.rows("documents") == others
    assert project.verify()["checked"]["signatures"] == 6
    project.call("warcio", "check", *project.out.glob("warc/*"))
    assert "court order" in project.dcrawl("why", project.out, server.url + "/notice").stdout
    assert project.ask("status")["state"] == "idle"

    server.visits.clear()
    server.routes["/before"] = page("/before", "/notice?utm_source=x")
    project.run()
    assert sorted(server.paths) == ["/", "/after", "/before"]
    assert [row["reason"] for row in project.rows("urls") if row["pass"] == 5].count("redacted") == 2
    project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    project.dcrawl("export", project.out, "--format", "package", "-o", "package")
    assert (
        traces(project.folder, NAME) == []
        and "1 URL was redacted" in (project.folder / "package/README.md").read_text()
    )


def test_it_is_refused_without_the_key_a_reason_or_an_address_or_on_an_altered_file(collection):
    project, url = collection.copy("refused"), collection.server.url + "/notice"

    def files():
        return {path: digest for path, (digest, _) in project.fingerprint().items() if path.parent.name != "state"}

    before = files()
    for key in ("", "another key"):
        done = project.dcrawl(
            "redact", project.out, url, "--reason=x", env=project.env | dict.fromkeys(KEY, key), expect=2
        )
        assert "DCRAWL_LEDGER_KEY" in done.stderr
    project.dcrawl("redact", project.out, url, "--reason= ", expect=2)
    project.dcrawl("redact", project.out, "no such thing", "--reason=x", expect=2)
    assert files() == before
    altered = min(project.out.glob("warc/*"))
    altered.write_bytes(altered.read_bytes() + record("http://example.test/", "2020-01-01", "Planted"))
    assert "has changed" in project.dcrawl("redact", project.out, url, "--reason=x", expect=1).stderr
    assert project.ask("verify", expect=1)["problems"] == [
        f"warc/{altered.name} has changed since its run was sealed"
    ], "no redaction was begun"


def test_a_kill_at_any_step_is_finished_by_the_next_command(collection):
    url = collection.server.url + "/notice"
    whole = collection.first.copy("unbroken")
    redact(whole, url)
    tables = {name: getattr(dcrawl.open(whole.out), name)() for name in ("documents", "ledger", "blockers")}

    def killed_at(step, name):
        project = collection.first.copy(name)
        return dies_at_change(step, project, "redact", project.out, url, "--reason=test") and project

    step = 0
    while project := killed_at(step := step + 1, f"killed-{step}"):
        redact(project, url)
        assert traces(project.out, NAME) == [], step
        project.verify()
        assert all(getattr(dcrawl.open(project.out), name)().equals(rows) for name, rows in tables.items()), step
    assert step > 15

    project = killed_at(8, "half")
    assert traces(project.out, NAME)
    assert "redaction was stopped" in project.ask("verify", expect=1)["problems"][0]
    assert "was stopped" in project.dcrawl("export", project.out, "--format=wacz", "-o", "x.wacz", expect=1).stderr
    project.run("-o", project.out)
    assert traces(project.out, NAME) == []
    project.verify()


def test_a_stopped_run_is_sealed_first_and_a_large_reply_leaves_its_neighbours_readable(serve, project):
    others = [f"/{n}" for n in range(30)]
    noise = random.Random(1).randbytes(3_000_000).hex()
    large = Answer(
        gzip.compress(html(NAME, *others, head=f"<!-- {noise} -->").encode()), headers={"Content-Encoding": "gzip"}
    )
    server = serve({"/": page("Home", "/large"), "/large": large, "*": lambda visit: page(visit.path)})
    project.write(site(server.url + "/"), checkpoint={"items": 1}, politeness={"delay": 0.05})
    project.stop_when(lambda: len(server.pages) > 5)
    assert traces(project.out / "state", NAME)
    assert redact(project, server.url + "/large")["rows"] == 1
    assert traces(project.out, NAME) == [] and project.archived("response", "/large") == []
    project.run()
    assert sorted(project.by_path("documents")) == sorted(["/", *others]) and server.paths.count("/large") == 1
    project.verify()


def test_what_may_hold_the_content_under_another_url_is_named_and_kept(serve, project):
    text = f"{NAME} {words('twin', 400)}"
    server = serve({"/": page("Home", "/a", "/same", "/near", "/old"), "/old": moved("/a")})
    url = server.url + "/a"
    server.routes |= {
        "/a": page("A", text=text),
        "/same": page("B", text=text),
        "/near": page("C", text=text + " More."),
    }
    server.routes |= {
        "/feed": rss({"title": NAME, "link": url}),
        "/items": as_json({"items": [{"id": 1, "at": url + "b"}]}),
    }
    project.write(
        site(server.url + "/"), {"kind": "feed", "urls": [server.url + "/feed"]}, api(server.url + "/items")
    ).run()
    assert redact(project, server.url + "/old")["kept"] == {url: "is where it redirected"}
    kept = redact(project, url)["kept"]
    assert {target_of(other): tie for other, tie in kept.items()} == {
        "/same": "has the same text",
        "/near": "has nearly the same text",
        "/feed": "gave a record of records/s1 that names it",
    }
    assert sorted(dcrawl.open(project.out).documents(duplicates=True).title) == ["B", "C", "Home"]
    assert "B" in set(dcrawl.open(project.out).documents().title), "it no longer repeats anything"
    for other in kept:
        redact(project, other)
    assert traces(project.out, NAME) == []
    project.verify()


def test_a_record_that_moved_to_another_page_loses_only_what_the_redacted_page_said(serve, project):
    server = serve({"/a": as_json({"items": [{"id": 1, "name": NAME}]})})
    project.write(api(server.url + "/{{value}}", each={"values": ["a"]})).run()
    server.routes["/b"] = as_json({"items": [{"id": 1, "name": "Withheld"}]})
    project.write(api(server.url + "/{{value}}", each={"values": ["b"]})).run()
    assert "report.html" in traces(project.out, NAME)
    redact(project, server.url + "/a")
    assert traces(project.out, NAME) == [] and list(dcrawl.open(project.out).records().name) == ["Withheld"]


def test_copies_from_web_archives_go_too(serve, project):
    url, other = "http://dead.example/a", "http://dead.example/b"
    captures = serve(wayback({("20190101000000", url): NAME, ("20190101000000", other): "B"}))
    crawl = serve(common_crawl({"CC-MAIN-2020": [[(url, "2020-02-02", NAME), (other, "2020-02-02", "B")]]}))
    (project.folder / "old.warc.gz").write_bytes(record(url, "2018-01-01", NAME) + record(other, "2018-01-01", "B"))
    shared = {"kind": "archive", "match": "dead.example/*"}
    project.write(
        {**shared, "provider": "wayback", "base_url": captures.url},
        {**shared, "provider": "commoncrawl", "base_url": crawl.url},
        {**shared, "provider": "files", "paths": ["old.warc.gz"]},
    ).run()
    assert redact(project, url)["rows"] == 3
    [part] = project.archived("response", "/data.warc.gz")  # Common Crawl's reply is itself a gzipped record.
    assert other.encode() in gzip.decompress(part["block"].partition(b"\r\n\r\n")[2])
    project.run()
    assert traces(project.out, NAME) == [] and [row["title"] for row in project.rows("documents")] == ["B"] * 3
    project.verify()


def test_the_data_that_a_rendered_page_fetched_goes_with_it(chromium, serve, project):
    script = 'fetch("/text" + location.search).then(r => r.json()).then(text => root.innerHTML = `<p>${text}</p>`)'
    routes = {
        "/app": Answer('<title>App</title><div id="root"></div><script src="/app.js"></script>'),
        "/app.js": Answer(script, content_type="text/javascript"),
        "/text?a": as_json(f"{NAME} {words('a')}"),
        "/text?b": as_json(words("b")),
    }
    server = serve(routes)
    project.write(site(server.url + "/app?a", server.url + "/app?b")).run()
    assert NAME in project.by_path("documents", "text")["/app?a"]
    redact(project, server.url + "/app?a")
    assert traces(project.out, NAME) == []
    assert project.archived("response", "/text?b") and project.archived("response", "/app.js")
    project.verify()
