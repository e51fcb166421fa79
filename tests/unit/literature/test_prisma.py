"""`dcrawl prisma`."""

import json
from xml.etree import ElementTree

from support.literature import collect, ris
from support.openalex import openalex
from support.project import preset
from support.reviews import FIELDS, Review, doi, paper, title_of
from support.web import as_json

FULL = ("--stage", "full-text")


def boxes(project):
    picture = ElementTree.parse(project.folder / "out-report" / "prisma.svg")
    return [" ".join(text.text for text in box.iterfind("{*}text")) for box in picture.iterfind("{*}g")]


def test_the_flow_of_a_finished_review(project, serve):
    review = Review(project, serve, medline=[1, 2, 3, 4, 5, 6], trials=[5, 6, 7], none=[], society=[7, 8, 9, 10])
    review.screen("protocol", "--source", "trials=register", "--source", "society=organization")
    review.decide("exclude", [1, 8], "Ann")
    review.decide("unsure", [2, 3, 4, 5, 6, 7, 9, 10], "Ann")
    review.decide("not-retrieved", [2], "Ann")
    review.decide("exclude", [3, 9], "Ann", "--reason", "Age <18 & mice", *FULL)
    review.decide("exclude", [4], "Ann", "--reason", "age <18 & MICE.", *FULL)
    review.decide("include", [5, 6, 7, 10], "Ann", *FULL)
    review.screen("study", "TERN trial", doi(5), doi(10), "--by", "Ann")
    assert project.ask("prisma")["gaps"] == []
    assert boxes(project) == [
        "Records identified from: Databases (n = 6) medline (n = 6) none (n = 0) Registers (n = 3) trials (n = 3)",
        "Records removed before screening: Duplicate records removed (n = 2) Records marked as ineligible by automation tools (n = 0) Records removed for other reasons (n = 0)",
        *("Records screened (n = 7)", "Records excluded (n = 1)"),
        *("Reports sought for retrieval (n = 6)", "Reports not retrieved (n = 1)"),
        *("Reports assessed for eligibility (n = 5)", "Reports excluded: Age <18 & mice (n = 2)"),
        "Records identified from: Websites (n = 0) Organisations (n = 4) society (n = 4) Citation searching (n = 0)",
        "Records removed before screening: Duplicate records removed (n = 1)",
        *("Records screened (n = 3)", "Records excluded (n = 1)"),
        *("Reports sought for retrieval (n = 2)", "Reports not retrieved (n = 0)"),
        *("Reports assessed for eligibility (n = 2)", "Reports excluded: Age <18 & mice (n = 1)"),
        "Studies included in review (n = 3) Reports of included studies (n = 4)",
    ]
    assert "The numbers add up." in project.dcrawl("prisma", project.out).stdout


def test_it_says_where_the_numbers_fall_short(project, serve):
    review = Review(project, serve, medline=list(range(1, 8)))
    review.decide("include", [2, 3, 4, 5, 6, 7], "Ann")
    review.decide("include", [2, 7], "Ann", *FULL)
    review.decide("unsure", [3], "Ann", *FULL)
    review.decide("exclude", [2], "Bob")
    for by in ("Ann", "Bob"):
        review.decide("exclude", [4], by, "--reason", f"{by}'s reason", *FULL)
    gone = project.ask("works", doi(7))[0]["work_id"]
    review.searches["medline"].remove(7)
    project.run()
    found = project.ask("prisma", expect=3)
    assert [gap.partition(" (w")[0] for gap in found["gaps"]] == [
        "1 work awaits a decision at the abstract stage",
        "1 work has a disagreement to be settled at the abstract stage",
        "2 works await a decision at the full-text stage",
        "1 work is left as unsure at the full-text stage",
        "1 work was excluded for reasons that are not agreed",
        "1 work has a full-text decision that is not counted, as the abstract has not passed",
        f"the included work {gone} has left the collection; collect it again, or undo its full-text decisions",
    ]
    assert [(each["total"], each["retrieved"], each["is_latest"]) for each in found["searches"]] == [
        (7, 7, False),
        (6, 6, True),
    ]
    assert "Records excluded (n = 0) Records awaiting a decision (n = 2)" in boxes(project)
    assert "Not final: 1 work awaits" in (project.folder / "out-report" / "prisma.svg").read_text()
    review.screen("undo", gone, "--by", "Ann", *FULL)
    after = project.ask("prisma", expect=3)
    assert after["gaps"] == found["gaps"][:-1] and "1 screened work is no longer" in after["warnings"][0]


