"""Claims in bulk, withdrawals, reviews, and what the gate makes of them."""

import json

import pytest
from support.pages import page
from support.study import ARCHES, OPENED, PRINTED, SURVEYED
from support.web import Answer, in_turn

from dcrawl.api.research.planning import read_plan, write_plan
from dcrawl.errors import UsageError
from dcrawl.job.research import Research


def runs(study):
    return len(list((study.out / "runs").iterdir()))


def actions(gate):
    return [(step["question"], step["action"]) for step in gate["steps"]]


def test_a_file_of_claims_is_one_run_and_a_bad_line_costs_only_itself(study):
    url = study.project.by_path("documents")["/opened"]["url"]
    lines = [
        {"text": "It opened in 1887.", "doc": url, "quote": OPENED, "confidence": "low", "label": "first"},
        {"claim": "It fell.", "doc_id": study.doc("/arches"), "quote": "The viaduct fell"},
        {"text": "Work went on in 1887.", "doc": study.doc("/arches"), "quote": ARCHES, "contradicts": "first"},
        {"text": "Sure.", "doc": url, "quote": OPENED, "confidence": "certain"},
        {"text": "It is so.", "doc": url, "quote": OPENED, "contradicts": 2},
    ]
    file = study.project.folder / "claims.jsonl"
    file.write_bytes(("\r\n\r\n".join(map(json.dumps, lines))).encode("utf-16"))
    made = study.json("claim", "--file", file, "--by", "Ann", expect=1)["claims"]
    assert [(each["line"], each.get("n")) for each in made] == [(1, 1), (3, None), (5, 2), (7, None), (9, None)]
    assert made[1]["nearest"] == ARCHES and "high, medium or low" in made[3]["error"]
    assert (made[2]["contradicts"], made[2]["by"], runs(study)) == (made[0]["claim_id"], "Ann", 2)
    assert study.claimed[0]["confidence"] == "low"
    study.json("withdraw", 1, "--reason", "misread")
    file.write_text(json.dumps([lines[0], lines[2]], indent=1))
    again = study.json("claim", "--file", file)["claims"]
    assert [(each["new"], each["standing"]) for each in again] == [(False, "withdrawn"), (False, "counted")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a", "doc": "b", "qoute": "c"}', ':2: unknown key "qoute"; did you mean "quote"'),
        ('{"text": "a", "doc": "b"}', ':2: the claim has no "quote"'),
        ('{"text": "a", "doc": "b", "quote": ["c"]}', ':2: "quote" must be text'),
        ("text,doc,quote", ":2: this is not JSON"),
    ],
)
def test_a_file_that_is_malformed_adds_nothing(study, line, message):
    good = {"text": "It opened in 1887.", "doc": study.doc("/opened"), "quote": OPENED}
    (file := study.project.folder / "claims.jsonl").write_text(f"{json.dumps(good)}\n{line}\n")
    assert message in study.call("claim", study.out, "--file", file, expect=2).err and runs(study) == 1


def test_junk_is_kept_with_a_warning_and_the_gate_says_what_to_do(study):
    study.plan(sub_questions=[{"question": "When?", "criteria": "a month"}])
    told = study.call("claim", study.out, "The moon is cheese.", "--doc", study.doc("/arches"), "--quote", "the").out
    assert "Work on «the» viaduct" in told and "not counted" in told
    study.claim_all(("The moon is cheese.", "/arches", ARCHES), ("It opened in 1887.", "/opened", OPENED))
    gate = study.json("gate", expect=1)
    assert [claim["standing"] for claim in gate["claims"]] == ["slight", "unrelated", "counted"]
    assert actions(gate)[:4] == [("q1", "requote"), ("q1", "requote"), ("q1", "find_source"), ("q1", "meet_criterion")]
    assert "q1: Find 1 more source, independent of [3]" in study.call("gate", study.out, expect=1).out
    assert [study.review(number, "supports", "Bo")["standing"] for number in (1, 2)] == ["slight", "counted"]


