"""Pages to serve."""

import random

from .web import Answer

_SYLLABLES = [consonant + vowel for consonant in "bdfklmnprstv" for vowel in "aeiou"]


def words(seed, count=120):
    """Sentences that depend only on the seed, and share next to nothing with those of another."""
    rng = random.Random(str(seed))
    made = ["".join(rng.choices(_SYLLABLES, k=3)) for _ in range(count)]
    return " ".join(" ".join(made[i : i + 10]).capitalize() + "." for i in range(0, count, 10))


def html(title, *links, text=None, head="", body=""):
    anchors = "".join(link if link.startswith("<") else f'<a href="{link}">go</a>' for link in links)
    return (
        f'<!doctype html><html lang="en"><head><title>{title}</title>{head}</head><body><nav>{anchors}</nav>'
        f"<main><p>{words(title) if text is None else text}</p>{body}</main></body></html>"
    )


def page(title, *links, headers=None, **parts):
    return Answer(html(title, *links, **parts), headers=headers or {})


def branching(count, width=4):
    """`count` pages, /0 and up, each linking to `width` new ones and back to the first."""
    children = lambda n: (f"/{child}" for child in range(width * n + 1, min(width * n + width + 1, count)))  # noqa: E731
    return {f"/{n}": page(f"Page {n}", *children(n), "/0") for n in range(count)}


def urlset(*locations, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{location}</loc></{entry}>" for location in locations)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def sitemap_index(*locations):
    return urlset(*locations, root="sitemapindex", entry="sitemap")


def guide(*links):
    """A page with every kind of block and style."""
    body = f"""<h1>Harbour guide</h1><p>{words("guide")}</p>
<h2>Fees</h2><h3>Visitors</h3><p>See <a href="rates?a=(1)">the <b>new</b> rates</a> first<a href="#n">[1]</a>.
Pay <s>20</s> 15 for 2*3 nights, <em>per_boat</em> &amp; <code>a[0](x) * `b`</code> <img src="/p.png" alt="the quay"> in all.</p>
<table><tr><th>Boat<th>Depth<th>Note<tr><td><a href="/tern">Tern</a><td>-5<td>a | b<tr><td>Heron<td><td>10<sup>6</sup></table>
<h2>Steps</h2><ol start="4"><li>Open the <b>valve</b>.<ul><li>Slowly</li></ul></li><li>Wait for CO<sub>2</sub>.</li></ol>
<blockquote><p>1. Mind<br># the gap</p></blockquote>
<pre><code class="language-python">def fee(*boats, **more):\n\n    # Fees\n    return 2 ** 3</code></pre><p>{words("steps", 400)}</p>"""
    return page("Guide", *links, text="", body=body)
