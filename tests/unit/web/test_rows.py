"""A row beside its source: what is highlighted, its versions, and its proof."""

import base64
import re
import sqlite3

import pytest
from parsel import Selector
from support.hostile import SHOP_KEYS, hostile_page, shop
from support.pages import words
from support.project import api, site
from support.web import Answer, as_json, as_xml
from support.workspace import client_of

from dcrawl.api.browsing.archived_pages import archived_page
from dcrawl.api.browsing.rows import row_details
from dcrawl.api.browsing.tables import TableQuery, table_page
from dcrawl.extract.datasets.selectors import parse_for_selectors
from dcrawl.extract.inert.markup import Highlights, elements_of, inert_page

PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


def doc(out, table="", search="", **query):
    return table_page(out, TableQuery(table, search, **query)).rows[-1].doc


def marks(html):
    return [
        (each.attrib["data-mark"], each.xpath("normalize-space()").get()) for each in Selector(html).css("[data-mark]")
    ]


def framed(html):
    return Selector(html).xpath("normalize-space(//*[@data-row])").get()


def test_the_copy_of_a_hostile_page_names_no_address_and_no_script():
    page = parse_for_selectors(hostile_page("http://spy.example").body)
    copy = Selector(html := inert_page(page.root))
    assert not re.search(r"<(script|link|iframe|form|object|embed|svg|base|video)|http-equiv|@import|url\(", html)
    assert not any("spy" in value or "alert" in value for value in copy.xpath("//@*[name() != 'title']").getall())
    assert "The toll is ten pence & no more." in copy.xpath("string()").get()
    assert elements_of(page.root)[int(copy.css("#send").attrib["data-n"])] is page.css("#send")[0].root


@pytest.mark.parametrize(
    ("html", "phrase", "expected"),
    [
        ("<p>It is <b>ten</b>\n pence</p>", "is ten pence", ["is", "ten", "pence"]),
        ("<p>2<sup>31</sup> bytes</p>", "2^31 bytes", ["2", "31", "bytes"]),
        ("<p>illegal, or legal</p>", "legal", ["legal"]),
        ("<p>25 or 2.5 knots</p>", "2.5", ["2.5"]),
        ("<p>cafe\u0301 &lt;b&gt;<svg>x</svg> open</p>", "café <b> open", ["cafe\u0301 <b>", "open"]),
        ("<p>Nothing</p><script>toll</script>", "toll", []),
    ],
)
def test_a_phrase_is_found_across_elements(html, phrase, expected):
    assert [
        text for _, text in marks(inert_page(parse_for_selectors(html).root, Highlights(phrase=phrase)))
    ] == expected


def test_a_records_own_row_and_fields_are_marked_in_each_version(project, serve):
    server = serve({"/": shop({"Oar": 5, "Rope": 5, "Cap": 2})})
    project.write(site(server.url + "/", **SHOP_KEYS)).run()
    server.routes["/"] = shop({"Oar": 5, "Rope": 7.5})
    project.run()
    rope = row_details(project.out, doc(project.out, search="Rope"))
    assert [(each["version"], each["change"]) for each in rope.versions] == [(2, "changed"), (1, "new")]
    assert rope.edits == [("price", [("removed", "5.0"), ("added", "7.5")])]
    assert marks(archived_page(project.out, rope.id)) == [("name", "Rope"), ("link", "Rope"), ("price", "£7.5")]
    earlier = archived_page(project.out, rope.versions[1]["id"], field="price")
    assert (marks(earlier), framed(earlier)) == ([("price", "£5")], "Rope£5")
    cap = row_details(project.out, doc(project.out, search="Cap", history=True))
    assert cap.row["change"] == "deleted" and framed(archived_page(project.out, cap.content_id)) == "Cap£2"


