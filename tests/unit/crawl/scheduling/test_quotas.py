"""Pauses for a spent quota, and what ends them."""

import pytest
from support.project import preset
from support.web import as_json

SPENT = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 40_000}


def openalex(serve, has_budget):
    def works(visit):
        if not (headers := has_budget(visit)):
            return as_json({"error": "Rate limit exceeded"}, 429, **SPENT, **{"Retry-After": 40_000})
        number = int(visit.query["cursor"].replace("*", "0"))
        meta = {"count": 3, "next_cursor": str(number + 1) if number < 2 else None}
        return as_json({"results": [{"id": f"W{number}"}], "meta": meta}, **headers)

    return serve({"/works": works})


@pytest.mark.parametrize(
    ("credit", "records"),
    [
        ({"X-RateLimit-Prepaid-Remaining-USD": "0.25"}, 3),
        ({"X-RateLimit-Onetime-Remaining": 2500}, 3),
        ({"X-RateLimit-Prepaid-Remaining-USD": 0, "X-RateLimit-Onetime-Remaining": 0}, 1),
    ],
)
def test_a_spent_allowance_pauses_nothing_while_there_is_prepaid_credit(serve, project, credit, records):
    project.write(preset("openalex", openalex(serve, lambda visit: SPENT | credit))).run(expect=None)
    assert len(project.keys()) == records


@pytest.mark.parametrize(
    "key", [{"params": {"api_key": "${KEY}"}}, {"params": {"api_key": "k-1234"}}, {"headers": {"X-Own": "${KEY}"}}]
)
def test_a_long_pause_holds_until_the_job_is_given_a_key(serve, project, key):
    server = openalex(serve, lambda visit: b"k-1234" in visit.raw and {"X-RateLimit-Remaining": 9})
    project.env["KEY"] = "k-1234"
    project.write(preset("openalex", server)).run(expect=None)
    project.write(preset("openalex", server, params={"filter": "other"})).run("--restart", expect=None)
    assert len(server.pages) == 1
    project.write(preset("openalex", server, **key)).run()
    assert len(project.keys()) == 3
