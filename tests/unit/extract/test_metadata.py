"""What a page says about itself: the right value, or none."""

import json

import pytest
from support.pages import words

from dcrawl.extract.dates import read_stated_date
from dcrawl.extract.page import PageRules, read_page

URL = "http://harbour.example/blog/tides"
PROSE = f"<p>{words(1, 60)}</p><p>{words(2, 60)}</p>"


def read(head="", byline="", *, below="", above="", url=URL, lang="en", headers=None):
    html = (
        f'<html lang="{lang}"><head><title>Spring tides | Harbour</title>{head}</head><body>{above}'
        f"<article><h1>Spring tides</h1>{byline}{PROSE}{below}</article></body></html>"
    )
    return read_page(html.encode(), url, {"content-type": "text/html", **(headers or {})}, PageRules(None))


def meta(name, *values):
    return "".join(f'<meta name="{name}" content="{value}">' for value in values)


def ld(*things):
    return f'<script type="application/ld+json">{json.dumps({"@graph": things})}</script>'


def days(page):
    moments = (read_stated_date(text or "", page.language) for text in (page.published, page.modified))
    return tuple(moment and moment.date for moment in moments)


def teaser(n):
    return f'<div><h3><a href="/blog/{n}">Other</a></h3><time datetime="2020-01-0{n}">then</time><p>By Other Person</p></div>'


@pytest.mark.parametrize(
    ("head", "byline", "authors"),
    [
        (meta("citation_author", "Tern, Ada", "de Wit, Jo") + meta("author", "Web Person"), "", ["Tern, Ada", "de Wit, Jo"]),
        (meta("DC.creator", "Tern, Ada"), "", ["Tern, Ada"]),
        (meta("author", "Ada Tern, PhD, Jo de Wit and Lu Wen"), "", ["Ada Tern", "Jo de Wit", "Lu Wen"]),
        (meta("author", "Food and Tides Agency"), "", ["Food and Tides Agency"]),
        (ld({"@type": "Article", "author": [{"@id": "#a"}, "Lu O&#39;Wen"]}, {"@id": "#a", "name": "Ada Tern"}), "", ["Ada Tern", "Lu O'Wen"]),
        ("", '<p itemprop="author" itemscope><span itemprop="name">Ada Tern</span>, sailor</p>', ["Ada Tern"]),
        ("", "<p>By Ada Tern, Senior Editor | 3 min read</p>", ["Ada Tern"]),
        ("", '<p>Written by <a href="/a">Ada</a> and <a href="/l">Lu Wen</a></p>', ["Ada", "Lu Wen"]),
        ("", '<p>Reviewed by <a class="author">Jo Wit</a></p><p class="author">Ada Tern</p>', ["Ada Tern"]),
        ("", "<p>作者：文路</p>", ["文路"]),
        (meta("author", "admin"), "<p>By Ada Tern</p>", ["Ada Tern"]),
        ("", "<p>By the end of May the tide is high</p>", []),
        (ld({"@type": "Review", "author": "Jo Wit"}, {"@type": "Comment", "author": "Jo Wit"}), "", []),
        (meta("og:site_name", "Quay News") + meta("author", "The Quay News"), "", []),
    ],
    ids=range(14),
)  # fmt: skip
def test_authors(head, byline, authors):
    assert read(head, byline).authors == authors


@pytest.mark.parametrize(
    "name",
    ["admin", "Site Administrator", "Staff", "https://social.example/ada", "@ada", "ada@a.example", "Harbour", "atern",
     "harbour.example", "{{ author }}", "12345", "Unknown"],
)  # fmt: skip
def test_what_names_nobody_is_no_author(name):
    assert read(meta("author", name) + meta("article:author", name)).authors == []


@pytest.mark.parametrize(
    ("head", "byline", "expected"),
    [
        (meta("article:published_time", "2024-03-05T10:00Z") + meta("article:modified_time", "2025-01-02"), "", ("2024-03-05", "2025-01-02")),
        (ld({"@type": "VideoObject", "datePublished": "2001-01-01"}, {"@type": "WebPage", "datePublished": "2024-03-05"}), "", ("2024-03-05", None)),
        ('<script type="application/ld+json">{"@type": "Article", "name": "a "b"", "datePublished": "2024-03-05"}</script>', "", ("2024-03-05", None)),
        (meta("date", "1970-01-01T00:00:00Z"), "<p>By Ada Tern on March 5th, 2024</p>", ("2024-03-05", None)),
        (meta("date", "05/03/2024"), "<p>5 March 2024 · 3 min</p>", ("2024-03-05", None)),
        ("", "<p>Updated <b>Jan 2, 2025</b></p><p>Published: 2024-03-05</p>", ("2024-03-05", "2025-01-02")),
        ("", "<p>Last updated:</p><p>Jan 2, 2025</p>", (None, "2025-01-02")),
        ("", '<time datetime="2024-03-05T10:00Z">3 days ago</time>', ("2024-03-05", None)),
        ("", "<p>25.03.2024</p>", ("2024-03-25", None)),
        ("", "<p>2024年3月5日</p>", ("2024-03-05", None)),
        (ld({"@type": "Article", "datePublished": "2025-01-02", "dateModified": "2025-01-02"}), "<p>March 5, 2024</p>", ("2024-03-05", "2025-01-02")),
        ("", "<p>Deadline: March 5, 2024</p>", (None, None)),
        ("", "<p>March 5, 2024 – March 9, 2024</p>", (None, None)),
        ("", "<p>The quay opened on March 5, 2024.</p>", (None, None)),
        (ld({"@type": "Event"}), "<p>March 5, 2024</p>", (None, None)),
    ],
    ids=range(15),
)  # fmt: skip
def test_dates(head, byline, expected):
    assert days(read(head, byline)) == expected


