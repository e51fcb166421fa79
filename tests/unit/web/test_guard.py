"""Who is answered, and who may change something."""

import pytest
from starlette.testclient import TestClient
from support.project import site
from support.workspace import ORIGIN

from dcrawl.api.workspace.root import Root
from dcrawl.web.app import workspace
from dcrawl.web.guard import MOST_FORM_BYTES, Keys


@pytest.fixture
def stranger(client):
    return TestClient(client.app, base_url=ORIGIN)


def test_nothing_is_answered_without_the_token_or_its_cookie(client, stranger, project):
    routes = client.app._app.routes
    assert len(routes) > 10
    for path in (
        *(route.path for route in routes),
        "/static/base.css",
        "/nowhere",
        "/?token=",
        "/?token=é",
        f"/?token={client.keys.cookie}",
    ):
        for method in ("GET", "POST"):
            reply = stranger.request(method, path)
            assert (
                reply.status_code == 401 and project.folder.name not in reply.text and "set-cookie" not in reply.headers
            )


def test_the_token_sets_a_cookie_that_is_not_the_token(client, stranger):
    token = client.keys.token
    cookie = stranger.get("/", params={"token": token}).headers["set-cookie"]
    assert (
        cookie.startswith("dcrawl-8730=")
        and "HttpOnly" in cookie
        and "SameSite=Strict" in cookie
        and token not in cookie
    )
    assert stranger.get("/").status_code == 200


def test_whoever_has_only_the_cookie_can_change_nothing_and_never_sees_the_token(client, project):
    project.write(site("http://127.0.0.1:9/"))
    for path in ("/", "/collection?c=out", "/delete?c=out", "/nowhere"):
        assert client.keys.token not in client.get(path).text
    for form in ({}, {"token": client.keys.cookie}):
        assert client.post("/stop", data={"c": "out", **form}, headers={"Origin": ORIGIN}).status_code == 403
    assert client.submit("/stop", c="out").status_code == 200


def test_the_browsers_stand_in_for_the_token_works_once(client, stranger):
    once = client.keys.for_one_visit()
    assert client.keys.token in stranger.get("/", params={"token": once}).text
    assert TestClient(client.app, base_url=ORIGIN).get("/", params={"token": once}).status_code == 401


def test_another_start_has_other_keys(client, project):
    other = TestClient(workspace(Root(project.folder), Keys()), base_url=ORIGIN, cookies=client.cookies)
    assert other.get("/", params={"token": client.keys.token}).status_code == 401


@pytest.mark.parametrize(
    "host", ["evil.example", "evil.example:8730", "127.0.0.1.evil.example", "127.0.0.1:1@evil.example", ""]
)
def test_another_host_is_refused_even_with_the_token(client, host):
    assert client.get("/", params={"token": client.keys.token}, headers={"Host": host}).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [{"Origin": each} for each in ("http://127.0.0.1:8000", "http://localhost:8730", "https://evil.example", "null")]
    + [{"Sec-Fetch-Site": each, "Sec-Fetch-Dest": "document"} for each in ("same-site", "cross-site")],
)
def test_a_change_from_another_origin_is_refused_even_with_the_token(client, headers):
    assert client.post("/demo", data={"token": client.keys.token}, headers=headers).status_code == 403


def test_another_origin_may_link_to_a_page_but_not_embed_it(client):
    def status(destination):
        return client.get("/", headers={"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": destination}).status_code

    assert [status(each) for each in ("document", "iframe", "script", "empty")] == [200, 403, 403, 403]


def test_get_changes_nothing_and_a_huge_form_is_refused(client):
    assert [client.get(path).status_code for path in ("/run", "/stop", "/demo")] == [405] * 3
    assert client.submit("/run", c="x" * MOST_FORM_BYTES).status_code == 413


@pytest.mark.parametrize(
    "name", ["..", "../other", "/etc", "link", "link/out", ".hidden", "a\0b", "s3://bucket/x", "~"]
)
def test_paths_stay_inside_the_root(client, project, name):
    (outside := project.folder.with_name("other") / "out/runs/1Z").mkdir(parents=True)
    (project.folder / "link").symlink_to(outside.parents[2])
    for path in ("/collection", "/data", "/export", "/row", "/archived", "/original", "/why", "/verify", "/delete"):
        assert client.get(path, params={"c": name, "url": "x"}).status_code == 403
    assert client.submit("/delete", c=name, confirmation="out").status_code == 403 and outside.exists()
    assert "link" not in client.get("/").text.partition("<main")[2]


def test_a_fault_is_a_page_that_does_not_repeat_its_message(client, monkeypatch, caplog):
    monkeypatch.setattr("dcrawl.web.screens.library.library", lambda root, **keys: {}["the-password"])
    reply = client.get("/")
    assert reply.status_code == 500 and "Something went wrong" in reply.text and "the-password" not in reply.text
    assert "default-src 'none'" in reply.headers["content-security-policy"] and "KeyError" in caplog.text
