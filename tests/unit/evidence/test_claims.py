"""No quotation enters the ledger unless it is in the archived source."""

import csv
import hashlib
import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.demo_site import CommandLine

from dcrawl.audit.quotes import find_quote
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.store import Store


def test_a_claim_is_a_sealed_run_that_adds_one_ledger_row(demo_cli):
    before = demo_cli.json("status")
    made = demo_cli.claim(
        "/notices/dredging", "three  weeks\nin March", "--question", "WORKS", "--criterion", "1", text="=1+1"
    )
    [row] = demo_cli.claimed
    assert (made["n"], row["claim_id"], row["sub_question"]) == (1, made["claim_id"], "works")
    assert row["evidence"] == "three weeks in March" and made["criterion"] == "a month"
    assert row["source_url"].endswith("/notices/dredging") and row["run_id"] == demo_cli.project.last_run.name
    assert demo_cli.json("verify")["checked"] | {"files": 0, "rows": 0} == {
        "runs": 2,
        "files": 0,
        "rows": 0,
        "quotes": 1,
        "signatures": 0,
    }
    with (demo_cli.out / "ledger.csv").open(newline="") as file:
        assert list(csv.DictReader(file))[-1]["claim"] == "'=1+1"
    assert demo_cli.call("ledger", "validate", demo_cli.out / "ledger.csv")
    # The commands that speak of the last run still mean the last one that collected.
    assert demo_cli.json("status")["sources"] == before["sources"] and demo_cli.json("diff")["counts"]["new"] > 0
    again = demo_cli.claim(
        "/notices/dredging", "three weeks in March", "--question", "works", "--criterion", "A month", text="=1+1"
    )
    assert (again["new"], again["n"], len(demo_cli.claimed)) == (False, 1, 1)


def test_an_invented_quote_is_refused_with_the_nearest_real_passage(demo_cli):
    refusal = demo_cli.claim("/notices/terns", "Ninety pairs of little terns nested on the spit", expect=1)
    assert refusal["nearest"].startswith("Sixty pairs of little terns nested") and "fence" not in refusal["nearest"]
    told = demo_cli.call(
        "claim", demo_cli.out, "x", "--doc", demo_cli.doc("/bylaws.pdf"), "--quote", "Forty-one chicks flew", expect=1
    )
    assert (
        "the quote is not in" in told.err
        and demo_cli.claimed == []
        and len(list((demo_cli.out / "runs").iterdir())) == 1
    )


@pytest.mark.parametrize(
    ("quote", "text", "found"),
    [
        ('it\'s "so" - yes...', "Well, it’s “so” – yes… no", "it’s “so” – yes…"),
        ("“office” — x", 'an "oﬃce" - x', '"oﬃce" - x'),
        ("a\u00a0b\u00adc", "a\n\nbc", "a\n\nbc"),
        ("cafe\u0301", "un café noir", "café"),
        ("灯塔", "港口的灯塔周末", "灯塔"),
        ("legal", "illegal or legal", "legal"),
        ("legal", "illegal", None),
        ("5 knots", "2.5 knots, 15 knots", None),
        ("5 degrees", "at -5 degrees", None),
        ("costs 5", "costs 5,000", None),
        ("they can", "they can’t", None),
        ("now here", "nowhere", None),
        ("102", "10²", None),
        ("cafe", "café", None),
        ("March", "march", None),
        ("a.c", "abc", None),
        ("one ... three", "one two three", None),
        (".", "a.", None),
    ],
)
def test_a_quote_may_differ_only_in_white_space_and_typographic_marks(quote, text, found):
    assert find_quote(quote, text) == found


def test_records_and_duplicates_can_be_quoted_and_claims_can_contradict(demo_cli):
    record = demo_cli.json("search", "2026-09-01")[0]["doc_id"]
    first = demo_cli.json("claim", "High", "--doc", record, "--quote", "high_water.metres: 3.8")
    [duplicate, *_] = (row["doc_id"] for row in demo_cli.project.rows("documents") if row["duplicate_kind"] == "exact")
    second = demo_cli.json(
        "claim", "Low", "--doc", duplicate, "--quote", "Bicycles travel free", "--contradicts", "[1]"
    )
    assert second["contradicts"] == first["claim_id"]
    assert [(row["row_table"], row["contradiction"]) for row in demo_cli.claimed] == [
        ("records/s1", "none"),
        ("documents", "direct"),
    ]
    assert demo_cli.json("verify")["checked"]["quotes"] == 2 and demo_cli.call(
        "ledger", "validate", demo_cli.out / "ledger.csv"
    )


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--doc", "0123abcdef-1"], 'no document or record "0123abcdef-1"'),
        (["--doc", "localhost/nothing"], 'no document for "localhost/nothing"'),
        (["--quote", " "], "the quote must be 1 to 2,000 characters"),
        (["--question", "wroks"], "choose from works, ferry"),
        (["--criterion", "1"], "--criterion needs --question"),
        (["--question", "works", "--criterion", "2"], "choose from 1 (a month)"),
        (["--contradicts", "7"], 'no claim "7"'),
    ],
)
def test_a_bad_argument_is_named_and_adds_nothing(demo_cli, more, message):
    told = demo_cli.call(
        "claim", demo_cli.out, "x", "--doc", demo_cli.doc("/pilot"), "--quote", "ferry", *more, expect=2
    )
    assert message in told.err and demo_cli.claimed == []


