"""What the workspace's screening screens are sent, and what they keep."""

import json
import re
from unittest import mock

import pytest
from support.reviews import Review, doi, paper
from support.workspace import client_of

KEY = "a key for this test"


@pytest.fixture
def review(project, serve, monkeypatch):
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    twins = [
        paper(3, doi=None, title="Nesting of little terns on shingle", year=year, id=year) for year in (2001, 2002)
    ]
    review = Review(project, serve, first=[1, 2, *twins])
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    review.client, review.journal = client_of(project.folder), project.out / "state" / "decisions.log"
    return review


def send(review, *decisions, **more):
    return review.client.submit("/screening/decisions", c="out", decisions=json.dumps(decisions), **more)


def test_saved_decisions_count_once_whatever_is_cut_short_and_a_strangers_is_never_signed(review):
    review.decide("exclude", [1, 2], "Bob", "--reason", "Bob's own reason")
    assert "Bob" not in review.client.get("/screening?c=out&by=Ann").text
    cards = review.client.get("/screening/works?c=out&by=Ann").json()["works"]
    common = {"stage": "abstract", "by": "Ann", "decision": "include"}
    said = [{"work": card["id"], "members": card["members"], "token": card["id"], **common} for card in cards]
    for bad in ({"members": []}, {"members": "m1"}, {"decision": "maybe"}, {"by": " "}, {"token": 1}, {"reason": 5}):
        assert send(review, said[0], said[1] | bad).status_code == 400
    send(review, said[0])
    review.journal.write_bytes(review.journal.read_bytes() + b'0a1b {"stage": "abs')  # as after a kill
    assert send(review, *said[:2]).json()["unsealed"] == 2
    assert "2 decisions from the workspace" in review.screen()["warnings"][-1]
    assert "2 screening decisions that wait" in review.project.ask("verify")["not_checked"][-1]
    assert "lack 2 screening" in review.project.dcrawl("sql", review.project.out, "FROM decisions").stderr
    review.project.dcrawl("compact", review.project.out)
    (review.project.out / "state" / "state.sqlite").unlink()
    review.project.dcrawl("recover", review.project.file)
    with mock.patch("os.truncate"):  # as if it were killed between the seal and the emptying
        assert send(review, seal="1").json()["seal_fault"] is None
    signed = review.journal.read_bytes()
    assert review.screen("seal") == {"sealed": 0}
    review.journal.write_bytes(signed.replace(b'"token": "w', b'"token": "x'))
    refusal = review.project.dcrawl("screen", review.project.out, "include", doi(1), "--by", "Cy", expect=1).stderr
    assert "line 1" in refusal and "not signed with this key" in refusal
    assert review.sql("SELECT reviewer, via FROM decisions WHERE decision = 'include'") == [("Ann", "workspace")] * 2
    assert review.project.verify()


def test_a_doubtful_pair_is_decided_and_the_works_are_grouped_again(review):
    [pair] = re.findall(r'name="pair" value="(.*?)"', review.client.get("/screening/pairs?c=out").text)
    assert "No pair was marked" in review.client.submit("/screening/pairs", c="out", pair=pair).text
    assert "No doubtful pairs" in review.client.submit("/screening/pairs", c="out", pair=pair, **{pair: "same"}).text
    assert review.client.get("/screening/works?c=out&by=Ann").json()["total"] == 3


def test_the_protocol_is_set_before_screening(review):
    assert "whole number" in review.client.submit("/screening/protocol", c="out", reviewers="two").text
    review.client.submit("/screening/protocol", c="out", reviewers="2", reasons="Mice\r\n\r\nGulls\r\n")
    protocol = review.screen("protocol")
    assert (protocol["reviewers"], protocol["reasons"]) == (2, ["Mice", "Gulls"])
