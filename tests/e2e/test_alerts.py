"""Alerts where only a whole run shows them: under Scrapy's own commands and from Python."""

from support.listings import alerts, card, listings, redesign, shop
from support.project import ROOT

import dcrawl

SPIDER = """
    class Shop(scrapy.Spider):
        name = "shop"
        start_urls = [URL + "/1"]
        custom_settings = {"DCRAWL_KEY": "id"}

        def parse(self, response):
            for row in response.css(".product"):
                yield {"id": row.css(".id::text").get(), "price": row.css(".price::text").get()}
            yield from response.follow_all(css="a.next")
"""


def test_a_spider_under_the_add_on_is_held_to_what_it_found_before(scrapy_project, serve):
    server = serve(listings(range(30)))
    project = scrapy_project.spider(server, SPIDER).settings(COMMANDS_MODULE="dcrawl.cli.scrapy_commands")
    project.crawl()
    redesign(server, listings(range(30), link="onward"))
    assert "found 10 rows, down from 30" in project.crawl(expect=3)
    redesign(server, listings(card(n, price="amount") for n in range(30)))
    assert "DCRAWL_ACCEPT=1" in project.crawl(expect=3)
    assert alerts(project) == [("drift", "price")] and project.items()["7"]["price"] == "7.50"
    project.crawl("-s", "DCRAWL_ACCEPT=1", "-s", 'DCRAWL_EXPECT={"max_deleted": null}')
    assert project.items()["7"]["price"] is None
    project.crawl("-s", 'DCRAWL_EXPECT={"required": ["colour"]}', expect=3)
    assert alerts(project) == [("required", "colour")]
    assert "DCRAWL_EXPECT (expect.min_row)" in project.crawl("-s", 'DCRAWL_EXPECT={"min_row": 1}', expect=None)


def test_scrapy_crawl_and_python_can_accept(project, serve):
    server = serve(listings(range(12)))
    project.write(shop(server)).run()
    redesign(server, listings(card(n, price="amount") for n in range(12)))
    other = project.copy("other")
    [alert] = dcrawl.run(project.file).alerts
    assert alert["field"] == "price" and dcrawl.run(project.file, accept=True).outcome == "complete"
    for setting, code in [("DCRAWL_ACCEPT=0", 3), ("DCRAWL_ACCEPT=1", 0)]:
        other.call("scrapy", "crawl", "site", "-a", f"config={other.file}", "-s", setting, cwd=ROOT, expect=code)
