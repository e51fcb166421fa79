"""From bytes to text, metadata and typed values."""

import gzip
import json
import random
import re
from collections import Counter
from datetime import UTC, datetime
from statistics import fmean, harmonic_mean

import pytest
from support.pages import html, words
from support.project import public_data

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_text
from dcrawl.extract.dates import read_date
from dcrawl.extract.fields import FieldRule
from dcrawl.extract.languages import language_of
from dcrawl.extract.licenses import spdx
from dcrawl.extract.minhash import SHINGLE_WORDS, minhash, similarity
from dcrawl.extract.page import PageRules, read_page
from dcrawl.extract.values import convert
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


@pytest.mark.parametrize("mode", ["auto", "accurate", "fast"])
def test_no_text_is_lost_to_deep_nesting_or_tables(mode):
    inside, following = words("inside"), words("after")
    nested = f"<p>{words('before')}</p>" + "<table><tr><td>" * 284 + inside + "</td></tr></table>" * 284
    text = read(f"<article>{nested}<p>{following}</p></article>", text=mode).text
    assert inside in text and following in text
    assert "42" in read("<table><tr><td>Answer</td><td>42</td></tr></table>", text=mode).text
    assert read("<nav><a href='/a'>Only links</a></nav>", text=mode).text == "Only links"


def test_a_list_of_prose_is_not_taken_for_a_menu():
    assert words(2) in read(f"<p>{words(1)}</p><ul><li>{words(2)} <a href='/x'>more</a></li></ul>").text


def test_margins_are_left_out_and_code_keeps_its_indentation():
    margins = "<nav><ul><li>Menu</li></ul></nav><footer>Copyright</footer><script>run()</script>"
    text = read(f"{margins}<main><p>{words(1)}</p><pre>if a:\n    b</pre></main>").text
    assert text == words(1) + "\n\nif a:\n    b"


def test_files_are_known_by_their_content():
    assert read(b"%PDF-1.7 ...", "text/html").media_type == "application/pdf"
    unknown = read(b"\x00\x01\x02", "")
    assert (unknown.media_type, unknown.text, unknown.flags) == ("application/octet-stream", None, ["no_text"])
    assert read("a\tb\r\n  <b>c</b>\r\n", "text/plain").text == "a\tb\n  <b>c</b>"
    unread = read(html("T", "/a"), text="none")
    assert (unread.text, unread.title, [link.url for link in unread.links]) == (None, "T", ["http://a.example/a"])


def test_a_base_far_down_the_head_still_counts():
    page = read(html("T", "b", head=f"<style>{' ' * 9000}</style><base href='/other/'>"))
    assert [link.url for link in page.links] == ["http://a.example/other/b"]


LOGIN_FORM = '<form><input name="user"><input type="Password"></form>'
NOT_FREE = '<script type="application/ld+json">{"@type": "NewsArticle", "isAccessibleForFree": false}</script>'


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (html("Sign in", text="Welcome back.", body=LOGIN_FORM), "login"),
        (html("Members", text="You must be logged in to see this page."), "login"),
        (html("Check", text="Please verify you are human.", body='<div class="g-recaptcha"></div>'), "captcha"),
        ('<script src="https://geo.captcha-delivery.com/c.js"></script>', "captcha"),
        (
            html("News", text=words(1, 40), head=NOT_FREE, body="<aside>Subscribe to continue reading</aside>"),
            "paywall",
        ),
        (html("Video", text="Sorry, this is not available in your region."), "geo"),
        (html("Page not found | Shop", text="Try the search."), "not_found"),
        (html("Access Denied", text="Reference 18.2"), "forbidden"),
        ('<title>App</title><div id="root"></div><script src="/app.js"></script>', "needs_browser"),
        ('<noscript>Please enable JavaScript.</noscript><p>Loading</p><script src="/a.js"></script>', "needs_browser"),
        (f"<title>News</title><header>{LOGIN_FORM}</header><main><p>A short note.</p></main>", None),
        (html("How to log in", text=words(1, 300), body=LOGIN_FORM), None),
        (html("Why sites say verify you are human", text=words(1, 300), body='<div class="g-recaptcha"></div>'), None),
        (
            html("Contact", text="Write to us at the harbour office on any weekday.", body='<div class="g-recaptcha">'),
            None,
        ),
        (html("News", text=words(1, 400), head=NOT_FREE, body="<aside>Subscribe to continue reading</aside>"), None),
        (html("Room 404", text="On the fourth floor."), None),
        (html("404 - Flight status", text="On time."), None),
        (html("Not found", text=words(1, 200)), None),
        (html("Short", text="Hello.", body='<script src="/stats.js"></script>'), None),
    ],
    ids=lambda value: str(value)[43:63] if value and len(value) > 20 else value,
)
def test_a_page_is_a_wall_only_if_it_has_little_else(body, kind):
    wall = read(body).block
    assert (wall and wall.type) == kind


