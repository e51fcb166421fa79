"""Building, editing and repairing a job, in Chromium."""

import re

import yaml
from playwright.sync_api import expect
from support.hostile import SHOP_KEYS, TITLE, hostile_page, shop
from support.listings import current
from support.project import Project, site
from support.web import Answer, as_json

PRICES = {"Brass lamp": "12.50", TITLE: "7.25", "Oak stool": "30.00", "Wool rug": "84.99", "Tin mug": "3.10"}
JOB = """# Prices of the shop.
name: test
output: out
sources:
  - name: s0   # the only one
    kind: api
    url: {url}/items
    headers: {{X-Api-Key: hunter2-0123456789}}
    records: items
    key: id
    fields: {{name: name}}
"""


def settled(page):
    expect(page.locator("#editor")).not_to_have_attribute("data-waiting", "")


def column(page, number):
    return page.locator(f"#preview td:nth-child({number})")


def test_a_job_is_made_from_a_url_by_pointing_and_its_run_gives_the_table_that_was_shown(tab, serve, root):
    spy = serve({})
    listing = shop(PRICES).body + '<a class="onward" href="/2">Older</a>' + hostile_page(spy.url).body
    routes = {"/": Answer(re.sub(r"<base [^>]*>|<meta http[^>]*>", "", listing)), "/2": shop({"Jug": "9.00"})}
    server = serve(routes | {"/closed": Answer("No", 403)})
    page = tab.open("/jobs/new")
    page.get_by_label("What do you want to collect?").fill(f"{server.url}/closed")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("403")
    expect(page.locator("#url")).to_have_value(f"{server.url}/closed")
    tab.check_accessibility()
    page.locator("#url").fill(server.url)
    page.keyboard.press("Enter")
    frame = tab.frame()
    if page.locator("#clear").count():
        page.locator("#clear").click()
    page.get_by_label("A row").check()
    frame.get_by_text("Oak stool").click()
    expect(page.locator("#rows")).to_have_value(".product")
    expect(frame.locator("[data-in-rows]")).to_have_count(5)
    frame.get_by_text("Oak stool").click()
    expect(column(page, 1)).to_have_text(list(PRICES))
    frame.get_by_role("heading", name="Shop").click()
    expect(page.get_by_role("alert")).to_contain_text("outside the rows")
    frame.get_by_text("Tin mug").hover()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(column(page, 2)).to_have_text([str(float(each)) for each in PRICES.values()])
    page.get_by_label("A link").check()
    frame.get_by_text("Wool rug").click()
    expect(column(page, 3).first).to_have_text(f"{server.url}/p/0")
    page.get_by_label("The next page").check()
    frame.get_by_text("Older").click()
    page.get_by_label("Key").select_option("title")
    settled(page)
    page.get_by_label("Name of field 1").fill("product")
    page.keyboard.press("Tab")
    expect(page.locator("#preview th")).to_have_text(["product", "price", "link"])
    page.get_by_label("Name", exact=True).fill("pointed")
    page.keyboard.press("Enter")
    settled(page)
    tab.check_accessibility()
    page.get_by_role("button", name="YAML").click()
    text = page.locator("#text").input_value()
    page.locator("#text").fill(f"{text}politeness: {{delay: 0}}\nworkers: 1\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Run it").click()
    expect(page.get_by_label("The last run")).to_contain_text("Complete")
    made = Project(root)
    made.out = root / "out/pointed"
    assert current(made, source="site") == {name: float(price) for name, price in PRICES.items()} | {"Jug": 9}
    assert spy.visits == []


def test_yaml_is_checked_by_line_keeps_its_secrets_and_comments_and_overwrites_nothing_unseen(tab, serve, project):
    server = serve({"/items": as_json({"items": [{"id": 1, "name": TITLE}]})})
    written = JOB.format(url=server.url).replace("\n", "\r\n")
    project.file.write_bytes(written.encode())
    page = tab.open("/job", c=project.name)
    text = page.locator("#text").input_value()
    assert "hunter2" not in page.content() and "# the only one" in text

    page.locator("#text").fill(text.replace("records:", "recods:"))
    expect(page.locator("#gutter .wrong")).to_have_text("9")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text('did you mean "records"')
    tab.check_accessibility()
    page.get_by_role("button", name="Line 9").click()
    page.keyboard.type("    records: items  # mended")
    page.get_by_role("button", name="Try").click()
    expect(page.get_by_label("Rows of s0")).to_contain_text(TITLE)
    assert server.pages[0].headers["x-api-key"] == "hunter2-0123456789"

    project.file.write_bytes(theirs := f"{written}contact: someone@example.org\r\n".encode())
    page.keyboard.press("Control+s")
    expect(page.get_by_role("alert").locator("del")).to_contain_text(["records", "someone@example.org"])
    assert project.file.read_bytes() == theirs and "# mended" in page.locator("#text").input_value()
    assert "hunter2" not in page.content()
    tab.check_accessibility()
    page.get_by_role("button", name="Save mine over it").click()
    expect(page.get_by_text("The job is saved.")).to_be_visible()
    assert project.file.read_bytes() == written.replace("records: items", "records: items  # mended").encode()


def test_an_alert_shows_both_pages_and_its_repair_is_accepted(tab, serve, project):
    prices = PRICES | {f"Candle {n}": f"{n}.75" for n in range(25)}
    server = serve({"/": shop(prices)})
    project.write(site(f"{server.url}/", **SHOP_KEYS))
    project.file.write_text(f"# Mine.\n{project.file.read_text()}")
    project.run()
    server.routes["/"] = shop(prices, "cost")
    project.run(expect=None)
    page = tab.open("/collection", c=project.name)
    page.get_by_role("link", name="See what changed").click()
    expect(page.get_by_label("Proposed selectors")).to_contain_text("30 of 30")
    expect(tab.frame("#before").locator(".price[data-mark]")).to_have_count(1)
    expect(tab.frame("#after").locator(".cost[data-mark]")).to_have_count(30)
    tab.check_accessibility()

    project.file.write_text(edited := f"{project.file.read_text()}# Later.\n")
    page.get_by_role("button", name="Accept the repair").click()
    expect(page.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert project.file.read_text() == edited
    page.get_by_role("button", name="Accept the repair").click()
    expect(column(page, 2).first).to_have_text("12.5")
    tab.check_accessibility()
    saved = project.file.read_text()
    assert saved.startswith("# Mine.") and ".cost" in yaml.safe_load(saved)["sources"][0]["fields"]["price"]["css"]
    project.run()
    assert project.run_json["alerts"] == []
