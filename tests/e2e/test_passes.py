"""Later passes ask for little, add only what changed, and delete only what is known to be gone."""

import random
from collections import Counter
from datetime import UTC, datetime

from support.over_time import history, tagged
from support.pages import page, urlset, words
from support.project import api, site, target_of
from support.services import items, paged
from support.web import Answer, as_json, as_xml

import dcrawl


class ChangingSite:
    """Pages under three sections, and an API. Half of the pages have an ETag; the others a margin that never rests."""

    def __init__(self, server):
        self.server, self.random, self.step = server, random.Random(7), 0
        self.texts = {number: words(number) for number in range(18)}
        self.records = dict.fromkeys(range(25), 0)
        self.former, self.down = {}, set()
        self.publish()

    def change(self):
        self.step += 1
        edited, removed, restored, copied, failing = self.random.sample(sorted(self.texts), 5)
        if self.former and self.step % 2:
            number, text = self.former.popitem()
            self.texts[number] = text
        self.texts[edited] += f" Edited in step {self.step}."
        self.texts[restored] = words(restored)
        self.texts[100 + self.step] = self.texts[copied] if self.step % 3 else words(100 + self.step)
        self.former[removed] = self.texts.pop(removed)
        self.down = {f"/page/{failing}", f"/section/{self.step % 3 - 1}" if self.step % 4 == 0 else ""}
        raised, dropped = self.random.sample(sorted(self.records), 2)
        self.records[raised] += 1
        self.records[100 + self.step] = self.records.pop(dropped)
        self.publish()

    def publish(self):
        routes = {"/": tagged(page("Home", *(f"/section/{n}" for n in range(3))))}
        for section in range(3):
            links = (f"/page/{number}" for number in self.texts if number % 3 == section)
            routes[f"/section/{section}"] = tagged(page(f"Section {section}", *links))
        for number, text in self.texts.items():
            margin = f'<a href="/">Rendered at 12:0{self.step}</a>'
            steady = tagged(page("Page", text=text))
            routes[f"/page/{number}"] = page("Page", margin, text=text) if number % 2 else steady
        routes |= {f"/page/{number}": Answer("Gone", 410) for number in self.former if number % 2}
        routes["/items"] = paged([{"id": key, "price": price} for key, price in self.records.items()])
        self.server.routes = routes | dict.fromkeys(self.down, Answer("Oops", 500))


def test_ten_passes_with_kills_follow_a_changing_site_and_replay_repeats_them(serve, project):
    server = serve({})
    web = ChangingSite(server)
    listing = api(server.url + "/items", paginate={"type": "page"})
    project.write(site(server.url + "/"), listing, checkpoint={"items": 3}, politeness={"retries": 0})
    before = {}
    for number in range(1, 11):
        fatal = len(server.pages) + (5, 23, 12, 2, 25, 18, 24, 9, 21, 14)[number - 1]
        project.stop_when(lambda fatal=fatal: len(server.pages) >= fatal)
        project.run()
        collection = dcrawl.open(project.out)
        rows = collection.documents(duplicates=True, filters=[("title", "=", "Page")])
        assert sorted(zip(rows.url, rows.text, strict=True)) == sorted(
            (f"{server.url}/page/{name}", text) for name, text in web.texts.items()
        )
        records = collection.records()
        assert sorted(zip(records.id, records.price, strict=True)) == sorted(web.records.items())
        added = [row["url"] for row in project.rows("documents") if row["pass"] == number and "/page/" in row["url"]]
        differing = [name for name in {*before, *web.texts} if before.get(name) != web.texts.get(name)]
        assert sorted(added) == sorted(f"{server.url}/page/{name}" for name in differing)
        before = dict(web.texts)
        web.change()
    assert project.verify()["checked"]["runs"] == 10
    assert {row["status"] for row in project.rows("urls")} == {200, 304, 404, 410, 500}

    requests = len(server.visits)
    project.dcrawl("replay", project.file, "-o", "again")
    assert len(server.visits) == requests
    for table in ("documents", "records/s1"):
        assert history(project.folder / "again", table, "fetched_at") == history(project.out, table, "fetched_at")


def test_an_unchanged_page_costs_a_304_or_a_revisit_and_its_links_are_still_followed(serve, project):
    def dated(visit):
        since = "Mon, 02 Mar 2020 10:00:00 GMT"
        is_known = visit.headers.get("if-modified-since") == since
        return Answer(status=304) if is_known else page("Dated", "/plain", headers={"Last-Modified": since})

    def with_margins(minute):
        around = f'</main><aside class="advert">Buy {minute} hats</aside><footer>Made at 12:{minute}</footer><main>'
        return page("Busy", f'<a href="/">{minute} readers online</a>', body=around)

    routes = {"/": tagged(page("Home", "/dated")), "/dated": dated, "/plain": page("Plain", "/busy", "/leaf")}
    server = serve(routes | {"/busy": with_margins(10), "/leaf": page("Leaf")})
    project.write(site(server.url + "/")).run()
    server.routes |= {"/busy": with_margins(25), "/leaf": page("Leaf", "/fresh"), "/fresh": page("Fresh")}
    project.run()
    second = {
        target_of(row["url"]): (row["status"], row["outcome"]) for row in project.rows("urls") if row["pass"] == 2
    }
    assert second == {
        "/": (304, "unchanged"), "/dated": (304, "unchanged"), "/plain": (200, "unchanged"),
        "/busy": (200, "unchanged"), "/leaf": (200, "unchanged"), "/fresh": (200, "fetched"),
    }  # fmt: skip
    assert [row["title"] for row in project.rows("documents") if row["pass"] == 2] == ["Fresh"]
    [original], [revisit] = project.archived("response", "/plain"), project.archived("revisit", "/plain")
    assert revisit["WARC-Refers-To"] == original["WARC-Record-ID"] and revisit["block"].endswith(b"\r\n\r\n")
    assert revisit["WARC-Payload-Digest"] == original["WARC-Payload-Digest"]
    assert len(project.archived("response", "/busy")) == 2

    project.write(site(server.url + "/"), extract={"text": "none"}).run()
    assert [row["status"] for row in project.rows("urls") if row["pass"] == 3] == [200] * 6, "each is read anew"
    project.verify()


