"""A source's headers and cookies, and the job's default ones, reach only the origins that were named."""

import pytest
from support.pages import page
from support.project import site
from support.web import Answer, as_xml, moved

KEY, PASS = "k-5e1f09c7d3", "c-88aa41be07"
SENT = {"headers": {"X-Key": "${KEY}", "Accept-Language": "de"}, "cookies": {"pass": "${PASS}", "currency": "EUR"}}


@pytest.fixture(autouse=True)
def secrets(project):
    project.env |= {"KEY": KEY, "PASS": PASS}


def has_none(visits):
    return visits and not any(word in visit.raw.decode() for visit in visits for word in (KEY, PASS, "EUR", "~secret"))


def test_they_follow_no_link_or_redirect_away_and_are_masked(serve, project):
    other = serve({"*": page("Other")})
    ours = serve({"/away": moved(other.url + "/back"), "/last": lambda visit: page("Last", body=visit.raw.decode())})
    other.routes["/back"] = moved(ours.url + "/last")
    ours.routes["/"] = page("Home", "/away", other.url + "/linked")
    ours.routes["/"].headers["Set-Cookie"] = "currency=USD\r\nSet-Cookie: visit=1"
    project.write(site(ours.url, follow_external=True, **SENT), site(other.url)).run()
    assert ours.paths == ["/", "/away", "/last"] and has_none(other.visits)
    assert {(visit.headers["x-key"], visit.headers["accept-language"]) for visit in ours.visits} == {(KEY, "de")}
    assert ours.pages[-1].headers["cookie"] == f"pass={PASS}; currency=EUR; visit=1"
    kept = [record["block"] for record in project.warc()] + [path.read_bytes() for path in project.fingerprint()]
    assert not any(secret.encode() in each for each in kept for secret in (KEY, PASS))
    assert any("~secret.PASS~" in row["text"] for row in project.rows("documents"))
    project.verify()


def test_another_port_gets_none_even_if_the_server_echoes_them_and_the_run_says_so(serve, project):
    ours = serve({})
    twin = type(ours)(ours.host, {"*": page("Twin")})
    ours.routes["/"] = moved(twin.url + "/", **{"Set-Cookie": f"pass={PASS}"})
    try:
        project.write(site(ours.url, **SENT)).run()
    finally:
        twin.close()
    assert has_none(twin.visits) and f"were not sent to {twin.url}" in project.run_json["sources"]["s0"]["warnings"][0]


def test_another_source_and_a_fallback_archive_on_the_same_origin_get_none(serve, project):
    server = serve({"/second": page("Second")})
    fallback = {"provider": "wayback", "base_url": server.url + "/archive"}
    project.write(site(server.url + "/gone", fallback=fallback, **SENT), site(server.url + "/second")).run(expect=3)
    first, *others = server.pages
    assert first.headers["x-key"] == KEY and has_none(others)
    assert [visit.path.split("/")[1] for visit in others] == ["archive", "second"]


def test_a_feeds_stay_off_the_pages_that_it_lists_elsewhere(serve, project):
    other = serve({"*": page("Other")})
    items = "".join(f"<item><title>A</title><link>{link}</link></item>" for link in ("/own", other.url + "/a"))
    ours = serve({"/feed": as_xml(f"<rss version='2.0'><channel>{items}</channel></rss>"), "/own": page("Own")})
    project.write({"kind": "feed", "urls": [ours.url + "/feed"], "follow": True, **SENT}, site(other.url)).run()
    assert [visit.headers["x-key"] for visit in ours.pages] == [KEY, KEY]
    assert "/a" in other.paths and has_none(other.visits)


