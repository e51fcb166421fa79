"""What only whole processes can show of claims, plans and search."""

import re
import signal
from importlib.util import find_spec

from pypdf import PdfReader
from support.crash_points import until
from support.demo_site import RESEARCH
from support.pages import page
from support.project import BIN, ROOT, need, site


def test_the_next_run_finishes_a_claim_that_was_killed(demo_cli):
    arguments = ("claim", demo_cli.out, "x", "--doc", demo_cli.doc("/pilot"), "--quote", "the ferry runs")
    assert until(demo_cli.project, "publishing replace *", *arguments)[0] == -signal.SIGKILL
    assert demo_cli.claimed == []
    demo_cli.project.run("--source", "s1")
    assert demo_cli.json("verify")["checked"]["runs"] == 3 and len(demo_cli.claimed) == 1


def test_the_manuals_example_runs_as_written(demo_cli):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "evidence.md").read_text(), re.DOTALL)[1]
    demo_cli.project.env["PATH"] = f"{BIN}:{demo_cli.project.env['PATH']}"
    demo_cli.edit_job(lambda job: job.pop("research"))  # as in the demo's own job
    printed = demo_cli.project.call("/bin/sh", "-ec", script.replace("out/demo", "out")).stdout
    assert "Complete: every statement" in printed and "Terns return to the shingle spit. (2026" in printed


def test_a_real_model_finds_by_meaning_and_across_languages(demo_cli):
    need(find_spec("sentence_transformers"), "the extra `semantic`")
    for query, wanted in (("seabirds hatching eggs", "/notices/terns"), ("Fahrplan der Fähre", "/notices/ferry")):
        assert demo_cli.found(query) == []
        assert demo_cli.found(query, "--semantic")[0].startswith(wanted)
    assert "Embedding" not in demo_cli.call("search", demo_cli.out, "boats", "--semantic").err
    assert (
        "cannot be loaded"
        in demo_cli.call("search", demo_cli.out, "x", "--semantic", "--model", demo_cli.out, expect=1).err
    )


def test_scrapy_crawl_fetches_nothing_before_approval(project, serve):
    server = serve({"/": page("Home")})
    project.write(site(server.url), research=RESEARCH)
    assert (
        "nobody has approved it"
        in project.call("scrapy", "crawl", "site", "-a", f"config={project.file}", cwd=ROOT, expect=2).stderr
    )
    assert server.visits == [] and not project.out.exists()


def test_a_pdf_has_the_report_and_its_making_asks_for_nothing(study, chromium, serve, monkeypatch):
    server = serve({})
    study.cover()
    hostile = f'<img src="{server.url}/a"> ![b]({server.url}/b)'
    made = study.report(
        f"It opened in 1887 {hostile} [1].\n\n| Event | Year |\n|-|-|\n| Finished | 1887 [2] |", "--pdf"
    )
    text = " ".join(" ".join(page.extract_text() for page in PdfReader(made["pdf"]).pages).split())
    assert "<img src=" in text and "1887 [2]" in text and server.visits == []
    monkeypatch.setenv("DCRAWL_CHROMIUM", str(study.home / "absent"))
    assert "no PDF was written" in study.call("report", study.out, "--pdf", expect=1).err
