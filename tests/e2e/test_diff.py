"""`dcrawl diff` and the report's changes."""

import pytest
from playwright.sync_api import sync_playwright
from support.over_time import serving
from support.pages import page, words
from support.project import Project, api, site, target_of
from support.web import as_json

RISEN = "Prices rose <b>today</b>."


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Three passes. The third takes some of the second's changes back."""
    project = Project(tmp_path_factory.mktemp("diff") / "project")
    notice = f"{words(1, 30)} %s {words(2, 30)}"
    lamp, hat = {"id": "lamp", "price": {"amount": 5, "unit": "EUR"}, "tags": ["old"]}, {"id": "hat"}
    first = {
        "/": page("Home", "/notice", "/gone", "/fickle", "/brief", "/fresh"),
        "/notice": page("Notice", text=notice % "Prices are steady."),
        "/gone": page("Gone"),
        "/fickle": page("Fickle"),
        "/items": as_json({"items": [lamp, hat]}),
    }
    second = {path: answer for path, answer in first.items() if path != "/gone"} | {
        "/notice": page("New notice", text=notice % RISEN.replace("<", "&lt;")),
        "/fickle": page("Fickle", text="For a while."),
        "/brief": page("Brief"),
        "/fresh": page("Fresh"),
        "/items": as_json(
            {"items": [lamp | {"price": {"amount": 6, "unit": "EUR"}, "note": "\x1b[2J"}, {"id": "cup"}]}
        ),
    }
    third = {path: answer for path, answer in second.items() if path != "/brief"} | {"/fickle": first["/fickle"]}
    with serving(first) as server:
        project.url = server.url
        project.write(site(server.url + "/"), api(server.url + "/items")).run()
        server.routes = second
        project.run()
        project.second = project.copy("second")
        server.routes = third
        project.run()
    return project


def changes(result):
    return {target_of(each["name"]): each["change"] for each in result["changes"]}


def test_the_last_runs_changes_are_shown_by_sentence_and_by_field(collection):
    project = collection.second
    printed = project.dcrawl("diff", project.out, "--exit-code", expect=4).stdout.replace(collection.url, "")
    assert (
        f'changed s0: /notice (New notice)\n    title: "Notice" -> "New notice"\n  - Prices are steady.\n  + {RISEN}\n'
    ) in printed
    assert 'changed s1: lamp\n    price.amount: 5 -> 6\n    note: null -> "\\u001b[2J"\n' in printed
    assert "deleted s0: /gone (Gone)\n" in printed and "deleted s1: hat\n" in printed
    assert printed.endswith(f"3 new, 3 changed, 2 deleted in run {project.last_run.name}.\n")


def test_since_leaves_out_what_was_changed_back_or_came_and_went(collection):
    first, _, last = sorted(path.name for path in (collection.out / "runs").iterdir())
    assert changes(collection.ask("diff")) == {"/fickle": "changed", "/brief": "deleted"}
    result = collection.ask("diff", "--since", first)
    assert changes(result) == {
        "/notice": "changed", "/gone": "deleted", "/fresh": "new", "lamp": "changed", "hat": "deleted", "cup": "new",
    }  # fmt: skip
    assert result["counts"] == {"new": 2, "changed": 2, "deleted": 2} and len(result["runs"]) == 2
    assert collection.ask("diff", "--since", last, "--exit-code")["changes"] == []
    assert last in collection.dcrawl("diff", collection.out, "--since", "1999", expect=2).stderr


def test_a_run_that_is_not_sealed_draws_a_warning(collection):
    project = collection.copy("unsealed")
    assert project.dcrawl("diff", project.out).stderr == ""
    (project.last_run / "manifest.json").unlink()
    assert "rows may be missing" in project.dcrawl("diff", project.out).stderr


def test_the_report_shows_the_changes_as_text_and_fits_a_phone(chromium, collection):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        tab = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
        tab.goto((collection.second.out / "report.html").as_uri())
        assert "3 new, 3 changed and 2 gone." in tab.inner_text("body")
        assert {"Prices are steady.", "5"} <= set(tab.locator("del").all_inner_texts())
        assert {RISEN, "6"} <= set(tab.locator("ins").all_inner_texts())
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