def test_a_sitemaps_lastmod_spares_a_request_unless_it_moved_or_its_day_is_not_over(serve, project):
    def sitemap(**dates):
        text = urlset(*(f"{server.url}/{name}" for name in dates))
        for name, date in dates.items():
            text = text.replace(f"/{name}</loc>", f"/{name}</loc><lastmod>{date}</lastmod>")
        return as_xml(text)

    server = serve({"/still": page("Still", "/below"), "*": lambda visit: page(visit.path)})
    dates = {"still": "2020-01-01", "moved": "2020-01-01T10:00:00Z", "today": datetime.now(UTC).date(), "junk": "soon"}
    server.routes["/map.xml"] = sitemap(**dates)
    project.write(site(sitemaps=[server.url + "/map.xml"])).run()
    server.routes |= {"/map.xml": sitemap(**dates | {"moved": "2020-01-01T11:00:00Z"}), "/moved": page("Moved")}
    server.visits.clear()
    project.run()
    assert sorted(server.paths) == ["/below", "/junk", "/map.xml", "/moved", "/today"]
    [still] = [row for row in project.rows("urls") if row["pass"] == 2 and row["url"].endswith("/still")]
    assert (still["outcome"], still["attempts"]) == ("unchanged", 0)
    assert [row["title"] for row in project.rows("documents") if row["pass"] == 2] == ["Moved"]


def test_a_page_that_lost_its_links_is_asked_for_ever_less_and_deleted_only_when_it_is_gone(serve, project):
    server = serve({"/": page("Home", "/old", "/shy"), "/old": page("Old"), "/shy": page("Shy")})
    project.write(site(server.url + "/")).run()
    server.routes |= {"/": page("Home"), "/shy": Answer("Not now", 403)}
    project.run()
    assert len(dcrawl.open(project.out).documents()) == 3
    del server.routes["/shy"]
    for _ in range(3):
        project.run()
    asked = [(target_of(row["url"]), row["pass"]) for row in project.rows("urls") if not row["url"].endswith("/")]
    assert sorted(asked) == [("/old", 1), ("/old", 2), ("/old", 3), ("/old", 5), ("/shy", 1), ("/shy", 2), ("/shy", 3)]
    assert sorted(dcrawl.open(project.out).documents().title) == ["Home", "Old"]


def test_a_record_is_deleted_only_by_its_absence_from_a_whole_listing(serve, project):
    shelves = {"a": items(2), "b": items(2, start=2)}
    routes = {"/whole": paged(items(25)), "/failing": paged(items(25)), "/short": paged(items(25), total=25)}
    server = serve(routes | {"/shelf": lambda visit: as_json({"items": shelves[visit.query["name"]]})})
    pages = {"paginate": {"type": "page"}}
    sources = {
        "whole": api(server.url + "/whole", **pages),
        "failing": api(server.url + "/failing", **pages),
        "short": api(server.url + "/short", total="total", **pages),
        "best": api(server.url + "/whole", deletions=False, **pages),
        "news": api(server.url + "/whole?since={{since}}", incremental={"start": "2020-01-01"}, **pages),
        "limited": api(server.url + "/whole", **pages),
        "shelves": api(server.url + "/shelf?name={{value}}", each={"values": ["a", "b"]}),
    }

    def deleted_after_a_run(expect):
        named = ({**source, "name": name} for name, source in sources.items())
        project.write(*named, politeness={"retries": 0}).run(expect=expect)
        rows = ((name, row) for name in sources for row in project.by_key(name).values())
        return sorted((name, row["key"]) for name, row in rows if row["change"] == "deleted")

    assert deleted_after_a_run(0) == []
    rest = items(24, start=1)
    server.routes |= {"/whole": paged(rest), "/failing": paged(rest), "/short": paged(rest, total=25)}
    server.routes["/failing?page=2"] = Answer("Oops", 500)
    shelves |= {"a": [], "b": items(3, start=1)}
    sources["limited"]["max_pages"] = 2
    assert deleted_after_a_run(3) == [("shelves", "0"), ("whole", "0")]
    project.dcrawl("replay", project.file, "-o", "again", expect=3)
    assert len(dcrawl.open(project.folder / "again").records("limited")) == 25, "nor in a replay of half a pass"

    del server.routes["/failing?page=2"], sources["limited"]["max_pages"]
    shelves["a"] = items(1)
    assert deleted_after_a_run(3) == [("failing", "0"), ("limited", "0"), ("whole", "0")]
    assert Counter(row["change"] for row in project.rows("records/shelves")) == {"new": 5, "deleted": 1}
    assert len(project.rows("records/whole")) == 26
    project.verify()
