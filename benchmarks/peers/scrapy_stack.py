"""What a careful user would assemble: Scrapy, LinkExtractor, warcio, trafilatura and pyarrow.

Usage: trafilatura|dcrawl URL...|@FILE  The first argument names the extractor of main text.
A file lists the pages of a broad crawl.
"""

import io
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from warcio import StatusAndHeaders, WARCWriter

SITE_CRAWL = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}
# What Scrapy's manual advises for broad crawls, and the manners of a new project.
BROAD_CRAWL = {
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
    "CONCURRENT_REQUESTS": 100,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "REDIRECT_ENABLED": False,
    "DOWNLOAD_DELAY": 1,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "ROBOTSTXT_OBEY": True,
}


def extractor(name: str) -> Callable[[str], str | None]:
    """Loads only the one that is timed."""
    if name == "trafilatura":
        import trafilatura

        return lambda html: trafilatura.extract(html, fast=True, include_comments=False)
    from selectolax.lexbor import LexborHTMLParser

    from dcrawl.extract.main_content.reading import ContentRules, main_content
    from dcrawl.extract.text.code import without_highlighting
    from dcrawl.extract.text.plain import plain_text

    return lambda html: plain_text(main_content(LexborHTMLParser(without_highlighting(html)), ContentRules()).blocks)


class Stack(scrapy.Spider):
    name = "stack"

    def __init__(
        self, urls: list[str], text_by: str, warc: WARCWriter, rows: list[dict[str, Any]], follows: bool
    ) -> None:
        super().__init__(start_urls=urls)
        self.warc, self.rows, self.text_of = warc, rows, extractor(text_by)
        self.follows = follows
        self.links = LinkExtractor(allow_domains=[urlsplit(url).netloc for url in urls] if follows else ())

    def parse(self, response: Response) -> Iterator[scrapy.Request]:
        head = StatusAndHeaders(f"{response.status} OK", list(response.headers.to_unicode_dict().items()), "HTTP/1.1")
        body = io.BytesIO(response.body)
        self.warc.write_record(self.warc.create_warc_record(response.url, "response", body, http_headers=head))
        if isinstance(response, HtmlResponse):
            self.rows.append({"url": response.url, "text": self.text_of(response.text)})
            links = self.links.extract_links(response)
            yield from (scrapy.Request(link.url) for link in links if self.follows)


if __name__ == "__main__":
    rows: list[dict[str, Any]] = []
    quiet = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    is_broad = sys.argv[2].startswith("@")
    urls = Path(sys.argv[2][1:]).read_text().split() if is_broad else sys.argv[2:]
    process = AsyncCrawlerProcess(quiet | (BROAD_CRAWL if is_broad else SITE_CRAWL))
    with Path("site.warc.gz").open("wb") as file:
        process.crawl(Stack, urls=urls, text_by=sys.argv[1], warc=WARCWriter(file), rows=rows, follows=not is_broad)
        process.start()
    pq.write_table(pa.Table.from_pylist(rows), "site.parquet", compression="zstd")
    print(len(rows))