def test_render_never_keeps_a_shell_as_served():
    assert read('<div id="root"></div><script src="/app.js"></script>', spot_shells=False).block is None


def test_no_public_article_is_taken_for_a_wall_and_its_text_is_found():
    folder = public_data("articles")
    precisions, recalls = [], []
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        page = read(gzip.decompress((folder / f"{name}.html.gz").read_bytes()), "text/html; charset=utf-8")
        assert page.block is None and page.title, name
        wanted, found = runs_of_four(truth["text"]), runs_of_four(page.text)
        precisions.append((wanted & found).total() / found.total())
        recalls.append((wanted & found).total() / wanted.total())
    f1 = harmonic_mean([fmean(precisions), fmean(recalls)])
    print(f"F1 {f1:.4f}")
    assert len(recalls) == 91 and f1 >= 0.96


def runs_of_four(text):
    tokens = re.findall(r"\w+", text)
    return Counter(tuple(tokens[at : at + 4]) for at in range(max(len(tokens) - 3, 1)))


def test_coloured_code_keeps_every_token():
    code = '<span class="k">if</span> x: <span class="token comment"># why</span>\n  <span class="n">y</span>'
    assert "if x: # why\n  y" in read(f"<main><p>{words(1)}</p><pre>{code}</pre></main>").text


def test_a_record_is_read_from_deep_nesting_and_its_text_is_as_displayed():
    body = "<div>" * 300 + "<p id=a>One<br>two <b>thr</b>ee<script>x()</script><!-- no -->!</p>" + "</div>" * 300
    [row] = read(body, field_rules=(FieldRule("text", "#a"),)).rows
    assert row.values == {"text": "One two three!"}


def test_cleaning_gives_one_form():
    assert (
        clean_text("\ufeff Cafe\u0301\xa0 au\u00ad lait\x00 \r\n\r\n\r\n\tmi\u200cx \ud800")
        == "Café au lait\n\nmi\u200cx \ufffd"
    )


@pytest.mark.parametrize(
    ("text", "locale", "day", "time"),
    [
        ("2024-03-05T23:30:00-05:00", None, "2024-03-05", "2024-03-06T04:30"),
        ("2016/6/29 15:07:41", None, "2016-06-29", "2016-06-29T15:07:41"),
        ("2024-05-08 08:53:11 PM", None, "2024-05-08", "2024-05-08T20:53:11"),
        ("Tue, 05 Mar 24 10:00:00 EST", None, "2024-03-05", "2024-03-05T15:00"),
        ("March 5, 2024 10:00 GMT+2", None, "2024-03-05", "2024-03-05T08:00"),
        ("25/03/2024", None, "2024-03-25", "2024-03-25T00:00"),
        ("01/02/2024", "en_US", "2024-01-02", "2024-01-02T00:00"),
        ("01.02.2024", "de", "2024-02-01", "2024-02-01T00:00"),
        ("Dienstag, 5. März 2024", "de", "2024-03-05", "2024-03-05T00:00"),
        ("5 de marzo de 2024", "es", "2024-03-05", "2024-03-05T00:00"),
        ("2024年3月5日", "ja", "2024-03-05", "2024-03-05T00:00"),
        ("March 2024", None, "2024-03", None),
        ("1999", None, "1999", None),
    ],
)
def test_a_date_is_read_as_exactly_as_it_was_written(text, locale, day, time):
    assert read_date(text, locale) == (time and datetime.fromisoformat(time).replace(tzinfo=UTC), day)


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "01/02/03", "March 5", "yesterday", "2024-02-30", "0001-01-01T00:00:00Z", "5 May 2024 10:00 IST"],
)
def test_a_date_that_is_not_certain_is_none(text):
    assert read_date(text) is None


