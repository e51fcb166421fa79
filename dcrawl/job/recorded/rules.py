"""How a run read a source's pages, from the JSON of its job. That is never loaded as a job, which needs its files."""

from dataclasses import replace
from typing import Any

from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.page import PageRules
from dcrawl.items import canonical_json
from dcrawl.job.extract import Extract
from dcrawl.job.model import Job, Limits
from dcrawl.job.recorded.hashing import stable_keys
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site_fields import SiteField
from dcrawl.protocols.scope import Scope
from dcrawl.version import build_id

READERS = "readers"  # in a run's job: each source's `reader_id`


def reader_id(extract: Extract) -> str:
    """Rows whose runs have the same one can be compared as they are stored."""
    return f"{build_id()}-{extract_hash(extract)}"


def extract_hash(extract: Extract) -> str:
    return text_hash(canonical_json(stable_keys(extract)))[:8]


def recorded_extract(job: dict[str, Any], source: str) -> Extract:
    return Extract.model_validate((job.get("extract") or {}) | (declared(job, source).get("extract") or {}))


def recorded_rules(job: dict[str, Any], source: str, *, with_records: bool = False) -> PageRules:
    """They follow no links and judge no page to be a wall, since a stored page is known to be wanted."""
    limits = Limits.model_validate(job.get("limits"))
    bare = Job.model_construct(extract=recorded_extract(job, source), limits=limits)  # type: ignore[call-arg]
    rules = bare.page_rules(Source.model_construct(name=source, kind=""), None, spot_shells=False, keeps_walls=True)
    if not with_records:
        return rules
    keys = declared(job, source)
    fields = tuple(SiteField.model_validate(field).rule(name) for name, field in keys["fields"].items())
    return replace(rules, scope=Scope(frozenset()), rows=keys["rows"], field_rules=fields)


def declared(job: dict[str, Any], source: str) -> dict[str, Any]:
    return next((keys for keys in job.get("sources", ()) if keys["name"] == source), {})
