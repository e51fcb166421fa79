"""Crawlee's ParselCrawler, which stores each page's title and all its text. Usage: URL..."""

import asyncio
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext


async def main(urls: list[str]) -> None:
    connections = 8 * len(urls)
    crawler = ParselCrawler(
        concurrency_settings=ConcurrencySettings(connections, connections, desired_concurrency=connections),
        max_request_retries=0,
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def handle(context: ParselCrawlingContext) -> None:
        page = context.selector
        await context.push_data(
            {
                "url": context.request.url,
                "title": page.css("title::text").get(),
                "text": page.xpath("string(//body)").get(),
            }
        )
        await context.enqueue_links(strategy="same-origin")

    print((await crawler.run(urls)).requests_finished)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
