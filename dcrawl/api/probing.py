"""A look at one address, with the manners of any run, in a folder that is then thrown away."""

from dcrawl.crawl.probing import probe
from dcrawl.extract.probing import Finding
from dcrawl.items import Block


def look_at(url: str) -> Finding | Block:
    return probe(url)
