"""The source that a snowball adds to a job: the `openalex` preset, at the address and with the key that the job has."""

from typing import Any
from urllib.parse import parse_qsl

from dcrawl.errors import UsageError
from dcrawl.job.approval import origin_of
from dcrawl.job.model import Job
from dcrawl.job.presets import apply_preset, preset_for
from dcrawl.job.sources.api import ApiSource
from dcrawl.masking import TOKEN
from dcrawl.protocols import urls
from dcrawl.store.state.runs import SNOWBALL_SOURCE
from dcrawl.tables import child_name

PRESET = "openalex"
EDGES = child_name(SNOWBALL_SOURCE, "edges")
_SAME_KEYS = ("headers", "min_delay", "max_connections", "robots", "terms")


def with_snowball(job: Job, max_records: int) -> tuple[Job, ApiSource]:
    """The job keeps its own sources, so that its runs stay those of one job, with one plan and one approval."""
    if any(source.name.lower() == SNOWBALL_SOURCE for source in job.sources):
        raise UsageError(f'{job.origin} has a source "{SNOWBALL_SOURCE}", which is the name that snowball uses')
    keys = {"name": SNOWBALL_SOURCE, "kind": "api", "preset": PRESET, **_service_in(job)}
    edges = {"records": "referenced_works", "fields": {"citing": "citing", "cited": "cited"}}
    keys |= {"max_pages": None, "max_records": max_records, "deletions": False, "children": {"edges": edges}}
    keys |= {"expect": {"drift": False}}  # Which works come next has nothing to do with those before.
    context = {"base": job.base, "secrets": job.secrets, "is_offline": False}
    source = ApiSource.model_validate(apply_preset(keys, job.base, lambda value: value), context=context)
    extended = job.model_copy(update={"sources": [*job.sources, source], "cluster": None, "metrics": None})
    extended.carry_origin(origin_of(job))
    return extended, source


def _service_in(job: Job) -> dict[str, Any]:
    """Of the job's first source of OpenAlex. Its search and filters are left behind."""
    services = (source for source in job.sources if isinstance(source, ApiSource))
    own = next(
        (each for each in services if PRESET in (str(each.preset).lower(), preset_for(urls.host_of(each.url)))), None
    )
    if own is None:
        return {}
    address, _, query = own.url.partition("?")
    origin = urls.origin_of(address)
    prefix, has_works, _ = address.removeprefix(origin).partition("/works")
    params = dict(parse_qsl(query)) | own.params
    kept = {name: value for name, value in params.items() if name in ("api_key", "mailto") or TOKEN.search(str(value))}
    same = {name: getattr(own, name) for name in _SAME_KEYS if name in own.model_fields_set}
    return same | {"url": f"{origin}{prefix * bool(has_works)}/works", "params": kept}
