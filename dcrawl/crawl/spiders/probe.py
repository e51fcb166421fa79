"""The spider of `dcrawl probe`, which keeps no rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.extract.probing import Finding, api_finding, describe_repository, read_api_page, recognise, record_names
from dcrawl.items import NO_DATA, Block, DataKey, Link, Role
from dcrawl.job.sources.api_requests import ACCEPT
from dcrawl.protocols.body_masking import mask_small_body
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.services import oai
from dcrawl.protocols.services.api_proposal import ApiProposal
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.store.state.frontier import Entry
from dcrawl.store.warc.replies import ArchivedReply

_MOST_PAGES = 10  # of each list


class _Question(NamedTuple):
    verb: str
    page: int


_QUESTION = DataKey("question", _Question)  # to a repository
_TRIAL = DataKey("trial", int)  # its place among those of an API's paging


class ProbeSpider(JobSpider):
    """Finds out what its source's one address is. The first of its `findings` is the answer."""

    name = "probe"
    findings: list[Finding | Block]
    replies: list[ArchivedReply]  # gets the one that the address gave
    _scope = Scope(frozenset())
    _has_sitemaps = False
    _proposal: ApiProposal
    _first_page: set[str]

    def seeds(self) -> Iterator[Link]:
        yield self._scope.exact(self.source.url_templates[0], None, Role.LISTED)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        return {"headers": {"Accept": ACCEPT}}

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        link = self._scope.exact(location, entry.url, Role.LISTED)
        return link._replace(key=f"{entry.key}>") if _TRIAL in entry.data else link

    def links_in_robots(self, origin: str, robots: Robots) -> list[Link]:
        self._has_sitemaps = bool(robots.sitemaps)
        return []

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        self.findings.append(block)
        trial = entry.data.get(_TRIAL)
        return AfterBlock(() if trial is None or block.type in RETRYABLE else self._trial(trial + 1))

    async def read(self, fetched: Fetched) -> Result:
        if (trial := fetched.entry.data.get(_TRIAL)) is not None:
            return Result(links=[] if fetched.block else await self._read_trial(fetched, trial))
        question = fetched.entry.data.get(_QUESTION)
        return Result(links=await (self._read_repository(fetched, question) if question else self._read_first(fetched)))

    async def _read_first(self, fetched: Fetched) -> list[Link]:
        # What is found is only ever shown, so it is read from what the WARC would have.
        body = mask_small_body(fetched.reply.secrets, bytes(fetched.body))
        self.replies.append(ArchivedReply(fetched.url, fetched.headers.get("content-type", ""), body))
        found = await self.context.extract(recognise, body, fetched.url, fetched.headers, shared=None)
        links = []
        if isinstance(found, Finding) and found.type == "oai":  # Its complaint of a missing verb may have any status.
            links = [self._ask(found, _Question(verb, 1)) for verb in ("Identify", "ListMetadataFormats", "ListSets")]
        elif fetched.block:
            return []
        elif isinstance(found, Finding) and found.type == "site" and self._has_sitemaps and "rows" not in found.source:
            found.source["sitemaps"] = "auto"
        elif isinstance(found, Finding) and found.type == "api":
            self._proposal = await self.context.extract(read_api_page, body, fetched.url, fetched.headers, shared=None)
            if links := self._trial(0):
                self._first_page = await self._names_in(fetched) or set()
        self.findings.append(found)
        return links

    async def _read_trial(self, fetched: Fetched, number: int) -> list[Link]:
        """A way to page is right if it gives other records, or none where nothing said that there are more."""
        names, proposal = await self._names_in(fetched), self._proposal
        trial = proposal.trials[number]
        is_end = names == set() and not (proposal.has_more or trial.is_earlier)
        if not (is_end or (names and len(names & self._first_page) <= len(names) // 5)):
            return self._trial(number + 1)
        self.findings[0] = api_finding(proposal, trial)
        return []

    async def _names_in(self, fetched: Fetched) -> set[str] | None:
        keys = self._proposal.keys
        return await self.context.extract(record_names, bytes(fetched.body), fetched.url, fetched.headers, shared=keys)

    def _trial(self, number: int) -> list[Link]:
        links = (self._scope.exact(trial.url, None, Role.LISTED) for trial in self._proposal.trials[number:][:1])
        return [link._replace(key=f"trial {number}", data=NO_DATA.having(_TRIAL, number)) for link in links]

    async def _read_repository(self, fetched: Fetched, question: _Question) -> list[Link]:
        finding, body = self.findings[0], mask_small_body(fetched.reply.secrets, bytes(fetched.body))
        assert isinstance(finding, Finding)
        facts, token = await self.context.extract(describe_repository, body, shared=None)
        for name, value in facts.items():
            finding.facts[name] = finding.facts.get(name, []) + value if isinstance(value, list) else value
        if token and question.page < _MOST_PAGES:
            return [self._ask(finding, question._replace(page=question.page + 1), token)]
        if token:
            finding.facts["more_sets"] = True
        return []

    def _ask(self, finding: Finding, question: _Question, token: str | None = None) -> Link:
        url = oai.request_url(finding.source["url"], question.verb, resumptionToken=token)
        link = self._scope.exact(url, None, Role.LISTED)
        return link._replace(key=f"{question.verb} {question.page}", data=NO_DATA.having(_QUESTION, question))
