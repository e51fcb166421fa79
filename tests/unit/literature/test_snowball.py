"""Following references and citations."""

import json
import shutil

import pytest
from support.openalex import openalex
from support.over_time import traces
from support.project import preset
from support.web import Answer

# 1 cites 2, 3, the merged 90 (now 4) and the vanished 99. It is cited by 10 to 14.
GRAPH = {1: [2, 3, 90, 99], 2: [5], 3: [2], 4: [], 5: [6], 6: [], **{n: [1] for n in range(10, 15)}, 20: [10]}
NEAR = {(1, 2), (1, 3), (1, 4), (1, 99), *((n, 1) for n in range(10, 15))}
KEY = "oa-key-0123456789"


@pytest.fixture
def service(project, serve):
    server = serve(openalex(GRAPH, merged={90: 4}))
    project.env["OPENALEX_KEY"] = KEY
    project.write(preset("openalex", server, params={"search": "terns", "api_key": "${OPENALEX_KEY}"})).run()
    server.visits.clear()
    return server


def snowball(project, *arguments, expect=0):
    done = project.dcrawl("snowball", project.file, *arguments, "--json", expect=expect)
    return json.loads(done.stdout) if done.stdout else done.stderr


def number(name):
    return int(name.rpartition("W")[2])


def found(project):
    edges = [(number(row["citing"]), number(row["cited"])) for row in project.rows("records/_snowball__edges")]
    assert len(edges) == len(set(edges))
    return sorted(map(number, project.keys("_snowball"))), set(edges)


def test_both_ways_with_a_merged_and_a_vanished_reference_and_later_runs_keep_it_all(project, service):
    [work] = project.ask("works")
    done = snowball(project, work["work_id"])
    assert (done["outcome"], done["new_records"], done["new_edges"]) == ("complete", 8, 9)
    assert found(project) == ([2, 3, 4, 10, 11, 12, 13, 14], NEAR) and project.blocker["input"] == "references of W1"
    assert all(visit.query["api_key"] == KEY and "search" not in visit.query for visit in service.pages)
    project.run()
    assert len(project.ask("works")) == 9 and traces(project.out, KEY) == []
    tables = [project.rows(f"records/_snowball{name}") for name in ("", "__edges")]
    for name in ("records", "state"):
        shutil.rmtree(project.out / name)
    project.dcrawl("recover", project.out)
    assert [project.rows(f"records/_snowball{name}") for name in ("", "__edges")] == tables
    assert snowball(project, "https://doi.org/10.5555/W1")["new_records"] == 0 and project.verify()


def test_a_budget_cuts_the_farthest_works_and_later_runs_go_on_to_the_same_result(project, service):
    first = snowball(project, "W1", "--depth", 2, "--max-records", 5, expect=3)
    assert first["new_records"] == 5 and "max_records (5) was reached" in first["reason"]
    assert "dcrawl snowball" in first["next_step"] and {5, 20}.isdisjoint(found(project)[0])
    project.run()
    assert snowball(project, "--max-records", 5, expect=3)["new_records"] == 5
    snowball(project, "W1", "--depth", 2)
    assert found(project) == ([1, 2, 3, 4, 5, 10, 11, 12, 13, 14, 20], NEAR | {(2, 5), (3, 2), (20, 10)})


def test_references_go_in_batches(project, service):
    service.routes |= openalex({1: list(range(100, 220)), **{n: [] for n in range(100, 220)}})
    assert snowball(project, "W1", "--direction", "references")["new_records"] == 120 and len(service.pages) == 4


def test_what_cannot_be_followed_is_said(project, service):
    assert "no work is included yet" in snowball(project, expect=2)
    assert 'there is no work "terns"' in snowball(project, "terns", expect=2) and service.visits == []
    done = snowball(project, "10.5555/w404", "W5", "--direction", "references", expect=3)
    assert "doi:10.5555/w404" in done["sources"]["_snowball"]["warnings"][0] and found(project)[0] == [6]
    service.routes["/works"] = Answer("Down", 503)
    assert "could not be read to the end" in snowball(project, "W2", expect=3)["reason"]


def test_it_starts_from_the_included_works_and_brings_new_ones_to_screen_as_citation_searching(project, service):
    project.dcrawl("screen", project.out, "include", "10.5555/w1", "--stage", "abstract", "--by", "Ann")
    assert snowball(project, "--direction", "references")["chosen"] == 1
    assert "3 awaiting" in project.dcrawl("screen", project.out).stdout
    other_methods = project.dcrawl("prisma", project.out, expect=3).stdout.partition("Other methods")[2]
    assert "Records identified 3 from _snowball: 3" in " ".join(other_methods.split())


def test_a_work_that_is_chosen_while_others_are_pending_is_followed_too(project, service):
    snowball(project, "W1", "--max-records", 2, expect=3)
    done = snowball(project, "W5", "W4", "--direction", "references")
    assert found(project) == ([2, 3, 4, 6, 10, 11, 12, 13, 14], NEAR | {(5, 6)})
    assert "no references of W4" in done["sources"]["_snowball"]["warnings"][0]
    assert "Left out: what `dcrawl snowball` added" in project.dcrawl("replay", project.file, "-o", "again").stderr
