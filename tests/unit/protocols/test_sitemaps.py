import gzip
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pages import urlset
from support.project import public_data

from dcrawl.protocols.sitemaps import read_sitemap


def test_public_sitemaps_are_read_as_expected():
    folder = public_data("sitemaps")
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 24
    for name, facts in expected.items():
        sitemap = read_sitemap((folder / name).read_bytes())
        assert (sitemap.sitemaps if facts["kind"] == "sitemapindex" else sitemap.pages) == facts["urls"], name
        assert sitemap.problem is None, name


PAGES = ["http://a.example/1?x=1&y=2", "http://a.example/é"]
ENTRIES = (
    "<url><image:image><image:loc>http://a.example/i.png</image:loc></image:image>"
    "<loc>\n http://a.example/1?x=1&amp;y=2 </loc><lastmod>2024-05-08 08:53:11 AM</lastmod></url>"
    "<url><loc><![CDATA[http://a.example/é]]></loc></url>"
)


@pytest.mark.parametrize(
    "body",
    [
        f'<urlset xmlns="https://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="i">{ENTRIES}</urlset>'.encode(),
        f'<urlset xmlns="http://www.google.com/schemas/sitemap/0.84">{ENTRIES}</urlset>'.encode(),
        f'\n \n<?xml version="1.0"?>\n<!-- made by a plugin --><urlset>{ENTRIES}</urlset>junk'.encode(),
        f'<?xml version="1.0" encoding="ISO-8859-1"?><urlset>{ENTRIES}</urlset>'.encode("latin-1"),
        f"<urlset>{ENTRIES}</urlset>".encode("utf-16"),
        f"<urlset><url><title>a&nbsp;b & c\x0b &odd;</title></url>{ENTRIES}</urlset>".encode(),
        f"<urlset>{ENTRIES.replace('&amp;', '&')}</urlset>".encode(),
        gzip.compress(f" {PAGES[0]} \r\n\r\n{PAGES[1]}".encode()),
    ],
    ids=range(8),
)
def test_a_sitemap_gives_every_page_and_no_image(body):
    sitemap = read_sitemap(body)
    assert (sitemap.pages, sitemap.problem) == (PAGES, None)


def test_a_sitemap_loads_no_entity_and_says_what_is_wrong_with_it(tmp_path):
    (tmp_path / "private").write_text("private")
    doctype = f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "file://{tmp_path}/private">]>'
    assert read_sitemap(f"{doctype}<urlset><url><loc>/&x;</loc></url></urlset>".encode()).pages == ["/&x;"]
    assert read_sitemap(gzip.compress(bytes(2000)), limit=1000).problem.type == "too_large"
    assert read_sitemap(b"<html><a>http://a.example/</a></html>").problem.type == "malformed"
    assert read_sitemap(b"<urlset/>").problem is None
    cut = read_sitemap(gzip.compress(urlset(*(f"/{n}/end" for n in range(5000))).encode())[:5000])
    assert cut.problem.type == "truncated" and len(cut.pages) > 100 and all(p.endswith("/end") for p in cut.pages)


PLAIN = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)


@given(st.lists(PLAIN, min_size=1, max_size=5, unique=True), st.booleans(), st.data())
def test_a_cut_sitemap_gives_only_whole_addresses_and_says_that_it_is_cut(names, packed, data):
    urls = [f"http://localhost/{name}" for name in names]
    body = (gzip.compress if packed else bytes)(urlset(*map(escape, urls)).encode())
    assert read_sitemap(body).pages == urls and read_sitemap(body).problem is None
    cut = read_sitemap(body[: data.draw(st.integers(1, len(body) - 1))])
    assert cut.problem and cut.pages == urls[: len(cut.pages)]
