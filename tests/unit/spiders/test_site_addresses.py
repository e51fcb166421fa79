"""Which addresses a site source asks for: in the bytes that a browser would send, and not every mix of filters."""

from urllib.parse import parse_qsl

import pytest
from support.pages import page
from support.project import site
from support.web import Answer


def test_a_redirect_is_followed_to_the_very_bytes_that_it_names(serve, project):
    moved = b"HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: /gr\xfcn?f\xfcr=\xc3\xa9\r\n\r\n"
    server = serve({"/": lambda visit: moved, "/gr%FCn": page("Green")})
    project.write(site(server.url)).run()
    assert server.pages[-1].target == "/gr%FCn?f%FCr=%C3%A9" and len(project.rows("documents")) == 1


@pytest.mark.parametrize(
    ("encoding", "written", "sent"),
    [
        ("windows-1251", "дом", "%E4%EE%EC"),
        ("shift_jis", "表", "%95%5C"),
        ("iso-8859-1", "&euro;é%C3%A9", "%80%E9%C3%A9"),
        ("koi8-r", "&#26085;", "%26%2326085%3B"),
        ("utf-16", "é", "%C3%A9"),
    ],
)
def test_a_links_query_is_in_its_pages_encoding_and_its_path_in_utf_8(serve, project, encoding, written, sent):
    links = f'<a href="/&eacute;?q={written}#&eacute;">a</a><a class=next href="/next?q={written}">b</a>'
    home = Answer(page("Home", body=links).body.encode(encoding), content_type=f"text/html; charset={encoding}")
    server = serve({"/": home, "*": page("Found")})
    project.write(site(server.url, next_page=".next", fields={"link": {"css": ".next", "type": "url"}})).run()
    assert sorted(visit.target for visit in server.pages) == ["/", f"/%C3%A9?q={sent}", f"/next?q={sent}"]
    assert [row["link"] for row in project.rows("records/s0")] == [f"{server.url}/next?q={sent}"]


NAMES = "red blue green wool silk linen small large new sale kids eco".split()
STYLES = {
    "numbered": lambda on: "/shop?" + "&".join(f"f[{at}]={name}" for at, name in enumerate(sorted(on))),
    "repeated": lambda on: "/shop?" + "&".join(f"tag={name}" for name in on),
    "own names": lambda on: "/shop?narrow=1&" + "&".join(f"{name}=1" for name in on),
    "one list": lambda on: "/shop?tags=" + ",".join(on),
    "switches": lambda on: "/shop?" + "&".join(f"{name}={int(name in on)}" for name in NAMES),
    "path": lambda on: "/shop/" + "/".join(sorted(on)),
    "one segment": lambda on: "/shop/" + "-".join(sorted(on)) + ".html",
}


@pytest.mark.parametrize("style", STYLES)
def test_filters_that_combine_leave_the_page_limit_to_the_content(serve, project, style):
    def shop(visit):
        if visit.path.startswith("/item"):
            return page(visit.path)
        on = [name for name in NAMES if name in visit.target and f"{name}=0" not in visit.target]
        at = int(visit.query.get("page", 1))
        toggles = [
            STYLES[style]([each for each in on if each != name] if name in on else [*on, name]) for name in NAMES
        ]
        following = [] if on or at == 6 else [f"/shop?page={at + 1}"]
        return page("Shop", *toggles, *following, f"/item/{on[0] if len(on) == 1 else at}")

    server = serve({"*": shop})
    project.write(site(server.url + "/shop", max_pages=150), politeness={"concurrency_per_host": 1}).run()
    assert {f"/item/{each}" for each in [*range(1, 7), *NAMES]} <= set(server.paths)
    assert "trap" in project.fates().values() and "combine filters" in project.run_json["sources"]["s0"]["warnings"][0]
    first = len(server.pages)
    project.run()
    assert len(server.pages) <= 2 * first


def test_a_table_of_two_parameters_and_a_site_in_many_languages_and_versions_are_whole(serve, project):
    years, towns = [f"year={n}" for n in range(4)], [f"town={n}" for n in range(4)]
    languages, versions, topics = ["de", "fr", "es", "it"], ["v1", "v2", "v3", "v4"], ["intro", "api", "faq"]

    def figures(visit):
        given = [f"{name}={value}" for name, value in parse_qsl(visit.target.partition("?")[2])]
        others = [each for each in years + towns if each[:4] not in visit.query]
        return page(visit.target, *("/figures?" + "&".join(sorted([*given, each])) for each in others))

    def manual(visit):
        parts, groups = visit.path.split("/")[2:], (languages, versions, topics)
        order = [each for group in groups for each in group]
        others = [each for group in groups if not set(group) & set(parts) for each in group]
        return page(visit.path, *("/docs/" + "/".join(sorted([*parts, each], key=order.index)) for each in others))

    server = serve({"/figures": figures, "*": manual})
    project.write(site(server.url + "/figures", server.url + "/docs")).run()
    assert set(project.fates().values()) == {"fetched"} and len(server.pages) == 5 * 5 + 5 * 5 * 4


@pytest.mark.parametrize(
    ("links", "said"),
    [
        (["#/a", "#/b"], "links on http"),
        (["<a class=next href='#/page/2'>2</a>"], "`next_page`"),
        (["#/", "#!", "#a"], ""),
    ],
)
def test_links_to_hash_routes_are_not_left_in_silence(serve, project, links, said):
    project.write(site(serve({"/": page("Home", *links)}).url, next_page=".next")).run()
    warnings = [each for each in project.run_json["sources"]["s0"]["warnings"] if "hash routes" in each]
    assert len(warnings) == bool(said) and all(said in each for each in warnings)


def test_a_few_options_on_every_page_lose_no_page(serve, project):
    options = [f"id={n}" for n in range(25)] + ["lang=de", "lang=fr", "print=1"]

    def index(visit):
        given = [f"{name}={value}" for name, value in visit.query.items()]
        others = [each for each in options if each.partition("=")[0] not in visit.query]
        return page(visit.target, *("/index.php?" + "&".join(sorted([*given, each])) for each in others))

    server = serve({"/index.php": index})
    project.write(site(server.url + "/index.php", max_depth=None, max_pages=None)).run()
    assert len(server.pages) == 26 * 3 * 2


def test_a_link_that_is_added_to_old_rows_is_the_one_that_a_run_finds(serve, project):
    home = page("Home", body='<b>1</b><a href="/find?q=дом">a</a>').body.encode("cp1251")
    server = serve({"/": Answer(home, content_type="text/html; charset=windows-1251")})
    for fields in ({"n": "b"}, {"n": "b", "link": {"css": "a", "type": "url"}}):
        project.write(site(server.url, max_depth=0, fields=fields)).run()
    assert [row["link"] for row in project.rows("records/s0")] == [server.url + "/find?q=%E4%EE%EC"]
