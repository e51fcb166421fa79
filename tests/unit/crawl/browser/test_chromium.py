"""Waiting for the browser."""

import asyncio
import time

import pytest

from dcrawl.crawl.browser.chromium import within


def test_a_pause_of_the_run_does_not_count_as_time_spent_by_a_page():
    async def answer_after_a_pause():
        time.sleep(0.5)
        await asyncio.sleep(0.01)
        return "answer"

    assert asyncio.run(within(0.3, answer_after_a_pause())) == "answer"
    with pytest.raises(TimeoutError):
        asyncio.run(within(0.3, asyncio.Event().wait()))
