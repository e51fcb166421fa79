"""The job file's JSON Schema, for editors. It is as lenient as the loader about the forms that a value may take."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from dcrawl.job.model import Job
from dcrawl.job.presets import built_in
from dcrawl.job.sources.kinds import KINDS
from dcrawl.job.values import Section

Schema = dict[str, Any]
_SCALAR = {"type": ["string", "number", "boolean"]}  # An editor reads `no` or `2020` as it would any YAML.
_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_SHORT_FORMS: dict[str, Schema] = {
    "Recipient": {"type": "string"},
    "Each": {"type": "array"},
    **{name: {"type": "string"} for name in ("Paginate", "FallbackArchive", "SubQuestion")},
    **{name: {"type": "string"} for name in ("SiteField", "PathField", "XPathField", "ColumnField")},
}
_ALSO_TEXT: dict[tuple[str, str], Schema] = {
    ("Job", "workers"): {"const": "auto"},
    ("Job", "notify"): {"$ref": "#/$defs/Recipient"},
    ("Recipient", "on"): {"$ref": "#/$defs/Event"},
    ("Incremental", "overlap"): {"type": "string"},
    ("DatabaseSource", "timeout"): {"type": "string"},
    ("DatabaseSource", "fields"): {"type": "array", "items": _SCALAR},
}
_FILLED_BY_PRESETS = ("Paginate", "Incremental", "Split", "Then", "PathField")


@cache
def described(model: type[BaseModel]) -> dict[str, str]:
    """Each key's docstring."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        definition: Any = ast.parse(inspect.getsource(owner)).body[0]
        for key, after in pairwise(definition.body):
            if isinstance(key, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[ast.unparse(key.target)] = inspect.cleandoc(ast.literal_eval(after.value))
    return found


def job_schema() -> Schema:
    models: list[type[BaseModel]] = [Job, *KINDS.values()]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    for model in set(_subclasses(Section)):
        if definition := definitions.get(model.__name__):
            _loosen(model, definition)
    for kind, model in KINDS.items():
        definitions[model.__name__]["properties"]["kind"] = {"const": kind}
    api = definitions["ApiSource"]
    api["properties"]["preset"]["examples"] = list(built_in())
    api |= {"required": ["name"], "anyOf": [{"required": ["url"]}, {"required": ["preset"]}]}
    for name in (*_FILLED_BY_PRESETS, "SubQuestion", "ColumnField"):
        definitions[name].pop("required", None)
    for name, short in _SHORT_FORMS.items():
        definitions[name] = {"anyOf": [definitions[name], short]}
    job = definitions.pop("Job")
    job["properties"]["sources"] = {
        "type": "array",
        "items": _source(),
        "description": described(Job)["sources"],
    }
    job["anyOf"] = [{"required": ["research"]}, {"properties": {"sources": {"minItems": 1}}}]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **job, "title": "dcrawl job", "$defs": definitions}


def _source() -> Schema:
    kinds = [
        {
            "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
            "then": {"$ref": f"#/$defs/{model.__name__}"},
        }
        for kind, model in KINDS.items()
    ]
    without_kind = {
        "if": {"not": {"required": ["kind"]}},
        "then": {"required": ["preset"], "allOf": [{"$ref": "#/$defs/ApiSource"}]},
    }
    return {"type": "object", "properties": {"kind": {"enum": list(KINDS)}}, "allOf": [*kinds, without_kind]}


def _loosen(model: type[BaseModel], definition: Schema) -> None:
    for name, field in model.model_fields.items():
        strict = definition["properties"][field.alias or name]
        forms = [form for each in strict.get("anyOf", [strict]) for form in _forms(each)]
        forms += filter(None, [_ALSO_TEXT.get((model.__name__, name)), field.default_factory and {"type": "null"}])
        about = {
            "description": described(model).get(name, ""),
            **({"default": strict["default"]} if "default" in strict else {}),
        }
        definition["properties"][field.alias or name] = {**about, "anyOf": forms}


def _forms(strict: Schema) -> list[Schema]:
    plain = {key: value for key, value in strict.items() if key not in ("title", "default", "shown", "description")}
    kind = plain.get("type")
    if kind == "string" and "enum" not in plain and "const" not in plain:
        return [_SCALAR]
    if kind == "array" and (items := plain.get("items")):
        forms = _forms(items)
        return [{**plain, "items": {"anyOf": forms}}, *([_SCALAR] if forms == [_SCALAR] else [])]
    if kind == "object" and isinstance(values := plain.get("additionalProperties"), dict):
        forms = [form for each in values.get("anyOf", [values]) for form in _forms(each)]
        return [{**plain, "additionalProperties": {"anyOf": [*forms, {"type": "null"}]}}]
    return [plain, _VARIABLE] if kind in ("string", "number", "integer", "boolean") else [plain]


def _subclasses(model: type[BaseModel]) -> list[type[BaseModel]]:
    return [each for child in model.__subclasses__() for each in (child, *_subclasses(child))]
