import gzip
import json
import re
from collections import Counter
from statistics import fmean, harmonic_mean

import pytest
from support.pages import words
from support.project import public_data

from dcrawl.extract.page import PageRules, read_page
from dcrawl.protocols.scope import Scope


def read(body, content_type="text/html", url="http://a.example/page", **rules):
    body = body.encode() if isinstance(body, str) else body
    return read_page(body, url, {"content-type": content_type}, PageRules(Scope(frozenset({"a.example"})), **rules))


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


def test_no_public_article_is_taken_for_a_block_page_and_its_text_is_found():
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