def test_no_way_of_mending_a_mistake_lowers_the_score(study):
    study.cover()
    study.claim_all(("The viaduct has no arches.", "/arches", ARCHES))
    score = study.json("gate")["score"]
    study.claim_all(("The viaduct has 19 arches.", "/arches", ARCHES), contradicts="3")
    assert study.json("gate")["score"] == score
    study.review(3, "unsupported", "Bo", "--note", "It has nineteen.")
    assert ("q1", "withdraw") in actions(study.json("gate", expect=1))
    before = study.claimed
    assert study.json("withdraw", 3, "--reason", "misread")["standing"] == "withdrawn"
    gate = study.json("gate")
    assert (gate["score"], gate["coverage"][0]["status"], study.claimed) == (score, "covered", before)
    assert not study.json("withdraw", "[3]", "--reason", "again")["new"]
    assert "was withdrawn" in study.call("review", study.out, 3, "--verdict", "partly", "--by", "x", expect=2).err
    [again] = study.claim_all(("The viaduct has no arches.", "/arches", ARCHES))
    assert (again.n, again.standing) == (5, "unsupported")


def test_a_plan_can_require_review_by_someone_else(study):
    study.plan(require_review=True)
    assert "--by" in study.call("claim", study.out, "x", "--doc", study.doc("/opened"), "--quote", OPENED, expect=2).err
    study.cover(by="Ann Lee")
    assert study.review(1, "supports", " ann  LEE")["standing"] == "unreviewed"
    study.review(2, "partly", "Bo")
    gate = study.json("gate", expect=1)
    assert gate["steps"][0]["claims"] == [1] and ("q1", "find_source") not in actions(gate)
    study.review(1, "unsupported", "Bo")
    assert study.review(1, "supports", "Cy")["standing"] == "unsupported"
    assert study.review(1, "supports", "Bo")["standing"] == "counted" and not study.review(1, "supports", "bo")["new"]
    study.report("It opened in 1887 [1].")
    assert all(part in study.written() for part in ("Reviewed by Cy as supported", "Bo found it only partly supported"))


def test_only_a_submission_with_new_work_uses_a_round(study):
    before = study.project.fingerprint()
    assert study.json("gate", expect=1)["rounds"] == {"allowed": 2, "used": 0, "is_spent": False}
    assert study.project.fingerprint() == before
    assert study.json("gate", "--submit", expect=1)["rounds"]["used"] == 1
    assert "nothing was added" in study.json("gate", "--submit", expect=1)["unrecorded"]
    study.claim_all(("It opened in 1887.", "/opened", OPENED))
    assert study.json("gate", "--submit", expect=1)["rounds"] == {"allowed": 2, "used": 2, "is_spent": False}
    assert "draft" in study.report("It opened in 1887 [1].", expect=3)["reason"]
    study.review(1, "supports", "Bo")
    assert actions(study.json("gate", "--submit", expect=1))[-1] == (None, "report")
    assert "incomplete after 2 rounds" in study.json("report", expect=3)["reason"]
    assert study.written().startswith("> **This report is incomplete.")
    study.cover()
    assert study.json("report")["outcome"] == "complete"


def test_the_new_rows_suit_other_tools_and_a_redaction_takes_them_with_their_claim(study):
    [opened, _] = study.cover()
    study.review(1, "unsupported", "Bo", "--note", f"It only says: {OPENED}")
    study.json("withdraw", 1, "--reason", f"It only says: {OPENED}")
    study.json("gate", "--submit", expect=1)
    for action in ("validate", "score"):
        study.call("ledger", action, study.out / "ledger.csv")
    study.call("export", study.out, "--format", "prov", "-o", study.project.folder / "prov.json")
    assert study.json("cite", "--claimed")["references"] == 1
    study.call("redact", study.out, opened.url, "--reason", "asked")
    assert not [path for path in study.out.rglob("*") if path.is_file() and b"opened in June" in path.read_bytes()]
    kinds = [row["claim_id"][0] for row in study.project.rows("ledger") if row["claim_id"][0] not in "BC"]
    assert kinds == ["Q", "G"] and study.json("verify")["ok"]


