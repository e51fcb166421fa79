"""`dcrawl probe`."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

import yaml

from dcrawl.api.probing import look_at
from dcrawl.audit.advice import advice_for
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.extract.probing import Finding
from dcrawl.items import Block
from dcrawl.job.loading import name_for
from dcrawl.job.presets import preset_for
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import host_of, with_scheme

_NAMES = {
    "site": "a web page",
    "sitemap": "a sitemap",
    "feed": "a feed",
    "oai": "an OAI-PMH endpoint",
    "api": "an API",
    "file": "a file",
}
_MOST_SHOWN = 30


def probe(arguments: Namespace) -> int:
    logging.getLogger().addHandler(logging.NullHandler())
    found, host = look_at(arguments.url), host_of(with_scheme(arguments.url))
    preset = preset_for(host)
    hint = [f"The preset {preset} knows this service: write `kind: api` and `preset: {preset}`."] if preset else []
    if isinstance(found, Block):
        if arguments.json:
            say_json({"type": None, "blocker": {**asdict(found), "advice": advice_for(found.type)}, "preset": preset})
        tell(f"{arguments.url}: blocked ({found.type}): {found.evidence}", advice_for(found.type), *hint)
        return 1
    if arguments.json:
        say_json({**asdict(found), "preset": preset})
        return 0
    job = {"name": name_for(host), "sources": [{"name": found.type, **map_text(_literal, found.source)}]}
    say(f"# {' '.join(line.split())}" for line in [f"It is {_NAMES[found.type]}.", *_facts(found), *hint])
    say(yaml.safe_dump(job, sort_keys=False, width=1000).splitlines())
    return 0


def _facts(found: Finding) -> Iterator[str]:
    for name, value in found.facts.items():
        more = (
            f", and {len(value) - _MOST_SHOWN:,} more (see --json)"
            if isinstance(value, list) and len(value) > _MOST_SHOWN
            else ""
        )
        if name == "sets":
            yield from (f"set {each['set']}: {each['name']}" for each in value[:_MOST_SHOWN])
            yield from ["..." + more[1:]] if more else ()
        elif value not in (None, []):
            yield f"{name}: " + (", ".join(value[:_MOST_SHOWN]) + more if isinstance(value, list) else str(value))


def _literal(text: str) -> str:
    """A server's text must not read the user's environment when the job is run."""
    return text.replace("${", "$${")
