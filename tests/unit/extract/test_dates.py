from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.extract.dates import read_date


@pytest.mark.parametrize(
    ("text", "locale", "day", "time"),
    [
        ("2024-03-05T23:30:00-05:00", None, "2024-03-05", "2024-03-06T04:30"),
        ("2016/6/29 15:07:41", None, "2016-06-29", "2016-06-29T15:07:41"),
        ("2024-05-08 08:53:11 PM", None, "2024-05-08", "2024-05-08T20:53:11"),
        ("Tue, 05 Mar 24 10:00:00 EST", None, "2024-03-05", "2024-03-05T15:00"),
        ("March 5, 2024 10:00 GMT+2", None, "2024-03-05", "2024-03-05T08:00"),
        ("25/03/2024", None, "2024-03-25", "2024-03-25T00:00"),
        ("01/02/2024", "en_US", "2024-01-02", "2024-01-02T00:00"),
        ("01.02.2024", "de", "2024-02-01", "2024-02-01T00:00"),
        ("Dienstag, 5. März 2024", "de", "2024-03-05", "2024-03-05T00:00"),
        ("5 de marzo de 2024", "es", "2024-03-05", "2024-03-05T00:00"),
        ("2024年3月5日", "ja", "2024-03-05", "2024-03-05T00:00"),
        ("March 2024", None, "2024-03", None),
        ("1999", None, "1999", None),
    ],
)
def test_a_date_is_read_as_exactly_as_it_was_written(text, locale, day, time):
    assert read_date(text, locale) == (time and datetime.fromisoformat(time).replace(tzinfo=UTC), day)


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "01/02/03", "March 5", "yesterday", "2024-02-30", "0001-01-01T00:00:00Z", "5 May 2024 10:00 IST"],
)
def test_a_date_that_is_not_certain_is_none(text):
    assert read_date(text) is None


@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_a_time_is_read_back_from_each_usual_form(moment):
    moment = moment.replace(microsecond=0)
    for form in ("%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y %H:%M:%S"):
        assert read_date(moment.strftime(form)).time == moment
    assert read_date(f"{moment:%Y-%m-%d}") == (moment.replace(hour=0, minute=0, second=0), f"{moment:%Y-%m-%d}")
