"""Screening in Chromium."""

from playwright.sync_api import expect
from support.hostile import TITLE
from support.reviews import Review, paper

from dcrawl.api.literature import screening_desk
from dcrawl.api.literature.screening import Ruling, Stage, decide, screening
from dcrawl.store.folder import Folder
from dcrawl.store.lock import FolderLock

MICE = "exclude Mice, not men"


def test_from_the_first_key_to_the_diagram(tab, project, serve, monkeypatch):
    monkeypatch.setattr(screening_desk, "BATCH", 4)
    twins = [paper(year, doi=None, title="Nesting of little terns on shingle", year=year) for year in (2001, 2002)]
    Review(project, serve, first=[*(paper(number, abstract=TITLE) for number in range(6)), *twins])
    works, folder = list(screening(project.out).works), Folder(project.out)

    def said():
        standing = screening(project.out)
        votes = (vote for work in works for vote in standing.votes_on(work, Stage.ABSTRACT).of("ann"))
        return [f"{vote.ruling} {vote.reason or ''}".strip() for vote in votes]

    def shows(place):
        expect(page.locator("#work:visible #work-id")).to_have_text(works[place].id)

    page = tab.open("/screening/pairs", c=project.name)
    expect(page.get_by_role("radio", name="One work")).to_be_visible()
    tab.check_accessibility()
    page.get_by_role("link", name="Abstracts").click()
    expect(page.get_by_text("Who is screening?")).to_be_visible()
    tab.check_accessibility()
    page.get_by_label("Your name").fill("Ann")
    page.keyboard.press("Enter")
    shows(0)
    page.keyboard.type("ieziu")
    page.keyboard.press("ArrowRight")  # The fourth is skipped, and comes back at the end.
    shows(4)
    page.keyboard.type("rMice, not men\n")
    for _ in range(3):
        page.keyboard.down("1")  # held
    page.keyboard.up("1")
    expect(page.locator("#saving")).to_contain_text("Saved. 7 decisions")
    assert (said(), len(folder.run_ids())) == (["include", "include", "unsure", MICE, MICE], 1)

    page.route("**/screening/decisions", lambda route: route.abort())
    page.keyboard.type("e")
    expect(page.get_by_role("alert")).to_contain_text("This browser keeps 1 decision")
    tab.check_accessibility()
    lock, page = FolderLock(folder), page.context.new_page()  # A run begins, and the screen is opened again.
    page.goto(tab.page.url)
    shows(3)
    page.keyboard.type("ee")
    expect(page.get_by_text("A run holds this collection")).to_be_visible()
    expect(page.locator("#saving")).to_contain_text("Saved. 10 decisions")
    lock.release()

    decide(project.out, [works[0].id], Stage.ABSTRACT, Ruling.EXCLUDE, "Bob")
    assert said() == ["include", "include", "unsure", "exclude", MICE, MICE, "exclude", "exclude"]
    assert len(Folder(project.out).run_ids()) <= 3  # The page may have sealed its own by now.
    tab.page.close()
    tab.page = page
    tab.open("/screening/disagreements", c=project.name, by="Ann")
    tab.check_accessibility()
    page.get_by_role("button", name="Settle: include").click()
    expect(page.get_by_text("No disagreements")).to_be_visible()
    page.get_by_role("link", name="Full texts").click()
    shows(0)
    page.keyboard.type("ine1\n")
    expect(page.locator("#saving")).to_have_text("All decisions are sealed.")
    page.get_by_role("link", name="See the PRISMA diagram").click()
    expect(page.get_by_text("The numbers add up")).to_be_visible()
    page.wait_for_load_state()
    assert page.get_by_alt_text("3 sought, 2 assessed. Included: 1 study").evaluate("image => image.naturalWidth") > 500
    tab.check_accessibility()
