"""Stopping an ordinary spider under the add-on, and starting it again."""

import signal
import threading

from support.pages import branching, page
from support.project import PATIENCE, wait_until
from support.web import Answer, text_file

QUIET = ("-L", "ERROR")
TREE = """
    class Shop(scrapy.Spider):
        name = "shop"
        async def start(self):
            yield scrapy.Request(URL + "/0", cb_kwargs={"trail": ()})
        def parse(self, response, trail):
            number = int(response.url.rpartition("/")[2])
            yield {"id": number, "trail": trail, "tuple": isinstance(trail, tuple), "method": response.request.method}
            for link in response.css("a::attr(href)").getall()[:-1]:
                yield scrapy.FormRequest(URL + link, formdata={"from": str(number)}, cb_kwargs={"trail": (*trail, number)})
"""


def trail_to(number):
    return [*trail_to((number - 1) // 4), (number - 1) // 4] if number else []


def whole_tree(count):
    return {
        str(n): {"id": n, "trail": trail_to(n), "tuple": True, "method": "POST" if n else "GET"} for n in range(count)
    }


def held(release, answer):
    return lambda visit: release.wait(60) and answer


def test_kills_and_a_signal_lose_nothing_and_double_nothing(serve, scrapy_project):
    server = serve(branching(400))
    scrapy_project.settings(CONCURRENT_REQUESTS_PER_DOMAIN=4).spider(server, TREE)
    for requests, number in ((80, signal.SIGKILL), (180, signal.SIGTERM), (300, signal.SIGKILL)):
        scrapy_project.stop_when(lambda n=requests: len(server.visits) >= n, number, *scrapy_project.command, *QUIET)
    assert "Resuming run" in scrapy_project.crawl()
    assert (
        scrapy_project.items() == whole_tree(400)
        and len(scrapy_project.rows("records/shop")) == len(scrapy_project.rows("ledger")) == 400
    )
    assert scrapy_project.fates() == dict.fromkeys(branching(400), "fetched")
    assert {visit.body for visit in server.pages if visit.path == "/399"} == {b"from=99"}
    assert len(server.pages) < 400 + 3 * 60 and server.most_open <= 4
    assert scrapy_project.run_json["resumes"] == 3 and scrapy_project.run_json["outcome"] == "complete"
    scrapy_project.verify()


def test_a_limit_leaves_the_rest_to_the_next_crawl_and_the_exit_code_can_say_so(serve, scrapy_project):
    server = serve(branching(30))
    scrapy_project.settings(COMMANDS_MODULE="dcrawl.cli.scrapy_commands").spider(server, TREE)
    assert "closespider_itemcount" in scrapy_project.crawl("-s", "CLOSESPIDER_ITEMCOUNT=5", expect=3).splitlines()[-1]
    scrapy_project.crawl()
    assert scrapy_project.items() == whole_tree(30) and len(server.pages) == 30
    server.routes["/0"] = Answer("No", 403)
    assert "is failed" in scrapy_project.crawl(expect=1)


def test_a_request_that_is_not_plain_data_works_is_warned_of_and_is_a_blocker_after_a_stop(serve, scrapy_project):
    release = threading.Event()
    server = serve({"/": page("Home"), "/slow": held(release, page("Slow")), "*": page("Leaf")})
    scrapy_project.spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            start_urls = [URL + "/"]
            def parse(self, response):
                yield response.follow("/early", lambda response: self.leaf(response), priority=2)
                yield response.follow("/slow", self.leaf, priority=1)
                yield response.follow("/lambda", lambda response: self.leaf(response))
                yield response.follow("/object", self.leaf, meta={"selector": response.css("title")[0]})
                yield response.follow("/plain", self.leaf)
            def leaf(self, response):
                yield {"id": response.url.removeprefix(URL)}
        """,
    )
    scrapy_project.stop_when(lambda: "/slow" in server.paths, signal.SIGINT, *scrapy_project.command, *QUIET)
    release.set()
    log = scrapy_project.crawl()
    assert scrapy_project.keys("shop") == ["/early", "/plain", "/slow"]
    causes = {
        "/lambda": "its callback or errback is not a method of the spider",
        "/object": "its meta or cb_kwargs holds a Selector, which is not plain data",
    }
    assert scrapy_project.by_path("blockers", "evidence") == {
        path: f"the request could not be resumed: {cause}" for path, cause in causes.items()
    }
    assert all(f"a request cannot be resumed after a stop, because {cause}" in log for cause in causes.values())
    assert "is partial: requests could not be resumed after a stop" in log


def test_a_resumed_queue_keeps_its_private_host_and_a_file_cut_off_by_the_stop_is_fetched_again(serve, scrapy_project):
    release = threading.Event()
    server = serve({"/": page("Home"), "/manual.txt": held(release, text_file("Read me"))})
    scrapy_project.settings(ITEM_PIPELINES={"scrapy.pipelines.files.FilesPipeline": 1}, FILES_STORE="files").spider(
        server,
        """
        import asyncio
        class Shop(scrapy.Spider):
            name = "shop"
            async def start(self):
                await asyncio.sleep(0.5)
                yield scrapy.Request(URL + "/")
            def parse(self, response):
                yield {"id": "home", "file_urls": [URL + "/manual.txt"]}
        """,
    )
    with scrapy_project.running(*scrapy_project.command, *QUIET) as process:
        wait_until(lambda: "/manual.txt" in server.paths)
        assert "another run" in scrapy_project.crawl(expect=1).splitlines()[-1]
        process.terminate()
        process.wait(PATIENCE)
    release.set()
    scrapy_project.crawl()
    assert [file["status"] for file in scrapy_project.items()["home"]["files"]] == ["downloaded"]
    assert scrapy_project.fates() == {"/": "fetched"}
    scrapy_project.verify()
