"""`dcrawl screen`."""

import shutil

import pytest
from support.reviews import Review, doi, paper, title_of

FULL = ("--stage", "full-text")


@pytest.fixture
def review(project, serve):
    return Review(project, serve, first=[1, 2, 3], second=[3, 4])


def test_decisions_are_signed_rows_that_outlast_a_change_of_mind_and_a_lost_state(project, serve):
    project.env["DCRAWL_LEDGER_KEY"] = "a key for this test"
    review, reason = Review(project, serve, first=[1, 2]), """'It's' "off" topic by=Bob; é $x\\'"""
    assert review.decide("exclude", [1], "Ann O'Neil", "--reason", reason)["added"] == 1
    runs = project.ask("status")["runs"]
    assert review.decide("exclude", [1], "ann  o'neil", "--reason", reason)["repeated"] == 1
    assert project.ask("status")["runs"] == runs
    assert review.decide("include", [1], "Ann O'Neil")["changed"] == 1
    shutil.rmtree(project.out / "state")
    project.dcrawl("recover", project.file)
    assert project.verify()
    assert review.sql("SELECT stage, decision, reason, reviewer FROM decisions ORDER BY run_id") == [
        ("abstract", "exclude", reason, "Ann O'Neil"),
        ("abstract", "include", None, "Ann O'Neil"),
    ]
    assert review.to_screen(*FULL) == [1]
    del project.env["DCRAWL_LEDGER_KEY"]
    assert "needs the same key" in review.refusal("include", doi(2), "--by", "Ann")


def test_two_reviewers_screen_blind_and_their_disagreement_is_settled(review):
    review.decide("include", [1, 2], "Ann")
    review.decide("exclude", [3], "Ann")
    review.decide("exclude", [2, 3], "Bob")
    assert review.to_screen("--by", "Bob") == [1, 4]
    assert "Ann" not in str(review.screen("list", "--by", "Bob", "--all"))
    assert review.to_screen("--by", "Bob", *FULL) == []  # That would show what Ann said of the first.
    [found] = review.screen("disagreements")
    assert [(each["by"], each["decision"]) for each in found["decisions"]] == [("Ann", "include"), ("Bob", "exclude")]
    assert "has a disagreement to be settled" in review.refusal("include", doi(2), "--by", "Ann", *FULL)
    assert "no disagreement to settle" in review.refusal("include", doi(2), doi(3), "--by", "Cy", "--settle")
    review.decide("include", [2], "Cy", "--settle")
    stage = review.screen()["abstract"]
    assert (stage["disagreements"], stage["agreement"][0]["agreed"], stage["agreement"][0]["works"]) == (0, 1, 2)
    assert stage["reviewers"] == {"Ann": {"decided": 3, "to_do": 1}, "Bob": {"decided": 2, "to_do": 2}}
    assert review.to_screen("--by", "Cy", *FULL) == [1, 2]


def test_the_protocol_says_how_many_reviewers_a_work_needs(review):
    review.decide("include", [1], "Ann")
    review.screen("protocol", "--reviewers", 1, "--source", "second=ignored")
    assert review.to_screen("--by", "Bob") == [2, 3]
    assert review.screen("protocol", "--reviewers", 2)["sources"] == {"second": "ignored"}
    assert (review.to_screen("--by", "Bob"), review.to_screen(*FULL)) == ([1, 2, 3], [])
    assert "it has first, second" in review.refusal("protocol", "--source", "third=register")


def test_a_later_run_brings_only_new_works(review):
    review.decide("exclude", [1, 2, 3, 4], "Ann")
    review.searches |= {"first": [paper(1, abstract="Corrected."), 2, 5], "third": [2, 4, 6]}
    review.write()
    review.project.run()
    assert review.to_screen("--by", "Ann") == [5, 6]


def test_a_merge_shows_the_conflict_that_it_causes_and_a_split_loses_no_decision(review):
    rows = review.sheet("ann.csv", "--by", "Ann")
    filled = [rows[1] | {"decision": "include"}, rows[2] | {"decision": "exclude"}]
    review.read_back(filled[:1])
    review.project.ask("works", "--same", doi(1), doi(2))
    assert review.read_back(filled[1:])["added"] == 1  # The sheet knew nothing of the merge.
    assert review.read_back(filled)["added"] == 0
    [found] = review.screen("disagreements")
    assert (found["merged"], found["outcome"]) == (True, "disputed")
    assert review.project.ask("prisma", expect=3)["databases"]["sought"] == 0
    review.project.ask("works", "--different", "first:p1", "first:p2")
    assert (review.screen("disagreements"), review.to_screen("--by", "Ann"), review.to_screen(*FULL)) == (
        [],
        [3, 4],
        [1],
    )


