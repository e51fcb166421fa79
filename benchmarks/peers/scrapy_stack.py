"""What a careful user would assemble: Scrapy, LinkExtractor, warcio, trafilatura and pyarrow.

Usage: trafilatura|dcrawl URL...  The first argument names the extractor of main text.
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

    def __init__(self, urls: list[str], text_by: str, warc: WARCWriter, rows: list[dict[str, Any]]) -> None:
        super().__init__(start_urls=urls)
        self.warc, self.rows, self.text_of = warc, rows, extractor(text_by)
        self.links = LinkExtractor(allow_domains=[urlsplit(url).netloc for url in urls])

    def parse(self, response: Response) -> Iterator[scrapy.Request]:
        head = StatusAndHeaders(f"{response.status} OK", list(response.headers.to_unicode_dict().items()), "HTTP/1.1")
        body = io.BytesIO(response.body)
        self.warc.write_record(self.warc.create_warc_record(response.url, "response", body, http_headers=head))
        if isinstance(response, HtmlResponse):
            self.rows.append({"url": response.url, "text": self.text_of(response.text)})
            yield from (scrapy.Request(link.url) for link in self.links.extract_links(response))


if __name__ == "__main__":
    rows: list[dict[str, Any]] = []
    quiet = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    process = AsyncCrawlerProcess({**quiet, "DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 8})
    with Path("site.warc.gz").open("wb") as file:
        process.crawl(Stack, urls=sys.argv[2:], text_by=sys.argv[1], warc=WARCWriter(file), rows=rows)
        process.start()
    pq.write_table(pa.Table.from_pylist(rows), "site.parquet", compression="zstd")
    print(len(rows))
