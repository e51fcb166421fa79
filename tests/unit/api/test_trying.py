"""`dcrawl try`."""

import json
import sqlite3

import pytest
from support.pages import branching, page, urlset
from support.project import api, site
from support.services import items, oai_list, oai_record, paged, repository, rss
from support.web import Answer, as_json, gaps, moved, text_file

FIELDS = {"name": "h2", "link": "a::attr(href)", "price": {"css": "b", "type": "float"}, "colour": ".colour"}


def listing(count=20, *links):
    price = {3: "Ask \x1b[2Jus", 4: ""}
    rows = (
        f'<li class="p"><h2>Lamp {n}</h2><a href="p/{n}">See</a><b>{price.get(n, n)}</b></li>' for n in range(count)
    )
    return page("Shop", *links, body=f"<ul>{''.join(rows)}</ul>")


def tried(project, *arguments, expect=0):
    return json.loads(project.dcrawl("try", project.file, "--json", *arguments, expect=expect).stdout)


def test_it_shows_the_first_rows_and_each_fields_rate_from_one_page(serve, project):
    server, hook = serve({"/": listing(), "*": listing()}), serve({"/": Answer()})
    feeds = {"FEEDS": {str(project.folder / "feed.jsonl"): {"format": "jsonlines"}}}
    shop = site(server.url, rows=".p", key="name", fields=FIELDS, expect={"required": ["colour"]})
    project.write(shop, webhook=hook.url, settings=feeds)
    found = tried(project, "-n", "2")
    assert [(row["key"], row["price"]) for row in found["rows"]] == [("Lamp 0", 0), ("Lamp 1", 1)]
    assert found["fields"]["price"] == {"type": "float", "matched": 18, "of": 20, "invalid": 1, "example": "Ask [2Jus"}
    assert (found["fields"]["colour"]["matched"], server.paths, hook.visits) == (0, ["/"], [])
    assert [path.name for path in project.folder.iterdir()] == ["job.yaml"]


@pytest.mark.parametrize("more", [0, 12])
def test_the_text_fits_the_terminal(serve, project, more):
    fields = FIELDS | {f"whole_{n}": "li" for n in range(more)} | {"url": {"css": "a", "type": "url"}}
    project.write(site(serve({"/": listing()}).url, rows=".p", fields=fields)).env["COLUMNS"] = "60"
    lines = project.dcrawl("try", project.file).stdout.splitlines()
    assert max(map(len, lines)) <= 60 and any(line.endswith("/p/4") for line in lines)
    assert ["colour", "string", "0", "of", "20", "never", "found"] in [line.split() for line in lines]


def test_it_leaves_the_folder_alone_and_heeds_its_redactions_and_pauses(serve, project):
    server = serve({"/": listing(), "/gone": listing()})
    project.write(site(server.url + "/gone", server.url, max_depth=0, rows=".p", fields=FIELDS)).run()
    project.dcrawl("redact", project.out, server.url + "/gone", "--reason", "asked")
    before = project.fingerprint()
    server.visits.clear()
    assert tried(project)["count"] == 20 and server.paths == ["/"] and project.fingerprint() == before
    server.routes["/"] = Answer("Slow down", 429, {"Retry-After": "3600"})
    project.run(expect=None)
    server.visits.clear()
    assert "left alone until" in tried(project, expect=1)["notes"][0] and not server.visits


def test_it_obeys_robots_and_the_delay_and_explains_a_blocker(serve, project):
    server = serve({"/robots.txt": text_file("User-agent: *\nDisallow: /shop"), "/old": moved("/"), "/": listing(1)})
    project.write(site(server.url + "/shop", rows=".p", fields=FIELDS))
    said = project.dcrawl("try", project.file, expect=1).stdout
    assert "Blocked (robots)" in said and "official API" in said and not server.pages
    project.write(site(server.url + "/old", max_depth=0, rows=".p", fields=FIELDS), politeness={"delay": 0.2})
    assert tried(project)["count"] == 1 and min(gaps(server.pages)) >= 0.19


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"rows": ".card"}, "`rows` (.card) matches nothing in 10 pages"),
        ({"rows": "table > tbody > tr"}, "has no `tbody`"),
        ({"rows": "body"}, "`rows` (body) matches 1 element in"),
        ({}, "no field is found in 10 pages"),
    ],
)
def test_a_search_for_rows_is_short_and_says_why_it_found_none(serve, project, keys, expected):
    server = serve(branching(200))
    project.write(site(server.url + "/0", fields={"colour": ".colour"}, **keys))
    found = tried(project, expect=1)
    assert expected in found["notes"][0] and len(found["notes"]) == 1 and len(server.pages) == 10
    assert found["fields"]["colour"]["of"] == 0


