"""Stand-ins with the shapes of MediaWiki 1.39 and Datasette 0.65, whose pages start at a key and so shift."""

from html import escape
from urllib.parse import quote, unquote

from support.project import api, site
from support.web import Answer, as_json


def test_every_view_of_a_table_follows_its_edits_moves_and_deletions(serve, project):
    pages = {number: (f"Boat {number:02}", "Old") for number in range(20)}
    pages |= {20: ("Æsir & Co", "Old"), 21: ("100% wood", "Old"), 22: ("What?", "Old")}

    def batch(start):
        rest = sorted((title, number, text) for number, (title, text) in pages.items() if title >= start)
        listed = [{"pageid": number, "title": title, "text": text} for title, number, text in rest[:10]]
        return listed, rest[10][0] if rest[10:] else None

    def wiki_api(visit):
        listed, start = batch(visit.query.get("gapcontinue", ""))
        more = {"continue": {"gapcontinue": start, "continue": "gapcontinue||"}} if start else {}
        return as_json({"batchcomplete": True, **more, "query": {"pages": listed}})

    def table(visit):
        listed, start = batch(visit.query.get("_next", ""))
        following = start and f"{server.url}/pages.json?_next={quote(start)}"
        return as_json({"rows": listed, "filtered_table_rows_count": len(pages), "next_url": following})

    def all_pages(visit):
        listed, start = batch(visit.query.get("from", ""))
        links = "".join(f'<li><a href="/{quote(each["title"])}">{escape(each["title"])}</a>' for each in listed)
        return Answer(f"<ul>{links}</ul>" + (f'<a class="next" href="?from={quote(start)}">Next</a>' if start else ""))

    def article(visit):
        title = unquote(visit.target[1:])
        return Answer(f"<h1>{escape(title)}</h1><p>{dict(pages.values())[title]}</p>")

    server = serve({"/api.php": wiki_api, "/pages.json": table, "/index.php": all_pages, "*": article})
    by_id = {"key": "pageid", "fields": {"title": "title", "text": "text"}}
    by_title = {"key": "title", "deletions": True, "max_depth": 0}
    listed = {"rows": "li", "next_page": "a.next", "fields": {"title": "a", "link": {"css": "a", "type": "url"}}}
    project.write(
        api(server.url + "/api.php", records="query.pages", paginate={"type": "params", "path": "continue"}, **by_id),
        api(server.url + "/pages.json", records="rows", paginate={"type": "next_url", "path": "next_url"}, **by_id),
        site(server.url + "/index.php", **listed, **by_title),
        site(each={"source": "s2", "field": "link", "refresh": "all"}, fields={"title": "h1", "text": "p"}, **by_title),
    ).run()
    del pages[3], pages[9], pages[20]
    pages |= {5: ("Barge 05", "Old"), 22: ("What?", "New"), 23: ("Yawl", "New")}
    project.run()
    for source in ("s0", "s1", "s2", "s3"):
        rows = [row for row in project.by_key(source).values() if row["change"] != "deleted"]
        assert sorted(row["title"] for row in rows) == sorted(title for title, _ in pages.values())
        assert source == "s2" or {(row["title"], row["text"]) for row in rows} == set(pages.values())
