"""A look at one address, with the manners of any run, in a folder that is then thrown away."""

import tempfile
from pathlib import Path

from dcrawl.api.running import run_job
from dcrawl.crawl.spiders.probe import ProbeSpider
from dcrawl.errors import DcrawlError
from dcrawl.extract.probing import Finding
from dcrawl.items import Block
from dcrawl.job.loading import job_for_urls
from dcrawl.protocols.post_urls import PostAddress, known_post
from dcrawl.store.warc.replies import ArchivedReply


def look_at(url: str) -> tuple[Finding | Block, ArchivedReply | None]:
    if (post := known_post(url)) and (post.is_certain or _has_api(url)):
        return _post_finding(post), ArchivedReply(post.url, "", b"")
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


def _has_api(url: str) -> bool:
    from dcrawl.literature.posts.fetching import GuessSpider

    confirmed: list[PostAddress] = []
    with tempfile.TemporaryDirectory() as folder:
        job = job_for_urls([url], Path(folder), politeness={"retries": 0, "max_wait": 20}, workers=1)
        run_job(job, job.sources, spider=type("Guess", (GuessSpider,), {"address": url, "confirmed": confirmed}))
    return bool(confirmed)


def _post_finding(post: PostAddress) -> Finding:
    way = "its open API" if post.platform else "a web archive, since its live site is never asked"
    facts = {"platform": post.site_name, "through": way, "asked": "nothing" if post.is_certain else "its API"}
    return Finding("post", {"kind": "post", "urls": [post.url]}, facts)
