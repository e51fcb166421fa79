"""Each form in which a publisher can opt out, from the server to the document's row."""

import io
import json

import pypdf
import pytest
from pypdf.generic import NameObject, StreamObject
from support.documents import read, zipped
from support.pages import html, page
from support.project import site
from support.web import Answer, moved, text_file

from dcrawl.demo.files import pdf
from dcrawl.extract.licenses import spdx
from dcrawl.protocols.optouts import TDM_PATH, TdmRules, content_usages
from dcrawl.protocols.robots import Robots

RESERVED = json.dumps([{"location": "/", "tdm-reservation": 1}])
RSL = '<link rel="license" type="application/rsl+xml" href="/license.xml">'
CC = '<a rel="license" href="https://creativecommons.org/licenses/by/4.0/">CC</a>'


def opt_outs_by_host(project):
    return {row["url"]: row["opt_outs"] for row in project.rows("documents")}


def test_the_tdmrep_file_may_be_redirected_and_have_a_byte_order_mark(serve, project):
    marked = text_file("\ufeff" + RESERVED)
    routes = [{TDM_PATH: marked}, {TDM_PATH: moved("/tdm.json"), "/tdm.json": marked}]
    project.write(site(*(serve({**own, "/": page(str(len(own)))}).url for own in routes))).run()
    assert list(opt_outs_by_host(project).values()) == [["tdm-reservation"]] * 2


def test_a_redirect_of_the_tdmrep_file_leads_nowhere_that_robots_txt_forbids(serve, project):
    closed = text_file("User-agent: *\nDisallow: /closed")
    elsewhere = serve({"/robots.txt": closed})
    targets = ("/closed", elsewhere.url + "/closed", "/?from=404", TDM_PATH)
    servers = [serve({"/robots.txt": closed, TDM_PATH: moved(to), "/page": page(to)}) for to in targets]
    project.write(site(*(server.url + "/page" for server in servers)), access={"allow_private": True}).run()
    assert [[visit.path for visit in server.visits] for server in servers] == [["/robots.txt", TDM_PATH, "/page"]] * 4
    assert elsewhere.paths == []


def test_a_redirect_of_the_tdmrep_file_to_a_private_address_is_not_followed(serve, project):
    private = serve({"/tdm.json": text_file(RESERVED)})
    project.write(site(serve({TDM_PATH: moved(private.url + "/tdm.json"), "/": page("Home")}).url)).run()
    assert private.visits == [] and project.by_path("documents", "opt_outs") == {"/": []}


def test_a_location_matches_however_it_is_escaped():
    rules = TdmRules(json.dumps([{"location": at, "tdm-reservation": 1} for at in ("/café", "/%7Ea/%2A$")]).encode())
    paths = ("/caf%C3%A9/menu", "/~a/*", "/~a/b")
    assert [bool(rules.opt_outs(path)) for path in paths] == [True, True, False]


def test_content_usage_and_rsl_are_read_from_headers_markup_and_robots_txt(serve, project):
    link = '<https://a.example/license.xml>; rel="license"; type="application/rsl+xml"'
    server = serve(
        {
            "/robots.txt": text_file("User-agent: *\nContent-Usage: /ruled train-ai=n"),
            "/": page("Home", "/ruled", "/header", "/link", "/markup", "/inline"),
            "/ruled": page("Ruled"),
            "/header": page("Header", headers={"Content-Usage": "search=y, train-genai=n"}),
            "/link": page("Link", headers={"Link": link}),
            "/markup": page("Markup", head=RSL, body=CC),
            "/inline": page("Inline", head='<script type="application/rsl+xml"><rsl/></script>'),
        }
    )
    project.write(site(server.url)).run()
    assert project.by_path("documents", "opt_outs") == {
        "/": [],
        "/ruled": ["content-usage:train-ai=n"],
        "/header": ["content-usage:train-genai=n"],
        **{path: ["rsl-license"] for path in ("/link", "/markup", "/inline")},
    }
    assert project.by_path("documents", "license")["/markup"] == "CC-BY-4.0"


