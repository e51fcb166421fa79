"""`dcrawl ledger`, on a collection's ledger and on those of other tools."""

import json

from dcrawl.tables import SCORE_AXES


def test_a_collections_own_ledger_gets_the_same_scores_and_signature(demo_cli, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", "a key")
    demo_cli.claim("/pilot", "the ferry runs")
    file = demo_cli.out / "ledger.csv"
    assert "matches its signature" in demo_cli.call("ledger", "verify", file).out
    scored = {
        row["claim_id"]: row for row in json.loads(demo_cli.call("ledger", "score", file, "--json").out)["scores"]
    }
    for row in demo_cli.project.rows("ledger"):
        assert scored[row["claim_id"]]["band"] == row["confidence"]
        assert all(row[f"score_{axis}"] in (None, scored[row["claim_id"]][axis]) for axis in SCORE_AXES)
