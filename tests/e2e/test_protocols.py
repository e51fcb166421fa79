"""The pure readers of URLs, HTTP, robots.txt, rate limits and sitemaps."""

import base64
import gzip
import json
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pages import urlset
from support.project import public_data

from dcrawl.protocols import compression, urls
from dcrawl.protocols.addresses import is_public
from dcrawl.protocols.http import Head, MalformedReply, ReplyReader
from dcrawl.protocols.optouts import TdmRules, robot_directives
from dcrawl.protocols.ratelimit import asked_wait
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.protocols.statuses import judge


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("HTTP://A.Example:80/x/../y#part", "http://a.example/y", True),
        ("http://a.example", "http://a.example/?", True),
        ("http://a.example/%7euser/é", "http://a.example/~user/%c3%a9", True),
        ("http://bücher.example/", "http://xn--bcher-kva.example/", True),
        ("http://me:pw@a.example/", "http://a.example/", True),
        ("http://a.example/?b=1&a=2&UTM_Source=x&fbclid=y", "http://a.example/?a=2&b=1", True),
        ("http://a.example/?sid=0123456789abcdef0123456789abcdef", "http://a.example/", True),
        ("http://a.example/?sid=1041", "http://a.example/?sid=1042", False),
        ("http://a.example/?a=1&a=2", "http://a.example/?a=2&a=1", False),
        ("http://a.example/a%2Fb", "http://a.example/a/b", False),
        ("http://a.example/a", "http://a.example/a/", False),
        ("http://a.example/a", "http://a.example/A", False),
        ("http://a.example/", "https://a.example/", False),
    ],
)
def test_two_spellings_are_one_url_only_if_a_server_cannot_tell_them_apart(one, other, same):
    assert (urls.resolve(one).key == urls.resolve(other).key) is same


@given(st.text(alphabet="ab/.?&=%2eE7#;:@ é\\\n[]", max_size=25))
def test_a_resolved_url_is_safe_to_send_and_resolves_to_itself(reference):
    if found := urls.resolve(reference, "http://a.example/dir/page"):
        assert found.url.isascii() and not any(character.isspace() for character in found.url)
        assert urls.resolve(found.url) == found


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 240.0.0.1 ::1 :: fe80::1%eth0 "
    "fd00::1 fec0::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1::".split(),
)
def test_private_addresses_are_known_in_every_form(address):
    assert not is_public(address)


def test_public_addresses_are_public():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=5), st.booleans(), st.integers(1, 50))
def test_a_reply_is_read_the_same_however_the_network_splits_it(pieces, chunked, step):
    body = b"".join(pieces)
    framed = b"".join(b"%X\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n" if chunked else body
    raw = b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % (
        b"Transfer-Encoding: chunked" if chunked else b"Content-Length: %d" % len(body)
    )
    reader = ReplyReader()
    for start in range(0, len(raw + framed), step):
        assert not reader.complete
        reader.feed((raw + framed)[start : start + step])
    assert reader.complete and not reader.surplus
    assert (reader.head.raw, bytes(reader.payload), reader.body) == (raw, framed, body)


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 300_000,
        b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n-1\n",
    ],
    ids=["no status", "endless head", "negative chunk"],
)
def test_what_is_not_http_is_refused(raw):
    with pytest.raises(MalformedReply):
        ReplyReader().feed(raw)


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", lambda data: brotli.compress(data, quality=4)),
        ("zstd", compression.zstd.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
def test_every_coding_is_undone_within_a_limit_and_a_cut_is_noticed(coding, pack):
    data = b"".join(b"%d " % number for number in range(60_000))
    packed = pack(data)
    assert compression.decode_content(packed, coding, len(data)) == data
    with pytest.raises(compression.TooLarge):
        compression.decode_content(packed, coding, len(data) - 1)
    with pytest.raises(compression.CutStream):
        compression.decode_content(packed[: len(packed) // 2], coding, len(data))


NOW = 1_800_000_000  # 2027-01-15 08:00:00 UTC


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"retry-after": "7"}, 7),
        (429, {"retry-after": "7, 9"}, 9),
        (503, {"retry-after": "Fri, 15 Jan 2027 08:00:30 GMT"}, 30),
        (503, {"retry-after": "Fri, 15 Jan 2027 07:00:00 GMT"}, 0),
        (429, {"retry-after": "-5"}, None),
        (429, {"retry-after": "inf"}, None),
        (429, {"retry-after": "999999999"}, 30 * 86400),
        (200, {"retry-after": "60", "x-ratelimit-remaining": "12"}, None),
        (200, {"x-ratelimit-remaining": "0.0", "x-ratelimit-reset": "12"}, 12),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 40)}, 40),
        (200, {"ratelimit-remaining": "0", "ratelimit-reset": f"{NOW + 40}000"}, 40),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2027-01-15T08:05:00.000Z"}, 300),
        (200, {"ratelimit": '"second";r=4;t=1, "day";r=0;t=500'}, 500),
        (200, {"ratelimit": "limit=10, remaining=0, reset=8"}, 8),
    ],
)
def test_the_wait_that_headers_ask_for(status, headers, wait):
    assert asked_wait(status, headers, NOW) == wait


