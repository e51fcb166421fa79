"""Research in Chromium: all by hand, and with a stand-in for the model."""

import os
import threading
from unittest import mock

import pytest
import yaml
from playwright.sync_api import expect
from support.asking import KEY, QUESTION, AskServices, strict_evaluator
from support.hostile import TITLE, hostile_page
from support.pages import page as web_page
from support.pages import words
from support.project import Project
from support.web import Answer

from dcrawl.evidence.service_settings import NAMES

FERRY = "The ferry runs every forty minutes in summer."


@pytest.fixture(autouse=True)
def no_services(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        monkeypatch.delenv(name, raising=False)


def press(page, name):
    page.get_by_role("button", name=name).click()
    getattr(page, "page", page).wait_for_load_state()  # of the next page, with its scripts


def go_to(page, step):
    page.get_by_label("Steps of research").get_by_role("link", name=step).click()
    page.wait_for_load_state()


def study_at(root, page):
    """As the command line sees it."""
    study = Project(root)
    study.out = root / page.get_by_role("heading", level=1).inner_text()
    study.file = root / f"{study.out.name}-report/job.yaml"
    return study


def test_by_hand_from_a_question_to_a_report(tab, serve, root):
    spy = serve({})
    timetable = web_page("Timetable", "<a href='/x'>Menu of the site</a>", text=f"{FERRY} {words('ferry')}")
    site = serve({"/toll": hostile_page(spy.url), "/times": timetable, "/closed": Answer("No", 403)})
    page = tab.open("/research/new")
    page.get_by_label("Question", exact=True).fill(f"What does crossing cost? {TITLE}")
    page.get_by_label("Constraints").fill("This year")
    page.get_by_label("Seed material").fill("../outside.pdf")
    page.get_by_label("Quick").check()
    press(page, "Make the plan")
    expect(page.get_by_role("alert")).to_contain_text("is outside")
    tab.check_accessibility()
    page.get_by_label("Seed material").fill(f"{site.url}/toll")
    press(page, "Make the plan")

    page.get_by_label("Question of q1").fill("What is the toll?")
    page.get_by_label("Criteria").fill("an amount")
    press(page, "Add a sub-question")
    page.get_by_label("Question of q2").fill("How often does it run?")
    page.get_by_label("What q2 depends on").get_by_label("q1").check()
    page.get_by_label("What q1 depends on").get_by_label("q2").check()
    page.get_by_label("Your name").fill("Planner")
    press(page, "Confirm the plan")
    expect(page.get_by_role("alert")).to_contain_text("depend on each other")
    expect(page.get_by_label("Constraints")).to_have_value("This year")
    tab.check_accessibility()
    assert site.visits == []
    page.get_by_label("What q1 depends on").get_by_label("q2").uncheck()
    press(page, "Confirm the plan")

    expect(page.get_by_label("Collected pages")).to_contain_text(TITLE)
    expect(page.get_by_label("Searching")).to_have_count(0)
    study = study_at(root, page)
    assert yaml.safe_load(study.file.read_text())["research"]["sub_questions"][1]["depends_on"] == ["q1"]
    page.get_by_label("Add a page").fill(f"{site.url}/closed")
    press(page, "Fetch")
    expect(page.get_by_role("alert")).to_contain_text("403")
    expect(page.get_by_label("Add a page")).to_have_value(f"{site.url}/closed")
    page.get_by_label("Add a page").fill(f"{site.url}/times")
    press(page, "Fetch")
    tab.frame().get_by_text("Menu of the site").select_text()
    expect(page.get_by_label("Quotation")).to_have_value("Menu of the site")
    page.locator("#statement").fill("The ferry runs every forty minutes.")
    page.get_by_label("It answers").select_option("q2")
    press(page, "Make the claim")
    expect(page.get_by_role("alert")).to_contain_text("not in the stored text")
    expect(page.locator("#statement")).to_have_value("The ferry runs every forty minutes.")
    page.get_by_label("Quotation").fill(FERRY)
    press(page, "Make the claim")
    expect(page.get_by_text("Claim [1] is in the ledger")).to_be_visible()

    go_to(page, "Evidence")
    expect(page.get_by_label("Coverage of q2")).to_contain_text("Thin")
    page.get_by_label("Find a passage").fill("toll")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Passages")).to_contain_text("pence")
    tab.check_accessibility()
    page.get_by_label("Passages").get_by_role("link").first.click()
    for number, statement in ((2, "The toll is ten pence."), (3, "The toll is free.")):
        tab.frame().locator("p", has_text="The toll is").select_text()
        expect(page.get_by_label("Quotation")).to_have_value("The toll is ten pence & no more.")
        page.locator("#statement").fill(statement)
        page.get_by_label("It answers").select_option("q1\tan amount")
        press(page, "Make the claim")
        expect(page.get_by_text(f"Claim [{number}] is in the ledger")).to_be_visible()
    tab.check_accessibility()

    go_to(page, "Claims")
    wrong = page.get_by_role("article", name="Claim 3")
    wrong.get_by_text("Review or withdraw").click()
    wrong.get_by_label("Your name").fill("Reviewer")
    press(wrong, "Does not")
    expect(wrong).to_contain_text("Reviewer found it unsupported")
    wrong.get_by_text("Review or withdraw").click()
    press(wrong, "Withdraw")
    expect(wrong.get_by_role("alert")).to_contain_text("reason")
    tab.check_accessibility()
    wrong.get_by_label("Note").fill("It says ten pence")
    press(wrong, "Withdraw")
    expect(wrong).to_contain_text("Withdrawn: It says ten pence")

    go_to(page, "Report")
    page.get_by_label("Answer").fill("The toll is ten pence.")
    press(page, "Cite [2]")
    page.keyboard.type(" Swimming is forbidden.")
    press(page, "Write the report")
    expect(page.get_by_text("1 statement is not supported")).to_be_visible()
    page.get_by_label("Answer").fill("The toll is ten pence [2]. The ferry runs every forty minutes [1].")
    press(page, "Write the report")
    expect(page.get_by_text("not supported")).to_have_count(0)
    expect(tab.frame().locator(".answer")).to_contain_text("every forty minutes [1]")
    tab.check_accessibility()
    gate = study.ask("gate")
    assert gate["passed"] and [each["standing"] for each in gate["claims"]] == ["counted", "counted", "withdrawn"]
    assert spy.visits == []


def test_the_model_goes_on_without_the_page_and_is_followed_by_sub_question(tab, serve, root, project):
    site = serve({"/ferry": web_page(TITLE.replace("<", "&lt;"), text=f"{FERRY} {words('ferry')}")})
    services, may_review = AskServices(project, serve, site.url), threading.Event()
    services.finds(services.results("/ferry"))
    services.has_model(reviews=lambda data: may_review.wait(600) and strict_evaluator(data))
    page = tab.open("/research/new")
    with mock.patch.dict(os.environ, {name: project.env[name] for name in NAMES if name in project.env}):
        page.get_by_label("Question", exact=True).fill(QUESTION)
        page.get_by_label("Deep").check()
        press(page, "Make the plan")
        press(page, "Have the model suggest some")
        expect(page.get_by_label("Question of q1")).to_have_value(QUESTION)
        page.get_by_label("Sources needed").fill("1")
        page.get_by_label("Your name").fill("Planner")
        press(page, "Confirm the plan")
        page.get_by_label("Also read private addresses").check()
        press(page, "Start")
        try:
            expect(page.get_by_label("Coverage of q1").get_by_label("Pages read")).to_have_attribute("value", "1")
            study = study_at(root, page)
            expect(page.get_by_role("button", name="Start")).to_be_disabled()
            page.goto("about:blank")
        finally:
            may_review.set()
        tab.open("/research", c=study.out.name)
        expect(page.get_by_label("Coverage of q1")).to_contain_text("Covered")
        expect(page.get_by_role("link", name="Read the report")).to_be_visible()
        assert KEY not in page.content()
        tab.check_accessibility()
    page.get_by_role("link", name="Read the report").click()
    expect(tab.frame().locator(".answer")).to_contain_text("every forty minutes")
    assert study.ask("gate")["passed"] and len(services.sent("sub_questions")) == 1
    assert "approved by Planner" in study.dcrawl("plan", study.file).stdout.replace("Approved", "approved")
