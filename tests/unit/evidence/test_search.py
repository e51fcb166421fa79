"""Finding passages, by words and by meaning."""

import sqlite3
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.demo.site import page
from dcrawl.evidence.passages import LENGTH, passages


def index_of(desk):
    [path] = (desk.project.folder.parent / "cache" / "dcrawl").iterdir()
    return path


def test_a_question_finds_its_passage_first_and_the_folder_is_not_written_to(desk):
    before = desk.project.fingerprint()
    best, *_ = desk.json("search", "How many steps does the lighthouse have?")
    assert best["doc_id"] == desk.doc("/notices/lighthouse") and "one hundred and twelve steps" in best["passage"]
    assert best["url"].endswith("/notices/lighthouse")
    assert f"--doc {best['doc_id']}" in desk.call("search", desk.out, "lighthouse", "steps").out
    assert desk.project.fingerprint() == before


def test_records_and_files_are_searched_and_duplicates_are_not(desk):
    assert "Storms in the keepers' logs" in desk.json("search", "storms keepers logs")[0]["passage"]
    assert "high_water.metres: 3.8" in desk.json("search", "2026-09-01")[0]["passage"]
    assert desk.found("breakwater") == ["/bylaws.pdf"]
    assert len(desk.found("bicycle")) == 1  # It is in the plural, on a page and on that page's copy.
    assert len(desk.found("harbour", "--limit", "2")) == 2


@pytest.mark.parametrize(
    ("query", "first"),
    [("duong vao cang da nang", "/vi"), ("ĐƯỜNG", "/vi"), ("su\u031b\u0309a", "/vi"), ("má", "/mas"), ("灯塔", "/zh")],
)
def test_accents_are_optional_and_count_when_typed(desk, query, first):
    assert desk.found(query)[0] == first


def test_nothing_in_a_query_is_syntax(desk):
    for query in ('breakwater"', "title:breakwater", "breakwater NOT", "NEAR(breakwater*", "^breakwater'; --\0\udcff"):
        assert "/bylaws.pdf" in desk.found(query)
    assert desk.found("zeppelin") == []
    assert "needs 1 to 100 words" in desk.call("search", desk.out, '"*"', expect=2).err


def test_the_index_takes_in_only_what_a_later_run_changed(desk, harbour, monkeypatch):
    def indexed():
        with closing(sqlite3.connect(index_of(desk))) as db:
            return dict(db.execute("SELECT id, text FROM passages"))

    assert desk.found("wardens") == ["/notices/terns"]
    before = indexed()
    monkeypatch.setitem(harbour[0].site, "/notices/terns", page("Terns", "<p>A zeppelin scared the colony away.</p>"))
    desk.claim("/notices/terns", "Forty-one chicks flew", "--question", "works")
    desk.call("run", desk.project.file, "--source", "s0")
    assert (desk.found("zeppelin"), desk.found("wardens")) == (["/notices/terns"], [])
    assert len(before.items() - indexed().items()) == len(indexed().items() - before.items()) == 1
    # The claim is about the version that it quotes, and the gate notices that the page has moved on.
    assert desk.json("verify")["checked"]["quotes"] == 1
    assert desk.json("gate", expect=1)["checks"]["readiness"] == {
        "score": 1,
        "reason": "no longer in the source's latest version: [1]",
    }


def test_a_damaged_index_is_built_again_and_a_redaction_removes_it(desk, harbour):
    desk.found("wardens")
    index = index_of(desk)
    index.write_bytes(b"not a database" * 100)
    assert desk.found("wardens") == ["/notices/terns"] and b"wardens" in index.read_bytes()
    desk.call("redact", desk.out, f"{harbour[0].origin}/notices/terns", "--reason", "asked")
    assert not index.exists() and desk.found("wardens") == []


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "港", "x" * 700]), max_size=300).map("".join))
def test_passages_are_unaltered_pieces_that_leave_nothing_out(text):
    pieces = list(passages(text))
    assert all(piece in text and len(piece) <= LENGTH for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_without_the_extra_the_error_says_what_to_install(desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "'.[semantic]'" in desk.call("search", desk.out, "boats", "--semantic", expect=2).err
