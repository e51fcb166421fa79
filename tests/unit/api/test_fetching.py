"""`dcrawl fetch`: one page into a collection, whose own job is left as it stands."""

import json
import os
import signal

import pytest
from support.pages import page, words
from support.project import site
from support.web import Answer, gaps, moved, text_file

from dcrawl.demo.files import pdf

PLAN = {"question": "When did the viaduct open?", "sub_questions": [{"id": "when", "question": "When?"}]}
FACT = "The viaduct was opened to trains in June 1887."


@pytest.fixture
def fetch(project, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    def call(url, *options, into="out", expect=0, allowed="127.0.0.1", delay=0):
        given = ["--delay", delay, *["--allow-private", allowed] * bool(allowed), *options]
        done = project.dcrawl("fetch", into, url, "--json", *given, expect=expect)
        return json.loads(done.stdout) if done.stdout else done.stderr

    return call


def test_a_page_is_given_in_slices_and_can_be_quoted_and_proved(serve, project, fetch):
    web = serve(
        {"/old": moved("/a"), "/a": page("A", "/b", text=f"{words(1)} {FACT}", body="<h2>Cost</h2><p>High.</p>")}
    )
    first = fetch(web.url + "/old", "--length", 500)
    rest = project.ask("show", first["doc_id"], "--markdown", "--offset", first["next_offset"])
    assert (first["url"], first["outcome"], len(first["text"])) == (web.url + "/a", "fetched", 500)
    assert "untrusted" in first["notice"] and rest["text"].endswith("## Cost\n\nHigh.") and FACT in rest["text"]
    assert project.ask("show", first["doc_id"], "--links")["text"] == f"{web.url}/b go\n"
    project.dcrawl("claim", "out", "It opened in 1887.", "--doc", first["doc_id"], "--quote", FACT)
    project.verify()
    assert web.paths == ["/old", "/a"] and project.ask("status")["state"] == "idle"


def test_each_fetch_asks_only_for_its_own_page_and_a_change_is_a_new_version(serve, project, fetch):
    web = serve({"/a": page("A", "/b"), "/b.pdf": Answer(pdf("Bylaws", FACT), content_type="application/pdf")})
    first = fetch(web.url + "/a")
    assert FACT in fetch(web.url + "/b.pdf")["text"]
    again = fetch(web.url + "/a")
    web.routes["/a"] = page("A", text=words("new"))
    changed = fetch(web.url + "/a")
    assert (again["outcome"], again["doc_id"]) == ("unchanged", first["doc_id"])
    assert changed["doc_id"] == first["doc_id"][:-1] + "2" and changed["text"] == words("new")
    assert [visit.path for visit in web.visits] == [
        "/robots.txt",
        "/.well-known/tdmrep.json",
        "/a",
        "/b.pdf",
        "/a",
        "/a",
    ]


def test_a_wall_or_robots_txt_gives_the_blocker_and_never_an_earlier_copy(serve, fetch):
    web = serve({"/robots.txt": text_file("User-agent: *\nDisallow: /staff"), "/a": page("A"), "/in": moved("/staff")})
    fetch(web.url + "/a")
    web.routes["/a"] = Answer("Sign in", 401)
    refused, hidden = fetch(web.url + "/a", expect=1), fetch(web.url + "/in", expect=1)
    assert (refused["reason"], refused["text"]) == ("login", None) and "signed-in" in refused["advice"]
    assert (hidden["reason"], hidden["url"]) == ("robots", web.url + "/staff") and "/staff" not in web.paths


def test_a_private_host_is_asked_only_if_the_user_named_it(serve, fetch):
    near, far = serve({}), serve({"*": page("Secret")})
    near.routes["/go"] = moved(far.url + "/admin")
    for url, allowed in ((far.url, None), (far.url, near.host), (near.url + "/go", near.host)):
        told = fetch(url, allowed=allowed, expect=1)
        assert told["reason"] == "private_address" and f"--allow-private {far.host}" in told["advice"]
    assert far.visits == []
    assert fetch(near.url + "/go", allowed="127.0.0.0/30")["title"] == "Secret"


def test_a_delay_and_a_pause_hold_from_one_fetch_and_collection_to_the_next(serve, fetch):
    web = serve({"*": page("A"), "/busy": Answer("Slow down", 429, {"Retry-After": "3000"})})
    for number, into in enumerate(["out", "out", "other"]):
        fetch(f"{web.url}/{number}", into=into, delay=0.25)
    assert min(gaps(web.visits)) >= 0.24
    fetch(web.url + "/busy", expect=1)
    asked = len(web.visits)
    told = fetch(web.url + "/4", into="third", expect=1)
    assert told["outcome"] == "pending" and "left alone" in told["evidence"] and len(web.visits) == asked


def test_the_jobs_status_report_plan_and_rows_stay_as_they_were(serve, project, fetch):
    rows = "".join(f"<li class=r><b>{n}</b></li>" for n in range(3))
    web = serve({"/": page("List", body=rows), "/extra": page("Extra", text=FACT)})
    source = site(web.url + "/", rows="li.r", fields={"n": "b"}, key="n", deletions=True)
    project.write(source, research=PLAN | {"require_approval": True}, ledger_csv=False, contact="me@example.org")
    assert "needs approval" in fetch(web.url + "/extra", into="job.yaml", expect=2) and not web.visits
    project.dcrawl("plan", "job.yaml", "--approve", "Reader")
    project.run()

    def state():
        status = project.ask("status")
        kept = [status["run_id"], status["outcome"], (project.out / "report.html").read_bytes()]
        return [*kept, project.dcrawl("diff", "out", expect=None).stdout, project.rows("records/s0")]

    before, extra = state(), fetch(web.url + "/extra")
    fetch(web.url + "/", into="job.yaml")
    fetch(web.url + "/missing", expect=1)
    assert state() == before and not (project.out / "ledger.csv").exists()
    assert "me@example.org" in web.visits[-1].headers["user-agent"]
    project.dcrawl(
        "claim", "out", "It opened in 1887.", "--doc", extra["doc_id"], "--quote", FACT, "--question", "when"
    )
    project.run()
    assert project.rows("records/s0") == before[-1] and web.paths.count("/extra") == 1
    project.file.write_text(project.file.read_text().replace("When?", "Why?"))
    assert "needs approval" in fetch(web.url + "/extra", expect=2)
    project.verify()


def test_a_stopped_run_is_ended_only_when_that_is_asked_for(serve, project, fetch):
    def stop(visit):
        web.routes["/1"] = page("1", "/2")
        os.kill(os.getpid(), signal.SIGTERM)

    web = serve({"/": page("Home", "/1"), "/1": stop, "*": page("Other")})
    project.write(site(web.url + "/"), politeness={"backoff": 1}).run(expect=3)
    before = project.fingerprint()
    assert "stopped run" in fetch(web.url + "/extra", expect=2) and project.fingerprint() == before
    fetch(web.url + "/extra", "--end-stopped-run")
    project.run()
    assert sorted(project.by_path("documents")) == ["/", "/1", "/2", "/extra"] and web.paths.count("/") == 1


def test_a_plan_needs_no_sources_and_holds_even_if_it_is_written_after_the_fetch(serve, project, fetch):
    web = serve({"/": page("A", text=FACT)})
    doc = fetch(web.url)["doc_id"]
    (project.folder / "out.yaml").write_text(
        json.dumps({"name": "out", "output": "out", "research": PLAN, "sources": []})
    )
    claim = ("claim", "out", "It opened in 1887.", "--doc", doc, "--quote", FACT, "--question")
    assert "when" in project.dcrawl(*claim, "other", expect=2).stderr
    project.dcrawl(*claim, "when")
    assert "dcrawl fetch" in project.dcrawl("run", "out.yaml", expect=2).stderr
    project.dcrawl("check", "out.yaml")


def test_a_signed_collection_is_not_left_unsigned(serve, project, fetch):
    web, project.env["DCRAWL_LEDGER_KEY"] = serve({"*": page("A")}), "a key of some length"
    fetch(web.url + "/a")
    del project.env["DCRAWL_LEDGER_KEY"]
    assert "needs the same key" in fetch(web.url + "/b", expect=2) and web.paths == ["/a"]


def test_a_job_that_cannot_be_loaded_here_still_takes_pages_and_replays_as_before(serve, project, fetch):
    web = serve({"*": page("A")})
    project.env["START"] = web.url
    project.write(site("${env:START}/a")).run()
    del project.env["START"]
    fetch(web.url + "/b", into="job.yaml")
    fetch(web.url + "/c", into="job.yaml")
    project.env["START"] = web.url
    project.file.write_text(project.file.read_text().replace("s0", "renamed"))
    assert json.loads(project.dcrawl("replay", "job.yaml", "-o", "again", "--json").stdout)["passes"] == 1


def test_an_address_is_only_an_address(serve, project, fetch):
    web, project.env["HARBOUR_KEY"] = serve({"*": page("A")}), "k-5e1f09c7d3"
    fetch(web.url + "/a?k=${HARBOUR_KEY}&v={{value}}")
    assert web.pages[0].query == {"k": "${HARBOUR_KEY}", "v": "{{value}}"}
    for url in ("file:///notes.txt", "", f"http://me:pw@{web.host}:{web.port}/", web.url + "/~secret.HARBOUR_KEY~"):
        assert "address" in fetch(url, expect=2)
    assert len(web.pages) == 1
