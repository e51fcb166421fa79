import random

import pytest

from dcrawl.audit.alerts.drift import Drift, FillRate, Usual, drift_in


@pytest.mark.parametrize(
    ("usual", "reading", "drift"),
    [
        (Usual(20, 20), FillRate(0, 20, 20), Drift.CERTAIN),
        (Usual(20, 20), FillRate(9, 20, 11), Drift.CERTAIN),
        (Usual(20, 20), FillRate(10, 20, 10), Drift.NONE),
        (Usual(1000, 1000), FillRate(0, 3, 3), Drift.POSSIBLE),
        (Usual(1000, 1000), FillRate(0, 5, 5), Drift.CERTAIN),
        (Usual(30, 50), FillRate(1, 6, 5), Drift.POSSIBLE),
        (Usual(12, 40), FillRate(0, 40, 12), Drift.CERTAIN),
        (Usual(12, 40), FillRate(1, 40, 11), Drift.NONE),
        (Usual(3, 40), FillRate(0, 40, 3), Drift.POSSIBLE),
        (Usual(90, 100), FillRate(0, 50, 0), Drift.NONE),
        (Usual(0, 100), FillRate(0, 50, 50), Drift.NONE),
        (Usual(), FillRate(), Drift.NONE),
    ],
)
def test_drift_is_a_fall_that_chance_does_not_explain(usual, reading, drift):
    assert drift_in(reading, usual) is drift


@pytest.mark.parametrize("share", [0.05, 0.3, 0.5, 0.7, 0.95])
def test_a_field_that_is_filled_by_chance_does_not_drift_in_a_thousand_runs(share):
    rng, usual = random.Random(7), Usual()
    for _ in range(1000):
        rows = rng.choice([1, 5, 20, 200])
        filled = sum(rng.random() < share for _ in range(rows))
        reading = FillRate(filled, rows, rows - filled)
        assert drift_in(reading, usual) is not Drift.CERTAIN
        usual = usual.after(reading)
