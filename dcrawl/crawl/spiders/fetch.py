"""The spider of `dcrawl fetch`."""

from collections.abc import Iterator

from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.items import Link, Role
from dcrawl.protocols.scope import Scope


class FetchSpider(PageSpider):
    """Reads its one address. It notes no link, and never asks again for a page that it read before."""

    name = "fetch"
    keeps_routes = True

    def prepare(self) -> None:
        self.scope = Scope(self.source.sites)
        self.rules = self.context.job.page_rules(self.source, self.scope, spot_shells=True)

    def seeds(self) -> Iterator[Link]:
        return self.listed(self.source.url_templates, Role.LISTED, self.context.inputs())
