"""Loading a job that an agent may have written. A key is refused until it is listed here."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dcrawl.api.errors import OutsideRoot, job_errors
from dcrawl.api.workspace.permissions import USUAL_DELAY, Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.job.errors import refuse, subject
from dcrawl.job.file_listing import FileLister
from dcrawl.job.job_file import JobFile, Location
from dcrawl.job.loading import job_from, variables_in
from dcrawl.job.model import Job
from dcrawl.job.presets import built_in
from dcrawl.job.sources.files import FilesSource
from dcrawl.masking import TOKEN
from dcrawl.protocols import file_urls
from dcrawl.store.state.runs import FETCH_SOURCE

MOST_WORKERS = 8
_Mistakes = Iterator[tuple[Location, str]]
_Keys = dict[str, "_Keys | None"]  # None allows whatever the job's own validation does; "*" is any name


def _keys(plain: str, **sections: _Keys) -> _Keys:
    return {**dict.fromkeys(plain.split()), **sections}


_EXTRACT = _keys("text markdown content drop comments tables structured ocr ocr_language")
_JOB = _keys(
    "name output contact workers checkpoint dedup score research ledger_csv sources",
    politeness=_keys("delay concurrency timeout retries backoff max_wait", hosts={"*": _keys("delay")}),
    limits=_keys("max_seconds max_parse_seconds"),
    extract=_EXTRACT,
    access=_keys("opt_outs"),
)
_ANY_SOURCE = _keys(
    "name kind expect source_type license min_delay max_connections",
    each=_keys("values file column dates step source field refresh carry regex shared batch"),
    extract=_EXTRACT,
)
_SOURCES = {
    "site": _keys(
        "urls sitemaps headers max_depth max_pages max_pages_per_host next_page allow deny follow_external render "
        "walls fields rows key deletions",
        actions=_keys("click times scroll wait_for timeout"),
        fallback=_keys("provider base_url"),
    ),
    "api": _keys(
        "url preset base_url params headers body max_pages max_records records key key_suffix fields children total "
        "total_is_estimate total_may_move error volatile compare deletions paginate newest_first incremental split",
        then=_keys("url params inherit records key"),
    ),
    "oai": _keys("url max_pages max_records metadata_prefix set from until fields"),
    "feed": _keys("urls headers follow"),
    "archive": _keys("provider match from until captures allow deny base_url max_pages"),
    "files": _keys("paths"),
    "post": _keys("urls", servers=_keys("bluesky hackernews archive")),
}
_ADDRESS_KEYS = {"url", "base_url", "then"}
_OWN_HEADERS = re.compile(r"(?i)proxy-.*|(x-)?forwarded(-.*)?|x-(real|client)-ip|.*method(-override)?")
_INSTEAD = "leave it out, or ask the user to run the job with `dcrawl run`"


def confined_job(document: JobFile, file: Path, root: Root, permissions: Permissions) -> Job:
    """The job that `file` holds or is to hold. Raises BadJob, before any file that it names is opened."""
    with job_errors():
        if mistakes := list(_written_mistakes(document.data, file.parent, root, permissions)):
            raise refuse(document, mistakes)
        job = job_from(document, file.parent, permissions.job_variables())
        if mistakes := list(_loaded_mistakes(job, root, permissions)):
            raise refuse(document, mistakes)
    job.distrust_hosts(permissions.private_hosts)
    return job


def _written_mistakes(data: Any, base: Path, root: Root, permissions: Permissions) -> _Mistakes:
    if not isinstance(data, dict):
        return
    unlisted = list(_unlisted(data, _JOB, ()))
    problems = [*_variable_problems(data, (), permissions), *_path_problems(data, "output", (), base, root)]
    for index, source in enumerate(data["sources"] if isinstance(data.get("sources"), list) else ()):
        if not isinstance(source, dict):
            continue
        place, kind = ("sources", index), str(source.get("kind", "api" * ("preset" in source))).strip().lower()
        if kind not in _SOURCES:
            problems.append(((*place, "kind"), f"must be one of {', '.join(_SOURCES)} in an agent's job"))
            continue
        unlisted += _unlisted(source, _ANY_SOURCE | _SOURCES[kind], place)
        problems += _preset_problems(source, place)
        problems += _path_problems(source.get("each"), "file", (*place, "each"), base, root)
        problems += _path_problems(source, "paths", place, base, root)
        for name in source["headers"] if isinstance(source.get("headers"), dict) else ():
            if _OWN_HEADERS.fullmatch(name):
                problems.append(((*place, "headers", name), "would disguise the request"))
    for location, allowed in unlisted:
        near = difflib.get_close_matches(str(location[-1])[:100], allowed, 1, 0.85)
        advice = f'did you mean "{near[0]}"?' if near else f"{_INSTEAD}. Here it may have {', '.join(allowed)}"
        problems.append((location, f"is no key that an agent's job may have; {advice}"))
    yield from ((location, f"{subject(data, location)} {problem}") for location, problem in problems)


def _unlisted(value: Any, allowed: _Keys | None, location: Location) -> Iterator[tuple[Location, _Keys]]:
    if allowed is None:
        return
    for index, item in enumerate(value if isinstance(value, list) else ()):
        yield from _unlisted(item, allowed, (*location, index))
    for key, item in value.items() if isinstance(value, dict) else ():
        if key in allowed or "*" in allowed:
            yield from _unlisted(item, allowed.get(key, allowed.get("*")), (*location, key))
        else:
            yield (*location, key), allowed


def _variable_problems(value: Any, location: Location, permissions: Permissions) -> _Mistakes:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _variable_problems(item, (*location, key), permissions)
    elif isinstance(value, str):
        if TOKEN.search(value):
            yield location, "has the mark of a masked secret; write ${NAME}"
        for name in sorted(set(variables_in(value)) - permissions.variables):
            yield location, f"names the variable {name}; the user must start the server with --allow-env {name}"


def _path_problems(holder: Any, key: str, location: Location, base: Path, root: Root) -> _Mistakes:
    value = holder.get(key) if isinstance(holder, dict) else None
    for written in (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)):
        try:
            root.inside(written.replace("\\", "/"), base)
            root.inside(written, base)
        except OutsideRoot as error:
            yield (*location, key), f"is refused: {error}"
        if "${" in written:
            yield (*location, key), "must be a plain path, with no variable"


def _preset_problems(source: dict[str, Any], place: Location) -> _Mistakes:
    preset = source.get("preset")
    if preset and str(preset).lower() not in built_in():
        yield (*place, "preset"), f"must be a built-in preset: {', '.join(built_in())}"
    for key in ("min_delay", "max_connections") if preset else ():
        if key in source:
            yield (*place, key), f"would replace the service's own limit; {_INSTEAD}"


def _loaded_mistakes(job: Job, root: Root, permissions: Permissions) -> _Mistakes:
    try:
        root.inside(job.folder)
    except OutsideRoot as error:
        yield ("output",), f'"output" is refused: {error}'
    if (job.workers or 1) > MOST_WORKERS:
        yield ("workers",), f'"workers" may be at most {MOST_WORKERS} in an agent\'s job'
    least, politeness = permissions.least_delay, job.politeness
    delays = [politeness.delay, *(rule.delay for rule in politeness.hosts.values() if rule.delay is not None)]
    if job.sources and (min(delays) < least or (least > USUAL_DELAY and "delay" not in politeness.model_fields_set)):
        yield ("politeness",), f'each "delay" in "politeness" must be at least {least:g}, as the server was started'
    for index, (source, written) in enumerate(zip(job.sources, job.written["sources"], strict=True)):
        if source.name == FETCH_SOURCE:  # The gate would pass over how it ended.
            yield ("sources", index, "name"), f'"{FETCH_SOURCE}" is the source of fetched pages; choose another name'
        moved = sorted(_ADDRESS_KEYS & written.keys())
        is_invited = any(map(source.is_invited_to, source.secrets_by_origin))
        if moved and (is_invited or getattr(source, "method", "GET") != "GET"):
            liberty = "sets robots.txt aside" if is_invited else "sends POST requests"
            yield (
                ("sources", index, moved[0]),
                f"source \"{source.name}\" {liberty}, which an agent's job may do only at the service's own address; "
                f'leave out "{moved[0]}"',
            )
        if isinstance(source, FilesSource) and not stays_inside(source, job.base, root):
            problem = f"finds a hidden file, or a link that leads out of {root.path}; name the files more narrowly"
            yield ("sources", index, "paths"), f'"paths" in source "{source.name}" {problem}'


def stays_inside(source: FilesSource, base: Path, root: Root) -> bool:
    listing = FileLister(base).find(source.patterns)
    try:
        for url, file in listing.files.items():
            root.inside(file_urls.path_of(file.stored_as or url, base))
    except OutsideRoot:
        return False
    return all(file_urls.path_of(url, base) in root for url in (*listing.skipped, *listing.unreadable))
