"""A spider's feed exports, items and cookies, across stops under the add-on."""

import csv
import gzip
import json
import signal
import stat
from itertools import chain
from xml.etree import ElementTree

import pytest
from support.pages import branching, page
from support.web import moved

QUIET = ("-L", "ERROR")
TREE = """
    import dataclasses, datetime, decimal
    class Page(scrapy.Item):
        id, parent, price = scrapy.Field(), scrapy.Field(), scrapy.Field(serializer=lambda price: f"${price:.2f}")
    @dataclasses.dataclass
    class Section:
        id: str
        children: list
    class Shop(scrapy.Spider):
        name = "shop"
        async def start(self):
            yield {"id": "start", "parent": "", "price": ""}
            yield scrapy.Request(URL + "/0", cb_kwargs={"parent": Page(id="")})
        def parse(self, response, parent):
            assert type(parent) is Page
            item = Page(id=response.url.rpartition("/")[2], parent=parent["id"], price=decimal.Decimal(2))
            yield item
            if item["id"] == "0":
                yield Section("section", [datetime.date(2024, 2, 29)])
            yield from response.follow_all(css="a", cb_kwargs={"parent": item})
"""


def pages(count):
    return [{"id": str(n), "parent": str((n - 1) // 4) if n else "", "price": "$2.00"} for n in range(count)]


def in_order(items):
    return sorted(items, key=lambda item: int(item["id"]) if item["id"].isdigit() else -len(item["id"]))


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def stop(project, server, pages, number, *arguments):
    project.stop_when(lambda: len(server.pages) >= pages, number, *project.command, *QUIET, *arguments)


def test_feeds_of_every_format_have_each_item_once_after_kills_and_a_signal(serve, scrapy_project):
    server, folder = serve(branching(400)), scrapy_project.folder
    only_pages = {"item_classes": ["store.spiders.shop.Page"]}
    feeds = {
        "old.jsonl": {"format": "jsonl"},
        "all.json": {"format": "json", "overwrite": True, "indent": 1},
        "pages.csv": {"format": "csv", "fields": {"price": "Price", "id": "No"}, "encoding": "utf-16", **only_pages},
        "pages.xml": {"format": "xml", **only_pages},
        "dated/%(time)s.gz": {"format": "json", "postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]},
        "batches/%(batch_id)d.json": {"format": "json", "batch_item_count": 60, **only_pages},
    }
    (folder / "old.jsonl").write_text('{"id": "yesterday"}\n')
    scrapy_project.settings(FEEDS=feeds, DOWNLOAD_DELAY=0.015).spider(server, TREE)
    stop(scrapy_project, server, 120, signal.SIGKILL)
    stop(scrapy_project, server, 220, signal.SIGTERM)
    assert len(json.loads((folder / "all.json").read_text())) > 100
    stop(scrapy_project, server, 350, signal.SIGKILL)
    assert "is complete" in scrapy_project.crawl()

    others = [{"id": "section", "children": ["2024-02-29"]}, {"id": "start", "parent": "", "price": ""}]
    assert in_order(lines_of((folder / "old.jsonl").read_text())) == [{"id": "yesterday"}, *others, *pages(400)]
    [dated] = folder.glob("dated/*")
    for text in ((folder / "all.json").read_text(), gzip.decompress(dated.read_bytes())):
        assert in_order(json.loads(text)) == [*others, *pages(400)]
    head, *rows = csv.reader((folder / "pages.csv").read_text("utf-16").splitlines())
    assert head == ["Price", "No"] and sorted(rows) == sorted(["$2.00", str(n)] for n in range(400))
    elements = ElementTree.parse(folder / "pages.xml").getroot()
    assert in_order({field.tag: field.text or "" for field in item} for item in elements) == pages(400)
    batches = [json.loads(path.read_text()) for path in sorted(folder.glob("batches/*"))]
    assert list(map(len, batches)) == [60] * 6 + [40] and in_order(chain(*batches)) == pages(400)
    scrapy_project.verify()


def test_a_pass_over_several_runs_fills_one_file_and_stdout_gets_nothing_twice(serve, scrapy_project):
    server, printed = serve(branching(30)), ""
    scrapy_project.spider(server, TREE)
    feeds = ("-o", "all.json", "-o", "-:jsonl", "-o", "%(batch_time)s.jl")
    for limit in (10, 0):
        printed += scrapy_project.call(
            *"scrapy crawl shop".split(), *feeds, "-s", f"CLOSESPIDER_ITEMCOUNT={limit}"
        ).stdout
    dated = [lines_of(path.read_text()) for path in scrapy_project.folder.glob("*.jl")]
    for items in (json.loads((scrapy_project.folder / "all.json").read_text()), lines_of(printed), chain(*dated)):
        assert in_order(items)[2:] == pages(30)
    assert len(dated) == 2

    scrapy_project.crawl("-O", "all.json")
    assert in_order(json.loads((scrapy_project.folder / "all.json").read_text()))[2:] == pages(30)


def test_what_another_program_added_to_a_feed_is_never_cut_off(serve, scrapy_project):
    server, feeds = serve(branching(30)), ("-o", "a.jsonl", "-o", "b.csv")
    scrapy_project.spider(server, TREE).crawl(*feeds, "-s", "CLOSESPIDER_ITEMCOUNT=10")
    for name in feeds[1::2]:
        with (scrapy_project.folder / name).open("a") as file:
            file.write('{"id": "another spider"}\n')
    scrapy_project.crawl(*feeds)
    items = in_order(lines_of((scrapy_project.folder / "a.jsonl").read_text()))
    assert items[0] == {"id": "another spider"} and items[3:] == pages(30)
    assert "another spider" in (scrapy_project.folder / "b.csv").read_text()
    reason = f"something else has changed {scrapy_project.folder / 'b.csv'}, so it may not be whole"
    assert (scrapy_project.run_json["outcome"], scrapy_project.run_json["reason"]) == ("partial", reason)


def test_a_feed_that_lacks_items_makes_the_run_partial(serve, scrapy_project):
    server = serve(branching(120))
    scrapy_project.settings(DOWNLOAD_DELAY=0.01).spider(server, TREE)
    stop(scrapy_project, server, 30, signal.SIGTERM)
    assert "is partial: the feeds lack items from before the stop" in scrapy_project.crawl("-o", "late.jsonl")
    assert "is partial: an item could not be written to a feed" in scrapy_project.crawl("-o", "late.jsonl/x.jsonl")


def test_a_redacted_pages_items_are_not_exported_again(serve, scrapy_project):
    server = serve(branching(30))
    scrapy_project.spider(server, TREE).crawl("-O", "all.json", "-s", "CLOSESPIDER_ITEMCOUNT=10")
    scrapy_project.dcrawl("redact", scrapy_project.out, server.url + "/0", "--reason", "asked")
    scrapy_project.crawl("-O", "all.json")
    assert in_order(json.loads((scrapy_project.folder / "all.json").read_text()))[1:] == pages(30)[1:]


MEMBERS = """
    class Shop(scrapy.Spider):
        name = "shop"
        async def start(self):
            for user in ("ann", "bob"):
                meta = {"cookiejar": (user, 1)}
                yield scrapy.FormRequest(URL + "/login", formdata={"user": user}, meta=meta, callback=self.inside)
        def inside(self, response):
            user, _ = jar = response.meta["cookiejar"]
            for n in range(60):
                yield response.follow(f"/{user}/{n}", meta={"cookiejar": jar})
        def parse(self, response):
            yield {"id": response.css("title::text").get()}
"""


@pytest.fixture
def members(serve, scrapy_project):
    """A site that knows its users by a cookie. It replaces that at the fifth page, and takes back another."""

    def log_in(visit):
        user = visit.body.decode().partition("=")[2]
        return moved(f"/{user}/door", **{"Set-Cookie": f"sid=first-secret-{user}; HttpOnly", "set-cookie": "new=1"})

    def inside(visit):
        _, user, number = visit.path.split("/")
        is_late = number.isdigit() and int(number) > 5
        wanted = {f"sid=second-secret-{user}"} if is_late else {f"sid=first-secret-{user}", "new=1"}
        if not server.is_open or set(visit.headers.get("cookie", "").split("; ")) != wanted:
            return moved("/login")
        fresh = {"Set-Cookie": f"sid=second-secret-{user}; Path=/", "set-cookie": "new=; Path=/; Max-Age=0"}
        return page(visit.path, headers=fresh if number == "5" else {})

    server = serve({"/login": lambda visit: log_in(visit) if visit.body else page("Who?"), "*": inside})
    server.is_open = True
    scrapy_project.settings(DOWNLOAD_DELAY=0.01).spider(server, MEMBERS)
    return server


def test_each_jars_cookies_survive_a_kill_unreadable_to_others_and_go_with_their_pass(members, scrapy_project):
    stop(scrapy_project, members, 75, signal.SIGKILL)
    [key] = scrapy_project.out.glob("state/*.key")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    kept = [path.read_bytes() for path in scrapy_project.out.rglob("*") if path.is_file()]
    assert not any(b"-secret-" in content for content in kept)
    stop(scrapy_project, members, 110, signal.SIGTERM)
    assert "is complete" in scrapy_project.crawl()
    assert scrapy_project.keys("shop") == sorted(f"/{user}/{n}" for user in ("ann", "bob") for n in range(60))
    assert members.paths.count("/login") == 2 and not key.exists()
    assert not any(b"-secret-" in record["block"] for record in scrapy_project.warc())
    scrapy_project.verify()

    members.visits.clear()
    scrapy_project.crawl()
    assert ["cookie" in visit.headers for visit in members.pages if visit.path == "/login"] == [False, False]


def test_a_session_that_is_lost_during_the_stop_makes_the_run_partial(members, scrapy_project):
    stop(scrapy_project, members, 30, signal.SIGTERM)
    keyless = scrapy_project.copy("keyless")
    keyless.out = keyless.folder / "out" / "shop"
    next(keyless.out.glob("state/*.key")).unlink()
    assert "is partial: the cookies from before the stop could not be restored" in keyless.crawl()
    members.is_open = False
    assert "is partial: the site refused pages after the stop" in scrapy_project.crawl()
