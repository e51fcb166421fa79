"""The library, a run and its data, as a person uses them."""

import re
import signal
import subprocess
import urllib.request
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support.hostile import SHOP_KEYS, TITLE, hostile_page, shop
from support.pages import page as web_page
from support.pages import words
from support.project import BIN, PATIENCE, site, wait_until
from support.web import Answer
from support.workspace import Tab, serving

from dcrawl.api.workspace.background import poll


def badge(page):
    return page.locator("#standing .badge").first


def test_an_empty_root_offers_the_demo_which_is_then_browsed_and_deleted(tab, tmp_path):
    with serving(tmp_path) as server:
        (page := tab.page).goto(server.origin)
        expect(page.get_by_role("heading")).to_have_text("This workspace is private")
        tab.check_accessibility()
        page.goto(server.address())
        expect(page).to_have_url(server.origin + "/")
        expect(page.get_by_role("link", name="Make a first job")).to_be_visible()
        tab.check_accessibility()
        page.get_by_role("button", name="Run the demo").click()
        expect(badge(page)).to_have_text("Complete")
        expect(page.get_by_role("listitem").filter(has_text="Paywall")).to_contain_text("Use a subscription")
        tab.check_accessibility()

        page.get_by_role("link", name="/staff/rota").click()
        expect(page.locator("main")).to_contain_text("robots.txt")
        page.get_by_label("Why is this URL missing?").fill(
            page.locator("#why").input_value().replace("staff/rota", "light")
        )
        page.keyboard.press("Enter")
        expect(page.locator("main .badge")).to_have_text(["Redirected", "Collected"])
        tab.check_accessibility()

        page.get_by_role("link", name="Data", exact=True).click()
        page.get_by_role("link", name="tides").click()
        page.get_by_role("row").nth(2).get_by_role("cell").nth(2).click()
        expect(tab.frame().locator("[data-mark]")).to_have_text(['"2026-09-02"', "4.5"])

        page.get_by_role("link", name="Overview").click()
        page.get_by_role("link", name="Verify").click()
        expect(page.locator(".notice")).to_contain_text("Verified")
        tab.check_accessibility()
        page.get_by_role("link", name="Overview").click()
        page.get_by_role("link", name="Delete").click()
        page.get_by_label("to confirm").fill("demo")
        tab.check_accessibility()
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("out/demo was deleted")
        assert not (tmp_path / "out/demo").exists()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_a_run_of_the_command_line_shows_live_is_stopped_and_is_resumed_past_the_servers_end(tab, project, serve):
    server, slow = (
        serve({"/": web_page("Home", "/private"), "/private": Answer("No", 403)}),
        serve({"*": Answer("Later", 429, {"Retry-After": 3000})}),
    )
    source = site(server.url + "/", slow.url + "/")
    keys = {"checkpoint": {"items": 1}, "politeness": {"max_wait": 9000}}
    project.write(source, **keys)
    page = tab.open("/collection", c=project.name)
    expect(page.get_by_role("heading", name="Not run yet")).to_be_visible()
    with project.running() as process:
        expect(badge(page)).to_have_text("Running")
        expect(page.locator("#count-documents")).to_have_text("1")
        expect(page.locator("#rate")).to_be_visible()
        expect(page.locator("section", has_text="Waiting hosts")).to_contain_text(slow.host)
        expect(page.locator("section", has_text="All blockers")).to_contain_text("/private")
        tab.check_accessibility()
        page.get_by_role("button", name="Stop").press("Enter")
        assert process.wait(PATIENCE) == 3
    expect(badge(page)).to_have_text("Stopped")

    project.write(source, **keys, settings={"LOG_FORMATTER": "scrapy.logformatter.LogFormatter"})
    with serving(tab.root) as other:
        Tab(page, other, tab.root).open("/collection", c=project.name)
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("pre")).to_contain_text("scrapy.logformatter.LogFormatter")
        assert poll(project.out) is None
        tab.check_accessibility()
        page.get_by_role("button", name="Run its code").click()
        expect(badge(page)).to_have_text("Running")
        page.goto("about:blank")
    tab.open("/collection", c=project.name)
    expect(page.locator("section", has_text="Waiting hosts")).to_contain_text(slow.host)
    assert poll(project.out).is_going
    page.get_by_role("button", name="Stop").click()
    expect(badge(page)).to_have_text("Stopped")
    assert project.run_json["resumes"] == 1 and server.paths.count("/") == 1


