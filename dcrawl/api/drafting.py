"""Starting a job file: from an example, from a D Research config, or from a look at an address."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from dcrawl.api.errors import storage_errors
from dcrawl.audit.advice import advice_for
from dcrawl.errors import UsageError
from dcrawl.items import Block
from dcrawl.job.d_research import convert
from dcrawl.job.loading import name_for
from dcrawl.job.presets import preset_for
from dcrawl.job.schema import job_schema
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import host_of, with_scheme

if TYPE_CHECKING:
    from dcrawl.extract.probing import Finding
    from dcrawl.store.warc.replies import ArchivedReply

JsonSchema = dict[str, Any]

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
    "database",
    "files",
    "posts",
    "research",
    "identifiers",
)
_NAMES = {
    "site": "a web page",
    "sitemap": "a sitemap",
    "feed": "a feed",
    "oai": "an OAI-PMH endpoint",
    "api": "an API",
    "file": "a file",
    "post": "a post",
}
_MOST_SHOWN = 30


@dataclass(frozen=True)
class NewJob:
    """A job file that was just written."""

    path: Path
    notes: list[str] = field(default_factory=list)
    unused_keys: list[str] = field(default_factory=list)  # of the config that it was converted from


@dataclass(frozen=True)
class RecognisedAddress:
    """What a probe found at an address, and a job that would collect it."""

    finding: "Finding"
    preset: str | None
    job: str  # YAML, with the facts as comments
    reply: "ArchivedReply | None" = None


@dataclass(frozen=True)
class BlockedAddress:
    """Why a probe could not see an address, and what to do about it."""

    block: Block
    advice: str
    preset: str | None


def init(target: Path, example: str = "site") -> NewJob:
    """Write one of the commented EXAMPLES. No file is ever overwritten."""
    _create(target, example_text(example))
    return NewJob(target)


def example_text(example: str) -> str:
    if example not in EXAMPLES:
        hint = f"; to name the file, write -o {example}" if "." in example else ""
        raise UsageError(f'there is no example "{example}"; choose from {", ".join(EXAMPLES)}{hint}')
    return files("dcrawl.configs").joinpath(f"{example}.yaml").read_text(encoding="utf-8")


@storage_errors()
def init_from_config(target: Path, config: Path) -> NewJob:
    """Write a job with the limits of a D Research research.config.json."""
    conversion = convert(config)
    _create(target, conversion.job)
    return NewJob(target, conversion.notes, conversion.unused)


def schema() -> JsonSchema:
    return job_schema()


@storage_errors()
def probe(url: str) -> RecognisedAddress | BlockedAddress:
    from dcrawl.api.probing import look_at  # It loads Scrapy.

    (found, reply), host = look_at(url), host_of(with_scheme(url))
    preset = preset_for(host)
    if isinstance(found, Block):
        return BlockedAddress(found, advice_for(found.type, evidence=found.evidence), preset)
    return RecognisedAddress(found, preset, job_text(found, host, preset), reply)


def preset_hints(preset: str | None) -> list[str]:
    return [f"The preset {preset} knows this service: write `kind: api` and `preset: {preset}`."] if preset else []


def job_text(found: "Finding", host: str, preset: str | None) -> str:
    comments = [f"It is {_NAMES[found.type]}.", *_facts(found), *preset_hints(preset)]
    comments += [f"WARNING: {warning}" for warning in found.warnings]
    job = {"name": name_for(host), "sources": [{"name": found.type, **map_text(_literal, found.source)}]}
    heading = "".join(f"# {' '.join(line.split())}\n" for line in comments)
    return heading + yaml.safe_dump(job, sort_keys=False, width=1000)


def _create(target: Path, text: str) -> None:
    try:
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{target} already exists; name another file with -o") from None
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None


def _facts(found: "Finding") -> Iterator[str]:
    for name, value in found.facts.items():
        more = (
            f", and {len(value) - _MOST_SHOWN:,} more (see --json)"
            if isinstance(value, list) and len(value) > _MOST_SHOWN
            else ""
        )
        if name == "sets":
            yield from (f"set {each['set']}: {each['name']}" for each in value[:_MOST_SHOWN])
            yield from ["..." + more[1:]] if more else ()
        elif name == "fields" and found.type == "site":
            yield from (f"{each['name']} is in {each['matched']}, such as: {each['example']}" for each in value)
            yield "To collect the text of the site's pages instead, keep only `name`, `kind` and `urls`."
        elif value not in (None, []):
            yield f"{name}: " + (", ".join(value[:_MOST_SHOWN]) + more if isinstance(value, list) else str(value))


def _literal(text: str) -> str:
    """A server's text must not read the user's environment when the job is run."""
    return text.replace("${", "$${")
