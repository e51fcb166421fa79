"""A recovery that is killed is finished by the next."""

import json
from itertools import count

import pytest
from support import crash_points
from support.damage import cut, parts, remove, rows
from support.in_process import InProcessProject
from support.pages import branching
from support.project import Project, site


@pytest.mark.parametrize("has_state", [True, False])
def test_killed_at_one_step_after_another(has_state, tmp_path, serve):
    server = serve(branching(3))
    whole = InProcessProject(tmp_path / "whole").write(site(server.url + "/0"))
    whole.env["DCRAWL_LEDGER_KEY"] = "a key"
    whole.run()
    for path in ("/absent", "/2"):
        whole.dcrawl("redact", whole.out, server.url + path, "--reason", "asked")
    wanted = [rows(whole, table) for table in ("documents", "ledger")]
    cut(parts(whole, "documents")[0])
    remove(sorted(whole.out.glob("runs/*/manifest.json"))[1])
    if not has_state:
        remove(whole.out / "state")
    for step in count(1 + has_state, 3):
        project = whole.copy(f"step-{step}")
        killer = Project(project.folder)
        killer.env = project.env
        if not crash_points.dies_at_change(step, killer, "recover", project.file):
            break
        report = json.loads(project.dcrawl("recover", project.file, "--json").stdout)
        assert report["lost"] == [] and [rows(project, table) for table in ("documents", "ledger")] == wanted
        assert project.verify()["checked"]["runs"] == 4 and not list(project.out.glob("state/*/*"))
        assert len(list(project.out.glob("set-aside/*"))) == 1
    assert step > 10
