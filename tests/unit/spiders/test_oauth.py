"""OAuth 2 client credentials."""

import base64
import time
from urllib.parse import parse_qsl

import pytest
from support.oauth import SECRET, TokenService, kept
from support.project import api
from support.services import items, keys
from support.web import Answer, after, as_json, gaps, moved, text_file


@pytest.mark.parametrize(
    ("takes", "client_auth", "asked"), [("basic", "auto", 3), ("body", "auto", 2), ("body", "body", 1)]
)
def test_credentials_go_as_the_server_takes_them_and_at_its_pace(serve, project, takes, client_auth, asked):
    service = TokenService(serve, takes)
    auth = {"client_auth": client_auth, "scope": ["a", "b"], "params": {"audience": "x y"}}
    project.write(service.job(project, auth=auth, paginate="page"), politeness={"delay": 0.05}).run()
    assert project.keys() == keys(3) and service.server.paths == ["/token"] * asked + ["/"] * 4
    assert {"scope": "a b", "audience": "x y"}.items() <= dict(parse_qsl(service.server.pages[0].body.decode())).items()
    assert min(gaps(service.server.pages)) > 0.045
    assert not any("authorization" in visit.headers for visit in service.server.visits if visit.is_for_policy)


def test_a_token_is_renewed_before_it_expires(serve, project):
    service = TokenService(serve, "body", expires_in="0.2")
    service.server.routes["*"] = lambda visit: time.sleep(0.2) or service.listing(visit)
    project.write(service.job(project, paginate="page", auth={"client_auth": "body"})).run()
    assert service.server.paths == ["/token", "/"] * 4


def test_echoed_tokens_are_kept_nowhere_and_a_replay_needs_none(serve, project):
    def listing(visit):
        page = int(visit.query.get("page", 1))
        if not service.accepts(visit) or (page == 2 and len(service.issued) == 1):
            return as_json({"error": f"{service.issued} expired"}, 401, **{"X-Was": visit.headers["authorization"]})
        assert page == 1 or visit.query["token"] == service.issued[-1]
        following = f"?page={page + 1}&token={service.issued[-1].replace('+', '%2B')}" if page < 3 else None
        return as_json({"items": [{"id": page, "by": service.issued, "secret": SECRET}], "next": following})

    service = TokenService(serve, "body")
    service.server.routes["*"] = listing
    done = project.write(service.job(project, paginate={"type": "next_url", "path": "next"})).run()
    assert project.keys() == ["1", "2", "3"] and len(service.issued) == 2
    everything = kept(project) + done.stdout + done.stderr
    assert not [sign for sign in ("9f8e7d6c5b4a", "1a2b3c4d", "s3cr") if sign in everything]
    project.verify()
    del project.env["SECRET"]
    before = len(service.server.visits)
    assert "3 records" in project.dcrawl("replay", project.file, "-o", project.folder / "again").stderr
    assert len(service.server.visits) == before


def test_the_token_stays_with_its_origin_and_the_secret_with_the_token_endpoint(serve, project):
    service, other = TokenService(serve, "body"), serve({"*": as_json({"items": items(1)})})
    issuer = serve({"/token": service.token})
    service.server.routes |= {
        "/a": moved("/b"),
        "/b": moved(other.url + "/c?t=~secret.oauth_access_token~&s=~secret.SECRET~"),
    }
    job = service.job(project, "/a", token_url=issuer.url + "/token")
    project.write(job, access={"allow_private": True}).run()
    assert project.keys() == keys(1) and list(map(service.accepts, service.server.pages)) == [True, True]
    assert not any(b"uthorization" in visit.raw or b"9f8e7d" in visit.raw for visit in other.visits)
    assert not any(b"s3cr" in visit.raw for visit in other.visits + service.server.visits)


def test_many_requests_share_one_token_request(serve, project):
    service = TokenService(serve, "body")
    service.server.routes["/token"] = lambda visit: time.sleep(0.2) or service.token(visit)
    job = service.job(project, "/{{value}}", each=list("abcdef"), auth={"client_auth": "body"})
    project.write(job, politeness={"concurrency_per_host": 4}).run()
    assert len(service.issued) == 1 and len(service.server.pages) == 7


def test_a_token_that_is_never_taken_is_renewed_once_and_gets_advice_about_tokens(serve, project):
    service = TokenService(serve, "body")
    service.server.routes["*"] = as_json({"error": "invalid_token"}, 401)
    project.write(service.job(project), api(service.url, headers={"Authorization": "Bearer old"})).run(expect=1)
    assert len(service.issued) == 2 and service.server.paths.count("/") == 3
    assert [(row["type"], "has not expired" in row["advice"]) for row in project.rows("blockers")] == [
        ("login", True)
    ] * 2
    project.write(service.job(project, "/{{value}}", each=keys(12))).run(expect=1)
    assert len(service.issued) == 2 + 4


