"""`kind: oai` through a kill."""

from support.services import keys, oai_error, oai_list, repository
from support.web import after


def harvest(server, **keys):
    return {"kind": "oai", "url": server.url + "/oai", **keys}


def lists(server):
    return [visit.query for visit in server.pages if visit.query["verb"] == "ListRecords"]


def test_an_expired_token_restarts_the_list_also_after_a_kill(serve, project):
    issuer = ["a"]

    def pages(visit):
        issued, _, start = visit.query.get("resumptionToken", f"{issuer[0]} 0").partition(" ")
        end = int(start) + 10
        good = oai_list(range(int(start), end), f"{issued} {end}" if end < 200 else "")
        return after(0.02, good if issued == issuer[0] else oai_error("badResumptionToken", 500))(visit)

    server = serve({"/oai": repository(pages)})
    project.write(harvest(server), checkpoint={"items": 1}).stop_when(lambda: len(server.pages) >= 10)
    issuer[0] = "b"
    project.run()
    assert project.keys() == keys(200) and project.rows("blockers") == []
    assert sum("metadataPrefix" in query for query in lists(server)) == 2
