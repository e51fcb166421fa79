"""From a file, or from URLs on the command line, to a validated job."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcrawl import masking
from dcrawl.errors import UsageError
from dcrawl.job.errors import explain, refuse, subject
from dcrawl.job.job_file import JobFile, Location, read_job_file
from dcrawl.job.model import Job
from dcrawl.job.presets import BadPreset, apply_preset
from dcrawl.job.secret_scopes import misplaced_secrets
from dcrawl.job.settings import reserved_settings, unloadable_components
from dcrawl.job.sources.base import Source
from dcrawl.job.upstream import join_upstream
from dcrawl.paths import INSTALL_CLUSTER
from dcrawl.protocols import urls

_VARIABLE = re.compile(r"\$(\$?)\{(env:)?([A-Za-z_]\w*)\}", re.ASCII)
_PASSWORD = re.compile(r"://[^/@:]*:(?!~secret\.)[^/@]+@|\bpassword\s*=(?!\s*'?~secret\.)")


def load_job(path: Path, output: Path | None = None, *, needs_secrets: bool = True) -> Job:
    return _validate(read_job_file(path), path.parent, output, needs_secrets=needs_secrets)


def job_from(
    document: JobFile,
    base: Path,
    variables: Mapping[str, str],
    output: Path | None = None,
    *,
    needs_secrets: bool = True,
) -> Job:
    """A job that is already read, and that sees only these variables of the environment."""
    return _validate(document, base, output, needs_secrets=needs_secrets, variables=variables)


def variables_in(text: str) -> list[str]:
    return [name for escaped, _, name in _VARIABLE.findall(text) if not escaped]


def job_for_urls(addresses: Sequence[str], output: Path | None = None, **keys: Any) -> Job:
    """A site job with the defaults, named after the first host."""
    first = urls.resolve(urls.with_scheme(addresses[0]))
    name = name_for(first.host) if first else "site"
    data = {"name": name, "sources": [{"name": "site", "kind": "site", "urls": list(addresses)}], **keys}
    return _validate(JobFile("the command line", data), Path(), output)


def name_for(host: str) -> str:
    return re.sub(r"^\W+|[^\w.-]", "_", host)[:64]


def select_sources(job: Job, name: str | None = None, kind: str | None = None) -> list[Source]:
    """All sources, the one with a name, or the only one of a kind."""
    if not job.sources:
        raise UsageError(f"{job.line_of('sources')}: there is no source to run; add one, or use `dcrawl fetch JOB URL`")
    sources = [source for source in job.sources if kind in (None, source.kind)]
    names = ", ".join(source.name for source in sources)
    chosen = [source for source in sources if name in (None, source.name)]
    if not chosen:
        wanted = " ".join(filter(None, [kind, "source", name and f'named "{name}"']))
        raise UsageError(f"{job.origin}: there is no {wanted}" + (f"; choose from {names}" if names else ""))
    if kind and len(chosen) > 1:
        raise UsageError(f"{job.origin} has several {kind} sources ({names}); choose one with -a source=NAME")
    return chosen


def require_runnable(job: Job) -> None:
    """Refuse a job that lacks libraries or components. Unlike loading it, this imports the code that it names."""
    if job.settings and str(job.base) not in sys.path:
        sys.path.append(str(job.base))
    if mistakes := [
        (
            ("settings", name, path),
            f'{name} names "{path}", which cannot be imported ({cause}); is it beside the job file?',
        )
        for name, path, cause in unloadable_components(job.settings)
    ]:
        raise refuse(job.file, mistakes)
    if job.cluster and not all(map(find_spec, ("psycopg", "ray"))):
        raise UsageError(f"{job.line_of('cluster')}: `cluster` needs Ray and psycopg; {INSTALL_CLUSTER}")


def _validate(
    document: JobFile,
    base: Path,
    output: Path | None,
    *,
    needs_secrets: bool = True,
    variables: Mapping[str, str] = os.environ,
) -> Job:
    if not isinstance(document.data, dict):
        raise UsageError(f'{document.place(())}: a job is a map with "name" and "sources"; `dcrawl init` writes one')
    environment = _Environment(document.data, needs_secrets, variables)
    data = environment.fill(document.data, ())
    _apply_presets(data, base, environment)
    if environment.mistakes:
        raise refuse(document, environment.mistakes)
    if output:
        data["output"] = str(output)
    secrets = masking.Secrets(environment.secrets)
    try:
        job = Job.model_validate(data, context={"base": base, "secrets": secrets, "is_offline": not needs_secrets})
    except ValidationError as error:
        raise refuse(document, explain(data, error.errors())) from None
    if mistakes := list(_conflicts(job)):
        raise refuse(document, mistakes)
    job.place(document, base, Path() if output else base, secrets)
    if needs_secrets and (mistakes := list(misplaced_secrets(job))):
        raise refuse(document, mistakes)
    return job


def _apply_presets(data: dict[str, Any], base: Path, environment: "_Environment") -> None:
    sources = data.get("sources")
    for index, source in enumerate(sources if isinstance(sources, list) else ()):
        if isinstance(source, dict) and source.get("preset") and str(source.get("kind", "api")).lower() == "api":
            place = ("sources", index)
            try:
                fill = partial(environment.fill, location=place)
                data["sources"][index] = apply_preset({"kind": "api", **source}, base, fill)
            except BadPreset as error:
                environment.mistakes.append(((*place, "preset"), str(error)))


def _conflicts(job: Job) -> Iterator[tuple[Location, str]]:
    earlier: dict[str, Source] = {}
    for index, source in job.table_sources:
        if twin := next((other for name, other in earlier.items() if name.lower() == source.name.lower()), None):
            both = "a source and a child table" if "child" in (twin.kind, source.kind) else "two sources"
            yield ("sources", index, "name"), f'{both} are named "{source.name}"; give each its own name'
        if mistake := join_upstream(source, earlier):
            yield ("sources", index, "each", mistake[0]), mistake[1]
        earlier[source.name] = source
    lists = {index: source.each for index, source in enumerate(job.sources) if source.each}
    unwanted = {value: index for index, each in lists.items() if (value := each.unwanted(lists.values()))}
    for value, index in unwanted.items():
        yield (
            ("sources", index, "each"),
            f"the shared list has the value {value[:80]!r}, which no source's `regex` fits",
        )
    if job.cluster and _PASSWORD.search(job.cluster.database):
        yield (
            ("cluster", "database"),
            '"database" has a password, which every run would record; write ${DCRAWL_DB}, and set that variable',
        )
    for name in (name for name in job.settings if job.cluster and name.startswith(("CLOSESPIDER_", "FEEDS"))):
        yield (
            ("settings", name),
            f"in a cluster, each worker would take {name} for itself; use the job's limits, or `dcrawl export`",
        )
    for name, advice in reserved_settings(job.settings):
        yield ("settings", name), f"the setting {name} is dcrawl's to manage; {advice}"


class _Environment:
    """Fills in `${env:NAME}` with its value and `${NAME}` with a secret's token. `$${NAME}` is the text itself."""

    def __init__(self, data: Any, needs_secrets: bool, variables: Mapping[str, str]) -> None:
        self._data = data
        self._variables = variables
        self._needs_secrets = needs_secrets
        self.secrets: dict[str, str] = {}
        self.mistakes: list[tuple[Location, str]] = []

    def fill(self, value: Any, location: Location) -> Any:
        if isinstance(value, dict):
            return {key: self.fill(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, (*location, index)) for index, item in enumerate(value)]
        if isinstance(value, str) and "${" in value:
            return type(value)(_VARIABLE.sub(lambda match: self._value(match, location), value))
        return value

    def _value(self, match: re.Match[str], location: Location) -> str:
        escaped, public, name = match.groups()
        value = self._variables.get(name)
        if escaped:
            return match[0][1:]
        if not (public or self._needs_secrets):  # One that is there all the same is still masked.
            if value and len(value.strip()) >= masking.MIN_LENGTH and value.strip().isprintable():
                self.secrets[name] = value.strip()
            return masking.token(name)
        if value is None:
            problem = f"needs the environment variable {name}, which is not set"
        elif public:
            return value
        elif not value.strip():
            problem = f"needs the environment variable {name}, which is empty"
        elif len(value.strip()) < masking.MIN_LENGTH:
            problem = (
                f"needs the secret {name} to have at least {masking.MIN_LENGTH} characters, as it is masked wherever "
                f"it occurs; write ${{env:{name}}} if it is no secret"
            )
        elif not value.strip().isprintable():
            problem = f"needs the secret {name} to be one line of printable characters"
        else:
            self.secrets[name] = value.strip()
            return masking.token(name)
        self.mistakes.append((location, f"{subject(self._data, location)} {problem}"))
        return ""