def test_a_hostile_page_is_readable_but_runs_nothing_and_asks_for_nothing(tab, project, serve):
    spy = serve({"*": Answer("Seen")})
    project.write(site(serve({"/": hostile_page(spy.url)}).url + "/", max_depth=0, render="never")).run()
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    page = tab.open("/data", c=project.name)
    page.get_by_role("link", name=TITLE).click()
    expect(page.get_by_role("heading", name=TITLE)).to_be_visible()
    frame = tab.frame()
    expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    for each in ("#link", "#script", "#send"):
        frame.locator(each).click()
    page.goto(page.url + "&quote=Dogs+cross+for+nothing")
    expect(tab.frame().locator("mark")).to_be_visible()
    expect(page.locator("#page-unmarked")).to_be_hidden()
    tab.check_accessibility()
    page.goto(tab.frame().url)  # On its own, it has no frame's sandbox.
    page.locator("#link").click()
    assert spy.visits == [] and all(each.startswith((tab.server.origin, "data:")) for each in asked)

    # The second defence, by itself: the policy holds a page that was not rewritten at all.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dcrawl.web.screens.frames.archived_page", lambda *args, **keys: hostile_page(spy.url).body)
        tab.open("/row", c=project.name, doc=project.rows("documents")[0]["doc_id"])
        tab.frame().locator("#send").click()
    assert spy.visits == [] and "taken" not in page.title()
    assert tab.errors and all("Content Security Policy" in each for each in tab.errors)
    tab.errors.clear()


def test_a_page_on_another_port_can_neither_read_nor_change(tab, project, serve):
    project.write(site("http://127.0.0.1:9/"))
    origin = tab.server.origin
    form = (
        f'<form method="post" action="{origin}/run"><input name="c" value="{project.name}"><button>Go</button></form>'
    )
    neighbour = serve({"/": Answer(form)})
    page = tab.open("/")
    page.goto(neighbour.url)
    assert "dcrawl-" in neighbour.visits[0].headers["cookie"] and tab.server.keys.token not in str(
        neighbour.visits[0].headers
    )
    assert page.evaluate("localStorage.token") is None
    assert (
        page.evaluate("url => fetch(url, {credentials: 'include', mode: 'no-cors'}).catch(() => 'refused')", origin)
        == "refused"
    )
    page.get_by_role("button").click()
    expect(page.locator("main")).to_contain_text("another site's page")
    assert poll(project.out) is None


