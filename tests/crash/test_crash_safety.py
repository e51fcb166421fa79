"""Whatever stops a run, the same command finishes it with nothing lost and nothing doubled."""

import json
import os
import random
import resource
import signal
import time
from collections import Counter

import pytest
from support.crash_points import until
from support.pages import branching, page, urlset, words
from support.project import BIN, PATIENCE, ROOT, Project, children_of, is_alive, site, wait_until
from support.web import Answer, Site, after, gaps, in_turn, moved, text_file

from dcrawl.audit.verifying.verify import verify
from dcrawl.store.folder import Folder

NEVER = "never"
SHARES = 6


def content(project):
    """All that must be the same as in an unbroken run."""
    documents = project.rows("documents")
    return {
        "documents": sorted((row["url"], row["doc_id"], row["content_hash"], row["version"]) for row in documents),
        "duplicates": sum(bool(row["duplicate_of"]) for row in documents),
        "records": sorted((row["key"], row["data"], row["version"]) for row in project.rows("records/s0")),
        "urls": sorted((row["url"], row["outcome"], row["reason"], row["pass"]) for row in project.rows("urls")),
        "blockers": sorted((row["url"], row["type"]) for row in project.rows("blockers")),
        "ledger": Counter(row["row_table"] for row in project.rows("ledger")),
        "claim_ids": len({row["claim_id"] for row in project.rows("ledger")}),
        "csv_lines": (project.out / "ledger.csv").read_bytes().count(b"\r\n"),
        "counts": {name: count for name, count in project.run_json["counts"].items() if name != "requests"},
        "runs": len(list((project.out / "runs").iterdir())),
    }


