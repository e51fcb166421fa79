"""The Scrapy settings that put dcrawl's components in place, for a job's spider or for any project's."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, Settings

from dcrawl.crawl import internals
from dcrawl.crawl.addon.playwright.options import check_settings, is_playwrights
from dcrawl.crawl.item_path import PIPELINES
from dcrawl.errors import UsageError
from dcrawl.job.addon import addon_job
from dcrawl.job.model import Job
from dcrawl.version import VERSION

logger = logging.getLogger("dcrawl")
_DOWNLOADER = "scrapy.downloadermiddlewares"
_CONDUCT = "dcrawl.crawl.download.middlewares.ConductMiddleware"
_HANDLER = "dcrawl.crawl.download.handler.DownloadHandler"
_SCHEDULER = "dcrawl.crawl.scheduling.scheduler.FrontierScheduler"
_ITEM_PATH = "dcrawl.crawl.item_path"
_ABOVE_ALL = 100
# No other setting may replace these, or a crawl would silently lose its WARC and its manners.
_ESSENTIAL = {
    "SCHEDULER": _SCHEDULER,
    "HTTPCACHE_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
    "RETRY_ENABLED": False,
    "JOBDIR": None,
}
_SCRAPYS_SCHEMES = ("file", "ftp", "s3", "data")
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
        "dcrawl.crawl.download.cookie_jar.LazyCookiesMiddleware": 700,
        "dcrawl.crawl.download.source_headers.SourceHeadersMiddleware": 710,
    },
    "ITEM_PIPELINES": PIPELINES,
    "SPIDER_MIDDLEWARES": {f"{_ITEM_PATH}.ItemPathMiddleware": -10_000},
    "EXTENSIONS": {f"{_ITEM_PATH}.StatsWithoutItems": 0},
    "CONCURRENT_ITEMS": 1,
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
    "EXTENSIONS": "corestats memdebug spiderstate throttle",
}
_IDLE_EXTENSIONS_WITHOUT = {"REMOTE_CONTROL_ENABLED": "remote_control", "TELNETCONSOLE_ENABLED": "telnet"}
_FOR_PROJECTS = {
    "DOWNLOADER_MIDDLEWARES": {
        # It names a request's cookie jar before that is read, and gets the response once redirects are done.
        "dcrawl.crawl.addon.playwright.middleware.PlaywrightMiddleware": 570,
        _CONDUCT: 950,
    },
    "SPIDER_MIDDLEWARES": {"dcrawl.crawl.addon.adapter.YieldedRequestsMiddleware": 10_000},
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


def is_only_looking(spider: Spider) -> bool:
    """`scrapy fetch`, `view`, `parse`, `check` and `bench` bring their own `start`; `shell` has no spider yet."""
    return getattr(spider.start, "__module__", "").startswith("scrapy.commands.")


def set_for_job(settings: Settings) -> None:
    _update(settings, _FOR_ALL, "addon")
    _update(settings, _FOR_JOBS, "addon")
    for name, modules in _IDLE_IN_JOBS.items():
        _leave_out(settings, name, modules.split())


def set_for_project(settings: Settings, spider: Spider) -> Job:
    """Returns the job that the project's own settings stand for."""
    _update(settings, _FOR_ALL, "addon")
    internals.use_bundled_suffix_list()
    _refuse_rivals(settings)
    check_settings(settings)
    if not settings["USER_AGENT"] and any(map(is_playwrights, settings["DOWNLOAD_HANDLERS"].values())):
        logger.warning("USER_AGENT = None has no effect under dcrawl.Addon: it does not pass for a browser")
        settings.set("USER_AGENT", _FOR_PROJECTS["USER_AGENT"], _ABOVE_ALL)
    for name, (is_overruled, cause) in _OVERRULED.items():
        if settings.getpriority(name) and is_overruled(settings, name):
            logger.warning("%s has no effect under dcrawl.Addon: %s", name, cause)
    _update(settings, _FOR_PROJECTS, "addon")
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
    settings.setdict({"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": job.politeness.concurrency}, _ABOVE_ALL)
    settings.delete("DOWNLOAD_SLOTS", _ABOVE_ALL)
    return job


def set_essentials(settings: Settings, schemes: Iterable[str]) -> None:
    """Only URLs of these schemes can be downloaded."""
    handlers = dict.fromkeys(_SCRAPYS_SCHEMES) | dict.fromkeys(schemes, _HANDLER)
    _update(settings, {**_ESSENTIAL, "DOWNLOAD_HANDLERS": handlers}, _ABOVE_ALL)
    unused = [module for name, module in _IDLE_EXTENSIONS_WITHOUT.items() if not settings.getbool(name)]
    _leave_out(settings, "EXTENSIONS", unused)


def _refuse_rivals(settings: Settings) -> None:
    handlers = {name: settings["DOWNLOAD_HANDLERS"].get(name) for name in ("http", "https")}
    rivals = {
        "SCHEDULER": settings["SCHEDULER"] if settings.getpriority("SCHEDULER") else None,
        "JOBDIR": settings["JOBDIR"],
        **{f"DOWNLOAD_HANDLERS for {name}": each for name, each in handlers.items() if not is_playwrights(each)},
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