@pytest.mark.parametrize(
    ("first", "second", "sources"),
    [
        ("/declared", "/files/81", 1),
        ("/offered", "/files/82", 1),
        (1, "/files/81", 1),
        ("/declared", "/files/84", 1),
        ("/listing", "/files/83", 2),
        (2, 3, 2),
    ],
)
def test_a_paper_its_record_and_its_pdf_are_one_source(study, first, second, sources):
    study.claim_all(
        *(
            ("Piers are cracked.", at, PRINTED if "files" in str(at) else "found cracks in three piers")
            for at in (first, second)
        )
    )
    assert study.json("gate", expect=2 - sources)["coverage"][0]["independent_sources"] == sources


def test_sources_are_cited_by_doi_or_page_and_nobody_s_email_address_is_written(study):
    claims = study.claim_all(
        ("Piers are cracked.", "/files/81", PRINTED),
        *(("Piers are cracked.", key, "found cracks in three piers") for key in (1, 2, 3)),
    )
    service = claims[0].url.removesuffix("files/81")
    made = study.report(f"{SURVEYED} [1-4]")
    sources = json.loads(study.written("sources.json"))["sources"]
    assert [(each["title"], each["url"], each["claims"]) for each in sources] == [
        ("Piers under load", "https://doi.org/10.5555/piers", [1, 2]),
        ("Mortar", "https://example.org/mortar", [3]),
        ("Record 3 of s1", service, [4]),
    ]
    written = "".join([json.dumps(made), *(path.read_text() for path in study.home.iterdir())])
    assert "/closed" in written and not any(part in written for part in ("@example", "%40", "/works"))


def test_a_profile_sets_defaults_that_the_plan_may_override():
    parts = ["a", {"question": "b", "min_sources": 5}]
    plans = [Research(question="x", sub_questions=parts, profile=name) for name in ("compact", "standard", "extended")]
    found = [([part.min_sources for part in plan.parts], plan.require_review, plan.revisions) for plan in plans]
    assert found == [([1, 5], False, 2), ([2, 5], False, 2), ([3, 5], True, 2)]
    assert Research(question="x", profile="compact").parts[0].min_sources == 1


def test_writing_a_plan_keeps_the_rest_of_the_job_and_its_need_for_approval(study):
    study.plan(require_approval=True, sub_questions=["Old?"])
    file = study.project.file
    file.write_text(file.read_text().replace("sources:", "# Where to look.\nsources:"))
    write_plan(file, {"question": "What of ${HOME}?", "sub_questions": ["Why ${HOME}?"], "require_approval": False})
    plan = read_plan(study.out)
    assert (plan["question"], plan["sub_questions"][0]["question"]) == ("What of ${HOME}?", "Why ${HOME}?")
    assert plan["require_approval"] and "# Where to look." in file.read_text()
    assert write_plan(file, {"question": "New?"}) == read_plan(study.out) and "# Where to look." in file.read_text()
    with pytest.raises(UsageError, match=r"research\.profile"):
        write_plan(file, {"question": "x", "profile": "huge"})


def test_a_refused_fetch_is_listed_until_it_succeeds_and_costs_no_point(study, serve):
    server = serve({"/a": in_turn(Answer(status=403), page("A"))})
    study.cover()
    score = study.json("gate")["score"]
    for status, is_listed in ((1, True), (0, False)):
        study.call(
            "fetch", study.out, f"{server.url}/a", "--allow-private", server.host.partition(":")[0], expect=status
        )
        made = study.report("It opened in 1887 [1].")
        assert (made["gate"]["score"], any(server.url in each["url"] for each in made["blockers"])) == (
            score,
            is_listed,
        )
