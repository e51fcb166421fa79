"""`kind: feed`."""

from datetime import UTC, datetime
from itertools import count

from support.pages import page
from support.services import rss
from support.web import Answer, as_json, as_xml, in_turn, text_file


def feed(*urls, **keys):
    return {"kind": "feed", "urls": list(urls), **keys}


def test_rss_atom_and_json_feed_give_the_same_columns_and_their_pages_are_followed(serve, project):
    atom = (
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id><title>Fish &amp; chips</title><link href="/b"/>'
        '<updated>2026-01-02T04:04:05+01:00</updated><summary type="html">&lt;p&gt;Short&lt;/p&gt;</summary></entry></feed>'
    )
    entry = {
        "id": "1",
        "url": "/private",
        "title": "Fish & chips",
        "content_html": "<b>Short</b>",
        "date_published": "2026-01-02T03:04:05Z",
    }
    routes = {
        "/rss": rss(
            {
                "title": "Fish & chips",
                "link": "/a",
                "pubDate": "Fri, 02 Jan 2026 03:04:05 GMT",
                "description": "<p>Short</p>",
            }
        ),
        "/atom": Answer("\n" + atom),
        "/json": as_json({"version": "https://jsonfeed.org/version/1.1", "items": [entry]}),
    }
    server = serve(
        {
            **routes,
            "/a": page("A", "/further"),
            "/b": page("B"),
            "/robots.txt": text_file("User-agent: *\nDisallow: /private"),
        }
    )
    project.write(feed(*(server.url + path for path in routes), follow=True)).run()
    rows = project.rows("records/s0")
    assert {(row["title"], row["published"], row["summary"]) for row in rows} == {
        ("Fish & chips", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "Short")
    }
    assert [row["link"] for row in rows] == [server.url + path for path in ("/a", "/b", "/private")]
    assert project.by_path("documents", "title") == {"/a": "A", "/b": "B"} and project.blocker["type"] == "robots"
    assert "/further" not in server.paths
    project.verify()


def test_entries_are_known_by_their_links_whatever_their_ids(serve, project):
    fetches = count()

    def entries(visit):
        shared = [{"guid": "same", "link": f"/{name}", "title": name} for name in "ab"]
        episodes = [{"link": "/show", "title": f"Episode {n}"} for n in (1, 2)]
        return rss(*shared, *episodes, {"guid": f"id-{next(fetches)}", "link": "/c", "title": "c"})

    project.write(feed(serve({"/": entries}).url)).run()
    project.run()
    assert [row["title"] for row in project.rows("records/s0")] == ["a", "b", "Episode 1", "Episode 2", "c"]


def test_an_entry_keeps_its_key_as_the_feed_moves_on_and_two_feeds_do_not_take_turns(serve, project):
    def episodes(*numbers):
        return rss(*({"link": f"/show?utm_campaign={len(numbers)}", "title": f"Episode {n}"} for n in numbers))

    alerts = rss(
        *({"guid": f"urn:{n}", "link": "/alerts", "title": "Alert", "description": f"Text {n}"} for n in (1, 2)),
        {"link": "/x", "description": "One"},
    )
    server = serve(
        {
            "/a": in_turn(episodes(1), episodes(2, 1), episodes(2)),
            "/b": alerts,
            "/c": rss({"link": "/x", "description": "Other"}),
        }
    )
    project.write(feed(*(server.url + path for path in server.routes)))
    for _ in range(3):
        project.run()
    assert [(row["change"], row["summary"] or row["title"]) for row in project.rows("records/s0")] == [
        ("new", text) for text in ("Episode 1", "Text 1", "Text 2", "One", "Episode 2")
    ]


def test_a_cut_feed_keeps_its_whole_entries_and_a_page_is_no_feed(serve, project):
    whole = rss({"link": "/a"}, {"link": "/b", "title": "Cut here"}).body
    server = serve({"/cut": as_xml(whole[: whole.index(" here")]), "/page": page("Home"), "/empty": rss()})
    project.write({"kind": "feed", "each": [server.url + path for path in server.routes]}).run(expect=3)
    assert project.keys() == [server.url + "/a"] and project.fates() == {
        "/cut": "truncated",
        "/page": "malformed",
        "/empty": "fetched",
    }