def test_a_table_is_searched_sorted_filtered_and_exported_and_a_row_leads_to_its_source(tab, project, serve):
    prices = {f"Rope {number:02}": 100 + number for number in range(60)} | {TITLE: 1}
    server = serve({"/": shop(prices)})
    project.write(site(server.url + "/", **SHOP_KEYS)).run()
    server.routes["/"] = shop(prices | {"Rope 55": 7.5})
    project.run()
    server.routes["/"] = shop(prices, "cost")
    project.run(expect=3)
    (project.folder / "<b>broken/runs/1Z").mkdir(parents=True)

    page = tab.open("/")
    expect(page.get_by_role("listitem").filter(has_text="<b>broken")).to_contain_text("Damaged")
    tab.check_accessibility()
    page.get_by_label("Show").select_option("With alerts")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.get_by_role("link", name="test", exact=True).click()
    expect(page.locator(".notice")).to_contain_text('"price"')
    tab.check_accessibility()

    page.get_by_role("link", name="See the data").click()
    first = page.locator("tbody tr").first
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#range")).to_have_text("51–61 of 61 rows")
    page.get_by_role("link", name="price").press("Enter")
    expect(first).to_contain_text(TITLE)
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("rope\n")
    expect(first).to_contain_text("Rope 55")
    for value, outcome in (("cheap", "a number such as"), ("101", "1–3 of 3 rows")):
        page.locator("summary", has_text="Filter").press("Enter")
        page.get_by_role("combobox", name="Column").select_option("price")
        page.get_by_role("combobox", name="Test").select_option("at most")
        page.get_by_label("Value").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(outcome)
        if value == "cheap":
            page.get_by_role("link", name="Remove the filter").click()
    page.locator("summary", has_text="Export").click()
    tab.check_accessibility()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert [line[:7] for line in download.value.path().read_text().splitlines()[1:]] == [
        "Rope 55",
        "Rope 00",
        "Rope 01",
    ]

    page.get_by_role("link", name="Rope 55").click()
    expect(page.locator("#versions del, #versions ins")).to_have_text(["155.0", "7.5"])
    expect(page.locator("#proof .badge")).to_have_text("Verified")
    page.get_by_role("link", name="price 7.5").click()
    expect(page.locator(".fields [aria-current]").first).to_contain_text("price")
    expect(mark := tab.frame().locator("[data-mark]")).to_have_text("£7.5")
    assert mark.evaluate("mark => mark.getBoundingClientRect().bottom < innerHeight && scrollY > 0")
    tab.check_accessibility()
    tab.open("/data", c="gone")
    expect(page.get_by_role("heading")).to_have_text("There is no such collection")
    tab.check_accessibility()


def test_the_command_prints_its_address_opens_a_browser_and_ends_at_ctrl_c(project):
    opened = project.folder / "opened"
    project.env["BROWSER"] = f"sh -c 'echo \"$0\" > {opened}.part; mv {opened}.part {opened}' %s"
    with project.running(BIN / "dcrawl", "serve", "--port", "0", stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}", address)
        wait_until(opened.exists)
        assert opened.read_text().strip() != address
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert all(b"Run the demo" in fetch(each).read() for each in (address, opened.read_text().strip()))
        taken = project.dcrawl("serve", "--no-browser", "--port", urlsplit(address).port, expect=2)
        assert "already in use" in taken.stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    assert "is not a folder" in project.dcrawl("serve", "nowhere", expect=2).stderr


def test_a_rendered_page_is_shown_as_the_browser_made_it_with_its_style_sheet(tab, project, serve):
    shell = '<title>App</title><link rel="stylesheet" href="/a.css"><div id="root"></div>'
    script = f"<script>root.innerHTML = '<main><p>{words(1)}</p></main>'</script>"
    server = serve(
        {
            "/": Answer(shell + script),
            "/a.css": Answer("body { opacity: 0 } p { color: teal }", content_type="text/css"),
        }
    )
    project.write(site(server.url + "/")).run()
    server.visits.clear()
    tab.open("/row", c=project.name, doc=server.url + "/")
    expect(tab.frame().locator("p")).to_have_css("color", "rgb(0, 128, 128)")
    expect(tab.frame().locator("body")).to_have_css("opacity", "1")
    assert server.visits == []


def test_empty_screens_say_so_and_are_accessible(tab, project):
    project.write(site("http://127.0.0.1:9/"))
    (project.folder / "wrong.yaml").write_text("name: wrong\nsources: [{kind: site\n")
    for path, words_shown in (
        ("/data", "No data yet"),
        ("/job", "No page to point at yet"),
        ("/research", "No page has been collected yet"),
        ("/research/claims", "No claim yet"),
        ("/research/report", "Nothing to report yet"),
    ):
        expect(tab.open(path, c=project.name).locator("main")).to_contain_text(words_shown)
        tab.check_accessibility()
    expect(tab.open("/", q="wrong").get_by_role("listitem")).to_contain_text("Its job has a mistake")
    tab.check_accessibility()
