"""A look at one address, with the manners of any run, in a folder that is then thrown away."""

import tempfile
from pathlib import Path

from dcrawl.api.running import run_job
from dcrawl.crawl.spiders.probe import ProbeSpider
from dcrawl.errors import DcrawlError
from dcrawl.extract.probing import Finding
from dcrawl.items import Block
from dcrawl.job.loading import job_for_urls
from dcrawl.store.warc.replies import ArchivedReply


def look_at(url: str) -> tuple[Finding | Block, ArchivedReply | None]:
    findings: list[Finding | Block] = []
    replies: list[ArchivedReply] = []
    with tempfile.TemporaryDirectory() as folder:
        source = {"name": "probe", "kind": "api", "url": url}
        job = job_for_urls([url], Path(folder), sources=[source], politeness={"retries": 1, "max_wait": 20}, workers=1)
        spider = type("Probe", (ProbeSpider,), {"findings": findings, "replies": replies})
        result = run_job(job, job.sources, spider=spider)
    if not findings:
        raise DcrawlError(f"{job.secrets.mask(url)} could not be looked at: {result.summary.reason}")
    return findings[0], next(iter(replies), None)
