"""`dcrawl probe`. Its OAI-PMH side is tested with that spider."""

import json
from dataclasses import replace

from support.redesigns import first_day
from support.services import items, keys
from support.web import as_json, moved, text_file


def test_the_job_that_it_prints_collects_the_whole_listing(serve, project):
    def listing(visit):
        start = int(visit.query.get("from", 0))
        following = f"?from={start + 2}" if start < 4 else None
        return as_json({"meta": {"total": 6, "next": following}, "data": {"rows": items(2, start)}, "x\nname: evil": 1})

    server = serve({"/old": moved("/list?q=${HOME}"), "/list": listing})
    project.file.write_text(project.dcrawl("probe", server.url + "/old").stdout + "politeness: {delay: 0}\n")
    assert list(project.folder.iterdir()) == [project.file]
    project.run("-o", project.out)
    assert project.keys("api") == keys(6) and server.pages[2].query == {"q": "${HOME}"}


def test_it_obeys_robots_txt_and_says_what_blocked_it(serve, project):
    server = serve({"/robots.txt": text_file("User-agent: *\nDisallow: /")})
    assert json.loads(project.dcrawl("probe", server.url, "--json", expect=1).stdout)["blocker"]["type"] == "robots"
    assert server.pages == []


def test_the_job_that_it_prints_for_a_listing_page_collects_every_row(serve, project):
    listing = replace(first_day(0), page_size=12)
    server = serve({**listing.routes(), "/robots.txt": text_file("Sitemap: /sitemap.xml")})
    job = project.dcrawl("probe", server.url + "/list/1").stdout
    assert "# rows: 12\n" in job and "sitemaps" not in job
    project.file.write_text(job + "politeness: {delay: 0}\n")
    project.run("-o", project.out)
    rows = project.by_key("site").values()
    assert {row["title"]: row["price"] for row in rows} == {item["name"]: item["price"] for item in listing.items}
