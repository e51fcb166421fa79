"""`dcrawl probe`: a look at one address, with the manners of any run, in a folder that is then thrown away."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.run import Run
from dcrawl.crawl.runner import collect, stopping_on_signals
from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Unit
from dcrawl.errors import DcrawlError
from dcrawl.extract.probing import Finding, describe_repository, recognise
from dcrawl.items import Block, Item, Link, Role
from dcrawl.job.loading import job_for_urls
from dcrawl.job.sources.api_requests import ACCEPT
from dcrawl.protocols import oai
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.scope import Scope
from dcrawl.store.state.frontier import Entry

_MOST_PAGES = 10  # of each list


def probe(url: str) -> Finding | Block:
    results: list[Finding | Block] = []
    with tempfile.TemporaryDirectory() as folder, stopping_on_signals() as signals:
        source = {"name": "probe", "kind": "api", "url": url}
        job = job_for_urls([url], Path(folder), sources=[source], politeness={"retries": 1, "max_wait": 20}, workers=1)
        run = signals.watch(Run(job, job.sources))
        collect(run, lambda progress: None, type("Probe", (_Probe,), {"results": results}))
        summary = run.close()
    if not results:
        raise DcrawlError(f"{job.secrets.mask(url)} could not be looked at: {summary.reason}")
    return results[0]


class _Probe(JobSpider):
    name = "probe"
    results: list[Finding | Block]
    _scope = Scope(frozenset())
    _has_sitemaps = False

    def seeds(self) -> Iterator[Link]:
        yield self._scope.exact(self.crawl.source.url_templates[0], None, Role.LISTED)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        return {"headers": {"Accept": ACCEPT}}

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        return self._scope.exact(location, entry.url, Role.LISTED)

    def robots_read(self, origin: str, robots: Robots) -> None:
        self._has_sitemaps = bool(robots.sitemaps)

    def blocked(self, entry: Entry, block: Block) -> None:
        self.results.append(block)

    async def read(self, response: Response, unit: Unit) -> list[Item]:
        await (self._read_repository if "verb" in unit.entry.data else self._read_first)(response, unit)
        return []

    async def _read_first(self, response: Response, unit: Unit) -> None:
        found = await self.extract(recognise, response.body, unit.entry.url, unit.headers, shared=None)
        if isinstance(found, Finding) and found.type == "oai":  # Its complaint of a missing verb may have any status.
            unit.links += [self._ask(found, verb, 1) for verb in ("Identify", "ListMetadataFormats", "ListSets")]
        elif unit.verdict:
            return
        elif isinstance(found, Finding) and found.type == "site" and self._has_sitemaps:
            found.source["sitemaps"] = "auto"
        self.results.append(found)

    async def _read_repository(self, response: Response, unit: Unit) -> None:
        finding, asked = self.results[0], unit.entry.data
        assert isinstance(finding, Finding)
        facts, token = await self.extract(describe_repository, response.body, shared=None)
        for name, value in facts.items():
            finding.facts[name] = finding.facts.get(name, []) + value if isinstance(value, list) else value
        if token and asked["page"] < _MOST_PAGES:
            unit.links.append(self._ask(finding, asked["verb"], asked["page"] + 1, token))
        elif token:
            finding.facts["more_sets"] = True

    def _ask(self, finding: Finding, verb: str, page: int, token: str | None = None) -> Link:
        link = self._scope.exact(oai.request_url(finding.source["url"], verb, resumptionToken=token), None, Role.LISTED)
        return link._replace(key=f"{verb} {page}", data={"verb": verb, "page": page})
