"""What only whole processes can show of claims, plans and search."""

import re
import signal
from importlib.util import find_spec

from support.demo_site import RESEARCH
from support.dying import until
from support.pages import page
from support.project import BIN, ROOT, need, site


def test_the_next_run_finishes_a_claim_that_was_killed(desk):
    arguments = ("claim", desk.out, "x", "--doc", desk.doc("/pilot"), "--quote", "the ferry runs")
    assert until(desk.project, "publishing replace *", *arguments)[0] == -signal.SIGKILL
    assert desk.claimed == []
    desk.project.run("--source", "s1")
    assert desk.json("verify")["checked"]["runs"] == 3 and len(desk.claimed) == 1


def test_the_manuals_example_runs_as_written(desk):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "evidence.md").read_text(), re.DOTALL)[1]
    desk.project.env["PATH"] = f"{BIN}:{desk.project.env['PATH']}"
    printed = desk.project.call("/bin/sh", "-ec", script.replace("out/demo", "out")).stdout
    assert "Complete: every citation" in printed and "Terns return to the shingle spit. (2026" in printed


def test_a_real_model_finds_by_meaning_and_across_languages(desk):
    need(find_spec("sentence_transformers"), "the extra `semantic`")
    for query, wanted in (("seabirds breeding", "/notices/terns"), ("Fahrplan der Fähre", "/notices/ferry")):
        assert desk.found(query) == []
        assert desk.found(query, "--semantic")[0].startswith(wanted)
    assert "Embedding" not in desk.call("search", desk.out, "boats", "--semantic").err
    assert "cannot be loaded" in desk.call("search", desk.out, "x", "--semantic", "--model", desk.out, expect=1).err


def test_scrapy_crawl_fetches_nothing_before_approval(project, serve):
    server = serve({"/": page("Home")})
    project.write(site(server.url), research=RESEARCH)
    assert (
        "nobody has approved it"
        in project.call("scrapy", "crawl", "site", "-a", f"config={project.file}", cwd=ROOT, expect=2).stderr
    )
    assert server.visits == [] and not project.out.exists()
