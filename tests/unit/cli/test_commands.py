"""The commands, called in this process."""

import json
import re

import pytest
from support.demo_site import CommandLine
from support.pages import page
from support.project import ROOT, site

from dcrawl.api import inspecting
from dcrawl.cli.main import COMMANDS


@pytest.fixture
def cli(project, capsys, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.delenv("DCRAWL_LEDGER_KEY", raising=False)
    return CommandLine(project, capsys)


@pytest.mark.parametrize("example", ["site", "listing", "sitemap"])
def test_each_site_example_is_valid_and_collects(serve, cli, example):
    project = cli.project
    product = '<div class="product"><h2>Oar</h2><a href="/oar"></a><i class="price">$9.50</i></div>'
    server = serve({"/": page("Home"), "/products": page("Products", body=product)})
    cli.call("init", example)
    assert "already exists" in cli.call("init", example, expect=2).err
    text = project.file.read_text().replace("http://localhost:8000", server.url)
    project.file.write_text(
        text.replace("delay: 1.0", "delay: 0") + "politeness: {delay: 0}\n" * ("politeness" not in text)
    )
    assert "is valid" in cli.call("check", "job.yaml").out and server.visits == []
    counts = json.loads(cli.call("run", project.file, "--json").out)["counts"]
    assert (counts["documents"], counts["records"]) == (1, example == "listing")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "jbo.yaml"], "no such job file"),
        (["run", "job.yaml", "http://127.0.0.1/"], "one job file, or one or more URLs"),
        (["run", "ftp://127.0.0.1/"], "not an http or https address"),
        (["run", "job.yaml", "--source", "s1"], "choose from s0"),
        (["status", "job.yaml"], "not the job file"),
        (["verify", "nowhere"], "does not exist"),
        (["init", "mine.yaml"], "write -o mine.yaml"),
    ],
)
def test_a_bad_argument_exits_2_and_says_what_to_do(cli, arguments, message):
    project = cli.project
    project.write(site("http://127.0.0.1:9/"))
    assert message in cli.call(*arguments, expect=2).err and not project.out.exists()


def test_an_output_that_cannot_be_written_exits_1(cli):
    project = cli.project
    assert (
        "cannot write to"
        in cli.call("run", project.write(site("http://127.0.0.1:9/"), output="job.yaml/out").file, expect=1).err
    )


@pytest.mark.parametrize("when", ["", "6", "0s", "61 * * * *", "0 0 30 2 *"])
def test_a_bad_schedule_exits_2_before_any_request(serve, cli, when):
    project = cli.project
    server = serve({})
    message = cli.call("run", project.write(site(server.url)).file, "--every", when, expect=2).err
    assert "an interval such as 30m" in message and f'not "{when}"' in message and not server.visits


def test_every_file_of_commands_is_a_command_that_help_lists(cli):
    assert {path.stem.replace("_", "-") for path in ROOT.glob("dcrawl/cli/commands/**/[!_]*.py")} == set(COMMANDS)
    assert re.findall(r"(?m)^    ([\w-]+)\s", cli.call(expect=2).err) == COMMANDS


def test_status_shows_what_a_run_is_doing_now(demo_cli, monkeypatch):
    now = {"source": "s0", "done": 1200, "pending": 30, "blocked": 2, "rate": 12.34, "stopping": False}
    now |= {"hosts_put_off": 1, "hosts_waiting": 5, "longest_waits": [{"host": "a.example", "seconds": 90}]}
    facts = inspecting.status(demo_cli.out) | {"state": "running", "outcome": None, "reason": None, "progress": now}
    monkeypatch.setattr(inspecting, "status", lambda root: facts)
    shown = demo_cli.call("status", demo_cli.out).out
    assert ": going\n" in shown and "  Collecting s0: 1,200 done, 30 pending, 2 blocked, 12.3 URLs a second\n" in shown
    assert "    1 host put off; 5 hosts waiting: a.example 1 min 30 s\n" in shown
