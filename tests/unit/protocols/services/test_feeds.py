import json

import pytest
from support.project import public_data
from support.services import rss

from dcrawl.extract.datasets.listings import read_entries


@pytest.mark.parametrize("flaw", ["<![CDATA[Left open", "<!-- left open"])
def test_a_broken_entry_is_repaired_and_swallows_no_other(flaw):
    body = (
        rss({"link": "/a", "description": "FLAW"}, {"link": "/b?id=1AMPcopy=2"}, {"link": "/c"})
        .body.replace("FLAW", flaw)
        .replace("AMP", "&")
    )
    entries, problem = read_entries(body.encode(), "http://localhost", "")
    assert problem is None and [(each.link[16:], each.record.was_repaired) for each in entries] == [
        ("/a", True),
        ("/b?id=1&copy=2", True),
        ("/c", False),
    ]


def test_a_date_is_right_or_null_with_its_text_kept():
    dates = ["2016/6/29 15:07:41", "Wed, 29 Jun 16 15:07:41 GMT", "01/02/03"]
    records, _ = read_entries(
        rss(*({"link": f"/{n}", "pubDate": text} for n, text in enumerate(dates))).body.encode(),
        "http://localhost/",
        "",
    )
    published = [json.loads(each.record.values_json)["published"] for each in records]
    assert published == ["2016-06-29T15:07:41+00:00"] * 2 + [None]
    assert [json.loads(each.record.data_json)["published"] for each in records] == dates


def test_public_feeds_give_their_links_and_titles():
    folder = public_data("feeds")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        records, problem = read_entries((folder / name).read_bytes(), "http://localhost/", "application/xml")
        links = {(each.link or "").rstrip("/") for each in records}
        assert (
            problem is None and {url.rstrip("/") for url in expected["urls"] if url and url.startswith("http")} <= links
        ), name
        if name.startswith("reencoded/"):
            assert [each.record.title for each in records] == expected["titles"], name


def test_a_feed_that_is_utf_8_is_read_as_that_and_only_a_garbled_entry_is_marked():
    def titles(encoding, damage=b"B"):
        body = (
            f'\n<?xml version="1.0" encoding="{encoding}"?>'
            + "<rss><item><title>Café</title></item><item><title>B</title></item></rss>"
        )
        entries, _ = read_entries(body.encode().replace(b"B", damage), "http://localhost/", "text/xml; charset=koi8-r")
        return [(each.record.title, each.record.was_repaired) for each in entries]

    assert titles("UTF-8") == [("Café", False), ("B", False)]
    assert titles("UTF-8", b"\xff") == [("Café", False), ("\ufffd", True)]
    assert titles("ISO-8859-1") == titles("UTF-8")


@pytest.mark.parametrize(
    ("declaration", "header"), [('<?xml version="1.0" encoding="ISO-8859-2"?>', "utf-8"), ("", "ISO-8859-2")]
)
def test_any_other_feed_is_read_by_its_own_declaration_or_else_by_the_servers(declaration, header):
    body = f"{declaration}<rss><item><title>Łódź</title></item></rss>".encode("iso-8859-2")
    [entry], _ = read_entries(body, "http://localhost/", f"text/xml; charset={header}")
    assert (entry.record.title, entry.record.was_repaired) == ("Łódź", False)
