"""The operations, as any front end calls them: they give values, raise typed errors, and print nothing."""

import os
import pickle
import shutil

import pytest
import yaml
from support.in_process import in_this_process
from support.pages import page
from support.project import site
from support.web import Answer

from dcrawl.api import collecting, drafting, inspecting, jobs
from dcrawl.api.collecting import RunRequest
from dcrawl.api.errors import BadJob, NotACollection, storage_errors
from dcrawl.api.exporting import export
from dcrawl.api.keeping.redacting import redact
from dcrawl.api.research import ledgers, reporting
from dcrawl.api.research.claiming import Proposal, QuoteRefused, claim
from dcrawl.api.research.searching import search
from dcrawl.errors import StoreError, UsageError


@pytest.fixture(autouse=True)
def silently(capsys):
    with in_this_process():
        yield
    assert capsys.readouterr() == ("", "")


def test_a_study_goes_from_search_to_report_and_references(demo_cli):
    [hit] = search(demo_cli.out, "wardens", 1).hits
    proposal = Proposal(
        "Terns nested", hit.doc_id, "Sixty pairs of little terns nested", question="works", criterion="1"
    )
    first, again = claim(demo_cli.out, proposal), claim(demo_cli.out, proposal)
    assert (first.claim.n, first.is_new, again.claim, again.is_new) == (1, True, first.claim, False)
    gate = reporting.gate(demo_cli.out)
    assert [each.status for each in gate.coverage] == ["covered", "missing"] and not gate.passed
    written = reporting.report(demo_cli.out, "They nested [1].")
    assert written.report.reason == "it is a draft, as the research has yet to pass the gate"
    assert written.report.outcome == "partial" and "They nested" in written.markdown.read_text()
    references = reporting.cite(demo_cli.out, claimed_only=True)
    assert references.count == 1 and [path.suffix for path in references.files] == [".bib", ".ris", ".json"]
    assert inspecting.verify(demo_cli.out).checked["quotes"] == 1


def test_a_refused_quote_has_the_nearest_passage_even_in_another_process(demo_cli):
    with pytest.raises(QuoteRefused) as refusal:
        claim(demo_cli.out, Proposal("x", demo_cli.doc("/notices/terns"), "Ninety pairs of little terns"))
    assert pickle.loads(pickle.dumps(refusal.value)).passage.startswith("Sixty pairs")


@pytest.mark.parametrize(
    "operation",
    [
        inspecting.status,
        inspecting.verify,
        inspecting.diff,
        reporting.gate,
        reporting.report,
        reporting.cite,
        lambda root: inspecting.why(root, "http://localhost/"),
        lambda root: search(root, "word"),
        lambda root: export(root, "csv", root / "x.csv"),
        lambda root: redact(root, "http://localhost/", "asked"),
        lambda root: claim(root, Proposal("x", "y", "z")),
    ],
)
def test_a_folder_that_is_no_collection_is_refused_as_such_and_left_empty(tmp_path, operation):
    with pytest.raises(NotACollection):
        operation(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "operation",
    [
        jobs.check,
        jobs.plan,
        lambda file: jobs.approve_plan(file, "me"),
        lambda file: collecting.run(RunRequest(file)),
        lambda file: collecting.replay(file, file.with_name("new")),
    ],
)
def test_a_bad_job_gives_each_of_its_mistakes(project, operation):
    with pytest.raises(BadJob) as refusal:
        operation(project.write(site("http://localhost/", max_dept=1, rendr="never")).file)
    assert [mistake.rpartition("did you mean ")[2] for mistake in refusal.value.mistakes] == [
        '"max_depth"?',
        '"render"?',
    ]


def test_a_run_is_followed_by_its_diff_export_replay_and_redaction(project, serve):
    server = serve({"/": page("Home", "/a", "/missing"), "/a": page("A")})
    request = RunRequest(project.write(site(server.url + "/")).file)
    first = collecting.run(request)
    assert (first.output, first.report) == (str(project.out), str(project.out / "report.html"))
    assert first.blocker_report == str(project.last_run / "blockers.md")
    server.routes["/a"] = page("Another")
    second = collecting.run(request).summary.run.id
    diff = inspecting.diff(project.out)
    assert diff.run_ids == [second] and [(each.change, each.title) for each in diff.changes] == [("changed", "Another")]
    assert inspecting.diff(project.out, since=second).run_ids == []
    assert inspecting.why(project.out, server.url + "/missing")["blocker"]["type"] == "not_found"
    assert export(project.out, "csv", project.folder / "pages.csv").rows == {"documents": 2}
    with pytest.raises(UsageError, match="choose from csv"):
        export(project.out, "xlsx", project.folder / "pages.xlsx")
    replayed = collecting.replay(project.file, project.folder / "new")
    assert len(replayed.passes) == 2 and replayed.counts["documents"] == 3
    assert redact(project.out, server.url + "/a", "asked").rows == 2
    assert inspecting.status(project.out)["tables"]["documents"] == 1


def test_a_checked_job_shows_no_secret(project, monkeypatch):
    monkeypatch.setenv("PLACE", "hidden-place")
    checked = jobs.check(project.write(site("http://localhost/"), output="${PLACE}").file)
    assert "hidden-place" not in repr(checked) and not checked.has_contact
    assert [(each.name, each.delay) for each in checked.sources] == [("s0", 0)]


def test_a_new_job_is_approved_and_never_overwritten(tmp_path):
    file = drafting.init(tmp_path / "job.yaml", "research").path
    assert jobs.plan(file)["status"] == "not approved"
    assert jobs.approve_plan(file, " the\nboard ")["approval"]["by"] == "the board"
    with pytest.raises(UsageError, match="already exists"):
        drafting.init(file)
    assert jobs.plan(file)["status"] == "approved"


def test_a_probe_gives_a_job_or_a_blocker(serve):
    found = drafting.probe(serve({"/": page("Home")}).url)
    assert found.job.startswith("# It is a web page.\n") and yaml.safe_load(found.job)["sources"][0]["kind"] == "site"
    blocked = drafting.probe(serve({"/": Answer("Sign in", 401)}).url)
    assert blocked.block.type == "login" and blocked.advice


def test_the_demo_leaves_the_environment_as_it_was(tmp_path):
    before = dict(os.environ)
    assert collecting.demo(tmp_path / "demo").summary.counts["documents"] == 13 and dict(os.environ) == before


def test_a_ledger_gives_its_problems_or_what_was_asked_for(demo_cli):
    file = shutil.copy(demo_cli.out / "ledger.csv", demo_cli.project.folder / "copy.csv")
    size = ledgers.validate(file).value
    assert len(ledgers.score(file).value) == size.rows == len(demo_cli.project.rows("ledger"))
    assert ledgers.sign(file, b"key").value.name == "copy.csv.hmac" and ledgers.verify(file, b"key").value == size
    forged = ledgers.verify(file, b"other")
    assert forged.value is None and "does not match" in forged.problems[0]


def test_a_fault_of_the_disk_is_a_store_error_and_a_closed_pipe_is_not(tmp_path):
    with pytest.raises(StoreError, match=r"cannot use .*nothing: No such file"), storage_errors():
        (tmp_path / "nothing").read_bytes()
    with pytest.raises(BrokenPipeError), storage_errors():
        raise BrokenPipeError
