"""Research without a browser: what the plan's form keeps and refuses, and what an approval covers."""

import pytest
import yaml
from parsel import Selector
from support.asking import QUESTION, AskServices
from support.pages import page
from support.project import site

from dcrawl.api import jobs
from dcrawl.api.research.ask_journal import read_journal

JOB = """# Mine.
name: test
output: out
research:
  question: What costs $${HOME}?  # the brief
  revisions: 1
  sub_questions: [When?, Where?]  # both
sources: []
"""
STEPS = ("/research", "/research/plan", "/research/claims", "/research/report")


def form_of(reply):
    """What a browser would send."""
    form, values = Selector(reply.text).css("form[data-guarded]"), {}
    for each in form.css("input:not([type=radio]):not([type=checkbox]), input[checked], textarea"):
        values.setdefault(each.attrib["name"], []).append(each.attrib.get("value") or each.css("::text").get(""))
    return values


def test_saving_a_plan_writes_only_what_was_changed(client, project):
    project.file.write_text(JOB)
    form = form_of(client.get("/research/plan?c=out"))
    assert form["question"] == ["What costs ${HOME}?"]
    assert "is saved" in client.submit("/research/plan", **form | {"constraints": "Since 2020\n\n${USER}"}).text
    assert project.file.read_text() == JOB.replace("# both\n", "# both\n  constraints:\n  - Since 2020\n  - $${USER}\n")


def test_a_plan_that_was_changed_meanwhile_is_neither_replaced_nor_approved(client, project):
    project.file.write_text(JOB)
    form = form_of(client.get("/research/plan?c=out")) | {"question-0": "Mine?", "by": "Planner", "do": "confirm"}
    project.file.write_text(theirs := JOB.replace("Where?", "Theirs?"))
    reply = client.submit("/research/plan", **form)
    assert "Theirs?" in reply.text and form_of(reply)["question-0"] == ["Mine?"]
    assert project.file.read_text() == theirs and jobs.plan(project.file)["status"] == "not approved"


def test_removing_a_sub_question_frees_those_that_depended_on_it_and_its_id_is_not_reused(client, project):
    project.file.write_text(JOB)
    form = form_of(client.get("/research/plan?c=out")) | {"needs-0": "q2"}
    form = form_of(client.submit("/research/plan", **form, remove="q2"))
    form = form_of(client.submit("/research/plan", **form, do="add"))
    assert form["part"] == ["q1", "q3"] and project.file.read_text() == JOB
    client.submit("/research/plan", **form | {"by": "Planner"}, do="confirm")
    plan = jobs.plan(project.file)
    assert plan["status"] == "approved" and [each["id"] for each in plan["research"]["sub_questions"]] == ["q1"]


@pytest.mark.parametrize("seed", ["../secret.txt", ".env", "lost.pdf", "some words of mine", "ftp://example.test/a"])
def test_a_seed_that_cannot_be_read_is_named_and_nothing_is_made(client, project, seed):
    reply = client.submit("/research/new", question=QUESTION, seeds=seed)
    assert reply.status_code == 400 and seed in Selector(reply.text).css("main [role=alert]").xpath("string()").get()
    assert list(project.folder.iterdir()) == []


def test_each_study_has_a_place_of_its_own_and_its_seed_files_are_read(client, project):
    (project.folder / "notes [old].txt").write_text("The ferry runs once an hour in winter.")
    names = [client.submit("/research/new", question=QUESTION, seeds="notes [old].txt").url.params["c"] for _ in "ab"]
    assert names[1] == f"{names[0]}-2"
    file = project.folder / f"{names[0]}-report/job.yaml"
    assert "needs approval" in project.dcrawl("run", file, expect=None).stderr
    jobs.approve_plan(file, "Planner")
    project.dcrawl("run", file)
    assert "once an hour" in client.get("/research", params={"c": names[0], "q": "ferry"}).text


def test_every_step_opens_before_a_run_without_a_plan_and_without_a_job(client, project, serve):
    project.write(site(serve({"/": page("Home")}).url))
    for change in (lambda: None, project.run, project.file.unlink):
        change()
        assert [client.get(step, params={"c": "out"}).status_code for step in STEPS] == [200] * 4


def test_an_answer_that_was_written_meanwhile_is_not_replaced_unseen(client, project, serve):
    project.write(site(serve({"/": page("Home")}).url)).run()
    form = form_of(client.get("/research/report?c=out"))
    client.submit("/research/report", **form | {"answer": "Theirs."})
    reply = client.submit("/research/report", **form | {"answer": "Mine."})
    assert "changed meanwhile" in reply.text and form_of(reply)["answer"] == ["Mine."]
    assert form_of(client.get("/research/report?c=out"))["answer"] == ["Theirs."]
    download = client.get("/research/report/file?c=out&kind=md")
    assert download.text == (project.folder / "out-report/report.md").read_text()


@pytest.mark.parametrize(("flags", "status"), [((), "approved"), (("--revisions", "5"), "void")])
def test_asking_keeps_an_approval_unless_it_changes_the_plan(project, serve, monkeypatch, flags, status):
    services = AskServices(project, serve, serve({"/ferry": page("Ferry", text="The ferry runs often.")}).url)
    services.finds(services.results("/ferry"))
    (file := project.folder / "out-report/job.yaml").parent.mkdir()
    research = {"question": QUESTION, "require_approval": True}
    file.write_text(yaml.safe_dump({"name": "ask", "output": "../out", "research": research, "sources": []}))
    jobs.approve_plan(file, "Planner")
    project.dcrawl("ask", QUESTION, "-o", "out", "--searches", "1", "--allow-private", *flags, expect=None)
    assert jobs.plan(file)["status"] == status and bool(services.searched) == (status == "approved")
    monkeypatch.setenv("XDG_CACHE_HOME", project.env["XDG_CACHE_HOME"])
    journal = read_journal(project.out)
    assert not journal.is_going and bool(journal.ending) == (status == "approved")


def test_a_translation_is_shown_below_its_quote_as_text(client, project, serve):
    quote = "Die Fähre fährt ab Mai jede Stunde."
    project.write(site(serve({"/": page("Hafen", text=quote)}).url + "/")).run()
    made = {"claim": "It sails hourly.", "quote": quote, "translation": "Every <i>hour</i>.", "by": "Ann"}
    client.submit("/research/page", c="out", doc=project.rows("documents")[0]["doc_id"], **made)
    shown = Selector(client.get("/research/claims?c=out").text).css("#claim-1")
    assert shown.css("blockquote mark::text").get() == quote
    assert shown.css("blockquote + p").xpath("string()").get() == "Translation by Ann: Every <i>hour</i>."


def test_a_seed_on_a_closed_platform_goes_to_a_source_of_posts(client, project):
    client.submit("/research/new", question=QUESTION, seeds="x.com/harbour/status/1050118621198921728?s=20")
    [file] = project.folder.rglob("*.yaml")
    [source] = yaml.safe_load(file.read_text())["sources"]
    assert (source["kind"], source["urls"]) == ("post", ["https://x.com/harbour/status/1050118621198921728"])
