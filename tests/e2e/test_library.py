"""`dcrawl.run`, and `dcrawl.open` beside a run."""

import asyncio
import json
import re
import shutil
import signal

import pytest
from support.pages import page
from support.project import BIN, PATIENCE, ROOT, api, site, wait_until
from support.services import items
from support.shop import FIXTURES
from support.web import after, as_json

import dcrawl


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def with_pipeline(project, server, statement):
    code = f"import os\nclass Own:\n    def process_item(self, item):\n        {statement}\n        return item\n"
    (project.folder / "own.py").write_text(code)
    return project.write(site(server.url + "/"), settings={"ITEM_PIPELINES": {"own.Own": 50}})


def test_each_run_inside_an_event_loop_gives_its_outcome_counts_and_folder(serve, project, capfd):
    server = serve({"/": page("Home", "/first"), "/first": page("First"), "/items": as_json({"items": items(3)})})
    project.write(site(server.url + "/"), api(server.url + "/items"))

    async def notebook():
        first = dcrawl.run(project.file)
        server.routes["/first"] = page("First again")
        return first, dcrawl.run(str(project.file))

    first, second = asyncio.run(notebook())
    assert (first.outcome, first.counts["documents"], first.counts["records"]) == ("complete", 2, 3)
    assert (second.outcome, second.counts["documents"], second.counts["records"]) == ("complete", 1, 0)
    assert second.output == project.out and second.run_id == project.last_run.name
    assert capfd.readouterr() == ("", "")


def test_a_bad_job_raises_value_error(project):
    with pytest.raises(ValueError, match='did you mean "max_depth"'):
        dcrawl.run(project.write(site("http://127.0.0.1/", max_dept=1)).file)


def test_nothing_that_a_pipeline_prints_passes_for_the_result(serve, project, capfd):
    forged = json.dumps({"output": ".", "outcome": "failed", "reason": "", "run_id": "", "counts": {}}, indent=1)
    with_pipeline(project, serve({"/": page("Home")}), f"import atexit; atexit.register(print, {forged!r})")
    assert dcrawl.run(project.file).outcome == "complete" and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("status", [0, 2])
def test_a_pipeline_that_ends_the_process_raises_runtime_error_with_its_last_words(serve, project, status):
    with_pipeline(project, serve({"/": page("Home")}), f"os.write(2, b'No luck'); os._exit({status})")
    with pytest.raises(RuntimeError, match=rf"no result \(exit status {status}\):\nNo luck"):
        dcrawl.run(project.file)


def test_an_interrupt_stops_the_run_in_good_order_and_then_reaches_the_caller(serve, project):
    server = serve({"/": page("Home", "/slow"), "/slow": after(60, None)})
    project.write(site(server.url + "/"), politeness={"timeout": 60})
    script = "import dcrawl\ntry: dcrawl.run('job.yaml')\nexcept KeyboardInterrupt: raise SystemExit(7)"
    with project.running(BIN / "python", "-c", script) as caller:
        wait_until(lambda: "/slow" in server.paths)
        caller.send_signal(signal.SIGINT)
        assert caller.wait(PATIENCE) == 7
        status = project.ask("status")
    assert status["state"] == "resumable" and "a signal stopped the run" in status["reason"]


def test_a_folder_in_use_can_be_read_and_exported_but_not_run_or_redacted(serve, project):
    server = serve({"/": page("Home", "/slow"), "/slow": after(60, None)})
    with project.write(site(server.url + "/"), politeness={"timeout": 60}).running():
        wait_until(lambda: "/slow" in server.paths)
        assert dcrawl.open(project.out).documents().empty
        assert "is going" in project.dcrawl("export", project.out, "--format=wacz", "-o", "x.wacz").stderr
        assert "another run" in project.dcrawl("redact", project.out, server.url, "--reason=x", expect=1).stderr
        with pytest.raises(RuntimeError, match="another run"):
            dcrawl.run(project.file)


def test_the_manuals_examples_of_reading_run(project):
    shutil.copytree(FIXTURES / "format-1", project.folder / "out/shop")
    _, *examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert "http://shop.example.test/lamp" in project.call("python", "-c", "\n".join(examples)).stdout
