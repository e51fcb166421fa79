"""The Scrapy add-on that wires dcrawl's components into a crawler: a job's, or any project's."""

import logging
from collections.abc import Callable
from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, Settings

from dcrawl.crawl import internals
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.direct import PIPELINES
from dcrawl.errors import UsageError
from dcrawl.version import VERSION

logger = logging.getLogger("dcrawl")

_DOWNLOADER = "scrapy.downloadermiddlewares"
_CONDUCT = "dcrawl.crawl.middlewares.ConductMiddleware"
_HANDLER = "dcrawl.crawl.handler.WireDownloadHandler"
_SCHEDULER = "dcrawl.crawl.scheduler.FrontierScheduler"
_ABOVE_ALL = 100
# No other setting may replace these, or a crawl would silently lose its WARC and its manners.
_ESSENTIAL = {
    "SCHEDULER": _SCHEDULER,
    "HTTPCACHE_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
    "RETRY_ENABLED": False,
    "JOBDIR": None,
}
_HANDLERS = {"http": _HANDLER, "https": _HANDLER, "file": None, "ftp": None, "s3": None, "data": None}
_FOR_ALL = {
    # Scrapy opens a listening port for each of these.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    # The handler has decoded the body. Every WARC reader can undo these two codings.
    "DOWNLOADER_MIDDLEWARES": {f"{_DOWNLOADER}.httpcompression.HttpCompressionMiddleware": None},
    "DEFAULT_REQUEST_HEADERS": {"Accept-Encoding": "gzip, deflate"},
}
_FOR_JOBS = {
    "DOWNLOADER_MIDDLEWARES": {
        _CONDUCT: 550,
        "dcrawl.crawl.middlewares.LazyCookiesMiddleware": 700,
    },
    "ITEM_PIPELINES": PIPELINES,
    "CONCURRENT_ITEMS": 1,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 32_000_000,
    "DEFAULT_DROPITEM_LOG_LEVEL": "DEBUG",
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    # No language is asked for, so that a site answers in its own.
    "DEFAULT_REQUEST_HEADERS": {
        "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "Accept-Language": None,
    },
}
# Scrapy's components that a job does without, by module. The spider middlewares work on requests that a spider yields,
# and a job's spider gives its links to the frontier in one batch instead.
_IDLE_IN_JOBS = {
    "DOWNLOADER_MIDDLEWARES": "cookies downloadtimeout httpauth httpcache offsite redirect retry robotstxt stats",
    "SPIDER_MIDDLEWARES": "depth httperror metacopy referer start urllength",
    "EXTENSIONS": "memdebug spiderstate throttle",
}
_IDLE_EXTENSIONS_WITHOUT = {"REMOTE_CONTROL_ENABLED": "remote_control", "TELNETCONSOLE_ENABLED": "telnet"}
_FOR_GUESTS = {
    "DOWNLOADER_MIDDLEWARES": {_CONDUCT: 950},
    "SPIDER_MIDDLEWARES": {"dcrawl.crawl.guest.YieldedRequestsMiddleware": 10_000},
    "USER_AGENT": f"dcrawl/{VERSION}",
}
# Scrapy still honours these, but reads them only after the add-ons have run.
_SPIDER_ATTRIBUTES = {
    "download_delay": "DOWNLOAD_DELAY",
    "download_timeout": "DOWNLOAD_TIMEOUT",
    "max_concurrent_requests": "CONCURRENT_REQUESTS_PER_DOMAIN",
    "user_agent": "USER_AGENT",
}
_OVERRULED: dict[str, tuple[Callable[[Settings, str], object], str]] = {
    "ROBOTSTXT_OBEY": (lambda settings, name: not settings.getbool(name), "robots.txt is always obeyed"),
    "HTTPCACHE_ENABLED": (Settings.getbool, "every row must come from a reply in the WARC"),
    "DUPEFILTER_CLASS": (Settings.get, "its queue drops repeated requests, unless they have dont_filter"),
    "RETRY_HTTP_CODES": (Settings.get, "it retries 408, 429, 5xx and network failures"),
}


