"""`dcrawl init` and `dcrawl check`."""

import shlex
from argparse import Namespace
from importlib.resources import files

from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json
from dcrawl.errors import UsageError
from dcrawl.job.loading import load_job
from dcrawl.job.sources import Source
from dcrawl.store.sources import check_folder

EXAMPLES = ("site", "listing", "sitemap")


def init(arguments: Namespace) -> int:
    if arguments.example not in EXAMPLES:
        hint = f"; to name the file, write -o {arguments.example}" if "." in arguments.example else ""
        raise UsageError(f'there is no example "{arguments.example}"; choose from {", ".join(EXAMPLES)}{hint}')
    try:
        with arguments.output.open("xb") as file:
            file.write(files("dcrawl.configs").joinpath(f"{arguments.example}.yaml").read_bytes())
    except FileExistsError:
        raise UsageError(f"{arguments.output} already exists; name another file with -o") from None
    except OSError as error:
        raise UsageError(f"cannot write {arguments.output}: {error.strerror}") from None
    say([f"Wrote {arguments.output}. Put your own URLs in it, then: dcrawl run {shlex.quote(str(arguments.output))}"])
    return 0


def check(arguments: Namespace) -> int:
    try:
        job = load_job(arguments.job)
        check_folder(job)
    except UsageError as error:
        if arguments.json:
            say_json({"ok": False, "errors": str(error).splitlines()})
        raise
    if arguments.json:
        say_json({"ok": True, "output": job.secrets.mask(str(job.folder)), "job": job.as_json()})
        return 0
    lines = [f"{arguments.job} is valid. It writes to {job.folder}, with a delay of {job.politeness.delay:g} s."]
    lines += [f"  {source.name}: {_describe(source)}" for source in job.sources]
    if not job.contact:
        lines.append("It has no `contact`; with one, a site's operator can reach you instead of blocking you.")
    say(map(job.secrets.mask, lines))
    return 0


def _describe(source: Source) -> str:
    starts = [plural(len(source.urls), "URL")] if source.urls else []
    if source.sitemaps:
        starts.append(plural(len(source.named_sitemaps), "sitemap") if source.named_sitemaps else "their sitemaps")
    parts = [f"from {' and '.join(starts)} on {plural(len(source.sites), 'site')}"]
    parts.append("any depth" if source.max_depth is None else f"depth {source.max_depth}")
    parts.append(f"up to {plural(source.max_pages, 'page')} a run" if source.max_pages else "no page limit")
    if source.per_host_limit:
        parts.append(f"{source.per_host_limit:,} a host")
    if source.fields:
        parts.append(f"records with {plural(len(source.fields), 'field')}")
    return ", ".join(parts)
