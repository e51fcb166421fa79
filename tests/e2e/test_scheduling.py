"""Runs that repeat: `--every`, the manual's recipes for cron and systemd, and the webhook."""

import base64
import configparser
import json
import os
import shlex
import shutil
import signal
import threading
from datetime import datetime
from pathlib import Path

import pytest
from cronsim import CronSim
from support.pages import page
from support.project import BIN, PATIENCE, api, children_of, need, site, wait_until
from support.scrapy_project import manual_blocks
from support.web import Answer, as_json, moved

SECRET = "T0-hook-4f9a71"


def posts(hook):
    return [json.loads(visit.body) for visit in hook.visits]


def installed(recipe, project):
    return recipe.replace("/srv/prices", str(project.folder)).replace("/opt/dcrawl/bin", str(BIN))


def test_a_schedule_outlives_a_killed_run_and_a_failed_one_and_a_signal_stops_it_in_good_order(serve, project):
    release = threading.Event()

    def held(visit):
        release.wait(60)

    server, hook = serve({}), serve({"*": Answer()})
    answers = iter([held, lambda _: page("One"), lambda _: Answer("No", 403), lambda _: page("Two"), held])
    server.routes["/"] = lambda visit: next(answers)(visit)
    chat = serve({"*": Answer()})
    project.write(
        site(server.url + "/"), webhook=hook.url, notify={"url": chat.url.replace("http", "json"), "on": "failed"}
    )
    log = project.folder / "log"
    command = BIN / "dcrawl", "run", project.file, "--every", "1s", "--restart"
    with log.open("w") as stderr, project.running(*command, stderr=stderr) as schedule:
        wait_until(lambda: server.pages)
        assert "another run" in project.run(expect=1).stderr and len(server.pages) == 1
        [run] = children_of(schedule.pid)
        os.kill(run, signal.SIGKILL)
        wait_until(lambda: len(server.pages) == 5)
        schedule.terminate()
        assert schedule.wait(PATIENCE) == 0
    release.set()
    told = [(post["outcome"], post["counts"]["new"], post["counts"]["changed"]) for post in posts(hook)]
    assert told[:3] == [("complete", 1, 0), ("failed", 0, 0), ("complete", 0, 1)]
    assert len(told) == 4 and "a signal stopped the run" in posts(hook)[3]["reason"]
    assert "The run died (Killed)" in posts(chat)[0]["message"] and "forbidden" in posts(chat)[1]["message"]
    printed = log.read_text()
    assert "The run died (Killed)" in printed and printed.count("Resuming run") == 1 and "Traceback" not in printed
    assert project.ask("status")["state"] == "resumable"


def test_a_cron_expression_waits_for_its_time_and_ctrl_c_ends_the_wait(serve, project):
    server = serve({"/": page("Home")})
    project.write(site(server.url + "/")).env["TZ"] = "UTC"
    log = project.folder / "log"
    for expression, runs in (("0 0 29 2 *", 0), ("* * * * * *", 1)):
        command = BIN / "dcrawl", "run", project.file, "-o", "other", "--every", expression
        with log.open("w") as stderr, project.running(*command, stderr=stderr) as schedule:
            wait_until(lambda n=runs: log.read_text().count("Next run at") > n)
            os.killpg(schedule.pid, signal.SIGINT)
            assert schedule.wait(PATIENCE) == 0
        assert runs or ("-02-29 00:00:00 UTC" in log.read_text() and not server.visits)
    assert "Complete" in log.read_text() and (project.folder / "other" / "report.html").exists()


@pytest.fixture
def nightly(serve, project):
    """A job that needs a secret, and that a limit leaves partial."""
    server = serve({"/items": lambda visit: as_json({"items": [{"id": visit.query["page"]}]})})
    paging = {"paginate": {"type": "page", "param": "page"}, "max_pages": 1}
    project.write(api(server.url + "/items", headers={"X-Key": "${KEY}"}, **paging))
    (project.folder / "secrets.env").write_text(f"KEY={SECRET}\n")
    return server


