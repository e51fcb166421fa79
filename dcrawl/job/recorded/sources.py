"""A run's sources, from the JSON of its job. They can be read without their files and secrets, but not collected."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dcrawl.job.each import Each
from dcrawl.job.sources.addon import AddonSource
from dcrawl.job.sources.api import children_of
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.kinds import KINDS
from dcrawl.job.upstream import join_upstream
from dcrawl.masking import Secrets


def recorded_sources(declared: list[dict[str, Any]]) -> dict[str, Source]:
    """By name, each followed by its child tables. Raises ValidationError."""
    sources: dict[str, Source] = {}
    for keys in declared:
        model = KINDS.get(keys["kind"], AddonSource)
        given = _as_given(model, keys)
        given.pop("actions", None)  # They were run in the browser, and the WARC has the page that came of them.
        if each := given.get("each"):
            each = _as_given(Each, each)
            given["each"] = {"values": ["1"], "batch": each.get("batch", 1)} if "file" in each else each
        context = {"base": Path(), "secrets": Secrets(), "is_offline": True, "is_recorded": True}
        source = model.model_validate(given, context=context)
        join_upstream(source, sources)
        sources |= {each.name: each for each in (source, *children_of(source))}
    return sources


def _as_given(model: type[BaseModel], keys: dict[str, Any]) -> dict[str, Any]:
    """The JSON has every key, but some may be given only together with others."""
    optional = {field.alias or name: field for name, field in model.model_fields.items() if not field.is_required()}
    defaults = {
        name: to_jsonable_python(each.get_default(call_default_factory=True)) for name, each in optional.items()
    }
    return {name: value for name, value in keys.items() if name == "kind" or value != defaults.get(name, ())}
