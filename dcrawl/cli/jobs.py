"""`dcrawl init`, `schema` and `check`."""

import shlex
from argparse import Namespace
from datetime import UTC, datetime
from importlib.resources import files

from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json
from dcrawl.errors import UsageError
from dcrawl.job.d_research import convert
from dcrawl.job.loading import load_job, require_runnable
from dcrawl.job.schema import job_schema
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.job.sources.base import ServiceSource, Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.store.sources import check_folder

EXAMPLES = (
    "site",
    "listing",
    "sitemap",
    "api",
    "feed",
    "repository",
    "journals",
    "dois",
    "pubmed",
    "graphql",
    "archive",
    "research",
    "identifiers",
)
_LIMITS = {
    "page": ("page", "a run"),
    "host_page": ("page", "a host"),
    "input_page": ("page", "a listing in a run"),
    "record": ("record", "a run"),
}


def init(arguments: Namespace) -> int:
    example, target = arguments.example or "site", arguments.output
    lines: list[str] = []
    if arguments.config and arguments.example:
        raise UsageError("give an example or --from, not both")
    if arguments.config:
        text, unused, lines = convert(arguments.config)
        if unused:
            lines += [f"These keys of {arguments.config} were not used:", *(f"  {key}" for key in unused)]
    elif example in EXAMPLES:
        text = files("dcrawl.configs").joinpath(f"{example}.yaml").read_text(encoding="utf-8")
    else:
        hint = f"; to name the file, write -o {example}" if "." in example else ""
        raise UsageError(f'there is no example "{example}"; choose from {", ".join(EXAMPLES)}{hint}')
    try:
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{target} already exists; name another file with -o") from None
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
    say([f"Wrote {target}. Put your own URLs in it, then: dcrawl run {shlex.quote(str(target))}", *lines])
    return 0


def schema(arguments: Namespace) -> int:
    say_json(job_schema())
    return 0


def check(arguments: Namespace) -> int:
    try:
        job = load_job(arguments.job)
        require_runnable(job)
        check_folder(job)
    except UsageError as error:
        if arguments.json:
            say_json({"ok": False, "errors": str(error).splitlines()})
        raise
    if arguments.json:
        say_json({"ok": True, "output": job.secrets.mask(str(job.folder)), "job": job.as_json()})
        return 0
    lines = [f"{arguments.job} is valid. It writes to {job.folder}."]
    for source in job.sources:
        delay, _ = job.pace_for(min(source.hosts, default=""), source)
        lines.append(f"  {source.name}: {_describe(source)}, {delay:g} s between requests")
    if not job.contact:
        lines.append("It has no `contact`; with one, a site's operator can reach you instead of blocking you.")
    say(map(job.secrets.mask, lines))
    return 0


def _describe(source: Source) -> str:
    parts = [source.kind]
    if isinstance(source, SiteSource):
        starts = [plural(len(source.seed_templates), "URL")] if source.seed_templates else []
        if source.sitemaps:
            starts.append(plural(len(source.named_sitemaps), "sitemap") if source.named_sitemaps else "their sitemaps")
        parts.append(
            f"from {' and '.join(starts)}" + (f" on {plural(len(source.sites), 'site')}" if source.sites else "")
        )
        parts.append("any depth" if source.max_depth is None else f"depth {source.max_depth}")
    elif isinstance(source, ArchiveSource):
        parts.append(
            plural(len(source.files), "file") if source.paths else f"{source.templated[0]} from {source.provider}"
        )
        parts.append(f"{source.captures} captures")
    else:
        parts.append(
            source.url_templates[0] if isinstance(source, ServiceSource) else plural(len(source.url_templates), "URL")
        )
    if source.each and source.each.source:
        parts.append(f"for each new row of {source.each.source}")
    elif source.each:
        parts.append(f"for {plural(sum(1 for _ in source.each.stated_inputs(datetime.now(UTC).date())), 'input')}")
    limits = [
        f"up to {plural(most, _LIMITS[counted][0])} {_LIMITS[counted][1]}"
        for counted, most in source.limits.values()
        if most
    ]
    parts += limits or ["no page limit"] * bool(source.limits)
    if source.columns:
        parts.append(f"records with {plural(len(source.columns), 'field')}")
    return ", ".join(parts)