def test_the_manuals_cron_line_runs_in_crons_bare_environment(project, nightly, tmp_path):
    [line] = manual_blocks("scheduling.md", "cron")
    *times, command = line.split(maxsplit=5)
    assert next(CronSim(" ".join(times), datetime.now().astimezone())).hour == 3
    assert "%" not in command, "cron takes it for a line break"
    bare = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "LOGNAME": "dcrawl"}
    done = project.call("/bin/sh", "-c", installed(command, project), env=bare, cwd=tmp_path, expect=3)
    assert done.stdout + done.stderr == "", "cron would mail it"
    assert project.keys() == ["1"] and nightly.pages[0].headers["x-key"] == SECRET
    assert "1 record" in (project.folder / "dcrawl.log").read_text()


def test_the_manuals_service_runs_and_takes_a_partial_run_for_a_success(project, nightly):
    unit = configparser.ConfigParser()
    unit.read_string(installed(manual_blocks("scheduling.md", "ini")[0], project))
    service = unit["Service"]
    env = dict(line.split("=") for line in Path(service["EnvironmentFile"]).read_text().split())
    options = {"cwd": service["WorkingDirectory"], "env": env, "expect": int(service["SuccessExitStatus"])}
    project.call(*shlex.split(service["ExecStart"]), **options)
    assert project.keys() == ["1"] and project.run_json["outcome"] == "partial"


def test_systemd_finds_no_fault_in_the_manuals_units(project):
    analyze = need(shutil.which("systemd-analyze"), "systemd")
    units = [project.folder / "prices.service", project.folder / "prices.timer"]
    for path, text in zip(units, manual_blocks("scheduling.md", "ini"), strict=True):
        path.write_text(installed(text, project))
    done = project.call(analyze, "verify", *units)
    assert "prices" not in done.stdout + done.stderr  # It only warns of a key or value that it ignores.


def test_the_webhook_gets_the_manuals_message_and_its_address_stays_secret(serve, project):
    server, hook = serve({"/": page("Home", "/missing")}), serve({"*": Answer()})
    project.env["HOOK"] = f"http://robot:p%40ss@{hook.host}:{hook.port}/hooks/{SECRET}?room=café"
    printed = project.write(site(server.url + "/"), webhook="${HOOK}").run("--json", "-v")
    [visit], [post] = hook.visits, posts(hook)
    assert (visit.method, visit.path, visit.query) == ("POST", f"/hooks/{SECRET}", {"room": "café"})
    assert visit.headers["content-type"] == "application/json"
    assert visit.headers["authorization"] == f"Basic {base64.b64encode(b'robot:p@ss').decode()}"
    example = json.loads(manual_blocks("monitoring.md", "json")[0])
    assert post.keys() == example.keys() and post["counts"].keys() >= example["counts"].keys()
    assert post.pop("text") == "dcrawl test: complete; 1 new, 0 changed, 0 deleted, 1 blocked"
    assert post == {"name": "test", **{name: project.run_json[name] for name in post if name != "name"}}
    files = (path.read_bytes() for path in project.out.rglob("*") if path.is_file())
    assert SECRET not in printed.stdout + printed.stderr and not any(SECRET.encode() in data for data in files)


@pytest.mark.parametrize(
    ("path", "warning"),
    [("/moved", "HTTP Error 302"), ("/cut", "closed connection"), (":no-port", "not a usable http or https address")],
)
def test_a_failing_webhook_costs_only_a_warning(serve, project, path, warning):
    server, hook = serve({"/": page("Home")}), serve({"/moved": moved("/elsewhere"), "/cut": None})
    project.env["HOOK"] = f"{hook.url}{path}?key={SECRET}"
    printed = project.write(site(server.url + "/"), webhook="${HOOK}").run().stderr
    assert "the webhook was not told" in printed and warning in printed and SECRET not in printed
    assert "/elsewhere" not in hook.paths
    assert list(project.by_path("documents")) == ["/"] and (project.last_run / "manifest.json").exists()
