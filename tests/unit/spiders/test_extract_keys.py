"""A job's and a source's `extract` keys, from the job file to the columns."""

import pytest
from support.pages import page, words
from support.project import api, site
from support.web import Answer

from dcrawl.extract.page import PageRules, read_page

BODY = '<h2>Fees</h2><p id="fee">See <a href="rates">rates</a> <b class="ad">Buy</b></p>'


def test_a_sources_keys_take_the_place_of_the_jobs_also_in_a_replay(serve, project):
    server = serve({"/a": page("A", body=BODY), "/b": page("B", body=BODY)})
    own = site(server.url + "/b", max_depth=0, extract={"content": "#fee"})
    project.write(site(server.url + "/a", max_depth=0), own, extract={"markdown": True, "drop": ".ad"}).run()
    line = f"See [rates]({server.url}/rates)"
    expected = {"/a": f"{words('A')}\n\n## Fees\n\n{line}", "/b": line}
    assert project.by_path("documents", "markdown") == expected
    assert project.by_path("documents", "text")["/b"] == "See rates"
    project.verify()
    project.dcrawl("replay", project.file, "-o", project.folder / "again")
    project.out = project.folder / "again"
    assert project.by_path("documents", "markdown") == expected


def test_there_is_no_markdown_unless_it_is_asked_for(serve, project):
    project.write(site(serve({"/": page("A")}).url), extract={"text": "accurate"}).run()
    assert [(row["text"], row["markdown"]) for row in project.rows("documents")] == [(words("A"), None)]


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (site("http://127.0.0.1:9/", extract={"content": "div["}), "is not a CSS selector"),
        (site("http://127.0.0.1:9/", extract={"drop": ["//nav"]}), "is not a CSS selector"),
        (site("http://127.0.0.1:9/", extract={"content": "p::text"}), "is not a CSS selector"),
        (site("http://127.0.0.1:9/", extract={"comments": "some"}), "comments"),
        (api("http://127.0.0.1:9/", extract={"markdown": True}), "collects none"),
    ],
)
def test_a_bad_key_is_refused_before_any_request(project, source, says):
    assert says in project.write(source).run(expect=2).stderr


@pytest.mark.parametrize("echo", ["k_*5e1f09c7d3", "k_*5e1f<b>09c7</b>d3", 'k_*5e1f<a href="/x">09c7d3</a>'])
def test_a_secret_that_markup_splits_is_not_in_the_markdown(serve, project, echo):
    project.env["KEY"] = "k_*5e1f09c7d3"
    server = serve({"/": page("A", body=f"<p>Your key is {echo}.</p>")})
    project.write(site(server.url, max_depth=0, headers={"X-Key": "${KEY}"}), extract={"markdown": True}).run()
    (row,) = project.rows("documents")
    assert "secret.KEY" in row["markdown"] and "5e1f" not in row["markdown"]


def test_a_menu_that_tips_the_choice_of_blocks_is_no_change_and_an_edit_is_one(serve, project):
    def served(entries, fee="nine"):
        menu = "".join(f'<div class="{name}"><a href="/">{name}</a></div>' for name in words("menu", entries).split())
        content = f"<main><h1>Fees</h1><p>The fee is {fee}. {words(1)}</p></main><div><p>{words(2)}</p></div>"
        return f"<title>Fees</title><nav>{menu}</nav>{content}".encode()

    plain, elaborate = (read_page(served(n), "http://a.example/", {}, PageRules(None)).text for n in (10, 90))
    assert plain != elaborate
    server = serve({})
    project.write(site(server.url, max_depth=0))
    for body, changes in [(served(10), ["new"]), (served(90), ["new"]), (served(10, "ten"), ["new", "changed"])]:
        server.routes["/"] = Answer(body)
        project.run()
        assert [row["change"] for row in project.rows("documents")] == changes
