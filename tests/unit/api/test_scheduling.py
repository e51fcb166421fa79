"""When a schedule is due."""

from datetime import datetime

import pytest

from dcrawl.api.scheduling import timetable


@pytest.mark.parametrize(
    ("when", "now", "due"),
    [
        ("6h", "2026-03-28T01:00:00+01:00", "2026-03-28T06:00:00+01:00"),
        ("6h", "2026-03-28T13:00:00+01:00", "2026-03-28T18:00:00+01:00"),
        ("0 3 * * *", "2026-03-28T03:00:00+01:00", "2026-03-29T03:00:00+02:00"),
        ("30 2 * * *", "2026-10-25T02:31:00+02:00", "2026-10-26T02:30:00+01:00"),
        ("@weekly", "2026-03-28T12:00:00+01:00", "2026-03-29T00:00:00+01:00"),
    ],
)
def test_the_next_run_does_not_drift_catch_up_or_repeat_when_clocks_change(monkeypatch, when, now, due):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    start, now, due = (datetime.fromisoformat(each).timestamp() for each in ("2026-03-28T00:00:00+01:00", now, due))
    assert timetable(when, start)(now) == due