def test_the_part_that_is_split_off_is_screened_and_the_other_is_to_be_confirmed(review):
    review.project.ask("works", "--same", doi(1), doi(2))
    review.decide("exclude", [1], "Ann")
    review.project.ask("works", "--different", "first:p1", "first:p2")
    [kept] = {1, 2} - {*review.to_screen("--by", "Ann")}
    assert "was split after" in review.screen()["warnings"][0]
    review.decide("exclude", [kept], "Ann")
    assert review.screen()["warnings"] == []


def test_a_bad_decision_is_refused_with_all_that_came_with_it(review):
    review.decide("include", [1], "Ann")
    before = review.project.rows("ledger")
    for arguments, cause in {
        ("exclude", doi(1), *FULL): "needs a reason",
        ("exclude", doi(2), doi(1), "--reason", "Mice"): "give --stage full-text",
        ("not-retrieved", doi(1), "--stage", "abstract"): "is said of a full text",
        ("include", doi(1), doi(2), *FULL): "still awaits a decision",
        ("include", doi(2), doi(9)): "there is no work",
        ("exclude", doi(2), "--reason", "x" * 501): "500 characters",
    }.items():
        assert cause in review.refusal(*arguments, "--by", "Ann")
    assert "reviewer's name" in review.refusal("include", doi(2), "--by", " ")
    assert review.project.rows("ledger") == before


def test_a_forgotten_stage_never_changes_the_abstracts_decision(review):
    review.decide("include", [1], "Ann")
    review.decide("exclude", [1], "Bob")
    review.decide("include", [1], "Cy", "--settle")
    assert "--stage full-text" in review.decide("include", [1], "Ann")["warnings"][0]
    review.decide("include", [1], "Ann", *FULL)
    review.decide("not-retrieved", [1], "Bob")
    for action in (("exclude", "--by", "Ann"), ("undo", "--by", "Ann"), ("exclude", "--by", "Cy", "--settle")):
        assert "or --stage abstract" in review.refusal(*action, doi(1))
    assert review.decide("exclude", [1], "Cy", "--settle", "--stage", "abstract")["changed"] == 1


def test_a_full_text_of_which_all_are_unsure_is_settled_for_a_numbered_reason(review):
    review.screen("protocol", "--reviewers", 2, "--reasons", "Mice", "Gulls")
    for by in ("Ann", "Bob"):
        review.decide("include", [1], by)
    for by in ("Ann", "Bob"):
        review.decide("unsure", [1], by, *FULL)
    assert [each["outcome"] for each in review.screen("disagreements")] == ["unsure"]
    review.screen("--by", "Cy", *FULL, "exclude", doi(1), "--settle", "--reason", 2)
    review.read_back([review.sheet("ann.csv", "--by", "Ann")[2] | {"decision": "no", "reason": "1"}])
    assert review.sql("SELECT reason FROM decisions WHERE reason NOTNULL ORDER BY run_id") == [("Gulls",), ("Mice",)]
    assert review.screen("status")["full_text"]["outcomes"]["excluded"] == 1


def test_a_first_guess_is_led_right(review):
    run, out = review.project.dcrawl, review.project.out
    assert "the folder comes first" in run("screen", "export", out, "a.csv", expect=2).stderr
    assert "with --by NAME" in review.refusal("include", doi(1))
    assert "-o names a folder" in run("prisma", out, "-o", "flow.svg", expect=2).stderr


def test_a_decision_is_to_be_confirmed_once_its_record_has_quite_another_title(review):
    review.decide("exclude", [1, 2], "Ann")
    review.searches["first"][:2] = [paper(1, title=title_of(9)), paper(2, title=f"{title_of(2)}: a trial")]
    review.project.run()
    [warning] = review.screen()["warnings"]
    assert "got another title after its abstract decision" in warning
    assert review.decide("exclude", [1, 2], "Ann")["added"] == 1
    assert review.screen()["warnings"] == []
