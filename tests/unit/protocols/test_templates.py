from datetime import UTC, date, datetime

import pytest

from dcrawl.protocols.templates import fill_data, fill_url


@pytest.mark.parametrize(
    ("template", "value", "filled"),
    [
        ("http://h/a/{{value}}?q={{value}}", "x/y?&#é", "http://h/a/x%2Fy%3F%26%23%C3%A9?q=x%2Fy%3F%26%23%C3%A9"),
        ("http://h/a/{{value}}/b", "..", "http://h/a/%252E%252E/b"),
        ("http://{{value}}.h/", "other/#", "http://other%2F%23.h/"),
        ("{{value}}", "http://h/a?b=c d", "http://h/a?b=c d"),
        ("{{value}}", "example.org/a", "https://example.org/a"),
        ("{{value}}", "123456789/42", "123456789/42"),
    ],
)
def test_a_value_is_escaped_for_its_place_in_a_url(template, value, filled):
    assert fill_url(template, {"value": value}) == filled


def test_dates_and_batches_are_written_as_the_template_asks():
    variables = {"values": ["a", "b"], "since": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "start": date(1970, 1, 2)}
    template = ["{{values}}", "id:{{values: OR id:}}", "{{since}} {{since:%Y/%m/%d}} {{start}} {{start:%s}}"]
    assert fill_data(template, variables) == [
        ["a", "b"],
        "id:a OR id:b",
        "2026-01-02T03:04:05Z 2026/01/02 1970-01-02 86400",
    ]
