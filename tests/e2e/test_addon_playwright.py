"""Spiders that were written for scrapy-playwright, under the add-on and in a real Chromium."""

import signal

import pytest
from support.pages import page, words
from support.web import Answer, as_json, gaps, moved, text_file
from warcio.archiveiterator import ArchiveIterator

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
IMPORTS = "\n        from scrapy_playwright.page import PageMethod"


@pytest.fixture
def spider(chromium, scrapy_project):
    scrapy_project.settings(DOWNLOAD_HANDLERS={"http": HANDLER, "https": HANDLER})
    return lambda server, code: scrapy_project.spider(server, IMPORTS + code)


def app(body="", script=""):
    """It asks for two rows at first, and for two more at each click."""
    return Answer(f"""<title>App</title><p>{words(1)}</p><ul id=list></ul><button id=more onclick=load()>More</button>
        {body}<script>let at = 0; const load = () => fetch(`/rows?of=${{location.pathname}}&at=${{at++}}`)
        .then(r => r.json()).then(rows => list.innerHTML += rows.map(row => `<li>${{row}}</li>`).join(""));
        load(); {script}</script>""")


def rows(visit):
    return as_json([f"{visit.query['of']}-{visit.query['at']}{n}" for n in "ab"])


def names(path, batches):
    return [f"{path}-{at}{n}" for at in range(batches) for n in "ab"]


def archived_body(project, row):
    path = project.out / row["warc_file"]
    with path.open("rb") as file:
        file.seek(row["warc_offset"])
        record = next(ArchiveIterator(file))
        return record.rec_type, record.content_stream().read().decode()


def test_page_methods_run_at_the_hosts_pace_give_their_results_and_survive_a_kill(serve, spider):
    paths = [f"/{n}" for n in range(4)]
    server = serve({"/": page("Home", *paths), "/rows": rows, "*": app()})
    project = spider(
        server,
        """
        async def count(page, css):
            return await page.locator(css).count()
        class Shop(scrapy.Spider):
            name = "shop"
            start_urls = [URL + "/"]
            def parse(self, response):
                methods = {
                    "wait": PageMethod("wait_for_selector", "li"),
                    "click": PageMethod("click", selector="#more"),
                    "path": PageMethod("evaluate", "location.pathname"),
                    "count": PageMethod(count, "li"),
                    "picture": PageMethod("screenshot"),
                }
                meta = {"playwright": True, "playwright_page_methods": methods}
                yield from response.follow_all(css="a", callback=self.app, meta=meta)
            def app(self, response):
                got = {name: method.result for name, method in response.meta["playwright_page_methods"].items()}
                assert got["picture"].startswith(b"\\x89PNG") and got["wait"] and "playwright" in response.flags
                for name in response.css("li::text").getall():
                    yield {"id": name, "path": got["path"], "count": got["count"]}
        """,
    ).settings(DOWNLOAD_DELAY=0.2, CONCURRENT_REQUESTS=2)
    for clicks, number in ((2, signal.SIGKILL), (4, signal.SIGTERM)):
        clicked = lambda n=clicks: sum(visit.query.get("at") == "1" for visit in server.pages) >= n  # noqa: E731
        project.stop_when(clicked, number, *project.command, "-L", "ERROR", "-O", "feed.csv")
    assert "is complete" in (log := project.crawl("-O", "feed.csv")) and "cannot be resumed" not in log
    assert project.items() == {
        name: {"id": name, "path": path, "count": 4} for path in paths for name in names(path, 2)
    }
    assert len((project.folder / "feed.csv").read_text().splitlines()) == 17
    assert project.fates() == dict.fromkeys(["/", *paths], "fetched") and min(gaps(server.visits)) >= 0.195
    kind, body = archived_body(project, project.by_key("shop")["/3-1b"])
    assert kind == "conversion" and "<li>/3-1b</li>" in body and project.archived("response", "/rows?of=/3&at=1")
    assert {row["access_method"] for row in project.rows("ledger")} == {"playwright"}
    project.verify()


