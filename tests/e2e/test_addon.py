"""Ordinary spiders in an ordinary Scrapy project, under the add-on."""

import base64
import gzip
import json

import pytest
from support.pages import page, sitemap_index, urlset
from support.web import Answer, as_json, as_xml, gaps, in_turn, moved, text_file

import dcrawl

TITLES = """
    class Shop(scrapy.Spider):
        name = "shop"
        start_urls = [URL + "/"]
        def parse(self, response):
            yield {"id": response.url.removeprefix(URL), "title": response.css("title::text").get()}
            yield from response.follow_all(css="a")
"""


def test_every_kind_of_item_and_request_is_stored_and_a_second_crawl_adds_only_what_changed(serve, scrapy_project):
    server = serve(
        {
            "/": page("Home", headers={"Set-Cookie": "visit=crumb-of-the-jar"}),
            "/echo": lambda visit: as_json({"got": visit.body.decode(), "type": visit.headers.get("content-type")}),
            "/old": moved("/price"),
            "/price": as_json(10),
        }
    )
    scrapy_project.spider(
        server,
        """
        import dataclasses, datetime, decimal, attrs
        class Classic(scrapy.Item):
            id, maker = scrapy.Field(), scrapy.Field()
        @dataclasses.dataclass
        class Data:
            id: str
            made: datetime.date
        @attrs.define
        class Attributes:
            id: str
            parts: list
        class Shop(scrapy.Spider):
            name = "shop"
            start_urls = [URL + "/"]
            def parse(self, response):
                yield Classic(id="item", maker=Classic(id="inner"))
                yield Data("dataclass", datetime.date(2024, 2, 29))
                yield Attributes("attrs", [decimal.Decimal("1.50"), float("nan")])
                yield {"note": "keyless"}
                echo = {"url": URL + "/echo", "callback": self.echoed}
                yield scrapy.FormRequest(**echo, formdata={"q": "a b"}, cb_kwargs={"id": "form"})
                yield scrapy.http.JsonRequest(**echo, data={"q": 1}, cb_kwargs={"id": "json"})
                for id in ("bytes", "a repeat that Scrapy filters"):
                    yield scrapy.Request(**echo, method="POST", body="raw", cb_kwargs={"id": id})
                yield scrapy.Request(**echo, method="POST", body="raw", cb_kwargs={"id": "again"}, dont_filter=True)
                meta = {"plain": ({1: b"x"}, {datetime.date(2020, 1, 2)})}
                yield response.follow("/old", self.priced, meta=meta, cookies={"own": "1"}, headers={"X-Shelf": "top"})
            def echoed(self, response, id):
                yield {"id": id, **response.json()}
            async def priced(self, response):
                yield {"id": "price", "price": response.json(), "meta": repr(response.meta["plain"])}
        """,
    )
    log = scrapy_project.crawl("-O", "feed.json")
    items = scrapy_project.items()
    [keyless] = [key for key, item in items.items() if item == {"note": "keyless"}]
    assert items == {
        "item": {"id": "item", "maker": {"id": "inner"}},
        "dataclass": {"id": "dataclass", "made": "2024-02-29"},
        "attrs": {"id": "attrs", "parts": ["1.50", None]},
        keyless: {"note": "keyless"},
        "form": {"id": "form", "got": "q=a+b", "type": "application/x-www-form-urlencoded"},
        "json": {"id": "json", "got": '{"q": 1}', "type": "application/json"},
        "bytes": {"id": "bytes", "got": "raw", "type": None},
        "again": {"id": "again", "got": "raw", "type": None},
        "price": {"id": "price", "price": 10, "meta": "({1: b'x'}, {datetime.date(2020, 1, 2)})"},
    }
    assert len(json.loads((scrapy_project.folder / "feed.json").read_text())) == len(scrapy_project.rows("ledger")) == 9
    [asked] = [visit.headers for visit in server.pages if visit.path == "/price"]
    assert set(asked["cookie"].split("; ")) == {"visit=crumb-of-the-jar", "own=1"}
    assert asked["x-shelf"] == "top" and asked["user-agent"] == f"dcrawl/{dcrawl.__version__}"
    kept = b"".join(
        [
            *(path.read_bytes() for path in scrapy_project.out.glob("state/*.*")),
            *(each["block"] for each in scrapy_project.warc()),
        ]
    )
    jar = b"crumb-of-the-jar", base64.b64encode(asked["cookie"].encode())
    assert b"priced" in kept and not any(form in kept for form in jar)
    assert "is complete: nothing is pending (9 new, 0 changed" in log and 'an item has no "id"' in log

    server.routes["/price"] = as_json(12)
    scrapy_project.crawl()
    added = [
        (row["key"], row["version"], row["change"]) for row in scrapy_project.rows("records/shop") if row["pass"] == 2
    ]
    assert added == [("price", 2, "changed")]
    assert dcrawl.open(scrapy_project.out).records("shop").set_index("key").price["price"] == 12
    scrapy_project.verify()

    requests = len(server.visits)
    assert "put the key back, or use another DCRAWL_OUTPUT" in scrapy_project.crawl("-s", "DCRAWL_KEY=price", expect=1)
    assert len(server.visits) == requests


