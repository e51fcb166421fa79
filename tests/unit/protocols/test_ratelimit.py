import pytest

from dcrawl.protocols.ratelimit import asked_wait

NOW = 1_800_000_000  # 2027-01-15 08:00:00 UTC


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"retry-after": "7"}, 7),
        (429, {"retry-after": "7, 9"}, 9),
        (503, {"retry-after": "Fri, 15 Jan 2027 08:00:30 GMT"}, 30),
        (503, {"retry-after": "Fri, 15 Jan 2027 07:00:00 GMT"}, 0),
        (429, {"retry-after": "-5"}, None),
        (429, {"retry-after": "inf"}, None),
        (429, {"retry-after": "999999999"}, 30 * 86400),
        (200, {"retry-after": "60", "x-ratelimit-remaining": "12"}, None),
        (200, {"x-ratelimit-remaining": "0.0", "x-ratelimit-reset": "12"}, 12),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 40)}, 40),
        (200, {"ratelimit-remaining": "0", "ratelimit-reset": f"{NOW + 40}000"}, 40),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2027-01-15T08:05:00.000Z"}, 300),
        (200, {"ratelimit": '"second";r=4;t=1, "day";r=0;t=500'}, 500),
        (200, {"ratelimit": "limit=10, remaining=0, reset=8"}, 8),
    ],
)
def test_the_wait_that_headers_ask_for(status, headers, wait):
    assert asked_wait(status, headers, NOW) == wait
