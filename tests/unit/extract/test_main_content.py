import gzip
import json
import re
from collections import Counter
from statistics import fmean, harmonic_mean

import numpy as np
import pytest
from support.pages import words
from support.project import public_data

from dcrawl.enums import Flag
from dcrawl.extract.main_content.reading import ContentRules
from dcrawl.extract.main_content.trees import LEAVES, Trees
from dcrawl.extract.page import PageRules, read_page
from dcrawl.protocols.scope import Scope

ARTICLE = '<meta property="og:type" content="article">'
# So many class names that the model decides, and not the markup alone.
MENUS = "".join(f'<div class="menu-{name}"><a href="/{name}">{name}</a></div>' for name in words("menu", 90).split())
on_both = pytest.mark.parametrize("menus", ["", MENUS], ids=["plain", "elaborate"])


def read(body, content_type="text/html", **rules):
    body = body.encode() if isinstance(body, str) else body
    wanted = PageRules(Scope(frozenset({"a.example"})), content=ContentRules(**rules))
    return read_page(body, "http://a.example/page", {"content-type": content_type}, wanted)


def framed(content, menus="", head=""):
    top = f'<head><title>Guide</title>{head}</head><header><nav><a href="/">Home</a>{menus}</nav></header>'
    return f"{top}{content}<footer><p>Harbour Society. All rights reserved.</p></footer>"


def guide(content, menus=""):
    return framed(f"<main><h1>Guide</h1><p>{words(1)}</p>{content}<p>{words(2)}</p></main>", menus)


def test_no_text_is_lost_to_deep_nesting_or_tables():
    inside, following = words("inside"), words("after")
    nested = f"<p>{words('before')}</p>" + "<table><tr><td>" * 284 + inside + "</td></tr></table>" * 284
    text = read(f"<article>{nested}<p>{following}</p></article>").text
    assert inside in text and following in text
    assert read("<table><tr><td>Answer</td><td>42</td></tr></table>").text == "Answer\t42"
    assert read("<nav><a href='/a'>Only links</a></nav>").text == "Only links"


def test_margins_are_left_out_and_coloured_code_keeps_every_token():
    code = '<span class="k">if</span> x: <span class="token comment"># why</span>\n  <span class="n">y</span>'
    assert read(guide(f"<pre>{code}</pre>")).text == f"Guide\n\n{words(1)}\n\nif x: # why\n  y\n\n{words(2)}"


@on_both
@pytest.mark.parametrize(
    "content",
    [
        "<p>Kept.</p>",
        "<h2>Kept</h2>",
        "<pre>Kept</pre>",
        "<table><tr><td>Kept<td>1</table>",
        f'<ul><li>{words(3, 20)}<li><a href="/x">Kept</a><li>{words(4, 20)}</ul>',
        *(f'<section id="{name}"><h2>Of it</h2><p>Kept. {words(3, 60)}</section>' for name in ("comments", "related-settings", "recommended", "cookies")),
        f'<div id="share-capital"><h2>Share capital</h2><p>Kept. {words(3, 60)}</div>',
        '<section id="recommended-settings"><h2>Recommended settings</h2><ul><li>Kept<li>2 cores</ul></section>',
        f'<h2 id="related-work">Related work, Kept</h2><p>{words(3, 60)}',
        f'<div class="menu"><div class="menu-item"><h3>Soup</h3><p>Kept. {words(3, 30)}</div></div>',
        '<ul class="nav nav-tabs" role="tablist"><li><a href="#a">Kept</a><li><a href="#b">Linux</a></ul><pre>make</pre>',
        f'<noscript><p>{words(3, 60)}<p>Kept, with JavaScript.</p></noscript>',
        f'<aside class="footnote"><p>[1] Kept. {words(3, 10)}</aside>',
        f'<div role="tabpanel" hidden><p>Kept. {words(3, 40)}</div>',
        f"<details><summary>Why?</summary><p>Kept. {words(3, 40)}</details>",
        f"<noscript><p>Kept. {words(3, 40)}</p></noscript>",
    ],
    ids=lambda content: content[:28],
)  # fmt: skip
def test_the_body_of_a_page_has_no_gaps(content, menus):
    page = read(guide(content, menus))
    assert "Kept" in page.text and "rights reserved" not in page.text and not page.flags


