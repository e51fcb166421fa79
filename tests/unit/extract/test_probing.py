import json

import pytest
from support.pages import html, urlset
from support.services import items, rss

from dcrawl.extract.probing import recognise

URL = "http://localhost/a"


@pytest.mark.parametrize(
    ("body", "kind", "source", "facts"),
    [
        (
            html("Home", head='<link rel="alternate" type="application/rss+xml" href="/f">'),
            "site",
            {"urls": [URL]},
            {"feeds": ["http://localhost/f"]},
        ),
        (urlset(URL), "sitemap", {"sitemaps": [URL]}, {"pages": 1}),
        (rss({"link": "/b"}).body, "feed", {"kind": "feed"}, {"entries": 1}),
        ("<a><b><c><d/></c><c><d/></c></b></a>", "api", {"records": "b/c"}, {"records": 2}),
        (
            json.dumps({"count": 9, "offset": 0, "hits": items(2)}),
            "api",
            {"records": "hits", "key": "id", "total": "count", "paginate": {"type": "offset", "param": "offset"}},
            {},
        ),
        (json.dumps({"id": 1, "authors": items(2)}), "api", {"records": "@", "key": "id"}, {"records": 1}),
        (
            json.dumps({"count": 2, "page": 0, "has_more": True, "hits": items(2)}),
            "api",
            {"paginate": {"type": "page", "param": "page", "start": 0, "has_more": "has_more"}},
            {"total": None},
        ),
        (json.dumps({"total_pages": 3, "hits": items(2)}), "api", {"paginate": {"type": "page", "param": "page"}}, {}),
        (
            "<a><total>9</total><b><c/></b><b><c/></b><next>/2</next></a>",
            "api",
            {"total": "total", "paginate": {"type": "next_url", "path": "next"}},
            {},
        ),
        ("%PDF-1.4", "file", {"max_depth": 0}, {"media_type": "application/pdf"}),
    ],
    ids=range(10),
)
def test_an_address_is_known_by_its_content(body, kind, source, facts):
    found = recognise(body.encode(), URL, {})
    assert found.type == kind and source.items() <= found.source.items() and facts.items() <= found.facts.items()