def test_a_crawl_spider_has_a_row_for_every_url_that_it_met(serve, scrapy_project):
    elsewhere = serve({})
    outside = f"http://localhost:{elsewhere.port}"
    walls = {
        "/challenge": page("Just a moment...", text="Checking your browser"),
        "/members": page("Sign in", text="", body='<form><input type="password"></form>'),
    }
    routes = {
        **walls,
        "/item/1": page("One", "/item/deep"),
        "/item/deep": page("Deep", "/item/deeper", "/item/1"),
        "/old": moved("/item/2", 301),
        "/twin": moved("/item/1"),
        "/item/2": page("Two"),
        "/refresh": page("Wait", head='<meta http-equiv="refresh" content="0; url=/item/3">'),
        "/item/3": page("Three"),
        "/away": moved(outside + "/landing"),
        "/loop": moved("/loop"),
        "/door": lambda visit: page("Door") if "cookie" in visit.headers else moved("/door", **{"Set-Cookie": "a=1"}),
        "/flaky": in_turn(Answer("Oops", 503), page("Flaky")),
        "/forbidden": Answer("No", 403),
    }
    links = [path for path in routes if not path.startswith("/item/")]
    routes["/"] = page("Home", "/item/1", *links, "/missing", "/private", "/ours", outside + "/link")
    rules = "User-agent: dcrawl\nDisallow: /private\n\nUser-agent: shopbot\nDisallow: /ours\n"
    server = serve({**routes, "/robots.txt": text_file(rules)})
    scrapy_project.settings(DEPTH_LIMIT=2, USER_AGENT="Mozilla/5.0 (compatible; shopbot/1.0)", ROBOTSTXT_OBEY=False)
    scrapy_project.spider(
        server,
        f"""
        from scrapy.linkextractors import LinkExtractor
        from scrapy.spiders import CrawlSpider, Rule
        class Shop(CrawlSpider):
            name = "shop"
            allowed_domains = ["{server.host}"]
            start_urls = [URL + "/"]
            rules = [Rule(LinkExtractor(), "item", follow=True)]
            def item(self, response):
                if not response.css("form"):
                    yield {{"id": response.css("title::text").get()}}
        """,
    )
    log = scrapy_project.crawl()
    assert scrapy_project.keys("shop") == ["Deep", "Door", "Flaky", "One", "Three", "Two"]
    assert scrapy_project.fates() == {
        **dict.fromkeys(["/", "/item/1", "/item/2", "/item/3", "/item/deep", "/door", "/flaky"], "fetched"),
        **dict.fromkeys(["/old", "/twin", "/refresh", "/away"], "redirected"),
        **dict.fromkeys([outside + "/link", outside + "/landing"], "off_site"),
        **dict.fromkeys(["/private", "/ours"], "robots"),
        "/item/deeper": "excluded",
        "/loop": "redirect_loop",
        "/missing": "not_found",
        "/forbidden": "forbidden",
        "/challenge": "captcha",
        "/members": "login",
    }
    assert not elsewhere.visits and not {"/private", "/ours", "/item/deeper"} & set(server.paths)
    assert server.paths.count("/item/1") == 1 and "ROBOTSTXT_OBEY has no effect" in log
    assert "/members" in (scrapy_project.last_run / "blockers.md").read_text()
    scrapy_project.verify()


