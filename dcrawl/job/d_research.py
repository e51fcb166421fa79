"""A job from a D Research config. That holds limits and no addresses, so the user fills the sources in."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, ValidationError

from dcrawl.errors import UsageError
from dcrawl.job.job_file import Location, read_job_file
from dcrawl.job.loading import name_for
from dcrawl.job.model import Checkpoint, Limits, Politeness
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.site import SiteSource

# By the config's key: the job's section and key, and the factor between their units.
KEYS: dict[str, tuple[str, str, float | None]] = {
    "crawl.delayMs": ("politeness", "delay", 1 / 1000),
    "crawl.maxDepth": ("site", "max_depth", 1),
    "crawl.maxTotalPages": ("site", "max_pages", 1),
    "crawl.maxPagesPerDomain": ("site", "max_pages_per_host", 1),
    "crawl.followExternalLinks": ("site", "follow_external", None),
    "api.defaultDelayMs": ("api", "min_delay", 1 / 1000),
    "api.maxPagesPerEndpoint": ("api", "max_pages", 1),
    "api.maxRetries": ("politeness", "retries", 1),
    "api.timeoutMs": ("politeness", "timeout", 1 / 1000),
    "largeScale.checkpointEveryN": ("checkpoint", "items", 1),
    "largeScale.checkpointEveryMinutes": ("checkpoint", "seconds", 60),
    "largeScale.maxErrorRatePercent": ("limits", "max_error_rate", 1 / 100),
}
_SECTIONS: dict[str, tuple[type[BaseModel], dict[str, Any]]] = {
    "politeness": (Politeness, {}),
    "checkpoint": (Checkpoint, {}),
    "limits": (Limits, {}),
    "site": (SiteSource, {"name": "pages", "kind": "site", "urls": ["http://localhost:8000/"]}),
    "api": (ApiSource, {"name": "items", "kind": "api", "url": "http://localhost:8000/api/items"}),
}
_HEADING = "# Converted from a D Research config. Give each source your own address, or remove it.\n"


class Conversion(NamedTuple):
    """A job's text, and what a person should know about how it was made."""

    job: str
    unused: list[str]
    notes: list[str]


def convert(path: Path) -> Conversion:
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    document = read_job_file(path)
    if not isinstance(document.data, dict):
        raise UsageError(f'{path}: a D Research config is a JSON object, with keys such as "crawl" and "api"')
    known = {name.lower(): name for name in KEYS}
    sections: dict[str, dict[str, Any]] = {name: {} for name in _SECTIONS}
    unused = []
    for location, value in _leaves(document.data, ()):
        written = ".".join(map(str, location))
        if written.lower() not in known or value is None:
            unused.append(written)
            continue
        section, key, factor = KEYS[known[written.lower()]]
        model, given = _SECTIONS[section]
        try:
            checked = model.model_validate({**given, key: _scaled(value, factor)}, context={"base": Path()})
        except (ValueError, TypeError) as error:
            cause = error.errors()[0]["msg"].lower() if isinstance(error, ValidationError) else "it is not a number"
            raise UsageError(
                f"{document.place(location)}: {written} is {value}, which cannot be `{key}`: {cause}"
            ) from None
        sections[section][key] = getattr(checked, key)
    if not any(sections.values()):
        raise UsageError(f"{path} has none of the keys that dcrawl can use: {', '.join(KEYS)}")
    site, api = sections.pop("site"), sections.pop("api")
    job: dict[str, Any] = {
        "name": name_for(path.resolve().parent.name) or "research",
        **{name: keys for name, keys in sections.items() if keys},
    }
    job["sources"] = [_SECTIONS["site"][1] | site] * bool(site or not api) + [_SECTIONS["api"][1] | api] * bool(api)
    notes = []
    if api.get("min_delay", math.inf) < sections["politeness"].get("delay", ApiSource.default_delay):
        notes.append(
            "`politeness.delay` holds for APIs too; for a shorter one, name their hosts in `politeness.hosts`."
        )
    return Conversion(_HEADING + yaml.safe_dump(job, sort_keys=False, allow_unicode=True), unused, notes)


def _leaves(value: Any, location: Location) -> Iterator[tuple[Location, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*location, key))
    else:
        yield location, value


def _scaled(value: Any, factor: float | None) -> Any:
    return value if factor is None else round(float(value) * factor, 9)