class Addon:
    """With `ADDONS = {"dcrawl.Addon": 0}` and `DCRAWL_OUTPUT`, a project's spiders get dcrawl's promises."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        spider = self._crawler.spider
        if spider is None or _is_only_looking(spider):
            return
        _update(settings, _FOR_ALL, "addon")
        if isinstance(spider, Collector):
            _update(settings, _FOR_JOBS, "addon")
            for name, modules in _IDLE_IN_JOBS.items():
                _leave_out(settings, name, modules.split())
        else:
            internals.use_bundled_suffix_list()
            self._take_guest(spider, settings)
        _update(settings, {**_ESSENTIAL, "DOWNLOAD_HANDLERS": _HANDLERS}, _ABOVE_ALL)
        unused = [module for name, module in _IDLE_EXTENSIONS_WITHOUT.items() if not settings.getbool(name)]
        _leave_out(settings, "EXTENSIONS", unused)

    def _take_guest(self, spider: Spider, settings: Settings) -> None:
        from dcrawl.crawl.guest import Guest
        from dcrawl.job.addon import addon_job

        _refuse_rivals(settings)
        for name, (is_overruled, cause) in _OVERRULED.items():
            if settings.getpriority(name) and is_overruled(settings, name):
                logger.warning("%s has no effect under dcrawl.Addon: %s", name, cause)
        _update(settings, _FOR_GUESTS, "addon")
        values = {**settings, "DOWNLOAD_SLOTS": settings.getdict("DOWNLOAD_SLOTS")}
        for attribute, name in _SPIDER_ATTRIBUTES.items():
            if hasattr(spider, attribute) and (settings.getpriority(name) or 0) < SETTINGS_PRIORITIES["spider"]:
                values[name] = getattr(spider, attribute)
        job = addon_job(
            spider.name,
            values,
            retries=settings.getbool("RETRY_ENABLED"),
            allow_private=settings.getbool("DCRAWL_ALLOW_PRIVATE"),
        )
        # The scheduler now keeps these as floors. Kept twice, they would hold download slots.
        concurrency = job.politeness.concurrency
        settings.setdict({"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": concurrency}, _ABOVE_ALL)
        settings.delete("DOWNLOAD_SLOTS", _ABOVE_ALL)
        try:
            Guest(self._crawler, job)
        except UsageError as error:
            if not str(error).startswith(job.origin):
                raise
            raise UsageError(  # The advice for a job file does not fit a project.
                f'{job.folder} already has rows of a "{job.name}" that differs from this spider in its DCRAWL_KEY or '
                "otherwise; put the key back, or use another DCRAWL_OUTPUT"
            ) from None


def _is_only_looking(spider: Spider) -> bool:
    """`scrapy fetch`, `view`, `parse`, `check` and `bench` bring their own `start`; `shell` has no spider yet."""
    return getattr(spider.start, "__module__", "").startswith("scrapy.commands.")


def _refuse_rivals(settings: Settings) -> None:
    rivals = {
        "SCHEDULER": settings["SCHEDULER"] if settings.getpriority("SCHEDULER") else None,
        "JOBDIR": settings["JOBDIR"],
        **{f"DOWNLOAD_HANDLERS for {name}": settings["DOWNLOAD_HANDLERS"].get(name) for name in ("http", "https")},
    }
    if rival := next((setting for setting, value in rivals.items() if value), None):
        raise UsageError(f"dcrawl.Addon schedules, fetches and resumes by itself; remove the setting {rival}")
    if "asyncio" not in str(settings["TWISTED_REACTOR"]) and settings.getbool("TWISTED_REACTOR_ENABLED", True):
        raise UsageError("dcrawl.Addon needs Scrapy's default, asyncio reactor; remove the setting TWISTED_REACTOR")


def _update(settings: Settings, values: dict[str, Any], priority: int | str) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            settings[name].update(value, priority)
        else:
            settings.set(name, value, priority)


def _leave_out(settings: Settings, name: str, modules: list[str]) -> None:
    """A component that is set to None is still imported, and some take a tenth of a second."""
    defaults = settings[f"{name}_BASE"]
    for path in [path for path in defaults if str(path).startswith("scrapy.") and path.split(".")[-2] in modules]:
        del defaults[path]
