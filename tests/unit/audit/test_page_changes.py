"""`diff` tells of redirects, walls and links, though none of them gives a document a new version."""

from unittest import mock

import pytest
from support.pages import html, page, words
from support.project import site, target_of
from support.web import Answer

from dcrawl.enums import BlockerType
from dcrawl.extract.content_links import ContentLinks, LinkChange, changed_links
from dcrawl.items import Block

HOME = "http://site.test/"


def changes(project, *options):
    return {target_of(each["name"]): each for each in project.ask("diff", *options)["changes"]}


def guide(target, text=None, **more):
    return page("Guide", text=text, body=f'<p>Get <a href="{target}">the installer</a> first.</p>', **more)


def test_a_page_that_begins_to_redirect_or_meets_a_wall_is_told_of_once(serve, project):
    names = ("/moved", "/walled", "/down", "/gone", "/members")
    server = serve({"/": page("Home", *names, "/shut", "/old"), **{name: page(name) for name in names}})
    server.routes |= {"/shut": Answer("No", 403), "/old": Answer("", 301, {"Location": "/"})}
    project.write(site(server.url + "/")).run()
    first = project.last_run.name
    server.routes |= {
        "/moved": Answer("", 302, {"Location": "/"}),
        "/walled": Answer("No", 403),
        "/down": Answer("Oops", 500),
        "/gone": Answer("No", 404),
        "/members": Answer("", 302, {"Location": "/login"}),
        "/login": Answer("Sign in", 401),
    }
    project.run()
    found = {path: (each["change"], each["redirect_to"], each["blocker"]) for path, each in changes(project).items()}
    assert found == {
        "/gone": ("deleted", None, None),
        "/moved": ("changed", server.url + "/", None),
        "/walled": ("changed", None, "forbidden"),
        "/members": ("changed", server.url + "/login", "login"),
    }
    printed = project.dcrawl("diff", project.out, "--exit-code", expect=4).stdout.replace(server.url, "")
    assert "changed s0: /moved (/moved)\n    now redirects to /\n" in printed
    assert "    is now blocked: forbidden\n" in printed and "0 new, 3 changed, 1 deleted" in printed

    server.routes |= {"/down": Answer("No", 403), "/moved": page("/moved")}
    project.run()
    assert set(changes(project)) == {"/down"}
    assert set(changes(project, "--since", first)) == {"/down", "/gone", "/walled", "/members"}


def test_a_wall_that_dcrawl_has_only_now_learnt_to_see_is_no_change(serve, project):
    server = serve({"/": page("Home", "/teaser"), "/teaser": page("Teaser")})
    project.write(site(server.url + "/")).run()

    def stricter(tree, html, *rest):
        return Block(BlockerType.PAYWALL, "a teaser") if "<title>Teaser" in html else None

    with mock.patch("dcrawl.extract.block_pages.find_block_page", stricter):
        project.write(site(server.url + "/", deny="nothing")).run()
    assert project.blocker["type"] == "paywall" and changes(project, "--exit-code") == {}


def test_a_swapped_link_is_told_of_after_passes_that_stored_no_body(serve, project):
    server = serve({"/": guide("/v1.zip", headers={"ETag": '"1"'})})
    project.write(site(server.url + "/", max_depth=0)).run()
    project.run()
    server.routes["/"] = Answer("", 304)
    project.run()
    assert changes(project, "--exit-code") == {}
    server.routes["/"] = guide("/v2.zip")
    project.run()
    assert len(project.rows("documents")) == 1
    link = {"text": "the installer", "before": server.url + "/v1.zip", "after": server.url + "/v2.zip"}
    assert changes(project)["/"]["links"] == [link]
    printed = project.dcrawl("diff", project.out, "--exit-code", expect=4).stdout.replace(server.url, "")
    assert '    link "the installer": /v1.zip -> /v2.zip\n' in printed
    project.run()
    assert changes(project, "--exit-code") == {}

    server.routes["/"] = guide("/v3.zip", text=words("Guide") + " It is new.")
    project.run()
    [change] = project.ask("diff")["changes"]
    assert change["added"] == ["It is new."] and change["links"][0]["after"] == server.url + "/v3.zip"


def links_changed(before, after, layout=lambda body: html("Page", body=body)):
    return changed_links(ContentLinks(layout(before), HOME), ContentLinks(layout(after), HOME))


@pytest.mark.parametrize(
    "noise",
    [
        '<a href="/a?id=1&utm_source={}">A</a>',
        '<a href="/a?ref=r{0}&_={0}&csrf_token={0}">A</a>',
        '<a href="/a.pdf?X-Amz-Signature={0}&Expires={0}">A</a>',
        '<a href="/a#part{}">A</a>',
        '<a href="/a">Words {}</a>',
        '<aside><a href="/story/{}">Read this</a></aside>',
        '<div class="left sidebar"><a href="/story/{}">Read this</a></div>',
        '<ul id="related-posts"><li><a href="/story/{0}">Story {0}</a></ul>',
        '<a rel="sponsored" href="http://ads.test/{}">Buy</a>',
        '</main><nav><a href="/random/{}">Random</a></nav>',
    ],
)
def test_what_rotates_is_no_change_of_links(noise):
    assert links_changed(noise.format(1), noise.format(2)) == []


def test_links_are_added_removed_and_swapped():
    before = '<a href="/a?id=1">A</a> <a href="/b">B</a> <a href="/x"><img alt="X"></a> <a href="/1">More</a>'
    after = '<a href="/1">More</a> <a href="/a?id=2">A</a> B <a href="/y"><img alt="X"></a> <a href="/2">More</a>'
    assert links_changed(before, after) == [
        LinkChange("A", HOME + "a?id=1", HOME + "a?id=2"),
        LinkChange("B", HOME + "b", None),
        LinkChange("X", HOME + "x", HOME + "y"),
        LinkChange("More", None, HOME + "2"),
    ]


def test_a_wrapper_that_is_named_after_its_sidebar_still_holds_content():
    def layout(body):
        return f'<div class="with-sidebar"><div><h1>Page</h1><p>{words(1)} {body}</p></div></div>'

    assert links_changed("the form", '<a href="/f">the form</a>', layout) == [LinkChange("the form", None, HOME + "f")]
