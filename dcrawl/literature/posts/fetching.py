"""The spider of `dcrawl fetch`."""

from collections.abc import Iterator
from dataclasses import replace

from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.enums import UrlOutcome
from dcrawl.items import DataKey, Link, Role
from dcrawl.literature.posts.spider import POST, PostSpider, link_for
from dcrawl.protocols.post_urls import PostAddress, known_post
from dcrawl.protocols.scope import Scope
from dcrawl.store.state.frontier import Entry

_GUESS = DataKey("guess", bool)  # It asks only whether the site has the API that its address suggests.
_AS_POST = "as_post"  # in the source's state: the last pass whose address was taken for a post


class FetchSpider(PostSpider):
    """Reads its one address, as a post if it is one. It notes no link, and never asks again for an earlier page."""

    name = "fetch"
    keeps_routes = True
    address: str  # as it was typed; the caller's subclass gives it, and the `servers`

    def prepare(self) -> None:
        self.scope = Scope(self.source.sites)
        self.rules = self.context.job.page_rules(self.source, self.scope, spot_shells=True)

    def seeds(self) -> Iterator[Link]:
        if (post := known_post(self.address)) is None:
            yield from self._page()
        elif not self._is_guess(post):
            yield link_for(post)
        else:
            data = replace(link_for(post).data.having(_GUESS, True), is_optional=True)
            yield self.api_link(post)._replace(data=data)

    def last_links(self) -> Iterator[Link]:
        post = known_post(self.address)
        if post and self._is_guess(post) and self.context.history.value(_AS_POST) != self.context.this_pass.number:
            yield from self._page()

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        """A short link may lead to a post."""
        if POST in entry.data:
            return super().hop(entry, location, status)
        link = PageSpider.hop(self, entry, location, status)
        return link_for(post) if (post := known_post(link.url)) and post.is_certain else link

    async def read(self, fetched: Fetched) -> Result:
        if _GUESS not in fetched.entry.data:
            return await super().read(fetched)
        post, result = fetched.entry.data[POST], Result(UrlOutcome.FETCHED, is_silent=True, is_index=True)
        return result if (await self.reply_in(fetched, post)).is_foreign else replace(result, links=[link_for(post)])

    async def read_local(self, entry: Entry, content: None) -> Result:
        return replace(await super().read_local(entry, content), values={_AS_POST: self.context.this_pass.number})

    def _is_guess(self, post: PostAddress) -> bool:
        return not (post.is_certain or self.stored_post(post) or self.context.history.is_redacted(post.url))

    def _page(self) -> Iterator[Link]:
        return self.listed(self.source.url_templates, Role.LISTED, self.context.inputs())


class GuessSpider(FetchSpider):
    """For `dcrawl probe`: asks only whether the site has the API that its address suggests."""

    confirmed: list[PostAddress]  # gets the post if so

    def last_links(self) -> Iterator[Link]:
        return iter(())

    async def read(self, fetched: Fetched) -> Result:
        result = await super().read(fetched)
        self.confirmed.extend(link.data[POST] for link in result.links)
        return replace(result, links=[])
