"""A stand-in for a service with OAuth 2."""

import base64
import gzip
from urllib.parse import parse_qsl

from .project import api
from .services import items
from .web import as_json

SECRET = "s3cr+t/of the=client"


class TokenService:
    """A token endpoint and an API that takes only its newest token."""

    def __init__(self, serve, takes="basic", **grant):
        self.issued, self.takes, self.grant = [], takes, grant
        self.server = serve({"/token": self.token, "*": self.listing})
        self.url = self.server.url

    def token(self, visit):
        form, basic = dict(parse_qsl(visit.body.decode())), visit.headers.get("authorization", "Basic ").split(" ")[1]
        given = {
            "basic": base64.b64decode(basic).decode(),
            "body": f"{form.get('client_id')}:{form.get('client_secret')}",
        }
        assert visit.method == "POST" and form["grant_type"] == "client_credentials"
        if given[self.takes] != f"me:{SECRET}":
            return as_json({"error": "invalid_client", "error_description": f"Not {given} ({basic})"}, 401)
        self.issued.append(f"tok/en+{len(self.issued)}-9f8e7d6c5b4a")
        return as_json({"access_token": self.issued[-1], "refresh_token": "refresh-1a2b3c4d", **self.grant})

    def accepts(self, visit):
        return visit.headers.get("authorization") == f"Bearer {self.issued[-1]}"

    def listing(self, visit):
        page = int(visit.query.get("page", 1))
        return as_json({"items": items(3)[page - 1 : page]}) if self.accepts(visit) else as_json({}, 401)

    def job(self, project, path="/", token_url=None, auth=None, **more):
        project.env["SECRET"] = SECRET
        own = {"type": "oauth2", "token_url": token_url or self.url + "/token", "client_id": "me"}
        return api(self.url + path, auth={**own, "client_secret": "${SECRET}", **(auth or {})}, **more)


def kept(project):
    """All that its folder holds, unpacked."""
    files = [path for path in project.out.rglob("*") if path.is_file()]
    tables = [project.rows(name) for name in ("records/s0", "urls", "blockers", "ledger")]
    return repr(
        [tables, [gzip.decompress(each.read_bytes()) if each.suffix == ".gz" else each.read_bytes() for each in files]]
    )
