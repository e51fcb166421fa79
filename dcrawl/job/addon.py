"""The job that stands for an ordinary spider under the add-on. It is made from the project's settings."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcrawl.errors import UsageError
from dcrawl.job.job_file import JobFile
from dcrawl.job.model import Job
from dcrawl.job.sources.addon import AddonSource
from dcrawl.masking import Secrets

_SETTING_OF = {
    "delay": "DOWNLOAD_DELAY",
    "concurrency": "CONCURRENT_REQUESTS",
    "concurrency_per_host": "CONCURRENT_REQUESTS_PER_DOMAIN",
    "timeout": "DOWNLOAD_TIMEOUT",
    "retries": "RETRY_TIMES",
}
_PER_ADDRESS = "DCRAWL_CONCURRENCY_PER_ADDRESS"
_OTHER_SETTINGS = {
    "concurrency_per_address": _PER_ADDRESS,
    "key": "DCRAWL_KEY",
    "output": "DCRAWL_OUTPUT",
    "max_body_bytes": "DOWNLOAD_MAXSIZE",
}


def addon_job(spider_name: str, settings: Mapping[str, Any], *, retries: bool, allow_private: bool) -> Job:
    if not settings.get("DCRAWL_OUTPUT"):
        raise UsageError('dcrawl.Addon needs the setting DCRAWL_OUTPUT, such as "out/shop"')
    name = re.sub(r"^\W+|[^\w.-]", "_", spider_name)[:64]
    agent = _product_in(settings.get("ROBOTSTXT_USER_AGENT") or settings.get("USER_AGENT") or "")
    politeness = {key: settings.get(setting) for key, setting in _SETTING_OF.items()} | (
        {} if retries else {"retries": 0}
    )
    if (per_address := settings.get(_PER_ADDRESS)) is not None:
        politeness["concurrency_per_address"] = None if str(per_address) == "0" else per_address
    politeness["hosts"] = {
        host: {"delay": slot.get("delay"), "concurrency_per_host": slot.get("concurrency")}
        for host, slot in dict(settings.get("DOWNLOAD_SLOTS") or {}).items()
        if re.fullmatch(r"[\w.-]+", host)
    }
    keys = {
        "name": name,
        "output": str(settings["DCRAWL_OUTPUT"]).replace("%(name)s", name),
        "workers": 1,
        "access": {"allow_private": allow_private},
    }
    keys |= {
        "politeness": politeness,
        "limits": {"max_body_bytes": int(settings.get("DOWNLOAD_MAXSIZE") or 0) or 2**53},
    }
    try:
        own = {"key": settings.get("DCRAWL_KEY") or None, "agent": agent, "expect": _expect_in(settings)}
        source = AddonSource.model_validate({"name": name, "kind": "scrapy", **own})
        job = Job.model_validate({**keys, "sources": [source]})
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][-1])
        setting = "DOWNLOAD_SLOTS" if "hosts" in first["loc"] else (_SETTING_OF | _OTHER_SETTINGS).get(key, key)
        setting = f"DCRAWL_EXPECT ({'.'.join(map(str, first['loc']))})" if "expect" in first["loc"] else setting
        raise UsageError(f"dcrawl.Addon cannot use {setting}: {first['msg']}") from None
    job.place(JobFile("the Scrapy settings"), Path(), Path(), Secrets())
    return job


def _expect_in(settings: Mapping[str, Any]) -> Any:
    """On the command line it is JSON, like any setting that is a map."""
    given = settings.get("DCRAWL_EXPECT") or {}
    try:
        return json.loads(given) if isinstance(given, str) else dict(given)
    except (ValueError, TypeError):
        raise UsageError('dcrawl.Addon cannot use DCRAWL_EXPECT: give a map, such as {"min_rows": 10}') from None


def _product_in(user_agent: str) -> str | None:
    """The name that robots.txt knows a crawler by: `shopbot` in `Mozilla/5.0 (compatible; shopbot/1.0)` too."""
    found = re.search(r"compatible; *([\w-]+)", user_agent) or re.match(r"([\w-]+)", user_agent)
    return found[1] if found else None