def test_verify_rechecks_every_quote_even_under_a_manifest_that_was_made_to_fit(demo_cli):
    made = demo_cli.claim("/notices/terns", "Sixty pairs")
    manifest = json.loads((demo_cli.project.last_run / "manifest.json").read_text())
    entry = next(each for each in manifest["files"] if each["path"].startswith("ledger/"))
    part = demo_cli.out / entry["path"]
    table = pq.read_table(part)
    pq.write_table(
        pa.Table.from_pylist([row | {"evidence": "Ninety pairs"} for row in table.to_pylist()], table.schema), part
    )
    entry |= {"size": part.stat().st_size, "sha256": hashlib.sha256(part.read_bytes()).hexdigest()}
    (demo_cli.project.last_run / "manifest.json").write_text(json.dumps(manifest))
    head, _, tail = (demo_cli.out / "ledger.csv").read_bytes().rpartition(b"Sixty pairs")
    (demo_cli.out / "ledger.csv").write_bytes(head + b"Ninety pairs" + tail)
    assert demo_cli.json("verify", expect=1)["problems"] == [
        f"the claim {made['claim_id']} has a quote that is not in {made['url']}"
    ]
    assert demo_cli.json("gate", expect=1)["claims"] == []


def test_a_signed_folder_takes_claims_only_with_its_key(demo_cli, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", "right")
    demo_cli.claim("/pilot", "ferry")
    assert demo_cli.json("verify")["checked"]["signatures"] == 2
    for key in ("", "wrong"):
        monkeypatch.setenv("DCRAWL_LEDGER_KEY", key)
        told = demo_cli.call("claim", demo_cli.out, "y", "--doc", demo_cli.doc("/pilot"), "--quote", "ferry", expect=2)
        assert "needs the same key" in told.err


def test_a_claim_waits_for_no_run_and_harms_none(demo_cli):
    holder = Store(demo_cli.out)
    try:
        told = demo_cli.call("claim", demo_cli.out, "x", "--doc", demo_cli.doc("/pilot"), "--quote", "ferry", expect=1)
    finally:
        holder.close()
    assert "another run" in told.err and demo_cli.claimed == []


def test_a_redaction_takes_its_claims_and_frees_no_number(demo_cli, demo_site):
    demo_cli.claim("/pilot", "the ferry runs")
    demo_cli.claim("/notices/terns", "wardens watched the colony", text="There were wardens")
    demo_cli.call("redact", demo_cli.out, f"{demo_site[0].origin}/notices/terns", "--reason", "asked")
    assert [path for path in demo_cli.out.rglob("*") if path.is_file() and b"wardens" in path.read_bytes()] == []
    assert demo_cli.claim("/bylaws.pdf", "five knots")["n"] == 3
    assert demo_cli.json("verify")["checked"]["quotes"] == 2


class Died(BaseException):
    pass


def test_a_claim_that_dies_at_any_commit_is_there_once_when_made_again(demo_cli, monkeypatch, capsys):
    commit = Sqlite.commit
    for fatal in itertools.count(1):
        other, commits = CommandLine(demo_cli.project.copy(f"copy{fatal}"), capsys), itertools.count(1)

        def crash_points(db, commits=commits, fatal=fatal, **options):
            commit(db, **options)
            if next(commits) == fatal:
                raise Died

        with monkeypatch.context() as patch:
            patch.setattr(Sqlite, "commit", crash_points)
            try:
                other.claim("/pilot", "the ferry runs")
                break
            except Died:
                pass
        assert other.json("verify")["ok"]
        assert other.claim("/pilot", "the ferry runs")["n"] == 1 and len(other.claimed) == 1
        assert other.json("verify")["not_checked"] == []
    assert fatal > 4