@pytest.mark.parametrize(
    ("answer", "asked", "sign"),
    [
        (None, 3, "invalid_client: Not {"),
        (as_json({"error": "invalid_scope", "error_description": "No such scope"}, 400), 1, "No such scope"),
        (moved("/elsewhere", 307), 1, "/elsewhere"),
        (as_json({"access_token": "a\r\nX-Evil: 1"}), 1, "cannot be sent"),
        (as_json({"id_token": "9f8e7d6c5b4a"}), 3, "only id_token"),
        (Answer("<p>Nothing here", 404), 1, "Nothing here"),
        (Answer("access_token=9f8e7d6c5b4a&token_type=bearer"), 3, "no whole JSON object"),
    ],
)
def test_a_refused_grant_is_a_blocker_with_the_servers_message_and_is_not_asked_again(
    serve, project, answer, asked, sign
):
    service = TokenService(serve)
    service.server.routes["/token"] = answer or service.token
    project.write(service.job(project, "/{{value}}", each=["a", "b"], auth={"client_id": "you"})).run(expect=1)
    assert service.server.paths == ["/token"] * asked
    assert [(row["type"], sign in row["evidence"]) for row in project.rows("blockers")] == [("login", True)] * 2
    everything = kept(project)
    assert not [
        each for each in ("s3cr", "9f8e7d6c5b4a", base64.b64encode(b"you:s3cr+").decode()) if each in everything
    ]


def test_the_token_endpoints_robots_txt_is_obeyed_unless_the_terms_invite_clients(serve, project):
    service = TokenService(serve, "body")
    issuer = serve({"/token": service.token, "/robots.txt": text_file("User-agent: *\nDisallow: /")})
    job = service.job(project, token_url=issuer.url + "/token")
    project.write(job).run(expect=1)
    assert project.blocker["type"] == "robots" and "access token" in project.blocker["evidence"] and not issuer.pages
    project.write(job | {"robots": "not_applicable", "terms": issuer.url + "/terms"}).run()
    assert project.keys() == keys(1)


def test_a_wait_for_a_token_takes_nothing_from_max_pages_and_needs_no_second_connection(serve, project):
    service = TokenService(serve, "body", expires_in=1e-6)
    job = service.job(project, token_url=serve({"/token": service.token}).url + "/token", paginate="page", max_pages=4)
    project.write(job, politeness={"concurrency": 1, "retries": 0}).run()
    assert project.keys() == keys(3) and project.run_json["counts"]["pending"] == 0 and len(service.issued) == 4


def test_each_source_has_its_own_token_and_one_without_auth_has_none(serve, project):
    service = TokenService(serve, "body")
    project.write(service.job(project), service.job(project), api(service.url)).run(expect=3)
    sent = [visit.headers.get("authorization") for visit in service.server.pages if visit.path == "/"]
    assert sent == [*(f"Bearer {each}" for each in service.issued), None] and len(service.issued) == 2


def test_credentials_that_are_withdrawn_midway_delete_nothing(serve, project):
    service = TokenService(serve, "body")
    project.write(service.job(project, paginate="page")).run()

    def withdrawing(visit):
        service.server.routes |= {"*": as_json({}, 401), "/token": as_json({"error": "invalid_client"}, 401)}
        return service.listing(visit)

    service.server.routes["*"] = withdrawing
    project.run(expect=3)
    assert "invalid_client" in project.blocker["evidence"] and project.keys() == keys(3)


def test_a_token_endpoint_that_is_down_leaves_the_rest_for_the_next_run(serve, project):
    service = TokenService(serve, "body")
    service.server.routes["/token"] = after(0, Answer("Down", 503))
    project.write(service.job(project, "/{{value}}", each=list("abc")), politeness={"retries": 1}).run(expect=1)
    assert project.blocker["type"] == "server_error" and project.run_json["counts"]["pending"] == 2
    service.server.routes["/token"] = service.token
    project.run()
    assert project.keys() == keys(1)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"auth": {"client_secret": "plain words"}}, "would be recorded"),
        ({"auth": {"type": "saml"}}, "oauth2"),
        ({"headers": {"authorization": "Bearer x"}}, "both `auth` and an Authorization header"),
    ],
)
def test_a_mistake_in_auth_is_refused(serve, project, more, message):
    service = TokenService(serve)
    printed = project.write(service.job(project, **more)).run(expect=2).stderr
    assert message in printed and "plain words" not in printed and service.server.visits == []
