import pytest
from support.pages import html

from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.page import PageRules, read_page
from dcrawl.protocols.scope import Scope


def read(body, content_type="text/html", url="http://a.example/page", **rules):
    body = body.encode() if isinstance(body, str) else body
    return read_page(body, url, {"content-type": content_type}, PageRules(Scope(frozenset({"a.example"})), **rules))


RUSSIAN = "Съешь же ещё этих мягких французских булок, да выпей чаю. Это старая фраза, в которой есть все буквы."
FRENCH = "Où est la bibliothèque? Elle est à côté du café, derrière l'église où les élèves répètent. " * 4
JAPANESE = "東京は日本の首都であり、世界でも有数の大きな都市です。毎日たくさんの人が電車で通勤しています。"


@pytest.mark.parametrize(
    ("text", "encoding", "header", "meta"),
    [
        (RUSSIAN, "utf-8-sig", "cp1251", ""),
        (RUSSIAN, "utf-16", "utf-8", ""),
        (RUSSIAN, "utf-8", "", '<meta charset="UTF-16">'),
        (RUSSIAN, "cp1251", "windows-1251", '<meta charset="utf-8">'),
        (RUSSIAN, "koi8-r", "nonsense", '<!-- <meta charset="utf-8"> --><meta content="text/html; charset=KOI8-R">'),
        (RUSSIAN, "utf-8", "", ""),
        (RUSSIAN, "cp1251", "", ""),
        ("Ã©tÃ©", "latin-1", "ISO-8859-1", ""),
        ("Café “déjà” 5 €", "cp1252", "latin1", ""),
        ("Café", "latin-1", "", ""),
        (FRENCH.strip(), "latin-1", "", ""),
        (JAPANESE + "①", "cp932", '"Shift_JIS"', ""),
        (JAPANESE, "euc-jp", "", ""),
    ],
    ids=lambda value: value[:12] if value.isascii() else "",
)
def test_characters_are_decoded_by_bom_then_header_then_meta_then_detection(text, encoding, header, meta):
    page = read(html("T", text=text, head=meta).encode(encoding), f"text/html; charset={header}")
    assert (page.text, page.flags) == (text, [])


def test_bytes_that_do_not_fit_the_encoding_are_flagged():
    page = read(b"<p>caf\xe9 au lait</p>", "text/html; charset=utf-8")
    assert (page.text, page.flags) == ("caf\ufffd au lait", ["bad_encoding"])


def test_files_are_known_by_their_content():
    assert read(b"%PDF-1.7 ...", "text/html").media_type == "application/pdf"
    unknown = read(b"\x00\x01\x02", "")
    assert (unknown.media_type, unknown.text, unknown.flags) == ("application/octet-stream", None, ["no_text"])
    assert read("a\tb\r\n  <b>c</b>\r\n", "text/plain").text == "a\tb\n  <b>c</b>"
    unread = read(html("T", "/a"), text=False)
    assert (unread.text, unread.title, [link.url for link in unread.links]) == (None, "T", ["http://a.example/a"])


def test_a_base_far_down_the_head_still_counts():
    page = read(html("T", "b", head=f"<style>{' ' * 9000}</style><base href='/other/'>"))
    assert [link.url for link in page.links] == ["http://a.example/other/b"]


def test_render_never_keeps_a_shell_as_served():
    assert read('<div id="root"></div><script src="/app.js"></script>', spot_shells=False).block is None


def test_a_record_is_read_from_deep_nesting_and_its_text_is_as_displayed():
    body = "<div>" * 300 + "<p id=a>One<br>two <b>thr</b>ee<script>x()</script><!-- no -->!</p>" + "</div>" * 300
    [row] = read(body, field_rules=(FieldRule("text", "#a"),)).rows
    assert row.values == {"text": "One two three!"}