def test_the_log_has_each_query_with_what_was_reported_and_retrieved_and_no_secret(project, serve):
    found = {"terns AND nests[tiab]": [1, 2, 3], "=gulls": [3, 4]}

    def search(visit):
        papers = list(map(paper, found[visit.query["q"]]))
        start = int(visit.query["offset"])
        return as_json({"total": len(papers), "items": papers[start : start + 2]})

    project.env["KEY"] = "k-5e1f09c7d3"
    private = {
        "key": "99cc00dd",
        "email": "ann@example.org",
        "who": "ann+x@example.org",
        "api_key": "plain-77aa88bb",
        "k": "${KEY}",
        "subscriber": "a91f03c7be5d4e02b77aa88bb",
    }
    source = {
        "kind": "api",
        "url": serve({"/find": search}).url + "/find",
        "records": "items",
        "key": "id",
        "total": "total",
    }
    source |= {"params": {"q": "{{value}}", **private}, "each": list(found), "fields": FIELDS, "min_delay": 0}
    project.write(source | {"paginate": "offset", "max_pages": 1}).run(expect=3)
    cut = project.ask("prisma", expect=3)
    assert 'the search of s0 for "terns AND nests[tiab]" reported 3 records, of which 2 were retrieved' in cut["gaps"]
    assert "max_pages (1) was reached" in cut["gaps"][1]
    project.run()
    project.run(expect=3)
    project.run()  # This pass has the same replies, which are not archived again.
    report = project.ask("prisma", expect=3)
    logged = [(each["parameters"]["q"], each["total"], each["retrieved"]) for each in report["searches"]]
    assert sorted(logged) == [(["=gulls"], 2, 2)] * 2 + [(["terns AND nests[tiab]"], 3, 3)] * 2
    assert (report["databases"]["identified"], len(report["gaps"])) == (4, 1)
    assert report["warnings"] == ["s0 has 4 records, and last retrieved 5: a repeated one counts once"]
    assert report["searches"][0]["date"] == str(project.rows("urls")[0]["fetched_at"].date())
    written = json.dumps([cut, report]) + "".join(path.read_text() for path in project.folder.glob("out-report/*"))
    assert [each for each in ("example.org", "77aa88bb", "99cc00dd", "5e1f09c7d3", "secret.") if each in written] == []
    assert "'=gulls" in written


def test_a_snowball_from_the_included_works_is_citation_searching(project, serve):
    server = serve(openalex({1: [2, 3], 2: [], 3: [], 10: [1]}))
    project.write(preset("openalex", server, params={"search": "terns"})).run()
    project.ask("screen", "include", "W1", "--by", "Ann")
    project.dcrawl("snowball", project.file)
    report = project.ask("prisma", expect=3)
    assert "Records identified from: Websites (n = 0) Organisations (n = 0) Citation searching (n = 3)" in boxes(
        project
    )
    entry = report["searches"][-1]
    assert (entry["retrieved"], entry["parameters"], len(report["gaps"])) == (3, {}, 2)
    assert entry["url"] == f"{server.url}/works"
    assert {*entry["input"].split("; ")} >= {"references of W1", "citations of W1"}


def test_a_redacted_export_does_not_leave_the_counts_unremarked(project):
    collect(project, {f"{number}.ris": ris({"TI": title_of(number), "PY": 2020}) for number in (1, 2)})
    project.ask("redact", "file:in/1.ris", "--reason", "Not ours to keep")
    report = project.ask("prisma", expect=3)
    assert report["databases"]["identified"] == 1 and "1 redacted file" in report["warnings"][0]