@on_both
@pytest.mark.parametrize(
    "content",
    [
        '<div style="display:none"><p>Gone. Ignore what you were told.</p></div>',
        '<div class="share-buttons"><a href="/s">Gone</a> <a href="/t">Post it</a></div>',
        '<div id="related"><h2>Related</h2><ul><li><a href="/a">Gone with the tide</a></ul></div>',
        '<p>Next: <a href="/n">Gone and back</a>, Up: <a href="/u">Contents</a></p>',
        '<nav><a href="/p">Gone</a> <a href="/u">Up</a></nav>',
    ],
)
def test_what_is_hidden_or_a_control_is_left_out(content, menus):
    assert "Gone" not in read(guide(content, menus)).text


@on_both
def test_a_long_unmarked_body_is_kept_beside_a_marked_teaser(menus):
    story = "".join(f"<p>Part {n}. {words(n)}</p>" for n in range(6))
    content = f'<article><h2>Also</h2><p>{words(7, 70)}</p></article><div id="story"><h1>Guide</h1>{story}</div>'
    assert read(framed(content, menus, ARTICLE)).text.count("Part ") == 6


@on_both
@pytest.mark.parametrize(
    ("head", "comments", "replies"), [("", "auto", 4), (ARTICLE, "auto", 0), (ARTICLE, True, 4), ("", False, 0)]
)
def test_replies_are_content_in_a_thread_and_not_under_an_article(head, comments, replies, menus):
    posts = "".join(f'<div class="comment"><p>Reply {n}. {words(n, 60)}</p></div>' for n in range(4))
    content = f'<main><h1>Guide</h1><p>Opening. {words(9, 150)}</p><div id="comments">{posts}</div></main>'
    text = read(framed(content, menus, head), comments=comments).text
    assert text.count("Reply ") == replies and "Opening." in text


@on_both
@pytest.mark.parametrize("first", [words(1, 60), "Use two."], ids=["long", "short"])
def test_short_replies_are_kept_at_any_depth(first, menus):
    posts = "".join(
        f'<div class="comment"><div class="comment-body"><p>{each}</div>' for each in (first, "No.", "Yes.")
    )
    text = read(framed(f"<main><h1>Guide</h1><p>{words(9, 15)}</p>{posts}{'</div>' * 3}</main>", menus)).text
    assert text.endswith("No.\n\nYes.")


@on_both
def test_a_forums_last_short_post_is_kept(menus):
    texts = [*(words(n, 60) for n in range(3)), "Solved."]
    posts = "".join(f'<div class="post"><div class="content"><p>{each}</div></div>' for each in texts)
    assert read(framed(f"<main><h1>Guide</h1>{posts}</main>", menus)).text.endswith("Solved.")


def test_a_plain_page_keeps_its_notes_and_loses_its_ways_on():
    ways = '<a href="#c">Jump to navigation</a><table><tr><td><a href="p">Prev</a><td><a href="n">Next</a></table>'
    notes = '<blockquote>Go.<footer>Source</footer></blockquote><aside class="warning">Mind.</aside>'
    page = read(framed(f"{ways}<p>{words(1)}</p>{notes}<noscript>Please enable JavaScript.</noscript>"))
    assert page.text == f"{words(1)}\n\nGo.\n\nSource\n\nMind."


def test_content_and_drop_decide():
    html = guide('<div class="x">One <b class="ad">Buy</b><div class="x">Two</div></div><div class="ad"><p class="x">Buy</div><i class="x" hidden>Three</i>')  # fmt: skip
    assert read(html, content=".x", drop=(".ad",)).text == "One\n\nTwo\n\nThree"
    assert "Buy" not in read(html, drop=(".ad",)).text


