"""What a server sees of a crawl."""

import time
from email.utils import formatdate

import psutil
import trustme
from support.pages import branching, page
from support.project import children_of, site, wait_until
from support.web import Answer, after, gaps, in_turn, moved, proxy_routes, text_file


def wait_after(server, path):
    """Seconds from the first request for a path to the next request of any kind."""
    return gaps(server.visits)[[visit.path for visit in server.visits].index(path)]


def test_robots_rules_hold_after_a_byte_order_mark_for_seeds_links_hops_and_sitemaps(serve, project):
    other = serve({"/robots.txt": text_file("User-agent: dcrawl/1\nDisallow: /\n\nUser-agent: *\nAllow: /")})
    routes = {
        "/robots.txt": after(0.2, text_file("\ufeffUser-agent: *\nDisallow: /no")),
        "/": page("Home", "/no/link", "/hop", "/out"),
        "/hop": moved("/no/hop"),
        "/out": moved(other.url + "/there"),
    }
    server = serve(routes)
    source = site(server.url + "/no/seed", server.url + "/", other.url + "/own", sitemaps=[server.url + "/no/map.xml"])
    project.write(source, politeness={"concurrency_per_host": 8}).run()
    assert sorted(server.paths) == ["/", "/hop", "/out"]
    assert [visit.path for visit in other.visits] == ["/robots.txt"]
    refused = ["/no/seed", "/no/link", "/no/hop", "/no/map.xml", "/there", "/own"]
    assert project.by_path("blockers", "type") == dict.fromkeys(refused, "robots")
    assert {row["robots_status"] for row in project.rows("ledger")} == {"allowed", "disallowed"}


def test_only_a_missing_robots_file_allows_everything(serve, project):
    rules = "User-agent: *\nDisallow: /"
    cases = {
        "error-page": (Answer("<p>User-agent: *\nAllow: /</p>", 503), "robots_unreachable"),
        "throttled": (text_file("", 429), "robots_unreachable"),
        "hanging": (after(30, None), "robots_unreachable"),
        "reset": (lambda visit: None, "robots_unreachable"),
        "cut": (b"HTTP/1.1 200 OK\r\nContent-Length: 90\r\n\r\nUser-agent: *\n", "robots_unreachable"),
        "to-private": (moved("http://127.0.0.99:9/robots.txt"), "robots_unreachable"),
        "forbidden": (text_file(rules, 403), "fetched"),
        "looping": (moved("/robots.txt"), "fetched"),
        "flaky": (in_turn(text_file("", 500), text_file("")), "fetched"),
        "moved": (moved("/rules/robots.txt"), "robots"),
        "huge": (text_file(rules + "\n" + "# filler\n" * 400_000), "robots"),
    }
    common = {"/rules/robots.txt": text_file(rules), "*": page("Page")}
    servers = {name: serve({"/robots.txt": answer, **common}) for name, (answer, _) in cases.items()}
    seeds = [f"{server.url}/{name}" for name, server in servers.items()]
    project.write(site(*seeds), politeness={"timeout": 1.5, "retries": 1}).run()
    assert project.fates() == {f"/{name}": fate for name, (_, fate) in cases.items()}
    assert [name for name, server in servers.items() if server.pages] == ["forbidden", "looping", "flaky"]


def test_robots_that_fails_in_mid_pass_leaves_the_queue_pending(serve, project):
    server = serve(branching(10))
    project.write(site(server.url + "/0", max_pages=4)).run(expect=3)
    server.routes["/robots.txt"] = text_file("", 503)
    project.run(expect=1)
    assert len(server.pages) == 4 and project.rows("blockers") == [] and project.run_json["counts"]["pending"] == 6


def test_the_delay_is_a_floor_across_redirects_retries_connections_and_sources(serve, project):
    routes = {
        "/": page("Home", "/hop", "/flaky", "/a"),
        "/hop": moved("/b"),
        "/flaky": in_turn(Answer("Oops", 500), page("Flaky")),
        "*": after(0.3, page("Other")),
    }
    server, quick = serve(routes), serve(branching(40))
    politeness = {"delay": 0.25, "concurrency_per_host": 4, "hosts": {quick.host: {"delay": 0}}}
    project.write(site(server.url + "/", quick.url + "/0"), site(server.url + "/c"), politeness=politeness).run()
    assert len(server.pages) == 7 and min(gaps(server.visits)) >= 0.25
    assert len(quick.pages) == 40 and min(gaps(quick.visits)) < 0.25


def test_a_host_never_has_more_requests_open_than_allowed(serve, project):
    routes = {"/": page("Home", *(f"/{n}" for n in range(12))), "*": after(0.1, page("Slow"))}
    single, triple = serve(routes), serve(routes)
    politeness = {"hosts": {"127.0.0.*": {"concurrency_per_host": 3}, single.host: {"concurrency_per_host": 1}}}
    project.write(site(single.url + "/", triple.url + "/"), politeness=politeness).run()
    assert (single.most_open, triple.most_open) == (1, 3)


