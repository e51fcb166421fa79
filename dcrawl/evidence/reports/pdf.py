"""A report as PDF: its HTML, printed by a Chromium that runs no script and can reach nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.async_api import Error
from scrapy.settings import Settings

from dcrawl.crawl.browser.chromium import VARIABLE, Chromium, NoBrowser
from dcrawl.errors import DcrawlError

_FOOTER = '<div style="width:100%;text-align:center;font-size:8px;color:#666"><span class="pageNumber"></span></div>'


def pdf_of(html: str) -> bytes:
    with ThreadPoolExecutor(1) as thread:  # The caller's own may have an event loop running.
        try:
            return thread.submit(asyncio.run, _print(html)).result()
        except NoBrowser as absence:
            raise DcrawlError(f"no PDF was written, as {absence}; install Chromium, or name it in {VARIABLE}") from None
        except Error as error:
            raise DcrawlError(f"no PDF was written, as Chromium failed: {error.message.splitlines()[0]}") from None


async def _print(html: str) -> bytes:
    chromium = Chromium(Settings())
    try:
        page = await (await chromium.running()).new_page(java_script_enabled=False, offline=True)
        await page.set_content(html)
        return await page.pdf(
            format="A4",
            outline=True,
            tagged=True,
            display_header_footer=True,
            header_template="<span></span>",
            footer_template=_FOOTER,
        )
    finally:
        await chromium.close()