@pytest.mark.parametrize(
    ("head", "body", "kind"),
    [
        ("401 No", "", "login"),
        ("402 No", "", "paywall"),
        ("451 No", "", "geo"),
        ("403 No", "This video is not available in your country.", "geo"),
        ("403 No\r\nCF-Mitigated: challenge", "", "captcha"),
        ("503 No", "<title>Just a moment...</title>", "captcha"),
        ("403 No", "<p>Staff only.</p>" * 99 + '<form><div class="g-recaptcha"></div></form>', "forbidden"),
        ("404 No", '<div class="g-recaptcha"></div>', "not_found"),
        ("418 No", "", "forbidden"),
        ("204 Empty", "", None),
    ],
)
def test_a_status_and_its_body_name_the_block(head, body, kind):
    block = judge(Head.parse(f"HTTP/1.1 {head}\r\n\r\n".encode()), body.encode())
    assert (block and block.type) == kind


def test_a_robots_group_is_ours_only_by_our_whole_name():
    rules = Robots(
        b"User-agent: d\nUser-agent: dcrawler\nDisallow: /\n\nUser-agent: *\nDisallow: /a\nRequest-rate: 1/5"
    )
    assert rules.allows("http://a.example/b") and not rules.allows("http://a.example/a") and rules.delay == 5
    assert not Robots("User-agent: DCrawl/2.0\rDisallow: /".encode("utf-16")).allows("http://a.example/")


def test_opt_outs_apply_to_the_agents_and_paths_that_they_name():
    rules = Robots(
        b"User-agent: other\nContent-Signal: search=no\nUser-agent: *\nContent-Signal: search=yes, ai-train=no\n"
        b"Content-Signal: /open/ ai-train=yes\nAllow: /"
    )
    assert (rules.opt_outs("/a"), rules.opt_outs("/open/a")) == (["content-signal:ai-train=no"], [])
    assert robot_directives("otherbot: noai, nofollow, dcrawl: noarchive", "dcrawl") == {"noarchive"}
    assert "nofollow" not in robot_directives("max-image-preview: none", "dcrawl")
    tdm = TdmRules(b'[{"location": "/*.txt$", "tdm-reservation": 0}, {"location": "/a", "tdm-reservation": 1}, 3]')
    assert [bool(tdm.opt_outs(path)) for path in ("/a/b", "/a/b.txt", "/b")] == [True, False, False]


def test_robots_decisions_agree_with_googles_test_suite():
    cases = [json.loads(line) for line in (public_data("robots") / "cases.jsonl").read_text().splitlines()]
    disagreements = {
        case["id"]
        for case in cases
        if Robots(base64.b64decode(case["robots_b64"]), case["agent"]).allows(case["url"]) != case["allowed"]
    }
    # The suite follows a draft. RFC 9309 normalises percent-encoding, and always allows /robots.txt itself.
    by_the_rfc = {f"correctness/non-ascii-paths:{case}" for case in ("1:1", "2:1", "3:0")}
    by_the_rfc |= {f"stress/{case}" for case in ("327748:0:5", "369883:0:5", "369883:0:9", "860237:0:9")}
    assert len(cases) == 400 and disagreements == by_the_rfc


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
