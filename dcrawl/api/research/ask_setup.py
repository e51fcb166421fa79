"""Trying and saving the services that `ask` uses."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.research.asking import AskRequest, open_job
from dcrawl.evidence import service_settings as names
from dcrawl.evidence.ask.collecting import Collecting
from dcrawl.evidence.ask.job import SearchService
from dcrawl.evidence.ask.progress import AskBudget, AskProgress
from dcrawl.evidence.llm.client import LlmClient, Prompt, model_names
from dcrawl.evidence.llm.endpoint import ModelFailed, ModelSettings
from dcrawl.evidence.service_settings import ServiceSettings, SettingsLayer, read_layer, save, saved_file
from dcrawl.store.folder import Folder

__all__ = ["SetupResult", "available_models", "names", "saved_settings", "set_up"]

_SECONDS = 60
_QUERY = "public library opening hours"
_TASK = 'Copy the list in the next message. Reply with one JSON object, as {"words": ["..."]}'


@dataclass(frozen=True)
class SetupResult:
    """Where the settings were saved, and what trying them showed."""

    file: Path
    worked: list[str]
    problems: list[str]
    notes: list[str]


def saved_settings() -> dict[str, str]:
    """By their names as variables. They include keys."""
    return dict(read_layer(saved_file()).values)


def available_models(values: Mapping[str, str]) -> list[str]:
    return model_names(
        ModelSettings.of("", ServiceSettings(SettingsLayer("the answers", values))), time.monotonic() + 10
    )


@storage_errors()
def set_up(values: Mapping[str, str]) -> SetupResult:
    """Saves them unless one is malformed, and then makes one search and one call to the model."""
    values = {name: values[name].strip() for name in names.NAMES if values.get(name, "").strip()}
    settings = ServiceSettings(SettingsLayer("the answers", values))
    service = SearchService.of(settings)
    model = ModelSettings.of(values[names.MODEL], settings) if names.MODEL in values else None
    result = SetupResult(save(values), [], [], ServiceSettings.overriding(values))
    _try_search(service, result)
    if model:
        _try_model(model, result)
    return result


def _try_search(service: SearchService, result: SetupResult) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch) / "out")
        job = open_job(AskRequest(_QUERY), _QUERY, folder, service, None, has_model=False)
        progress = AskProgress(AskBudget(1, 0, _SECONDS), lambda event: None, lambda: False)
        collecting = Collecting(folder, job, progress, 1)
        collecting.search({"q1": [_QUERY]})
        found = len(collecting.links("q1"))
    if found:
        result.worked.append(f"A search gave {found} result{'s' * (found != 1)}.")
    else:
        result.problems.append(
            f"The search service gave no result: {'; '.join(progress.shortfalls) or 'it found none'}."
        )


def _try_model(model: ModelSettings, result: SetupResult) -> None:
    client, prompt = LlmClient(model), Prompt(_TASK, lambda _: {"words": ["ready"]}, "words", {"type": "string"}, 1, 50)
    try:
        client.ask(prompt, time.monotonic() + _SECONDS)
    except ModelFailed as error:
        result.problems.append(f"The model {model.name} failed: {error}.")
    else:
        output = "with" if client.dialect.format == "json_schema" else "without"
        result.worked.append(f"The model {model.name} replied, {output} structured output.")
        result.notes.extend(client.notes)
