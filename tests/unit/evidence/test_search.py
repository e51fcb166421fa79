"""Finding passages, by words and by meaning."""

import sqlite3
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.demo.site import page
from dcrawl.evidence.search.cache import index_path
from dcrawl.evidence.search.passages import LENGTH, passages
from dcrawl.store.folder import Folder


def index_of(demo_cli):
    return index_path(Folder(demo_cli.out), "current")


def test_a_question_finds_its_passage_first_and_the_folder_is_not_written_to(demo_cli):
    before = demo_cli.project.fingerprint()
    best, *_ = demo_cli.json("search", "How many steps does the lighthouse have?")
    assert best["doc_id"] == demo_cli.doc("/notices/lighthouse") and "one hundred and twelve steps" in best["passage"]
    assert best["url"].endswith("/notices/lighthouse")
    assert f"--doc {best['doc_id']}" in demo_cli.call("search", demo_cli.out, "lighthouse", "steps").out
    assert demo_cli.project.fingerprint() == before


def test_records_and_files_are_searched_and_duplicates_are_not(demo_cli):
    assert "Storms in the keepers' logs" in demo_cli.json("search", "storms keepers logs")[0]["passage"]
    assert "high_water.metres: 3.8" in demo_cli.json("search", "2026-09-01")[0]["passage"]
    assert demo_cli.found("breakwater") == ["/bylaws.pdf"]
    assert len(demo_cli.found("bicycle")) == 1  # It is in the plural, on a page and on that page's copy.
    assert len(demo_cli.found("harbour", "--limit", "2")) == 2


@pytest.mark.parametrize(
    ("query", "first"),
    [("duong vao cang da nang", "/vi"), ("ĐƯỜNG", "/vi"), ("su\u031b\u0309a", "/vi"), ("má", "/mas"), ("灯塔", "/zh")],
)
def test_accents_are_optional_and_count_when_typed(demo_cli, query, first):
    assert demo_cli.found(query)[0] == first


def test_nothing_in_a_query_is_syntax(demo_cli):
    for query in ('breakwater"', "title:breakwater", "breakwater NOT", "NEAR(breakwater*", "^breakwater'; --\0\udcff"):
        assert "/bylaws.pdf" in demo_cli.found(query)
    assert demo_cli.found("zeppelin") == []
    assert "needs 1 to 100 words" in demo_cli.call("search", demo_cli.out, '"*"', expect=2).err


def test_the_index_takes_in_only_what_a_later_run_changed(demo_cli, demo_site, monkeypatch):
    def indexed():
        with closing(sqlite3.connect(index_of(demo_cli))) as db:
            return dict(db.execute("SELECT id, text FROM passages"))

    assert demo_cli.found("wardens") == ["/notices/terns"]
    before = indexed()
    monkeypatch.setitem(demo_site[0].site, "/notices/terns", page("Terns", "<p>A zeppelin scared the colony away.</p>"))
    demo_cli.claim("/notices/terns", "Forty-one chicks flew", "--question", "works")
    demo_cli.call("run", demo_cli.project.file, "--source", "s0")
    assert (demo_cli.found("zeppelin"), demo_cli.found("wardens")) == (["/notices/terns"], [])
    assert len(before.items() - indexed().items()) == len(indexed().items() - before.items()) == 1
    # The claim is about the version that it quotes, and the gate notices that the page has moved on.
    assert demo_cli.json("verify")["checked"]["quotes"] == 1
    assert demo_cli.json("gate", expect=1)["checks"]["readiness"] == {
        "score": 1,
        "reason": "no longer in the source's latest version: [1]",
    }


def test_a_damaged_index_is_built_again_and_a_redaction_removes_it(demo_cli, demo_site):
    demo_cli.found("wardens")
    index = index_of(demo_cli)
    index.write_bytes(b"not a database" * 100)
    assert demo_cli.found("wardens") == ["/notices/terns"] and b"wardens" in index.read_bytes()
    demo_cli.call("redact", demo_cli.out, f"{demo_site[0].origin}/notices/terns", "--reason", "asked")
    assert not index.exists() and demo_cli.found("wardens") == []


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "港", "x" * 700]), max_size=300).map("".join))
def test_passages_are_unaltered_pieces_that_leave_nothing_out(text):
    pieces = list(passages(text))
    assert all(piece in text and len(piece) <= LENGTH for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_without_the_extra_the_error_says_what_to_install(demo_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "'.[semantic]'" in demo_cli.call("search", demo_cli.out, "boats", "--semantic", expect=2).err
