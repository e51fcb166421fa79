"""Seeds that differ only in a hash route, in a real Chromium."""

from support.pages import page, words
from support.project import site
from support.web import Answer, as_json, moved, text_file

SCRIPT = "fetch('/text?' + location.hash.replace(/\\W/g, '')).then(r => r.json()).then(text => view.innerHTML = text)"


def application(serve, texts, **routes):
    """Its menu is served with it, so nothing but the route calls for a browser."""
    shell = page("Manual", body=f"<a href='#/linked'>more</a><p id=view class=row></p><script>{SCRIPT}</script>")
    return serve({"/": shell, "/text": lambda visit: as_json(texts[visit.target[6:]]), **routes})


def current(project, server):
    rows = sorted(project.rows("documents"), key=lambda row: row["version"])
    return {row["url"].removeprefix(server.url): row for row in rows}


def test_each_route_is_a_page_in_every_pass_and_in_a_replay(chromium, serve, project):
    texts = {name: words(name) for name in ("install", "usage", "moved")}
    more = {"/old": moved("/"), "/plain": page("Plain"), "/robots.txt": text_file("User-agent: *\nDisallow: /*!usage")}
    server = application(serve, texts, **more)
    seeds = ["/#/install", "/#!usage", "/old#/moved", "/plain#top", "/plain#end"]
    project.write(site(*(server.url + seed for seed in seeds), fields={"text": "#view"})).run()
    assert project.rows("blockers") == []
    assert not any("#" in visit.target for visit in server.visits) and server.paths.count("/plain") == 1
    texts["install"] = words("anew")
    project.run()
    project.dcrawl("replay", project.file, "-o", "again")
    for name in ("again", "out"):
        project.out = project.folder / name
        documents = current(project, server)
        assert documents.keys() == {"/#/install", "/#!usage", "/#/moved", "/plain"}
        assert all(texts[url[3:]] in row["text"] for url, row in documents.items() if "#" in url)
        assert [documents[url]["version"] for url in ("/#/install", "/#/moved")] == [2, 1]
        assert project.by_key()[server.url + "/#/moved"]["text"] == texts["moved"]
        project.verify()
    assert project.ask("why", server.url + "/#!usage")["document"]["doc_id"] == documents["/#!usage"]["doc_id"]
    assert project.ask("why", server.url + "/plain#/other")["document"]["doc_id"] == documents["/plain"]["doc_id"]


def test_a_route_is_redacted_alone_and_a_page_with_all_its_routes(chromium, serve, project):
    texts = {name: words(name) for name in "ab"}
    server = application(serve, texts)
    project.write(site(server.url + "/#/a", server.url + "/#/b")).run()
    for url, left in (("/#/a", {"/#/b"}), ("/", set())):
        project.dcrawl("redact", project.out, server.url + url, "--reason", "asked")
        project.run(expect=None)
        assert current(project, server).keys() == left
        archived = b"".join(record["block"] for record in project.warc())
        assert {f"/#/{name}" for name in texts if texts[name].encode() in archived} == left
        project.verify()


def test_a_rendered_page_keeps_its_encoding_and_its_sources_headers_to_itself(chromium, serve, project):
    other = serve({"*": text_file("")})
    script = f"fetch('{other.url}/away'); fetch('/hop'); fetch('/own'); view.innerHTML = '<a href=/find?q=дом>a</a>'"
    home = page("Home", body=f"<p id=view></p><script>{script}</script>").body.encode("cp1251")
    routes = {"/": Answer(home, content_type="text/html; charset=windows-1251"), "/hop": moved(other.url + "/hopped")}
    server = serve({**routes, "*": page("Found")})
    source = site(server.url + "/#/start", headers={"X-Key": "open"}, cookies={"lang": "ru"})
    project.write(source, access={"allow_private": True}).run()
    assert {visit.target for visit in server.pages} == {"/", "/hop", "/own", "/find?q=%E4%EE%EC"}
    assert {(visit.headers["x-key"], visit.headers["cookie"]) for visit in server.visits} == {("open", "lang=ru")}
    assert sorted(other.paths) == ["/away", "/hopped"]
    assert not any({"x-key", "cookie"} & visit.headers.keys() for visit in other.visits)
