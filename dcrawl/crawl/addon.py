"""The Scrapy add-on that wires dcrawl's components into a crawler."""

from scrapy.settings import Settings

from dcrawl.crawl import internals

_DOWNLOADER = "scrapy.downloadermiddlewares"
_COMPONENTS: dict[str, dict[str, int | None]] = {
    "DOWNLOADER_MIDDLEWARES": {
        "dcrawl.crawl.middlewares.ConductMiddleware": 550,
        "dcrawl.crawl.middlewares.LazyCookiesMiddleware": 700,
        f"{_DOWNLOADER}.cookies.CookiesMiddleware": None,
        f"{_DOWNLOADER}.downloadtimeout.DownloadTimeoutMiddleware": None,
        f"{_DOWNLOADER}.httpauth.HttpAuthMiddleware": None,
        f"{_DOWNLOADER}.httpcache.HttpCacheMiddleware": None,
        f"{_DOWNLOADER}.httpcompression.HttpCompressionMiddleware": None,
        f"{_DOWNLOADER}.offsite.OffsiteMiddleware": None,
        f"{_DOWNLOADER}.redirect.MetaRefreshMiddleware": None,
        f"{_DOWNLOADER}.redirect.RedirectMiddleware": None,
        f"{_DOWNLOADER}.retry.RetryMiddleware": None,
        f"{_DOWNLOADER}.robotstxt.RobotsTxtMiddleware": None,
    },
    "ITEM_PIPELINES": {
        "dcrawl.pipelines.clean.CleanPipeline": 100,
        "dcrawl.pipelines.dedup.DedupPipeline": 700,
        "dcrawl.pipelines.score.ScorePipeline": 800,
        "dcrawl.pipelines.ledger.LedgerPipeline": 900,
        "dcrawl.pipelines.store.StorePipeline": 1000,
    },
}
_HANDLER = "dcrawl.crawl.handler.WireDownloadHandler"
# No other setting may replace these, or a crawl would silently lose its WARC and its manners.
_ESSENTIAL = {
    "SCHEDULER": "dcrawl.crawl.scheduler.FrontierScheduler",
    "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER, "file": None, "ftp": None, "s3": None, "data": None},
}
_ABOVE_ALL = 100
_DEFAULTS = {
    # Scrapy opens a listening port for each of these.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "CONCURRENT_ITEMS": 1,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 32_000_000,
    "DEFAULT_DROPITEM_LOG_LEVEL": "DEBUG",
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    # No language is asked for, so that a site answers in its own. Every WARC reader can undo these two codings.
    "DEFAULT_REQUEST_HEADERS": {
        "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "Accept-Encoding": "gzip, deflate",
        "Accept-Language": None,
    },
}


class Addon:
    def update_settings(self, settings: Settings) -> None:
        internals.use_bundled_suffix_list()
        settings.setdict(_ESSENTIAL, _ABOVE_ALL)
        for name, value in {**_DEFAULTS, **_COMPONENTS}.items():
            if isinstance(value, dict):
                settings[name].update(value, "addon")
            else:
                settings.set(name, value, "addon")
        if not settings.getbool("REMOTE_CONTROL_ENABLED"):  # Merely loading it costs a tenth of a second.
            settings["EXTENSIONS"].set("scrapy.extensions.remote_control.RemoteControl", None, "addon")