def test_an_rsl_link_alone_is_a_licence_that_is_not_recognised():
    assert spdx(read(html("Page", head=RSL).encode(), "text/html").license) == "NOASSERTION"


def test_each_scheme_in_robots_txt_has_its_own_most_specific_line():
    rules = Robots(
        b"User-agent: other\nContent-Usage: search=n\n\nUser-agent: *\nContent-Usage: train-ai=n\n"
        b"Content-Usage: /open/ train-ai=y\nContent-Usage: /open/*.pdf$\tbots=n\nContent-Signal: ai-input=no"
    )
    signal = "content-signal:ai-input=no"
    assert [sorted(rules.opt_outs(path)) for path in ("/a", "/open/a", "/open/a.pdf")] == [
        [signal, "content-usage:train-ai=n"],
        [signal],
        [signal, "content-usage:bots=n"],
    ]
    assert Robots(b"License: https://a.example/license.xml\nUser-agent: *").opt_outs("/a") == ["rsl-license"]
    assert Robots(b"# License: https://a.example/\nLicense: MIT").opt_outs("/a") == []
    assert content_usages('bots=n, bots=y, train-ai=n;why=1, search=no, x="n"') == ["content-usage:train-ai=n"]


def with_xmp(description, *, packed=False):
    packet = StreamObject()
    packet.set_data(
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:t="http://www.w3.org/ns/tdmrep/" '
        f'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{description}</rdf:RDF></x:xmpmeta>'.encode()
    )
    writer = pypdf.PdfWriter(io.BytesIO(pdf("Paper", "Its text")))
    writer.root_object[NameObject("/Metadata")] = writer._add_object(packet.flate_encode() if packed else packet)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def epub(meta):
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
            "book.opf": f'<package><metadata>{meta}</metadata><item id="a" href="a.html"/><itemref idref="a"/></package>',
            "a.html": "<p>Its text</p>",
        }
    )


ELEMENT = "<rdf:Description><t:reservation>1</t:reservation></rdf:Description>"
FILES = {
    "pdf": (with_xmp(ELEMENT), True),
    "packed pdf": (with_xmp('<rdf:Description t:reservation="1"/>', packed=True), True),
    "pdf with a damaged index": (with_xmp(ELEMENT).replace(b"startxref\n", b"startxref\n1"), True),
    "open pdf": (with_xmp(ELEMENT.replace("1", "0")), False),
    "epub 3": (epub('<meta property="tdm:reservation"> 1 </meta>'), True),
    "epub 2": (epub('<meta name="tdm:reservation" content="1"/>'), True),
    "open epub": (epub('<meta property="tdm:reservation">0</meta><meta name="pages" content="1"/>'), False),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_carries_its_own_reservation(name):
    body, is_reserved = FILES[name]
    found = read(body)
    assert (found.text, found.opt_outs) == ("Its text", ["tdm-reservation"] * is_reserved)


def test_a_reserved_file_is_skipped_if_the_job_says_so(serve, project):
    server = serve({"/": page("Home", "/a.pdf"), "/a.pdf": Answer(FILES["pdf"][0], content_type="application/pdf")})
    project.write(site(server.url), access={"opt_outs": "skip"}).run()
    assert project.fates()["/a.pdf"] == "opt_out"


def test_a_page_that_begins_to_opt_out_deletes_no_record(serve, project):
    shelf = lambda name: f'<p class="row"><b>{name}</b></p>'  # noqa: E731
    server = serve({"/a": Answer(shelf("a")), "/b": Answer(shelf("b"))})
    keys = {"rows": ".row", "fields": {"id": "b"}, "key": "id", "deletions": True}
    project.write(site(server.url + "/a", server.url + "/b", **keys), access={"opt_outs": "skip"}).run()
    server.routes["/b"] = Answer('<meta name="robots" content="noai">' + shelf("b"))
    project.run()
    assert [row["change"] for row in project.rows("records/s0")] == ["new", "new"]
    assert "opt_out" in {row["reason"] for row in project.rows("urls")}
