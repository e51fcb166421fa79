"""`dcrawl ledger`, on a collection's ledger and on those of other tools."""

import json

from dcrawl.tables import SCORE_AXES


def test_a_collections_own_ledger_gets_the_same_scores_and_signature(desk, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", "a key")
    desk.claim("/pilot", "the ferry runs")
    file = desk.out / "ledger.csv"
    assert "matches its signature" in desk.call("ledger", "verify", file).out
    scored = {row["claim_id"]: row for row in json.loads(desk.call("ledger", "score", file, "--json").out)["scores"]}
    for row in desk.project.rows("ledger"):
        assert scored[row["claim_id"]]["band"] == row["confidence"]
        assert all(row[f"score_{axis}"] in (None, scored[row["claim_id"]][axis]) for axis in SCORE_AXES)