@pytest.mark.parametrize(
    ("text", "kind", "locale", "value"),
    [
        ("£51.77", "float", None, 51.77),
        ("1,299.50 USD", "float", None, 1299.5),
        ("1.299,50 €", "float", None, 1299.5),
        ("−1 299,5", "float", None, -1299.5),
        ("12,5", "float", None, 12.5),
        ("1,299", "float", "de", 1.299),
        ("1.299", "float", "de", 1299),
        ("1,299", "int", None, 1299),
        ("12,34,567", "int", None, 1234567),
        ("9007199254740993", "int", None, 9007199254740993),
        ("007", "int", None, 7),
        ("Yes", "bool", None, True),
        ('{"a": 1}', "json", None, '{"a": 1}'),
    ],
)
def test_a_value_is_converted(text, kind, locale, value):
    assert convert(text, FieldType(kind), locale) == value


@pytest.mark.parametrize(
    ("text", "kind", "locale"),
    [
        *(("1,299", "float", None), ("1.000", "int", None), ("1,000", "int", None), ("1.5", "float", "de")),
        *(("1.5", "int", None), ("3 of 5", "int", None), ("5 MIL", "int", None), ("1e999", "float", None)),
        *(("nan", "float", None), (str(2**64), "int", None), ("maybe", "bool", None), ("March 2024", "date", None)),
        ("{a}", "json", None),
    ],
)
def test_a_value_that_does_not_fit_or_is_ambiguous_is_refused(text, kind, locale):
    with pytest.raises(ValueError):
        convert(text, FieldType(kind), locale)


@pytest.mark.parametrize(
    ("stated", "identifier"),
    [
        ("https://creativecommons.org/licenses/by-nc-sa/4.0/deed.en", "CC-BY-NC-SA-4.0"),
        ("//creativecommons.org/licenses/by/3.0/de/", "CC-BY-3.0-DE"),
        ("CC BY 4.0", "CC-BY-4.0"),
        ("https://opensource.org/license/mit", "MIT"),
        ("Apache-2.0", "Apache-2.0"),
        ("/terms.html", "NOASSERTION"),
        ("Copyright", "NOASSERTION"),
        (" ", None),
    ],
)
def test_a_licence_becomes_an_spdx_identifier(stated, identifier):
    assert spdx(stated) == identifier


def test_a_language_is_as_declared_or_else_detected():
    assert language_of("pt-BR", RUSSIAN) == "pt"
    english = "This is the text of a page that has no tag, and it is short."
    texts = [RUSSIAN, FRENCH, JAPANESE, english, "Hi", "12 34 56 " * 9]
    assert [language_of("{{lang}}", text) for text in texts] == ["ru", "fr", "ja", "en", None, None]


@pytest.mark.parametrize("length", [200, 5000])
def test_sketches_estimate_the_jaccard_similarity_of_shingles(length):
    def shingles(text):
        return set(zip(*(text[i:] for i in range(SHINGLE_WORDS)), strict=False))

    rng, original = random.Random(1), words(1, length).lower().replace(".", "").split()
    for share in (0.005, 0.02, 0.05, 0.2):
        edited = [f"x{rng.random()}".replace(".", "") if rng.random() < share else word for word in original]
        exact = len(shingles(original) & shingles(edited)) / len(shingles(original) | shingles(edited))
        one, other = minhash(" ".join(original)), minhash(" ".join(edited))
        assert similarity(one.sample, other.sample) == pytest.approx(exact, abs=0.001 if length == 200 else 0.05)
        assert exact < 0.8 or set(one.bands) & set(other.bands)


def test_sketches_are_a_stored_format_that_does_not_change():
    stored = minhash("One two three four five six. Ünï 東京")
    assert (stored.bands[0], stored.sample.hex()) == (6872841211520377190, "9b370b29ac9e3671a21e73aaef35bfdf93246eee")