def test_what_a_reply_asks_pauses_the_whole_host(serve, project):
    def on_a_wrong_clock(visit):
        then = time.time() - 3600
        return Answer(
            "Wait", 503, {"Date": formatdate(then, usegmt=True), "Retry-After": formatdate(then + 2, usegmt=True)}
        )

    cases = [
        (lambda visit: Answer("Wait", 429, {"Retry-After": 2}), 2),
        (lambda visit: Answer("Wait", 429, {"Retry-After": "0.493"}), 0.493),
        (on_a_wrong_clock, 2),
        (lambda visit: Answer("Wait", 429, {"Retry-After": "soon"}), 0.3),
        (lambda visit: Answer("Wait", 403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}), 1),
        (lambda visit: page("Last", headers={"RateLimit": '"day";r=0;t=1'}), 1),
        (lambda visit: page("Rate", headers={"X-Rate-Limit-Limit": 2, "X-Rate-Limit-Interval": "1s"}), 0.5),
    ]

    def routes(first):
        turn = in_turn(first, lambda visit: page("Later"))
        return {"/": page("Home", "/limit", "/other"), "/limit": lambda visit: turn(visit)(visit), "/other": page("O")}

    servers = [serve(routes(first)) for first, _ in cases]
    project.write(site(*(server.url + "/" for server in servers)), politeness={"backoff": 0.3}).run()
    assert [wait_after(server, "/limit") >= least for server, (_, least) in zip(servers, cases, strict=True)] == [
        True
    ] * 7
    assert len(project.rows("documents")) == 21 and project.rows("blockers") == []


def test_a_wait_past_max_wait_leaves_the_host_pending_without_freezing_the_others(serve, project):
    healthy = serve(branching(3))
    closed = serve({"/closed": in_turn(Answer("Later", 429, {"Retry-After": 9}), page("Open"))})
    project.write(site(healthy.url + "/0", closed.url + "/closed"), politeness={"max_wait": 0.5, "retries": 0})
    assert "max_wait" in project.run(expect=3).stderr
    assert "put off" in project.ask("why", closed.url + "/closed")["meaning"]
    assert closed.host in (project.last_run / "blockers.md").read_text()
    project.run(expect=None)
    assert len(healthy.pages) == 6 and project.rows("blockers") == []
    wait_until(lambda: time.time() > closed.pages[0].at + 9)
    project.run()
    assert wait_after(closed, "/closed") >= 9 and "/closed" in project.by_path("documents")


def test_a_crawl_delay_past_max_wait_still_makes_progress(serve, project):
    server = serve({"/": page("Home"), "/robots.txt": text_file("User-agent: *\nCrawl-delay: 2")})
    project.write(site(server.url + "/"), politeness={"max_wait": 0.1}).run(expect=1)
    wait_until(lambda: time.time() > server.visits[-1].at + 2)
    project.run()
    assert [visit.path for visit in server.visits] == ["/robots.txt", "/"]


def test_retries_back_off_and_then_give_up(serve, project):
    server = serve({"/": page("Home", "/down"), "/down": Answer("Oops", 502)})
    project.write(site(server.url + "/"), politeness={"backoff": 0.2, "retries": 3}).run()
    waits = gaps([visit for visit in server.pages if visit.path == "/down"])
    assert [wait >= least for wait, least in zip(waits, (0.2, 0.4, 0.8), strict=True)] == [True] * 3
    [blocker] = project.rows("blockers")
    assert (blocker["type"], blocker["status"], blocker["attempts"]) == ("server_error", 502, 4)


def test_a_slow_host_is_given_more_room(serve, project):
    server = serve({"/": page("Home", "/1", "/2", "/3"), "*": after(1.2, page("Slow"))})
    project.write(site(server.url + "/")).run()
    assert gaps(server.pages)[-1] >= 1.22


def test_the_error_budget_counts_failures_but_not_missing_pages(serve, project):
    links = [f"/{n}" for n in range(60)]
    failing = serve({"/": page("Failing", *links), "*": Answer("Oops", 500)})
    sparse = serve({"/": page("Sparse", *links)})
    project.write(site(failing.url + "/", sparse.url + "/"), politeness={"retries": 0, "backoff": 0.005}).run(expect=3)
    assert len(sparse.pages) == 61 and 20 <= len(failing.pages) <= 25
    assert list(project.run_json["sources"]["s0"]["put_off"]) == [failing.host]
    assert project.run_json["counts"]["pending"] == 61 - len(failing.pages)