def test_a_callback_that_holds_its_page_has_each_item_point_to_the_page_as_it_then_was(serve, spider):
    server = serve({"/rows": rows, "/": app(), "/gone": Answer("Gone", 404), "/next": page("Next")})
    project = spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            seen = []
            async def start(self):
                meta = {"playwright": True, "playwright_include_page": True}
                meta["playwright_page_event_handlers"] = {"response": "heard"}
                for path in ("/", "/gone"):
                    yield scrapy.Request(URL + path, meta=meta, errback=self.failed)
            def heard(self, response):
                self.seen.append(response.url.removeprefix(URL))
            async def parse(self, response):
                page = response.meta["playwright_page"]
                for _ in range(2):
                    yield {"id": await page.locator("li").last.inner_text()}
                    await page.get_by_role("button", name="More").click()
                yield {"id": "heard", "urls": list(self.seen)}
                await page.close()
                yield response.follow("/next", self.next, meta=response.meta)
            async def next(self, response):
                yield {"id": await response.meta["playwright_page"].title()}
            async def failed(self, failure):
                await failure.request.meta["playwright_page"].context.close()
                yield {"id": "failed"}
        """,
    )
    assert "is complete" in (log := project.crawl()) and "cannot be resumed" not in log
    stored = project.by_key("shop")
    assert sorted(stored) == ["/-0b", "/-1b", "Next", "failed", "heard"]
    assert [archived_body(project, stored[key])[1].count("<li>/") for key in ("/-0b", "/-1b", "heard")] == [2, 4, 6]
    assert project.items()["heard"]["urls"] == ["/", *(f"/rows?of=/&at={at}" for at in range(3))]
    project.verify()


def test_a_search_form_leads_on_and_each_context_has_its_own_cookies_and_options(serve, spider):
    form = "<form action=/find><input name=q><button id=go>Find</button></form>"
    server = serve(
        {
            "/enter": lambda visit: moved("/", **{"Set-Cookie": "who=" + visit.query["as"]}),
            "/": page("Search", body=form),
            "/find": app(),
            "/rows": lambda visit: as_json([visit.headers.get("cookie")]),
            "/old": page("Old", body="<script>location = '/data'</script>"),
            "/data": as_json([1]),
        }
    )
    project = spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            async def start(self):
                yield scrapy.Request(URL + "/old", self.data, meta={"playwright": True})
                for name, options in (("ann", {"viewport": {"width": 500, "height": 500}}), ("bob", None)):
                    methods = [
                        PageMethod("title"),
                        PageMethod("fill", "[name=q]", "lamp"),
                        PageMethod("click", "#go"),
                        PageMethod("wait_for_selector", "li"),
                        PageMethod("evaluate", "innerWidth"),
                    ]
                    meta = {"playwright_context": name, "playwright_context_kwargs": options, "playwright": True}
                    yield scrapy.Request(URL + "/enter?as=" + name, meta={**meta, "playwright_page_methods": methods})
            def parse(self, response):
                first, *_, last = response.meta["playwright_page_methods"]
                facts = [response.url.removeprefix(URL), first.result, last.result]
                yield {"id": response.css("li::text").get(), "facts": facts}
            def data(self, response):
                yield {"id": "data", "facts": response.css("pre::text").get()}
        """,
    ).settings(PLAYWRIGHT_CONTEXTS={"bob": {"viewport": {"width": 800, "height": 500}}})
    assert "is complete" in project.crawl()
    assert {key: item["facts"] for key, item in project.items().items()} == {
        "who=ann": ["/find?q=lamp", "Search", 500],
        "who=bob": ["/find?q=lamp", "Search", 800],
        "data": "[1]",
    }
    project.verify()


def test_a_page_gets_round_no_rule_or_wall_and_what_it_then_lacks_makes_the_run_partial(serve, spider):
    private = serve({"*": as_json([])})
    asking = f"fetch('/secret'); fetch('/hop'); fetch('/out'); fetch('{private.url}/inside'); fetch('/advert')"
    server = serve(
        {
            "/robots.txt": text_file("User-agent: *\nDisallow: /secret"),
            "/rows": rows,
            "/hop": moved("/secret"),
            "/out": moved(private.url + "/inside"),
            "/rules": app(script=asking),
            "/post": app("<form method=post action=/buy><button id=go>Buy</button></form>"),
            "/login": app("<form action=/enter><input type=password name=p><button id=go>Sign in</button></form>"),
            "/challenge": page(
                "Just a moment...", text="Checking your browser", body="<script>fetch('/pass')</script>"
            ),
            "*": app(),
        }
    )
    project = spider(
        server,
        """
        def is_advert(request):
            return request.url.endswith("/advert")
        async def fetch(page):
            await page.request.get(URL + "/secret")
        async def persist(page):
            try:
                await page.goto(URL + "/secret")
            except Exception:
                pass
        class Shop(scrapy.Spider):
            name = "shop"
            async def start(self):
                methods = {
                    "/rules": [],
                    "/post": [PageMethod("click", "#go")],
                    "/login": [PageMethod("fill", "[name=p]", "word"), PageMethod("click", "#go")],
                    "/challenge": [PageMethod("wait_for_timeout", 10)],
                    "/own": [PageMethod(fetch)],
                    "/caught": [PageMethod(persist)],
                    "/late": [PageMethod("wait_for_selector", "table", timeout=200)],
                }
                for path, each in methods.items():
                    meta = {"playwright": True, "playwright_page_methods": each}
                    yield scrapy.Request(URL + path, meta=meta, errback=self.failed)
                options = {"storage_state": "state.json"}
                yield scrapy.Request(URL + "/state", meta={"playwright": True, "playwright_context_kwargs": options})
            def parse(self, response):
                yield {"id": response.url.removeprefix(URL)}
            def failed(self, failure):
                yield {"id": failure.type.__name__}
        """,
    ).settings(PLAYWRIGHT_ABORT_REQUEST="store.spiders.shop.is_advert")
    log = project.crawl()
    assert not private.visits and {visit.method for visit in server.visits} == {"GET"}
    assert not {"/secret", "/advert", "/buy", "/enter", "/pass", "/state"} & set(server.paths)
    assert {key: row["flags"] for key, row in project.by_key("shop").items()} == {
        **{path: ["partly_rendered"] for path in ("/rules", "/post", "/login", "/caught")},
        **{error: [] for error in ("RefusedFeature", "TimeoutError")},
    }
    evidence = project.by_path("blockers", "evidence")
    assert evidence.keys() == {"/challenge", "/own", "/late", "/state"}
    assert "refuses Playwright's `request`" in evidence["/own"] and "`storage_state`" in evidence["/state"]
    assert "is partial" in log and "/buy (a POST request)" in log and "it has a wall (login)" in log
    assert "/caught is not whole: dcrawl.Addon refuses Playwright's `goto`" in log
    project.verify()


def test_a_remote_browser_is_refused_and_a_missing_one_is_a_blocker(serve, spider):
    server = serve({"/": app()})
    project = spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            async def start(self):
                yield scrapy.Request(URL + "/", meta={"playwright": True})
        """,
    )
    assert "refuses PLAYWRIGHT_CDP_URL" in project.crawl("-s", f"PLAYWRIGHT_CDP_URL={server.url}", expect=1)
    assert not server.visits
    project.settings(PLAYWRIGHT_LAUNCH_OPTIONS={"executable_path": str(project.folder / "none")}).crawl()
    assert project.fates() == {"/": "needs_browser"} and project.run_json["outcome"] == "failed"
