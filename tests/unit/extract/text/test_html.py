"""What HTML becomes, as text and as Markdown."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dcrawl.extract.tables import TooManyCells
from dcrawl.extract.text.html import html_blocks
from dcrawl.extract.text.markdown import markdown
from dcrawl.extract.text.plain import plain_text

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEX = '<semantics><mi>x</mi><annotation encoding="application/x-tex">x^2</annotation></semantics>'


def text_of(html):
    return plain_text(html_blocks(f"<body>{html}")[0])


def markdown_of(html):
    return markdown(html_blocks(f"<body>{html}")[0], "http://a.example/docs/page")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "10<sup>6</sup> cells, 2<sup>-31</sup>, e<sup>n+1</sup>, x<sup>2</sup>y",
            "10^6 cells, 2^-31, e^(n+1), x^(2)y",
        ),
        ("2<sup>2<sup>n</sup></sup>", "2^(2^n)"),
        ('10<span style="vertical-align:super">3</span>', "10^3"),
        ("H<sub>2</sub>O, a<sub>n</sub>, a<sub>n+1</sub>, 101<sub>2</sub>", "H₂O, a_n, a_(n+1), 101₂"),
        ("the 1<sup>st</sup> Tern<sup>®</sup>", "the 1st Tern®"),
        ('in 1990<sup><a href="#n1">1</a></sup> and 1991<a href="#n2"><sup>2</sup></a>', "in 1990[1] and 1991[2]"),
        ('in 1990<sup><a href="#n1">[1]</a></sup>', "in 1990[1]"),
        ("<del>20</del><ins>15</ins> euros", "~~20~~15 euros"),
        ("<q>Ahoy</q> <ruby>港<rp>(</rp><rt>みなと</rt><rp>)</rp></ruby>", "“Ahoy” 港(みなと)"),
        ('<span class="whole">19</span><span class="cents">99</span>', "19 99"),
        ('<span class="c1">20</span><span class="c2">24</span> <b>har</b><b>bour</b>', "2024 harbour"),
        ('<span class="bracket">[</span><a href="#n">1</a><span class="bracket">]</span>', "[1]"),
        ('<a href="/a">tides</a><a href="/b">fees</a>', "tides fees"),
        ('a<span hidden>b</span><span style="display: none">c</span><script>d</script><!-- e -->', "a"),
        ('Fees<span class="sr-only">(opens a tab)</span>', "Fees"),
        ('<h2>Fees<a href="#fees">¶</a><span class="mw-editsection">[edit]</span></h2>', "Fees"),
        ("5<sup>1</sup>/<sub>2</sub> in, 2<sup>∞</sup>, e<sup>(a)+(b)</sup>", "5 1/2 in, 2^∞, e^((a)+(b))"),
        ('<span class="num">1</span><span class="sr-only">/</span><span class="den">2</span>', "1/2"),
        ('10<span class="superscript">6</span> H<span class="subscript">2</span>O', "10^6 H₂O"),
        ('in 1990<a href="#n2">2</a>, see <a href="#n3">3</a> [<a href="#n4">4</a>]', "in 1990[2], see 3 [4]"),
        ('in 1990<sup><a href="#n1">1</a>,<a href="#n2">2</a></sup>', "in 1990[1,2]"),
        ('the sign <a href="#xor"><code>^</code></a>', "the sign ^"),
        ('<del><p>a</p><p>b</p></del><p style="text-decoration:line-through">c<p>d', "~~a~~\n\n~~b~~\n\n~~c~~\n\nd"),
        ('<span class="d-block">12</span><span class="d-block">34</span>', "12 34"),
        ("<h3>Why?</h3><div hidden>So.</div><dl><dt>A<dd hidden>b</dl><div hidden>c</div>", "Why?\n\nSo.\n\nA\n\nb"),
        ('<h3><button aria-controls="a">Fees</button></h3> <div id="a" hidden>None</div>', "Fees\n\nNone"),
        ("one<br>two<br><br>three", "one\ntwo\n\nthree"),
        ("<p>\u200b</p><p>e\u0301\xa0 \xadx</p>", "é x"),
    ],
)
def test_inline_markup_keeps_its_meaning(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"so <math>{TEX}</math> is", "so $x^2$ is"),
        (f'so <span class="katex"><span class="katex-mathml"><math>{TEX}</math></span><span class="katex-html">x2</span></span>', "so $x^2$"),
        ('<span class="mwe-math-element"><span style="display:none"><math alttext="{\\displaystyle a+b}"></math></span><img alt="a+b"></span>', "$a+b$"),
        ('so<script type="math/tex; mode=display">a<b</script>', "so\n\n$$a<b$$"),
        ('so <span class="math">\\(a_1\\)</span>', "so $a_1$"),
        ('so <img class="latex" src="f.png" alt="\\pi r^2">', "so $\\pi r^2$"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>10</mn></msup></mfrac></math>", "$\\frac{1}{x^{10}}$"),
        ("<mml:math><mml:msup><mml:mn>10</mml:mn><mml:mn>6</mml:mn></mml:msup></mml:math>", "$10^{6}$"),
        ('<math><mfenced open="{" close="}" separators=";"><mi>x</mi><mi mathvariant="double-struck">R</mi></mfenced></math>', "$\\{x;\\mathbb{R}\\}$"),
        ('<span class="mjx-chtml MathJax_CHTML"><span>x2</span></span><script type="math/tex">x^2</script>', "$x^2$"),
        ('<div class="math"><span class="eqno">(1)<a class="headerlink" href="#e">¶</a></span>\\[a=b\\]</div>', "$$a=b \\tag{1}$$"),
        ('<span class="math">\\(a\\) and \\(b\\)</span>', "\\(a\\) and \\(b\\)"),
        ('<img class="ql-img-inline-formula" src="f.png" alt="y^2">', "$y^2$"),
        ("<math><mroot><mi>x</mi><mn>3</mn></mroot><mo>+</mo><msqrt><mn>2</mn></msqrt></math>", "$\\sqrt[{3}]{x}+\\sqrt{2}$"),
    ],
)  # fmt: skip
def test_a_formula_is_written_once_as_tex(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<ol start="4"><li>a<li value="9">b<li>c</ol>', "4. a\n9. b\n10. c"),
        ("<ol reversed><li>a<li>b</ol>", "2. a\n1. b"),
        ('<ol type="I" start="4"><li>a<ol class="loweralpha"><li>b<li>c</ol></ol>', "IV. a\n  a. b\n  b. c"),
        ("<ul><li><p>a<p>b<li>c</ul>", "- a\n\n  b\n\n- c"),
        ("<ol><li><pre>x\n  y</pre></ol>", "1.\nx\n  y"),
        (
            '<ol class="post-steps"><li class="postgres">a<li>b</ol><ol class="comment-list"><li>c</ol>',
            "1. a\n2. b\n\nc",
        ),
        ('<ol><li style="list-style: none">a<li>b</ol>', "a\n\n2. b"),
        ("<ol><li>a</li><ol><li>b</ol><li>c</ol>", "1. a\n  1. b\n2. c"),
        (
            '<ul><li><input type="checkbox" disabled checked> a<li><input type="checkbox" disabled> b</ul>',
            "- ☑ a\n- ☐ b",
        ),
        ('<ol style="list-style: none"><li>a</ol>', "a"),
    ],
)
def test_items_have_the_numbers_that_a_browser_shows(html, expected):
    assert text_of(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        "<pre>if a:\n\n\n    b  = 1</pre>",
        "<pre>if a:<br><br><br>&nbsp;&nbsp;&nbsp;&nbsp;b  = 1<button>Copy</button></pre>",
        "<pre><div>if a:</div><div></div><div><br></div><div>    b  = 1</div></pre>",
        '<pre><span class="line">if a:</span>\n<span class="line"></span>\n<span class="line"></span>\n<span class="line">    b  = 1</span></pre>',
        '<pre><span class="linenos">1</span>if a:\n<span class="linenos">2</span>\n<span class="linenos">3</span>\n<span class="linenos">4</span>    b  = 1</pre>',
        '<table><tr><td class="linenos"><pre>1\n2\n3\n4</pre><td class="code"><pre>if a:\n\n\n    b  = 1</pre></table>',
        '<pre><span style="user-select:none">1</span>if a:\n\n\n<span style="user-select:none">4</span>    b  = 1<i hidden>x</i></pre>',
        '<table class="js-file-line-container"><tr> <td>if a:</td> </tr>\n <tr><td>\n</td></tr>\n <tr><td>\n</td></tr>\n <tr>\n <td>    b  = 1</table>',
        '<div class="syntaxhighlighter"><table><tr><td class="gutter">1<td><div>if a:</div><div></div><div></div><div>    b  = 1</div></table></div>',
        '<div style="font-family: monospace; white-space: pre;"><div>if a:</div><br><br><div>    b  = 1</div></div>',
        "<div><code>if a:\n\n\n    b  = 1</code></div>",
    ],
)
def test_code_keeps_every_space_and_loses_its_line_numbers(html):
    assert text_of(html) == "if a:\n\n\n    b  = 1"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><th>A<th>B<th>C<tr><td><td><p>1<p>2<td>3", "A\tB\tC\n\t1 2\t3"),
        ('<tr><td rowspan="2">a<td>1<tr><td>2<tr><td colspan="2">all', "a\t1\na\t2\nall"),
        (
            "<tr><th>Boat<th>Fees<tr><td>Tern<td><table><tr><td>day<td>4<tr><td>week<td>20</table>",
            "Boat\tFees\nTern\tday | 4 ; week | 20",
        ),
        ("<caption>Fees</caption><tr><td>a<td>1", "Fees\n\na\t1"),
        (
            '<tr><th>Pool<th>Gym<tr><td><img src="t.png" alt="yes"><td><span class="sr-only">no</span>',
            "Pool\tGym\nyes\tno",
        ),
        ("<tr><th>Use<th>Code<tr><td>loop<td><pre>for a:\n  b</pre>", "Use\tCode\nloop\tfor a: b\n\nfor a:\n  b"),
        (
            '<tr><th>A<th>B<th>C<tr><td><svg aria-label="Yes"></svg><td><i class="fa fa-times"></i><td><i class="fa fa-check"></i> 5',
            "A\tB\tC\nYes\t✗\t5",
        ),
        ('<tr><td><img src="f.png" alt="France"> France<td>1', "France\t1"),
        ("<tr><th>A<th>B<tr><td hidden>key<td>1<td>2", "A\tB\n1\t2"),
        ('<tr><th>A<th>B<tr><td class="math">\\(x\\)<td>2', "A\tB\n$x$\t2"),
        ("<tr><td><h3>Basic</h3><td><h3>Pro</h3><tr><td>5<td>10<tr><td><td>yes", "Basic\tPro\n5\t10\n\tyes"),
        ("<tr><td><h1>Title</h1><p>Story<td>Menu", "Title\n\nStory\n\nMenu"),
        (f'<tr><td rowspan="2">{"x" * 300}<td>1<tr><td>2', f"{'x' * 300}\t1\n〃\t2"),
    ],
)
def test_a_cell_stays_in_its_column(rows, expected):
    assert text_of(f"<table>{rows}</table>") == expected


def test_roles_make_a_table_unless_that_would_lose_text():
    rows = "".join(
        f'<div role="row"><span role="cell">{a}</span><span role="cell">{b}</span></div>' for a, b in ("12", " 4")
    )
    assert text_of(f'<div role="table">{rows}</div>') == "1\t2\n\t4"
    assert text_of(f'<div role="table">{rows}<p>Note</div>') == "1\n\n2\n\n4\n\nNote"


def test_quoted_and_struck_text_keeps_its_links():
    assert (
        markdown_of('<q>see <a href="/x">it</a></q><s> <code>a*</code> </s>b')
        == "“see [it](http://a.example/x)” ~~`a*`~~ b"
    )


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(TooManyCells):
        text_of("<table><tr>" + '<td colspan="1000" rowspan="0">a' * 6 + "<tr>" * 1000)


def test_nesting_by_the_thousand_loses_nothing():
    text = text_of("<div><b><ul><li>" * 2000 + "deep" + "</li></ul></b></div>" * 2000 + "<p>after")
    assert text.replace("- ", "") == "deep\n\nafter"


@pytest.mark.parametrize("opening", ["<q>", "<x-part>", '<span class="math">'])
def test_unclosed_inline_elements_lose_nothing(opening):
    assert text_of(f"{opening}a " * 1000).count("a") == 1000


def test_markdown_has_the_structure_and_absolute_addresses():
    html = (
        '<h2>Fees <code>v2</code></h2><p>See <a href="rates (new)#top">the <b>new</b> rates</a>, <i> twice</i>.'
        '<p><img src="/m.png" alt="A [map]"><ol start="3"><li>Run<pre><code class="language-sh">make\n\n```</code></pre>'
        "<li>Then<ul><li>rest</ul></ol><blockquote><p>One<p>Two</blockquote>"
        "<table><tr><th>Boat<th>Fee<tr><td>a|b<td></table>"
    )
    assert markdown_of(html) == (
        "## Fees `v2`\n\nSee [the **new** rates](http://a.example/docs/rates%20%28new%29#top), *twice*.\n\n"
        "![A \\[map\\]](http://a.example/m.png)\n\n3. Run\n\n   ````sh\n   make\n\n   ```\n   ````\n\n"
        "4. Then\n   - rest\n\n> One\n>\n> Two\n\n| Boat | Fee |\n| --- | --- |\n| a\\|b |  |"
    )


@pytest.mark.parametrize(
    "html",
    [
        "&lt;script&gt;run()&lt;/script&gt; &lt;img src=x&gt; [a](javascript:run())",
        '<a href="javascript:run()">a</a> <img src="data:text/html,x">',
        '<span class="math">\\(&lt;img src=x&gt; [a](javascript:run())\\)</span>',
        '<pre class="language-a`b">```\n&lt;img src=x&gt;</pre>',
    ],
)
def test_a_pages_text_cannot_become_markup(html):
    shown = READER.render(markdown_of(html))
    assert "<script" not in shown and "<img" not in shown and "<a " not in shown


def test_code_spans_that_touch_are_merged():
    assert markdown_of("<code>{</code><em><code>m</code></em><code>}</code>") == "`{m}`"


SIGNS = [*"*_`[]()!#>+-=|~\\:.$ ", "a", "1", "1. ", "&lt;", "&amp;", "amp;", "<br>", "é"]
INLINE = st.recursive(
    st.lists(st.sampled_from(SIGNS), max_size=5).map("".join),
    lambda inner: (
        st.lists(inner, max_size=3).map("".join)
        | st.tuples(st.sampled_from(["b", "i", "code", 'a href="/x"']), inner).map(
            lambda pair: f"<{pair[0]}>{pair[1]}</{pair[0].split()[0]}>"
        )
    ),
    max_leaves=6,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    INLINE,
    st.sampled_from(["<p>{}</p>", "<h2>{}</h2>", "<ul><li>{}</ul>", "<table><tr><th>a<th>b<tr><td>c<td>{}</table>"]),
)
def test_markdown_reads_as_the_text_does(inline, frame):
    html = frame.format(inline)
    assert "".join(text_of(READER.render(markdown_of(html))).split()) == "".join(text_of(html).split())