def test_private_addresses_are_fetched_only_when_named_or_allowed(serve, project):
    inner = serve({"*": page("Intranet")})
    as_number = f"http://2130706433:{inner.port}/number"  # 127.0.0.1
    links = [inner.url + "/link", f"http://localhost:{inner.port}/name", as_number, "/hop"]
    server = serve({"/": page("Home", *links), "/hop": moved(inner.url + "/redirect")})
    project.write(site(server.url + "/", follow_external=True)).run()
    assert inner.visits == [] and list(project.fates().values()).count("private_address") == 4
    project.write(site(server.url + "/", follow_external=True), access={"allow_private": True}).run()
    assert sorted(inner.paths) == ["/link", "/name", "/number", "/redirect"]


def test_tls_is_verified(serve, project, certify):
    good = serve({"/good": page("Good")}, certify("127.0.0.1"))
    misnamed = serve({"*": page("Misnamed")}, certify("other.example"))
    unknown = serve({"*": page("Unknown")}, certify("127.0.0.3", authority=trustme.CA()))
    project.write(site(good.url + "/good", misnamed.url + "/misnamed", unknown.url + "/unknown")).run()
    assert project.fates() == {"/good": "fetched", "/misnamed": "tls", "/unknown": "tls"}
    assert misnamed.visits == unknown.visits == []
    assert project.archived("response", "/good")[0]["block"] == bytes(good.routes["/good"])
    assert project.archived("request", "/good")[0]["block"] == good.pages[0].raw


def test_through_a_proxy_a_seed_moves_to_https_and_www_and_the_wire_is_archived(serve, project, certify):
    bare = serve({"/": moved("https://www.example.test/home", 301)})
    secure = serve({"/home": page("Home", "/next"), "/next": page("Next")}, certify("www.example.test"))
    proxy = serve(proxy_routes({"example.test": bare, "www.example.test:443": secure}))
    address = proxy.url.replace("//", "//someone:hunter22@")
    project.env |= {"http_proxy": address, "https_proxy": address}
    project.write(site("http://example.test/")).run()
    assert project.fates() == {"/": "redirected", "/home": "fetched", "/next": "fetched"}
    assert project.by_path("documents", "requested_url")["/home"] == "http://example.test/"
    assert project.archived("response", "/next")[0]["block"] == bytes(secure.routes["/next"])
    assert project.archived("request", "/next")[0]["block"] == secure.pages[-1].raw
    assert project.archived("request", "/")[0]["block"].startswith(b"GET http://example.test/ HTTP/1.1\r\n")
    credentials = proxy.visits[0].headers["proxy-authorization"]
    assert all(visit.headers["proxy-authorization"] == credentials for visit in proxy.visits)
    assert not any("proxy-authorization" in visit.headers for visit in secure.visits)
    assert not any(credentials.encode() in record["block"] for record in project.warc())
    project.verify()


def test_it_says_who_it_is_and_only_reads(serve, project):
    server = serve({"/": page("Home", '<form method="post" action="/send"><input name="q"></form>')})
    project.write(site(server.url + "/"), contact="team@example.org\r\nX-Injected: yes").run()
    assert {visit.method for visit in server.visits} == {"GET"} and server.paths == ["/"]
    assert server.pages[0].headers["user-agent"] == "dcrawl/0.1.0 (+team@example.org X-Injected: yes)"
    assert "x-injected" not in server.pages[0].headers


def test_a_pipelines_own_requests_obey_robots_and_the_delay(serve, project):
    server = serve({"/": page("Home"), "/yes": page("Yes"), "/robots.txt": text_file("User-agent: *\nDisallow: /no")})
    (project.folder / "fetcher.py").write_text(
        "import contextlib, scrapy\n"
        "class Fetcher:\n"
        "    @classmethod\n"
        "    def from_crawler(cls, crawler):\n"
        "        cls.crawler = crawler\n"
        "        return cls()\n"
        "    async def process_item(self, item):\n"
        "        for path in ('no', 'yes'):\n"
        "            with contextlib.suppress(scrapy.exceptions.IgnoreRequest):\n"
        "                await self.crawler.engine.download_async(scrapy.Request(item.url + path))\n"
        "        return item\n"
    )
    settings = {"ITEM_PIPELINES": {"fetcher.Fetcher": 300}}
    project.write(site(server.url + "/"), politeness={"delay": 0.3}, settings=settings).run()
    assert server.paths == ["/", "/yes"] and min(gaps(server.visits)) >= 0.3
    assert project.archived("response", "/yes")


def test_a_run_opens_no_listening_port(serve, project):
    server = serve({"/": after(100, None)})
    with project.write(site(server.url + "/")).running() as process:
        wait_until(lambda: server.pages)
        pids = [process.pid, *children_of(process.pid)]
        states = {each.status for pid in pids for each in psutil.Process(pid).net_connections("tcp")}
    assert states == {psutil.CONN_ESTABLISHED}
