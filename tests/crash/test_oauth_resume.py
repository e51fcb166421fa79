"""`auth` through a kill."""

from support.oauth import TokenService, kept
from support.services import items, keys
from support.web import after, as_json


def test_a_killed_run_gets_a_new_token_also_for_a_stored_link_that_had_the_old(serve, project):
    def listing(visit):
        page, token = int(visit.query.get("page", 0)), service.issued[-1]
        if not service.accepts(visit) or visit.query.get("token", token) != token:
            return as_json({}, 401)
        following = f"?page={page + 1}&token={token.replace('+', '%2B')}" if page < 99 else None
        return after(0.02, as_json({"items": items(1, page), "next": following}))(visit)

    service = TokenService(serve, "body")
    service.server.routes["*"] = listing
    job = service.job(project, paginate={"type": "next_url", "path": "next"}, max_pages=None)
    project.write(job, checkpoint={"items": 1}).stop_when(lambda: len(service.server.pages) >= 10)
    assert not [path for path in project.out.rglob("*") if path.is_file() and b"9f8e7d6c5b4a" in path.read_bytes()]
    project.run()
    assert project.keys() == keys(100) and len(service.issued) == 2 and project.rows("blockers") == []
    assert "9f8e7d6c5b4a" not in kept(project) and project.verify()
