"""The spiders of `kind: post` and of `dcrawl fetch`.

A post's own address is never asked. Its entry redirects to the platform's API, or to an archive's index and on through
the captures, so that `why` shows the whole way.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from dcrawl.crawl.download.meta import CAPTURE
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.run.results import Redirect, Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider, document_of
from dcrawl.enums import AccessMethod, BlockerType, SkipReason, SourceType, UrlOutcome
from dcrawl.extract.files.posts import Post
from dcrawl.extract.page import read_page
from dcrawl.items import LOCAL, NO_DATA, Block, Capture, DataKey, Document, EntryData, Link, Role
from dcrawl.job.sources.post import PostServers, PostSource
from dcrawl.literature.posts import captures
from dcrawl.literature.posts.replies import PostReply, read_reply
from dcrawl.protocols.archives.cdx import IndexPage, Snapshot, moment_of, read_index
from dcrawl.protocols.archives.wayback import Wayback, original_headers
from dcrawl.protocols.media_types import POST_TYPE
from dcrawl.protocols.optouts import opt_outs, robot_directives
from dcrawl.protocols.post_urls import NO_CAPTURE, Platform, PostAddress, is_on_closed_platform, known_post, stated_post
from dcrawl.protocols.robots import AGENT
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.versions import Extraction, Version, document_identity
from dcrawl.store.warc.bodies import Place
from dcrawl.store.warc.writing import WarcRecord


@dataclass(frozen=True)
class _Search:
    """How far the look in an archive has come."""

    spellings: tuple[str, ...]  # whose index is still to be read, the present one first
    captures: tuple[Snapshot, ...] = ()  # likewise, to try
    newest: Snapshot | None = None
    is_held: bool = False  # The folder has one. A later one would differ by its counts, and pass for an edit.
    tried: int = 0


POST = DataKey("post", PostAddress)
_SEARCH = DataKey("search", _Search)
_ACCEPT = {"Accept": "application/json"}


class PostSpider(PageSpider):
    """Makes a document of each post."""

    name = "post"

    def prepare(self) -> None:
        self.rules = self._copy_rules

    @cached_property
    def servers(self) -> PostServers:
        return self.source.servers if isinstance(self.source, PostSource) else PostServers()

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport()}

    def seeds(self) -> Iterator[Link]:
        assert isinstance(self.source, PostSource)
        for given in self.context.inputs():
            for template in self.source.templated:
                typed = self.source.address(template, self.variables(given)) if "{{" in template else template
                try:
                    yield link_for(stated_post(typed))._replace(input=given.label)
                except ValueError:
                    yield link_to(typed, None, typed, Role.LISTED)._replace(
                        skip=SkipReason.INVALID_URL, input=given.label
                    )

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if entry.host == LOCAL:
            return {"url": EmptyTransport.URL}
        if SNAPSHOT in entry.data:
            return {"meta": {CAPTURE: True}}
        return {"headers": _ACCEPT} if POST in entry.data else super().request_options(entry)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        if SNAPSHOT in entry.data:
            return super().hop(entry, location, status)
        link = link_to(location, entry.url, f"{entry.key}>", entry.role)
        return link._replace(skip=SkipReason.OFF_SITE) if is_on_closed_platform(link.url) else link

    async def read_local(self, entry: Entry, content: None) -> Result:
        address = entry.data[POST]
        first = self.api_link(address) if address.platform else self._index_link(_Search(tuple(address.spellings)))
        return Result(Redirect(first._replace(key=f"ask {entry.key}")))

    async def read(self, fetched: Fetched) -> Result:
        data = fetched.entry.data
        if POST not in data:
            return await super().read(fetched)
        if _SEARCH not in data:
            return await self._read_api(fetched, data[POST])
        read = self._read_capture if SNAPSHOT in data else self._read_index
        return await read(fetched, data[POST], data[_SEARCH])

    def api_link(self, address: PostAddress) -> Link:
        url = address.api_url(self.servers.bluesky, self.servers.hackernews)
        return link_to(url, None, url, Role.LISTED)

    async def reply_in(self, fetched: Fetched, address: PostAddress) -> PostReply:
        return await self.context.extract(read_reply, bytes(fetched.body), fetched.status, address, shared=None)

    def stored_post(self, address: PostAddress) -> Post | None:
        """Its current version, if an API gave that."""
        read = Extraction.of(self._version(address.url))
        reply = read and self.context.bodies.reply(Place(read.warc_file, read.warc_offset))
        is_post = reply and reply.head.headers.get("content-type") == POST_TYPE
        return Post.model_validate_json(bytes(reply.body)) if reply and is_post else None

    def _version(self, url: str, archived_at: datetime | None = None) -> Version | None:
        return self.context.history.version(document_identity(self.source.name, url, archived_at))

    async def _read_api(self, fetched: Fetched, address: PostAddress) -> Result:
        if fetched.block and (fetched.block.type is BlockerType.CAPTCHA or not fetched.reply.is_whole):
            return Result()
        reply, entry = await self.reply_in(fetched, address), fetched.entry
        if reply.gone:
            return self._gone(fetched, address, reply.gone)
        if reply.block and reply.block.type is BlockerType.RATE_LIMITED:
            self.context.slow_down(entry.host, replace(fetched.reply, block=reply.block))
            return Result(self.context.retry_or(reply.block, entry))
        if reply.post is None:
            is_bare_404 = fetched.block and fetched.block.type is BlockerType.NOT_FOUND
            doubt = fetched.block and f"{fetched.block.evidence}; the API itself did not say so, so it is no deletion"
            return Result(Block(BlockerType.NOT_FOUND, doubt) if is_bare_404 and doubt else reply.block)
        body, capture = self._convert(fetched, address, reply.post)
        page = await self.context.extract(read_page, body, address.url, {"content-type": POST_TYPE}, shared=self.rules)
        directives = robot_directives(fetched.headers.get("x-robots-tag", ""), AGENT)
        stated = [*reply.opt_outs, *fetched.opt_outs, *opt_outs(directives, fetched.headers)]
        document = document_of(page, address.url, entry.requested_url, capture, stated)
        return Result(page.block, [_from_api(document)] if document else [])

    def _gone(self, fetched: Fetched, address: PostAddress, sign: str) -> Result:
        if (current := self._version(address.url)) is None:
            return Result(Block(BlockerType.NOT_FOUND, f"it is deleted, is not public, or never was ({sign})"))
        if not current.digest:
            return Result(UrlOutcome.UNCHANGED)
        is_by_handle = address.platform is Platform.BLUESKY and "%2F%2Fdid%3A" not in fetched.url
        if is_by_handle:  # Its author may only have taken another handle.
            stored = self.stored_post(address)
            if (lasting := known_post(stored.id or "") if stored else None) is None:
                return Result(Block(BlockerType.NOT_FOUND, f"it is deleted, or its author's handle is new ({sign})"))
            return Result(Redirect(self.api_link(lasting)._replace(key=f"{fetched.entry.key}>")))
        capture = self._convert(fetched, address, Post(platform=str(address.platform)))[1]
        gone = Document(url=address.url, requested_url=fetched.entry.requested_url, capture=capture, deleted=True)
        return Result(UrlOutcome.FETCHED, [_from_api(gone)])

    def _convert(self, fetched: Fetched, address: PostAddress, post: Post) -> tuple[bytes, Capture]:
        """Archive the post under its public address, as a record that refers to the reply."""
        body = post.model_dump_json(exclude_defaults=True).encode()
        masked = fetched.reply.secrets.mask_bytes(body)
        record = WarcRecord("conversion", datetime.now(UTC), POST_TYPE, masked)
        record.headers = {"WARC-Target-URI": address.url, "WARC-Refers-To": fetched.capture.record_id}
        digest = hashlib.sha256(masked).hexdigest()
        return body, Capture(*self.context.archive(record), fetched.capture.fetched_at, digest, masked != body)

    def _index_link(self, search: _Search) -> Link:
        archive = Wayback(self.servers.archive)
        fewer = {} if archive.is_pywb else {"filter": "statuscode:(2..|404|410)", "collapse": "timestamp:8"}
        url = archive.index_url({"url": search.spellings[0], "output": "json", "matchType": "exact", **fewer})
        return link_to(url, None, url, Role.LISTED)._replace(data=NO_DATA.having(_SEARCH, search))

    async def _read_index(self, fetched: Fetched, address: PostAddress, search: _Search) -> Result:
        index: IndexPage | Block = IndexPage()
        if not (fetched.status == 404 and b"No Captures" in fetched.body):
            index = fetched.block or await self.context.extract(read_index, bytes(fetched.body), shared=None)
        if isinstance(index, Block):
            return Result(index)
        own = [each for each in index.snapshots if captures.is_same_post(each.url, address)]
        is_held = search.is_held or any(self._version(each.url, moment_of(each.timestamp)) for each in own)
        chosen, newest = captures.to_try([*search.captures, *own]), captures.newest([search.newest, *own])
        search = _Search(search.spellings[1:], tuple(chosen), newest, is_held)
        if search.spellings:
            return Result(Redirect(self._index_link(search)._replace(key=f"{fetched.entry.key}>")))
        result = Result(UrlOutcome.UNCHANGED) if is_held else self._next_capture(fetched, search, None)
        if newest and newest.status[0] == "4":
            day = f"{newest.timestamp[:4]}-{newest.timestamp[4:6]}-{newest.timestamp[6:8]}"
            result.warn(f"{address.url} may have been deleted: on {day}, the archive got HTTP {newest.status} for it")
        return result

    def _next_capture(self, fetched: Fetched, search: _Search, fault: str | None) -> Result:
        if not search.captures:
            evidence = f"{NO_CAPTURE} of {fetched.entry.data[POST].url}"
            if fault:
                evidence += f" that shows the post; of the {search.tried} that were tried, the last is none, as {fault}"
            return Result(Block(BlockerType.NOT_FOUND, evidence))
        snapshot, archive = search.captures[0], self.servers.archive
        rest = replace(search, captures=search.captures[1:], tried=search.tried + 1)
        data = NO_DATA.having(_SEARCH, rest).having(ARCHIVE, archive).having(SNAPSHOT, snapshot)
        url = Wayback(archive).capture_url(snapshot.url, snapshot.timestamp)
        return Result(Redirect(link_to(url, None, f"{fetched.entry.key}>", Role.LISTED)._replace(data=data)))

    async def _read_capture(self, fetched: Fetched, address: PostAddress, search: _Search) -> Result:
        if fetched.block:
            is_the_archives = not fetched.reply.is_history and fetched.status != 404
            return Result() if is_the_archives else self._next_capture(fetched, search, f"it is HTTP {fetched.status}")
        url, moment = Wayback(fetched.entry.data[ARCHIVE]).memento(fetched.url, fetched.headers)
        rules, headers = replace(self._copy_rules, spot_shells=True, text=True), original_headers(fetched.headers)
        page = await self.context.extract(read_page, fetched.body, url, headers, shared=rules)
        fault = captures.fault_of(page, url, address)
        document = document_of(page, url, address.url, fetched.capture, fetched.opt_outs)
        if fault or document is None:
            return self._next_capture(fetched, search, fault)
        document.archived_at, document.archive_url, document.source_type = moment, fetched.url, SourceType.COMMUNITY
        captures.add_what_its_address_says(document)
        return Result(items=[document])


def link_for(address: PostAddress) -> Link:
    return Link(address.url, key_of(address.url), LOCAL, Role.LISTED, None, EntryData().having(POST, address))


def _from_api(document: Document) -> Document:
    document.access_method, document.source_type = AccessMethod.PUBLIC_API, SourceType.COMMUNITY
    return document
