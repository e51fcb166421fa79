"""The form in which a job's keys are hashed, which stays the same when dcrawl gains a key.

Approvals and folders hold such hashes for years. The first release hashed each of its keys, given or not, so those
always count. Any other counts only where it differs from its default. The list below is therefore never added to.
"""

from collections.abc import Mapping
from typing import Any

from dcrawl.job.values import Section

_FIRST_KEYS = {
    "Job": "name output contact workers politeness checkpoint limits extract dedup access score cluster research "
    "ledger_csv webhook settings",
    "Politeness": "delay concurrency_per_host concurrency timeout retries backoff max_wait hosts",
    "HostRule": "delay concurrency_per_host",
    "Checkpoint": "items seconds",
    "Limits": "max_seconds max_body_bytes max_error_rate max_parse_seconds",
    "Extract": "text tables structured ocr ocr_language",
    "Dedup": "near",
    "Access": "allow_private opt_outs",
    "Score": "type authority independence",
    "Cluster": "database ray workers lease_seconds dashboard",
    "Research": "question constraints sub_questions require_approval",
    "SubQuestion": "id question criteria depends_on min_sources",
    "Source": "name kind each source_type license min_delay max_connections",
    "Each": "values file column dates step source field regex shared batch",
    "SiteSource": "urls sitemaps max_depth max_pages max_pages_per_host next_page allow deny follow_external render "
    "fallback fields rows key",
    "FallbackArchive": "provider base_url",
    "FeedSource": "urls follow",
    "ArchiveSource": "provider match since until captures allow deny base_url paths max_pages",
    "ServiceSource": "url max_pages max_records robots terms",
    "OaiSource": "metadata_prefix set_spec since until fields",
    "ApiSource": "preset base_url method params headers body records key fields total total_is_estimate error "
    "throttled final volatile deletions paginate incremental split then",
    "Paginate": "type param place start path from_url has_more ends_on_repeat",
    "Incremental": "start path overlap",
    "Split": "at start",
    "Then": "url params records key",
    "BaseField": "type regex locale",
    "SiteField": "css",
    "PathField": "path item join",
}


def stable_keys(section: Section, only_given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """With `only_given`, a later key counts only if that map has it too. A job's sources are left out."""
    return _stable_section(section, section.model_dump(mode="json", by_alias=True, exclude={"sources"}), only_given)


def _stable_section(section: Section, dumped: dict[str, Any], given: Mapping[str, Any] | None) -> dict[str, Any]:
    first = {name for kind in type(section).__mro__ for name in _FIRST_KEYS.get(kind.__name__, "").split()}
    kept = {}
    for name, field in type(section).model_fields.items():
        key, value = field.alias or name, getattr(section, name)
        is_given = (given is None or key in given) and value != field.get_default(call_default_factory=True)
        if key in dumped and (name in first or is_given):
            kept[key] = _stable(value, dumped[key], _within(given, key))
    return kept


def _stable(value: Any, dumped: Any, given: Mapping[str, Any] | None) -> Any:
    if isinstance(value, Section) and isinstance(dumped, dict):
        return _stable_section(value, dumped, given)
    if isinstance(value, list) and isinstance(dumped, list):
        return [_stable(each, its, None) for each, its in zip(value, dumped, strict=True)]
    if isinstance(value, dict) and isinstance(dumped, dict):
        return {key: _stable(value.get(key), its, _within(given, key)) for key, its in dumped.items()}
    return dumped


def _within(given: Mapping[str, Any] | None, key: str) -> Mapping[str, Any] | None:
    if given is None:
        return None
    return inner if isinstance(inner := given.get(key), dict) else {}