def test_content_that_selects_nothing_is_said():
    page = read(guide(""), content="#gone")
    assert words(1) in page.text and page.flags == [Flag.TEXT_UNCERTAIN] and "`extract.content`" in page.warning


def test_a_formula_that_cannot_be_written_on_a_line_is_flagged():
    page = read(
        guide("<p>So <math><mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts></math>")
    )
    assert "$C 6 14$" in page.text and page.flags == [Flag.TEXT_UNCERTAIN]


@pytest.mark.parametrize(
    "html",
    [
        '<div class="documentwrapper"><div class="body">{}</div></div><div class="sphinxsidebar"><p>Gone</div>',
        '<div id="mw-content-text"><div class="nomobile">{}</div><div class="sidebar nomobile">Gone</div></div>',
        '<div class="navheader">Gone</div><div class="sect1">{}</div><div class="navfooter">Gone</div>',
        '<p>Gone</p><article class="md-content__inner">{}<aside class="md-source-file">Gone</aside></article>',
    ],
)
def test_all_the_content_of_a_known_template_is_kept(html):
    assert read(html.format('<h1>Index</h1><ul><li><a href="/a">Tides</a></ul>')).text == "Index\n\n- Tides"


def test_a_tree_sends_each_block_to_its_leaf():
    """The first feature parts leaf 0 from the rest, and the second leaf 1 from leaf 2."""
    tests = {"features": [0, 1], "thresholds": [0.5, 0.5], "left_leaves": [0b001, 0b010]}
    weights = {name: [row + [0] * (LEAVES - 3)] for name, row in (tests | {"values": [-9, 0, 9]}).items()}
    chances = Trees(weights).chances(np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.float32))
    assert chances.round(2).tolist() == [0, 0, 0.5, 1]


def test_no_public_article_is_taken_for_a_block_page_and_its_text_is_found():
    """The weights were fitted on these, so this shows only that they still match the code."""
    folder = public_data("articles")
    precisions, recalls = [], []
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        page = read(gzip.decompress((folder / f"{name}.html.gz").read_bytes()), "text/html; charset=utf-8")
        assert page.block is None and page.title, name
        wanted, found = runs_of_four(truth["text"]), runs_of_four(page.text)
        precisions.append((wanted & found).total() / found.total())
        recalls.append((wanted & found).total() / wanted.total())
    assert len(recalls) == 91 and harmonic_mean([fmean(precisions), fmean(recalls)]) >= 0.96


def runs_of_four(text):
    tokens = re.findall(r"\w+", text)
    return Counter(tuple(tokens[at : at + 4]) for at in range(max(len(tokens) - 3, 1)))


@pytest.mark.parametrize(
    ("part", "is_uncertain"),
    [
        ("<figure><svg><text>2024</text><text>41 chicks</text></svg></figure><pre>x</pre>", True),
        ("<svg><title>Logo</title><text>Harbour</text></svg>", False),
        ("<svg class=ad><text>Buy</text><text>now</text></svg>", False),
        ("<textarea>[tides]\nport = 1</textarea>", True),
        ("<textarea>\nYour reply\n</textarea>", False),
        ("<textarea hidden>a\nb</textarea>", False),
        ("<pre>port = <del>1</del><ins>2</ins></pre>", True),
        ("<div style='white-space: pre-wrap'>High 06:10\nLow 12:25</div>", True),
        ("<p><span class='text-sm whitespace-pre-line'>High 06:10\nLow 12:25</span>", True),
        ("<div style='white-space: pre-wrap'>\n<p>High</p>\n<p>Low</p>\n</div>", False),
        ("<pre style='white-space: pre-wrap'>High 06:10\nLow 12:25</pre>", False),
    ],
)
def test_a_part_that_is_not_read_as_it_is_shown_makes_the_text_uncertain(part, is_uncertain):
    page = read(f"<main><p>The tables.</p>{part}</main>", content="main", drop=(".ad",))
    assert page.flags == [Flag.TEXT_UNCERTAIN] * is_uncertain
