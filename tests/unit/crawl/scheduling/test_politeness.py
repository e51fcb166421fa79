"""A host's pace."""

from dcrawl.crawl.scheduling.host import Host
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.job.loading import job_for_urls
from dcrawl.protocols.http import Head
from dcrawl.store.state.hosts import Clock


def test_the_wayback_machines_published_limits_hold_whatever_the_job_says():
    host = Host("web.archive.org", job_for_urls(["localhost"], politeness={"delay": 0}), Clock())
    resting_from = host.paused_until
    host.rest_after("https://web.archive.org/web/2020id_/http://example.org/")
    assert host.delay == 0.125 and host.paused_until == resting_from
    host.rest_after("https://web.archive.org/cdx/search/cdx?url=example.org")
    assert host.paused_until > resting_from
    assert host.observe(Head.parse(b"HTTP/1.1 429 Slow\r\n\r\n"), Block(BlockerType.RATE_LIMITED, ""), 0) == 60