def test_records_of_json_xml_and_a_database(project, serve):
    items = [{"id": number, "low": 1.5, "high": {"metres": 1.5}} for number in range(500)]
    entries = "".join(
        f"<item><guid>g{n}</guid><title>News {n}</title><description>Alike</description></item>" for n in range(3)
    )
    server = serve(
        {
            "/api": as_json({"items": items}),
            "/feed": as_xml(f'<rss version="2.0"><channel><title>All</title>{entries}</channel></rss>'),
        }
    )
    with sqlite3.connect(project.folder / "shop.db") as db:
        db.executescript("CREATE TABLE boats (id, name); INSERT INTO boats VALUES (1, 'Tern'), (2, 'Tern')")
    project.write(
        api(server.url + "/api", fields={"high": {"path": "high.metres", "type": "float"}}),
        {"kind": "feed", "urls": [server.url + "/feed"]},
        {"kind": "database", "url": "sqlite:///shop.db", "query": "SELECT * FROM boats", "key": "id"},
    ).run()
    html = archived_page(project.out, doc(project.out, "records/s0", "321"))
    assert '"id": 321' in framed(html) and "318 more" in html and "175 more" in html
    assert Selector(html).xpath("//*[@data-mark]/../span/text()").getall() == ['"metres": ', "1.5"]
    html = archived_page(project.out, doc(project.out, "records/s1", "g1"), field="title")
    assert marks(html) == [("title", "News 1")] and "g1" in framed(html) and "g2" not in framed(html)
    assert framed(archived_page(project.out, doc(project.out, "records/s2"))) == '[2"Tern"]'


def test_a_claim_leads_to_its_words_in_a_pdf_and_to_the_file(demo_cli, demo_site):
    demo_cli.claim("/bylaws.pdf", "not to be dried on the north quay")
    [claim] = table_page(demo_cli.out, TableQuery("ledger", "Q- dried")).rows[-1:]
    html = archived_page(demo_cli.out, claim.doc, quote=claim.quote)
    assert marks(html) == [("", "not to be dried on the north quay")] and "2 of 2" in html
    assert (
        row_details(demo_cli.out, claim.doc, claim.quote).has_quote
        and not row_details(demo_cli.out, claim.doc, "to be dried here").has_quote
    )
    file = client_of(demo_cli.project.folder).get("/original", params={"c": "out", "doc": claim.doc})
    assert file.content == demo_site[0].site["/bylaws.pdf"].body and file.headers["content-disposition"].startswith(
        "attachment"
    )


def test_a_documents_edit_its_archived_resources_and_a_broken_proof(project, serve, client):
    def notice(fare):
        head = '<title>Fares</title><link rel="stylesheet" href="/s.css"><link rel="stylesheet" href="/absent.css">'
        return Answer(f'{head}<main><p>{words(1)} The fare is {fare} pounds.</p><img src="p.gif"></main>')

    server = serve(
        {
            "/": notice("2.5"),
            "/s.css": Answer("p { color: teal }", content_type="text/css"),
            "/p.gif": Answer(PIXEL, content_type="image/gif"),
        }
    )
    project.write(site(*(server.url + path for path in ("/", "/s.css", "/p.gif")))).run()
    server.routes["/"] = notice("3.5")
    project.run()
    details = row_details(project.out, server.url + "/")
    assert details.edits == [
        ("text", [("same", "The fare is "), ("removed", "2.5"), ("added", "3.5"), ("same", " pounds.")])
    ]
    assert details.proof.problems == []
    assert "color: teal" in (html := archived_page(project.out, details.id)) and "data:image/gif;base64," in html
    (project.out / details.row["warc_file"]).write_bytes(b"lost")
    assert "bad record" in row_details(project.out, details.id).proof.problems[0]
    frame = client.get("/archived", params={"c": "out", "doc": details.id}, headers={"Sec-Fetch-Dest": "iframe"})
    assert "missing or damaged" in frame.text and "sandbox" in frame.headers["content-security-policy"]
    assert "3.5 pounds" in archived_page(project.out, details.id, as_text=True)


def test_no_screen_shows_a_secret_that_a_server_echoes(project, serve, client, monkeypatch):
    secret = project.env["SHOP_KEY"] = "k-81f0c2aa7d"
    monkeypatch.setenv("SHOP_KEY", secret)
    server = serve(
        {"/": Answer(f'<title>{secret}</title><main><p class="{secret}">{words(2)} Your key is {secret}.</p></main>')}
    )
    project.write(site(server.url + "/?key=${SHOP_KEY}")).run()
    query = {"c": "out", "doc": doc(project.out), "all": "1", "format": "csv", "url": project.rows("urls")[0]["url"]}
    for path in ("/", "/collection", "/data", "/export", "/row", "/archived", "/original", "/why"):
        reply = client.get(path, params=query)
        assert reply.status_code == 200 and secret not in reply.text