def run_until(project, step):
    return until(project, step, "run", project.file)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A small crawl with some of everything, and what it holds when nothing goes wrong."""
    twin = words("twin")
    routes = {
        **branching(7),
        "/": page("Home", "/0", "/a", "/b", "/old", "/missing", "/no", "http://127.0.0.9/away"),
        "/a": page("Twin", text=twin),
        "/b": page("Twin", text=twin),
        "/old": moved("/new"),
        "/new": page("New"),
        "/robots.txt": text_file("User-agent: *\nDisallow: /no"),
        "/map.xml": Answer(urlset("/mapped")),
        "/mapped": page("Mapped"),
    }
    server = Site("127.0.0.1", routes)
    source = site(server.url + "/", sitemaps=[server.url + "/map.xml"], fields={"heading": "title"})
    fresh = Project(tmp_path_factory.mktemp("unbroken") / "fresh").write(source, checkpoint={"items": 3})
    whole = fresh.copy("whole")
    status, steps = run_until(whole, NEVER)
    assert status == 0
    expected = content(whole)
    assert len(expected["documents"]) == len(expected["records"]) == 12 and expected["duplicates"] == 1
    assert len(Folder(whole.out).parts("ledger", whole.run_json["run_id"])) > 1
    yield fresh, expected, steps
    server.close()


def finish(project, expected):
    for table in project.out.glob("*/0-empty.parquet"):  # Tables can be read at any moment, even now.
        project.rows(table.parent.name)
    assert run_until(project, NEVER)[0] == 0
    assert content(project) == expected
    result = verify(Folder(project.out), key=None)
    assert result.problems == result.not_checked == []
    assert not list((project.out / "state" / "staging").iterdir())


def one_of_each(steps):
    """A step for each place in the code that makes something durable: the one in the middle of the run."""
    places = Counter(step.rpartition(" ")[0] for step in steps)
    # The reports are all written by one routine, whose rename is its only step that a reader can see.
    places = {place: n for place, n in places.items() if not place.startswith("reporting") or " replace " in place}
    return [f"{place} {(count + 1) // 2}" for place, count in places.items()]


@pytest.mark.parametrize("share", range(SHARES))
def test_a_kill_at_each_step_loses_and_doubles_nothing(unbroken, share):
    fresh, expected, steps = unbroken
    chosen = sorted(one_of_each(steps))
    assert {step.split()[0] for step in chosen} >= {"archiving", "checkpoint", "publishing", "reporting", "sealing"}
    for number, step in list(enumerate(chosen))[share::SHARES]:
        project = fresh.copy(f"step-{number}")
        assert run_until(project, step)[0] == -signal.SIGKILL, step
        finish(project, expected)


@pytest.mark.parametrize(
    ("first", "repair"),
    [("archiving write * 1", "truncate"), ("publishing replace * 1", "replace"), ("publishing commit * 1", "unlink")],
    ids=["torn WARC", "part recorded but not moved", "part not recorded"],
)
def test_a_kill_at_each_step_of_recovery_loses_and_doubles_nothing(unbroken, first, repair):
    fresh, expected, _ = unbroken
    crashed = fresh.copy(f"crashed-{repair}")
    assert run_until(crashed, first)[0] == -signal.SIGKILL
    recovery = [step for step in run_until(crashed.copy(f"whole-{repair}"), NEVER)[1] if step.startswith("recovery")]
    assert any(f" {repair} " in step for step in recovery)
    for number, step in enumerate(one_of_each(recovery)):
        project = crashed.copy(f"crashed-{repair}-{number}")
        assert run_until(project, step)[0] == -signal.SIGKILL, step
        finish(project, expected)


def test_kills_at_random_moments_lose_and_double_nothing(serve, project):
    server, rng = serve(branching(400)), random.Random(1)
    # Without a checkpoint between the kills, one request may be in flight at four of them, and is then blamed.
    keys = {"politeness": {"concurrency_per_host": 4}, "checkpoint": {"items": 10}, "workers": 2}
    project.write(site(server.url + "/0", fields={"heading": "title"}), **keys)
    for _ in range(5):
        enough = len(server.visits) + rng.randrange(20, 70)
        project.stop_when(lambda enough=enough: len(server.visits) >= enough)
    project.run()
    assert project.fates() == dict.fromkeys(server.routes, "fetched")
    assert len(project.by_path("documents")) == len(project.rows("records/s0")) == 400
    assert len({row["claim_id"] for row in project.rows("ledger")}) == len(project.rows("ledger")) == 800
    assert project.run_json["resumes"] == 5 and len(list((project.out / "runs").iterdir())) == 1
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()


def test_a_resumed_run_has_what_was_left_of_its_limit(serve, project):
    server = serve(branching(100))
    project.write(site(server.url + "/0", max_pages=30), checkpoint={"items": 2}, politeness={"delay": 0.03})
    project.stop_when(lambda: len(server.pages) >= 20)
    project.run(expect=3)
    assert len(project.by_path("documents")) == 30


def test_a_signal_abandons_a_hanging_request_and_the_same_run_resumes(serve, project):
    hang = after(100, None)
    first_hangs = in_turn(hang, lambda visit: page("Late"))
    server = serve({"/": page("Home", "/slow"), "/slow": lambda visit: first_hangs(visit)(visit)})
    project.write(site(server.url + "/"), politeness={"timeout": 100})
    assert project.stop_when(lambda: "/slow" in server.paths, signal.SIGINT) == 3
    stopped = project.run_json
    assert "signal" in stopped["reason"] and stopped["counts"]["pending"] == 1
    assert project.fates() == {"/": "fetched"} and project.ask("status")["state"] == "resumable"
    assert "not sealed" in project.verify()["not_checked"][0]
    project.run()
    assert project.run_json["run_id"] == stopped["run_id"]
    assert project.by_path("urls", "attempts") == {"/": 1, "/slow": 1}
    project.verify()


def test_scrapy_crawl_stops_on_a_signal_and_dcrawl_run_resumes_it(serve, project):
    server = serve(branching(30))
    project.write(site(server.url + "/0"), politeness={"delay": 0.05})
    command = (BIN / "scrapy", "crawl", "site", "-a", f"config={project.file}")
    assert project.stop_when(lambda: len(server.pages) >= 6, signal.SIGTERM, *command, cwd=ROOT) == 3
    project.run()
    assert sorted(server.paths) == sorted(project.by_path("documents")) == sorted(server.routes)
    assert project.run_json["resumes"] == 1


@pytest.mark.parametrize("filler", ["warc", "database"])
def test_a_failed_write_fails_the_run_and_the_next_one_resumes(serve, project, filler):
    """Random bytes fill the WARC first, and repeated text the database."""
    rng = random.Random(1)
    padding = {"warc": lambda: f"<!-- {rng.randbytes(40_000).hex()} -->", "database": lambda: "<p>" + "again " * 9000}
    routes = branching(60)
    for answer in routes.values():
        answer.body = answer.body.replace("</main>", padding[filler]() + "</main>")
    server = serve(routes)
    project.write(site(server.url + "/0"), checkpoint={"items": 5})
    failed = project.run(expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000,) * 2))
    assert "cannot" in failed.stderr and "resumes from its last checkpoint" in failed.stderr
    assert project.run_json["outcome"] == "failed" and 0 < project.run_json["counts"]["documents"] < 60
    project.run()
    assert project.fates() == dict.fromkeys(routes, "fetched") and len(project.by_path("documents")) == 60
    project.verify()


def test_a_request_that_kills_the_process_is_tried_alone_and_then_blocked(serve, project):
    runs = []

    def fatal(visit):
        time.sleep(0.1)
        os.killpg(runs[-1].pid, signal.SIGKILL)

    routes = {"/": page("Home", "/fatal", "/bystander"), "/fatal": fatal, "/bystander": after(0.3, page("Bystander"))}
    server = serve(routes)
    project.write(site(server.url + "/"), politeness={"concurrency_per_host": 4}, checkpoint={"items": 1})
    for _ in range(4):
        before = len(server.pages)
        with project.running() as process:
            runs.append(process)
            assert process.wait(PATIENCE) == -signal.SIGKILL
    assert server.paths[before:] == ["/fatal"]
    project.run()
    assert project.fates() == {"/": "fetched", "/fatal": "processing_error", "/bystander": "fetched"}
    assert server.paths.count("/fatal") == 4


def test_a_delay_and_a_pause_hold_across_a_kill(serve, project):
    spaced = serve({**branching(3), "/robots.txt": text_file("User-agent: *\nCrawl-delay: 2.5\nDisallow: /.well")})
    paused = serve({"/": in_turn(Answer("Wait", 429, {"Retry-After": 7}), page("Home"))})
    project.write(site(spaced.url + "/0", paused.url + "/", max_depth=0))
    project.stop_when(lambda: spaced.pages)
    project.run()
    assert len(spaced.visits) >= 3 and min(gaps(spaced.visits)) >= 2.5
    assert min(visit.at for visit in paused.visits if visit.at > paused.pages[0].at) - paused.pages[0].at >= 7


def test_a_second_run_is_refused_while_readers_work_and_write_nothing(serve, project):
    server = serve({"/": page("Home", "/slow", "http://127.0.0.9/away"), "/slow": after(100, None)})
    project.write(site(server.url + "/"), politeness={"timeout": 100}, checkpoint={"items": 1})
    with project.running() as process:
        wait_until(lambda: "/slow" in server.paths)
        refusal = project.run(expect=1).stderr
        assert "another run" in refusal and str(process.pid) in refusal
        status = project.ask("status")
        assert status["state"] == "running" and (status["counts"]["documents"], status["counts"]["pending"]) == (1, 1)
        assert project.ask("why", server.url)["outcome"] == "fetched"
        project.verify()
    before = project.fingerprint()
    assert project.ask("status")["state"] == "resumable"
    assert project.ask("why", server.url + "/slow")["outcome"] == "pending"
    assert project.ask("why", "http://127.0.0.9/away")["reason"] == "off_site"
    project.verify()
    assert project.fingerprint() == before


def test_extraction_processes_end_with_the_crawl_process(serve, project):
    server = serve({"/": page("Home", "/slow"), "/slow": after(100, None)})
    with project.write(site(server.url + "/")).running() as process:
        wait_until(lambda: "/slow" in server.paths)
        [worker] = children_of(process.pid)
        process.kill()
        wait_until(lambda: not is_alive(worker))


def test_a_crashed_folder_can_be_moved_and_resumed(serve, project):
    server = serve(branching(80))
    project.write(site(server.url + "/0"), checkpoint={"items": 5}, politeness={"delay": 0.01})
    project.stop_when(lambda: len(server.pages) >= 40)
    elsewhere = project.copy("with spaces & ünïcode?")
    (elsewhere.out / "state" / "state.sqlite-shm").unlink()  # Backup tools often leave it out.
    assert elsewhere.ask("status")["counts"]["documents"] > 0
    elsewhere.run()
    assert len(elsewhere.by_path("documents")) == 80
    elsewhere.verify()


def test_restart_seals_the_stopped_run_and_keeps_its_rows(serve, project):
    server = serve(branching(60))
    project.write(site(server.url + "/0"), checkpoint={"items": 1}, politeness={"delay": 0.02})
    project.stop_when(lambda: len(server.pages) >= 25)
    project.run("--restart")
    first, second = (json.loads(path.read_text()) for path in sorted(project.out.glob("runs/*/run.json")))
    assert (first["outcome"], second["outcome"]) == ("partial", "complete")
    assert second["counts"]["unchanged"] == first["counts"]["documents"] > 0
    assert len(project.by_path("documents")) == 60 and project.verify()["checked"]["runs"] == 2