@pytest.mark.parametrize("lang", ["en", "en-US", "de", "../x"])
def test_an_ambiguous_date_is_kept_as_written_and_not_guessed(lang):
    page = read(byline="<p>05/03/2024</p>", lang=lang)
    assert (page.published, days(page)) == ("05/03/2024", (None, None))


@pytest.mark.parametrize(
    ("lang", "text"), [("de-AT", "5. März 2024"), ("fr", "Publié le 5 mars 2024"), ("es", "5 de marzo de 2024")]
)
def test_months_are_read_in_the_pages_language(lang, text):
    assert days(read(byline=f"<p>{text}</p>", lang=lang))[0] == "2024-03-05"


def test_a_date_below_the_text_or_in_the_address_is_the_last_resort():
    assert days(read(below='<p class="date">Posted on March 5, 2024</p>'))[0] == "2024-03-05"
    assert days(read(url="http://harbour.example/2024/03/05/tides"))[0] == "2024-03-05"


def test_comments_teasers_and_the_masthead_do_not_speak_for_the_page():
    comment = (
        '<div class="comment"><span itemprop="author">Jo Wit</span>'
        f'<time itemprop="datePublished" datetime="2021-02-03">then</time>{PROSE}</div>'
    )
    page = read(byline=teaser(1), below=comment + teaser(2), above="<header>March 9, 2026</header>")
    assert (page.authors, page.published) == ([], None)


def test_a_list_has_not_the_date_and_author_of_its_first_entry():
    things = (
        {"@type": "BlogPosting", "url": f"/blog/{n}", "author": "Jo Wit", "datePublished": "2020-01-01"} for n in (1, 2)
    )
    entries = "".join(f'<li><i>May {n}, 2020</i><b class="author">Jo Wit</b>{words(n, 30)}</li>' for n in (1, 2, 3))
    page = read(ld(*things), f"<ul>{entries}</ul>")
    assert (page.authors, page.published) == ([], None)


def test_description_and_site_name():
    head = meta("description", "{{ summary }}") + meta("og:description", "Ebb &amp;amp;\n flow")
    page = read(head + ld({"@type": "WebSite", "name": "Quay News"}))
    assert (page.description, page.site_name) == ("Ebb & flow", "Quay News")


@pytest.mark.parametrize(
    ("head", "doi"),
    [
        (meta("citation_doi", "doi:10.1000/Ab(1)"), "10.1000/Ab(1)"),
        (meta("DC.identifier", "urn:isbn:1", "https://doi.org/10.1000/a%3Cb"), "10.1000/a<b"),
        (ld({"@type": "Dataset", "identifier": {"propertyID": "doi", "value": "10.1000/x"}}), "10.1000/x"),
        (meta("citation_reference", "citation_doi=10.1000/other"), None),
    ],
)
def test_the_doi_is_the_pages_own(head, doi):
    assert read(head, below='<a href="https://doi.org/10.1000/cited">10.1000/cited</a>').doi == doi


@pytest.mark.parametrize(
    ("references", "url", "canonical"),
    [
        (["neaps#top"], URL, "http://harbour.example/blog/neaps"),
        (["/a", "/b"], URL, None),
        (["/"], URL, None),
        (["/"], "http://harbour.example/?page=3", None),
        (["/"], "http://harbour.example/index.html", "http://harbour.example/"),
        (["javascript:go()"], URL, None),
        ([""], URL, None),
    ],
)
def test_the_canonical_url_unless_it_is_plainly_wrong(references, url, canonical):
    head = "".join(f'<link rel="Canonical" href="{each}">' for each in references)
    assert read(head, url=url).canonical_url == canonical


def test_headers_give_a_file_its_canonical_url_and_noindex():
    link = '</next>; rel="next", </tides>; type="text/html"; rel="canonical"'
    page = read_page(
        b"Tides", URL, {"content-type": "text/plain", "link": link, "x-robots-tag": "none"}, PageRules(None)
    )
    assert (page.canonical_url, page.flags) == ("http://harbour.example/tides", ["noindex"])


def test_noindex_is_a_flag_unless_it_is_for_another_agent():
    assert read(meta("ROBOTS", "NOINDEX,follow")).flags == ["noindex"]
    assert read(meta("googlebot", "noindex"), headers={"x-robots-tag": "otherbot: noindex"}).flags == []


@pytest.mark.parametrize("value", [None, 1, [[]], {"@id": {}}, {"name": {"@value": 3}}, [{"name": []}], "\ud800"])
def test_json_ld_of_any_shape_is_harmless(value):
    names = "author creator publisher identifier url mainEntity mainEntityOfPage datePublished description @id license"
    page = read(ld({"@type": "Article", **dict.fromkeys(names.split(), value)}, {"@type": value, "name": value}))
    assert (page.authors, page.published, page.doi) == ([], None, None)


def test_the_address_can_settle_an_ambiguous_date():
    page = read(byline="<p>05/03/2024</p>", url="http://harbour.example/2024/march/05/tides")
    assert days(page)[0] == "2024-03-05"
