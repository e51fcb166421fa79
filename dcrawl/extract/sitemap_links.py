"""A sitemap's entries as links."""

from dcrawl.items import Block, EntryData, Link, Role
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.spooling.body import Body


def read_sitemap_links(body: Body, url: str, scope: Scope) -> tuple[list[Link], Block | None]:
    """A sitemap's entries as judged links, and what kept it from being read whole."""
    sitemap = read_sitemap(body)
    entries = []
    for each in sitemap.pages:
        link, lastmod = scope.link(each, url, Role.SITEMAP_ENTRY), sitemap.lastmods.get(each)
        entries.append(link._replace(data=EntryData(lastmod=lastmod)) if link and lastmod else link)
    entries += [scope.link(each, url, Role.SITEMAP) for each in sitemap.sitemaps]
    return list(filter(None, entries)), sitemap.problem
