"""A job's Scrapy settings."""

import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dcrawl.job.model import Job
from dcrawl.protocols.nested import map_text
from dcrawl.version import VERSION

# Raw settings that would do nothing, or would undo a promise, and what to write instead.
_RESERVED = {
    "DOWNLOAD_DELAY": "use politeness.delay",
    "CONCURRENT_REQUESTS": "use politeness.concurrency",
    "CONCURRENT_REQUESTS_PER_DOMAIN": "use politeness.concurrency_per_host",
    "DOWNLOAD_TIMEOUT": "use politeness.timeout",
    "RETRY_TIMES": "use politeness.retries",
    "RETRY_ENABLED": "use politeness.retries",
    "DOWNLOAD_MAXSIZE": "use limits.max_body_bytes",
    "DEPTH_LIMIT": "use the source's max_depth",
    "AUTOTHROTTLE_ENABLED": "it slows down for a struggling host by itself",
    "ROBOTSTXT_OBEY": "robots.txt is always obeyed",
    "DOWNLOAD_VERIFY_CERTIFICATES": "TLS is always verified; name a private authority in SSL_CERT_FILE",
    "HTTPCACHE_ENABLED": "every row must come from a reply in the WARC",
    "DOWNLOAD_HANDLERS": "every row must come from a reply in the WARC",
    "SCHEDULER": "its scheduler is what makes a crawl resumable and polite",
    "JOBDIR": "the output folder holds all that resuming needs",
    "USER_AGENT": "it always says who it is; add your address with `contact`",
}
_ONLY_DATA = ("DEFAULT_REQUEST_HEADERS", "LOG_LEVEL")
_COMPONENT_LISTS = ("ADDONS", "DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")


def reserved_settings(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    return ((name, _RESERVED[name]) for name in names if name in _RESERVED)


def unloadable_components(settings: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each setting's components that cannot be imported, with the cause."""
    for name in _COMPONENT_LISTS:
        components = settings.get(name) or {}
        for path in components if isinstance(components, dict) else [str(components)]:
            try:
                pkgutil.resolve_name(path)
            except Exception as error:  # Importing runs the user's code, which may raise anything.
                yield name, path, f"{type(error).__name__}: {error}"


def code_in(settings: Mapping[str, Any]) -> Iterator[str]:
    """Those that may load code or start a program. Scrapy takes a dotted path in very many, so any text counts."""
    for name, value in settings.items():
        is_plain = value is None or re.fullmatch(r"(?i)-?[\d.]*|true|false", str(value))
        if value and (name in _COMPONENT_LISTS or not is_plain) and name not in _ONLY_DATA:
            yield f"{name}: {', '.join(map(str, value)) if isinstance(value, dict | list) else value}"


def user_agent(job: Job) -> str:
    return f"dcrawl/{VERSION}" + (f" (+{' '.join(job.contact.split())})" if job.contact else "")


def scrapy_settings(job: Job) -> dict[str, Any]:
    return {
        "USER_AGENT": user_agent(job),
        "CONCURRENT_REQUESTS": job.politeness.concurrency,
        **map_text(job.secrets.reveal, job.settings),
    }


def accepts_alerts(settings: Mapping[str, Any]) -> bool:
    """Scrapy's counterpart of `--accept`."""
    return str(settings.get("DCRAWL_ACCEPT") or "").lower() in ("1", "true", "yes")