def test_a_sitemap_spider_reads_nested_and_compressed_sitemaps_at_the_pace_of_crawl_delay(serve, scrapy_project):
    server = serve({"*": lambda visit: page(visit.path)})
    packed = gzip.compress(urlset(*(f"{server.url}/{path}" for path in ("item/1", "item/2", "about"))).encode())
    server.routes |= {
        "/robots.txt": text_file(f"User-agent: *\nCrawl-delay: 0.2\nSitemap: {server.url}/index.xml\n"),
        "/index.xml": as_xml(sitemap_index(server.url + "/items.xml.gz")),
        "/items.xml.gz": Answer(packed, content_type="application/gzip"),
    }
    scrapy_project.settings(DCRAWL_OUTPUT="out/%(name)s").spider(
        server,
        """
        class Shop(scrapy.spiders.SitemapSpider):
            name = "shop"
            sitemap_urls = [URL + "/robots.txt"]
            sitemap_rules = [("/item/", "item")]
            def item(self, response):
                yield {"id": response.css("title::text").get()}
        """,
    )
    scrapy_project.crawl()
    assert scrapy_project.keys("shop") == ["/item/1", "/item/2"] and "/about" not in server.paths
    assert min(gaps(server.visits)) >= 0.195
    scrapy_project.verify()


@pytest.mark.parametrize("stated", ["custom_settings = {'DOWNLOAD_DELAY': 0.3}", "download_delay = 0.3"])
def test_the_projects_delay_is_a_floor_across_redirects(serve, scrapy_project, stated):
    server = serve({"/": page("Home", "/a", "/old"), "/old": moved("/b"), "*": page("Leaf")})
    scrapy_project.settings(CONCURRENT_REQUESTS_PER_DOMAIN=8).spider(server, f"{TITLES}        {stated}\n").crawl()
    assert len(server.visits) == 5 and min(gaps(server.visits)) >= 0.295


def test_the_projects_pipelines_come_first_and_their_errors_cost_one_url(serve, scrapy_project):
    leaves = {f"/{name}": page(name) for name in ("dropped", "broken", "crash", "files", "threaded")}
    files = {"/manual.txt": text_file("Read me"), "/robots.txt": text_file("User-agent: *\nDisallow: /secret")}
    server = serve({"/": page("home", *leaves), **leaves, **files})
    pipelines = {"store.spiders.shop.Own": 300, "scrapy.pipelines.files.FilesPipeline": 2000}
    scrapy_project.settings(ITEM_PIPELINES=pipelines, FILES_STORE="files").spider(
        server,
        """
        from scrapy.utils.defer import maybe_deferred_to_future
        from twisted.internet.threads import deferToThread
        class Own:
            async def process_item(self, item):
                if item["id"] == "dropped":
                    raise scrapy.exceptions.DropItem("unwanted")
                if item["id"] == "broken":
                    raise KeyError("price")
                return {**item, "id": await maybe_deferred_to_future(deferToThread(item["id"].upper))}
        class Shop(scrapy.Spider):
            name = "shop"
            async def start(self):
                yield {"id": "unproved"}
                yield scrapy.Request(URL + "/")
            def parse(self, response):
                title = response.css("title::text").get()
                yield {"id": title, "file_urls": [URL + "/manual.txt", URL + "/secret.txt"] * (title == "files")}
                if title == "crash":
                    raise ValueError("no such shelf")
                yield from response.follow_all(css="a")
        """,
    )
    log = scrapy_project.crawl()
    sources = {key: row["fetched_from"].removeprefix(server.url) for key, row in scrapy_project.by_key("shop").items()}
    assert sources == {"HOME": "/", "CRASH": "/crash", "FILES": "/files", "THREADED": "/threaded"}
    assert scrapy_project.by_path("blockers", "evidence") == {
        "/broken": "KeyError: 'price'",
        "/crash": "ValueError: no such shelf",
    }
    [file] = scrapy_project.items()["FILES"]["files"]
    assert (scrapy_project.folder / "files" / file["path"]).read_text() == "Read me" and scrapy_project.archived(
        "response", "/manual.txt"
    )
    assert "/secret.txt" not in server.paths and "cannot be proved, and was not stored" in log
    scrapy_project.verify()


