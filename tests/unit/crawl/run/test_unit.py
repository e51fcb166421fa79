"""What the results of a unit's steps come to."""

import asyncio

import pytest

from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.results import Result, Retry
from dcrawl.crawl.run.unit import Unit
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.items import Block
from dcrawl.store.state.interface import Reservation

GONE, FAULT = Block(BlockerType.NOT_FOUND, "HTTP 404"), Block(BlockerType.PROCESSING_ERROR, "KeyError")


@pytest.mark.parametrize(
    ("download", "spider", "pipelines", "failure", "verdict"),
    [
        (None, None, None, None, None),
        (GONE, None, None, None, GONE),
        (GONE, UrlOutcome.FETCHED, None, None, UrlOutcome.FETCHED),
        (None, UrlOutcome.FETCHED, SkipReason.OPT_OUT, None, SkipReason.OPT_OUT),
        (GONE, UrlOutcome.FETCHED, SkipReason.OPT_OUT, FAULT, FAULT),
        (None, Retry(), None, FAULT, Retry()),
    ],
)
def test_the_last_step_with_a_verdict_decides_unless_the_work_is_to_be_done_again(
    download, spider, pipelines, failure, verdict
):
    unit = Unit(None, [], Changes(None, asyncio.Lock(), Reservation()))
    unit.record_download(None, download)
    unit.record_result(Result(spider))
    unit.changes.skip = pipelines
    if failure:
        unit.record_failure(failure)
    assert unit.verdict == verdict