def test_a_sitemap_leads_to_documents(serve, project):
    server = serve({"*": lambda visit: page(visit.path)})
    server.routes["/sitemap.xml"] = Answer(urlset(*(f"{server.url}/{n}" for n in range(50))))
    project.write(site(sitemaps=[server.url + "/sitemap.xml"]))
    assert [row["title"] for row in tried(project, "-n", "2")["rows"]] == ["/0", "/1"] and len(server.pages) <= 11


def test_a_fed_source_is_tried_with_a_sample_of_its_parent(serve, project):
    server, other = serve({"/": listing(), "*": lambda visit: page(visit.path)}), serve({})
    each = {"source": "s0", "field": "link", "carry": ["price"]}
    shop = site(server.url, rows=".p", key="name", fields=FIELDS)
    project.write(shop, site(other.url), site(each=each, max_depth=0, fields={"title": "title"}))
    found = tried(project, "--source", "s2", "-n", "3")
    assert [(row["title"], row["price"]) for row in found["rows"]] == [("/p/0", 0), ("/p/1", 1), ("/p/2", 2)]
    assert list(found["sources"]) == ["s2"] and len(server.pages) <= 11 and not other.visits
    server.routes["/"] = Answer("No", 403)
    found = tried(project, "--source", "s2", expect=1)
    assert found["name"] == "s2" and found["sources"]["s0"]["blockers"][0]["type"] == "forbidden"
    assert 'no value in "link"' in found["notes"][0]


def test_every_kind_of_source_with_records(serve, project):
    lines = [{**item, "n": "many", "lines": [{"sku": "a"}]} for item in items(90)]
    server = serve(
        {
            "/items": paged(lines),
            "/feed": rss({"title": "Launch", "link": "/launch", "pubDate": "soon"}),
            "/oai": repository(
                lambda visit: oai_list([oai_record(n, more="<dc:date>n.d.</dc:date>") for n in range(7)], "t")
            ),
        }
    )
    with sqlite3.connect(project.folder / "boats.db") as db:
        db.executescript("CREATE TABLE boats (id, name); INSERT INTO boats VALUES (1, 'Tern')")
    db.close()
    children = {"lines": {"records": "lines", "fields": {"sku": "sku"}}}
    project.write(
        api(server.url + "/items", paginate="page", fields={"n": {"path": "n", "type": "int"}}, children=children),
        {"kind": "feed", "urls": [server.url + "/feed"]},
        {"kind": "oai", "url": server.url + "/oai", "fields": {"day": {"path": ".//dc:date", "type": "date"}}},
        {"kind": "database", "url": "sqlite:///boats.db", "query": "SELECT * FROM boats", "key": "id"},
    )
    found = tried(project)["sources"]
    assert {name: each["count"] for name, each in found.items()} == {
        "s0": 10,
        "s0__lines": 10,
        "s1": 1,
        "s2": 7,
        "s3": 1,
    }
    examples = [
        found[name]["fields"][field]["example"] for name, field in (("s0", "n"), ("s1", "published"), ("s2", "day"))
    ]
    assert examples == ["many", "soon", "n.d."] and found["s3"]["rows"][0]["data"]["name"] == "Tern"
    assert server.paths == ["/items", "/feed", "/oai", "/oai"]


def test_secrets_are_masked(serve, project):
    def echo(visit):
        key = visit.query["key"]
        return (
            as_json({"items": [{"id": key, "n": "x" * 190 + key}]}) if visit.path == "/" else as_json({"no": key}, 400)
        )

    server, fields = serve({"*": echo}), {"n": {"path": "n", "type": "int"}, "text": "n"}
    project.write(*(api(server.url + path, params={"key": "${KEY}"}, fields=fields) for path in ("/", "/bad")))
    project.env["KEY"] = "k-93f1c07ab2e4"
    for arguments in ((), ("--json",)):
        done = project.dcrawl("try", project.file, *arguments, expect=1)
        assert "k-93f" not in done.stdout + done.stderr and "~secret.KEY~" in done.stdout


def test_an_unknown_source_is_refused(project):
    project.write(site("http://localhost:1/"))
    assert "choose from s0" in project.dcrawl("try", project.file, "--source", "s9", expect=2).stderr
