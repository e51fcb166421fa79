"""The skill: valid, true to the product, and installed without harm."""

import argparse
import asyncio
import json
import re

import pytest
from skills_ref import validate

from dcrawl.api.research import skill
from dcrawl.api.workspace.agent_jobs import AgentJobs
from dcrawl.api.workspace.library import entry_at
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.cli.main import _parser
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.mcp.server import DcrawlServer

HOME = skill.shipped_skill()
PAGES = {path: path.read_text() for path in sorted(HOME.rglob("*.md"))}
TEXT = "\n".join(PAGES.values())


def parsers_under(parser):
    return next((each.choices for each in parser._actions if isinstance(each, argparse._SubParsersAction)), {})


def test_the_installed_skill_passes_the_specifications_validator(project):
    project.dcrawl("skill", "install", "skills")
    assert validate(project.folder / "skills/dcrawl") == []
    assert len(list((project.folder / "skills/dcrawl").rglob("*.md"))) == len(PAGES) == 9


def test_it_is_short_and_links_to_each_playbook_and_to_nothing_outside():
    assert len(PAGES[HOME / "SKILL.md"].split()) < 800
    for path, text in PAGES.items():
        links = [link.partition("#") for link in re.findall(r"\]\(([^)]*)\)", text)]
        for file, _, heading in links:
            assert not heading or heading.replace("-", " ") in PAGES[path.parent / file].lower()
        targets = {path.parent / file for file, _, _ in links}
        assert targets == PAGES.keys() - {path} if path.name == "SKILL.md" else targets <= PAGES.keys()


def test_the_commands_flags_and_tools_that_it_names_exist(tmp_path):
    commands = parsers_under(_parser())
    used = re.findall(r"`dcrawl (\w+)([^`]*)`", TEXT)
    assert len(used) > 10
    for name, rest in used:
        assert set(re.findall(r"--[\w-]+", rest)) <= commands[name]._option_string_actions.keys(), name
    every_flag = {flag for command in commands.values() for flag in command._option_string_actions}
    assert set(re.findall(r"`(--[\w-]+)", TEXT)) <= every_flag
    offered = asyncio.run(DcrawlServer(Root(tmp_path), Permissions()).list_tools())
    tools, calls = (
        {tool.name: tool.input_schema["properties"] for tool in offered},
        re.findall(r"`(\w+)\(([^`]*)\)`", TEXT),
    )
    assert {name for name, _ in calls} == tools.keys()
    for name, arguments in calls:
        assert set(re.findall(r"\w+", arguments)) <= tools[name].keys(), name
    types = re.findall(
        r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`.*?) \|", PAGES[HOME / "references/blocked-sources.md"]))
    )
    assert len(types) > 10 and set(types) <= {*BlockerType, *SkipReason, "pending"}


@pytest.mark.parametrize("job", re.findall(r"```yaml\n(.*?)```", TEXT, re.DOTALL), ids=lambda job: job.split()[3])
def test_its_jobs_are_ones_that_an_agent_may_save(job, tmp_path):
    root = Root(tmp_path)
    outline = AgentJobs(root, Permissions()).save(entry_at(root, "study"), job).outline
    assert outline["research"] or outline["sources"]


def test_an_upgrade_replaces_what_it_installed_but_an_edit_only_by_force_and_with_a_copy(
    project, tmp_path, monkeypatch
):
    (older := tmp_path / "older").mkdir()
    for name in ("SKILL.md", "dropped.md"):
        (older / name).write_text("An earlier version.")
    with monkeypatch.context() as patch:
        patch.setattr(skill, "shipped_skill", lambda: older)
        project.dcrawl("skill", "install", "skills")
    home = project.folder / "skills/dcrawl"
    (home / "mine.md").write_text("My notes.")
    assert json.loads(project.dcrawl("skill", "install", "skills", "--json").stdout)["removed"] == ["dropped.md"]
    assert (home / "SKILL.md").read_text() == PAGES[HOME / "SKILL.md"] and (home / "mine.md").exists()
    assert "up to date" in project.dcrawl("skill", "install", "skills/dcrawl").stdout
    for round_ in (1, 2):
        (home / "SKILL.md").write_text(f"Edit {round_}.")
        assert "SKILL.md" in project.dcrawl("skill", "install", "skills", expect=1).stderr
        assert (home / "SKILL.md").read_text() == f"Edit {round_}."
        project.dcrawl("skill", "install", "skills", "--force")
    assert [path.read_text() for path in sorted(home.glob("SKILL.md.*"))] == ["Edit 1.", "Edit 2."]