def test_detail_pages_get_them_on_their_lists_origin_if_that_has_the_secret_too(serve, project):
    other = serve({"*": page("Other")})
    ours = serve({"/": page("List", "/own", other.url + "/away"), "/own": page("Own")})
    listing = site(ours.url, max_depth=0, rows="a", fields={"link": {"css": "::attr(href)", "type": "url"}})
    details = {"kind": "site", "each": {"source": "s0", "field": "link"}, **SENT}
    assert "give it also to the source of" in project.write(listing, details).run(expect=2).stderr
    project.write(listing | SENT, details, access={"allow_private": True}).run()
    assert [visit.headers["x-key"] for visit in ours.pages] == [KEY, KEY] and has_none(other.visits)
    assert f"not sent to {other.url}" in project.run_json["sources"]["s1"]["warnings"][0]


def test_a_page_is_read_again_when_they_change(serve, project):
    def home(visit):
        answer = page(visit.headers["accept-language"])
        return Answer(status=304) if "if-none-match" in visit.headers else Answer(answer.body, headers={"ETag": '"1"'})

    server = serve({"/": home})
    for language in ("de", "fr"):
        project.write(site(server.url, headers={"Accept-Language": language})).run()
    assert sorted(row["title"] for row in project.rows("documents")) == ["de", "fr"]


def test_default_credentials_go_only_to_the_origin_that_the_job_names(serve, project):
    other = serve({"*": page("Other")})
    ours = serve({"/": page("Home", other.url + "/?a=~secret.KEY~", "/away"), "/away": moved(other.url + "/there")})
    settings = {"DEFAULT_REQUEST_HEADERS": {"X-Key": "${KEY}", "Authorization": "Basic abcd", "X-Team": "birds"}}
    project.write(site(ours.url, follow_external=True), settings=settings, access={"allow_private": True}).run()
    assert {(visit.headers["x-key"], visit.headers["authorization"]) for visit in ours.visits} == {(KEY, "Basic abcd")}
    assert len(other.pages) == 2 and {visit.headers["x-team"] for visit in other.visits} == {"birds"}
    assert not any(KEY.encode() in visit.raw or "authorization" in visit.headers for visit in other.visits)


def test_a_default_secret_is_refused_where_it_could_be_meant_for_either_of_two_hosts(serve, project):
    first, second = serve({}), serve({})
    project.write(site(first.url), site(second.url), settings={"DEFAULT_REQUEST_HEADERS": {"X-Key": "${KEY}"}})
    assert "move it to the `headers` of the source" in project.run(expect=2).stderr
    assert first.visits == second.visits == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"headers": {"X-A": "1\r\nX-B: 2"}}, "one line"),
        ({"headers": {"X-A": "${env:LINES}"}}, "one line"),
        ({"headers": {"X-A": "${LINES}"}}, "one line"),
        ({"headers": {"X-A: 1\nX-B": "2"}}, "not a header's name"),
        ({"headers": {"Cookie": "a=1"}}, "takes `cookies`"),
        ({"headers": {"Transfer-Encoding": "chunked"}}, "sets itself"),
        ({"cookies": {"a": "1; admin=1"}}, "another cookie"),
        ({"cookies": {"a": "${TWO}"}}, "may not have a `;`"),
        ({"cookies": {"a=1; b": "2"}}, "not a cookie's name"),
        ({"actions": [{"click": "a["}]}, "is not a CSS selector"),
        ({"actions": [{"wait_for": "a::text"}]}, "is not a CSS selector"),
        ({"actions": [{"click": "a", "scroll": 2}]}, "exactly one of"),
        ({"actions": [{"scroll": 2, "times": 2}]}, "goes only with `click`"),
        ({"actions": [{"clik": "a"}]}, 'did you mean "click"'),
        ({"render": "never", "actions": [{"scroll": 2}]}, "needs a browser"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(serve, project, keys, message):
    server = serve({})
    project.env |= {"LINES": "1234\r\nX-B: 2", "TWO": "1234; admin=1"}
    error = project.write(site(server.url, **keys)).run(expect=2).stderr
    line = int(error.partition("job.yaml:")[2].partition(":")[0])
    lines = project.file.read_text().splitlines()
    assert message in error and line >= lines.index(f"  {list(keys)[-1]}:") + 1 and server.visits == []
