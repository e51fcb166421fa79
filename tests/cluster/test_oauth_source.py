"""`auth` on a real Ray."""

from support.oauth import TokenService, kept
from support.services import items, keys
from support.web import as_json


def test_workers_get_and_renew_their_own_tokens(serve, project, cluster):
    def listing(visit):
        number = int(visit.path[1:])
        if visit.headers.get("authorization", "")[7:] not in service.issued[number >= 6 :]:  # The first one expires.
            return as_json({}, 401)
        return as_json({"items": items(1, number), "echo": visit.headers["authorization"]})

    service = TokenService(serve, "body")
    service.server.routes["*"], issuer = listing, serve({"/token": service.token})
    job = service.job(project, "/{{value}}", issuer.url + "/token", each=list(map(str, range(12))))
    done = project.write(job, cluster=cluster).run()
    assert project.keys() == keys(12) and project.rows("blockers") == [] and len(service.issued) > 1
    assert not [sign for sign in ("9f8e7d6c5b4a", "s3cr") if sign in kept(project) + done.stdout + done.stderr]
    project.verify()
