"""The keys of a `post` source."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from dcrawl.job.sources.base import Source
from dcrawl.job.values import OneOrMore, Section, WebAddress
from dcrawl.masking import TOKEN
from dcrawl.protocols.archives.wayback import HOME
from dcrawl.protocols.post_urls import is_never_asked, stated_post
from dcrawl.protocols.templates import PLACEHOLDER
from dcrawl.protocols.urls import origin_of
from dcrawl.wording import plural


def _post_address(typed: str) -> str:
    if TOKEN.search(typed):
        raise ValueError("has a secret, but a post's address is public")
    return typed.strip() if PLACEHOLDER.search(typed) else stated_post(typed).url


class PostServers(Section):
    """Where posts are asked for, other than on their own servers."""

    bluesky: WebAddress = "https://public.api.bsky.app"
    """Bluesky's API."""
    hackernews: WebAddress = "https://hacker-news.firebaseio.com"
    """Hacker News's API."""
    archive: WebAddress = HOME
    """A Wayback server, for all platforms without an open API; for pywb, the collection's address."""


class PostSource(Source):
    """Single public posts."""

    urls: Annotated[list[Annotated[str, AfterValidator(_post_address)]], OneOrMore] = Field(default_factory=list)
    """The posts' addresses, as you copy them. With `each` and none of these, the inputs are the addresses."""
    servers: PostServers = Field(default_factory=PostServers)
    """Other addresses for the APIs and the archive."""

    @property
    def templated(self) -> list[Any]:
        return self.urls or ["{{value}}"] * bool(self.each)

    @property
    def url_templates(self) -> list[str]:
        """What is asked, which is never a closed platform."""
        return list(self._asked())

    @property
    def reads_pages(self) -> bool:
        return True

    @property
    def columns(self) -> None:
        return None

    def _origins(self, template: str) -> Iterator[str]:
        """An input's own host is asked only if the API is there."""
        return (origin for origin in super()._origins(template) if not is_never_asked(origin))

    def _asked(self) -> Iterator[str]:
        servers = self.servers
        for url in self.templated:
            if PLACEHOLDER.search(url):
                yield from (url, servers.bluesky, servers.hackernews, servers.archive)
            else:
                post = stated_post(url)
                yield origin_of(post.api_url(servers.bluesky, servers.hackernews)) if post.platform else servers.archive

    def _targets(self) -> list[str]:
        ways = Counter(bool(stated_post(url).platform) for url in self.urls if not PLACEHOLDER.search(url))
        return [
            f"{plural(n, 'post')} through {'an open API' if is_open else 'a web archive'}"
            for is_open, n in ways.items()
        ]

    @model_validator(mode="after")
    def _has_posts(self) -> Self:
        if not self.templated:
            raise ValueError("needs `urls`")
        return self