def test_the_projects_middlewares_can_change_retry_or_drop_a_request_and_none_goes_unaccounted(serve, scrapy_project):
    paths = "/token /same /forever /ignored /discarded /bug /alias /made-up /filtered".split()
    server = serve(
        {
            "/": page("Home", *paths),
            "/token": lambda visit: page("Fresh") if visit.headers["x-token"] == "new" else Answer("Expired", 401),
            "/same": in_turn(page("Busy"), page("Served")),
            "*": lambda visit: page(visit.path),
        }
    )
    scrapy_project.settings(
        DOWNLOADER_MIDDLEWARES={"store.spiders.shop.Downloads": 543},
        SPIDER_MIDDLEWARES={"store.spiders.shop.Filter": 543},
        RETRY_ENABLED=False,
    )
    components = """
    from scrapy.exceptions import IgnoreRequest
    from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
    class Downloads:
        def process_request(self, request):
            request.headers.setdefault("X-Token", "old")
            if request.url.endswith("/ignored"):
                raise IgnoreRequest
            if request.url.endswith("/alias"):
                return request.replace(url=URL + "/real")
            if request.url.endswith("/made-up"):
                return scrapy.http.HtmlResponse(request.url, body=b"<title>Made up</title>")
        def process_response(self, request, response):
            if response.status == 401:
                return request.replace(headers={"X-Token": "new"}, dont_filter=True)
            if b"Busy" in response.body:
                return request
            if request.url.endswith("/forever"):
                return request.replace(dont_filter=True)
            if request.url.endswith("/discarded"):
                raise IgnoreRequest
            if request.url.endswith("/bug"):
                raise OSError("no cache")
            return response
    class Filter(BaseSpiderMiddleware):
        def get_processed_request(self, request, response):
            return None if request.url.endswith("/filtered") else request
    """
    scrapy_project.spider(server, components + TITLES).crawl()
    titles = {key: item["title"] for key, item in scrapy_project.items().items()}
    assert titles == {"/": "Home", "/token": "Fresh", "/same": "Served", "/real": "/real"}
    assert scrapy_project.fates() == {
        **dict.fromkeys(titles, "fetched"),
        **dict.fromkeys(["/ignored", "/discarded", "/filtered"], "excluded"),
        **dict.fromkeys(["/bug", "/forever", "/made-up"], "processing_error"),
    }
    assert scrapy_project.by_path("blockers", "evidence")["/bug"] == "OSError: no cache"
    scrapy_project.verify()


def test_errbacks_hear_of_failures_and_copied_meta_makes_no_redirect(serve, scrapy_project):
    server = serve(
        {
            "/robots.txt": text_file("User-agent: *\nDisallow: /private"),
            "/": moved("/1"),
            "/1": page("1", "/2", "/missing", "/cut", "/private", "/endless/0"),
            "/2": page("2", "/3", "/4"),
            "/3": page("3"),
            "/4": page("4"),
            "/missing": Answer("Gone", 404),
            "/cut": None,
            "*": lambda visit: moved(visit.path + "0"),
        }
    )
    scrapy_project.settings(RETRY_TIMES=0, REDIRECT_MAX_TIMES=3).spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            start_urls = [URL + "/"]
            def parse(self, response):
                yield {"id": response.css("title::text").get()}
                yield from response.follow_all(css="a", errback=self.failed, meta=response.meta)
            def failed(self, failure):
                yield {"id": failure.request.url.removeprefix(URL), "error": failure.type.__name__}
        """,
    )
    scrapy_project.crawl()
    errors = {key: item.get("error") for key, item in scrapy_project.items().items()}
    assert errors == {
        **dict.fromkeys("1234"),
        "/missing": "HttpError",
        "/cut": "FetchFailed",
        "/endless/000": "IgnoreRequest",
    }
    assert scrapy_project.fates() == {
        **dict.fromkeys(["/1", "/2", "/3", "/4"], "fetched"),
        **dict.fromkeys(["/", "/endless/0", "/endless/00"], "redirected"),
        "/endless/000": "redirect_loop",
        "/missing": "not_found",
        "/cut": "network",
        "/private": "robots",
    }
    scrapy_project.verify()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("SCHEDULER=scrapy_redis.scheduler.Scheduler", "remove the setting SCHEDULER"),
        ("JOBDIR=job", "remove the setting JOBDIR"),
        ('DOWNLOAD_HANDLERS={"https": "other.Handler"}', "remove the setting DOWNLOAD_HANDLERS for https"),
        ("DCRAWL_OUTPUT=", "needs the setting DCRAWL_OUTPUT"),
    ],
)
def test_a_setting_that_would_undo_a_promise_is_an_error_before_any_request(serve, scrapy_project, setting, message):
    server = serve({})
    assert message in scrapy_project.spider(server, TITLES).crawl("-s", setting, expect=1).splitlines()[-1]
    assert not server.visits and not scrapy_project.out.exists()


def test_commands_that_only_look_at_a_page_collect_nothing(serve, scrapy_project):
    server = serve({"/": page("Home")})
    scrapy_project.spider(server, TITLES)
    assert "'title': 'Home'" in scrapy_project.scrapy("parse", "--spider", "shop", "--nocolour", server.url + "/")
    assert "200" in scrapy_project.scrapy(
        "shell", "--nolog", "--spider", "shop", server.url + "/", "-c", "response.status"
    )
    assert not scrapy_project.out.exists()
