"""Where the search service and the model are: by the environment, else `.env`, else the file that `--setup` saves.

A `.env` may have come with someone else's folder. So only a few names are read from it, nothing in it is expanded,
and an address in it gets no key from elsewhere.
"""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from dcrawl.errors import StoreError, UsageError
from dcrawl.paths import read_at_most
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.urls import origin_of, resolve, with_scheme

MAX_FILE_BYTES = 1_000_000
SEARXNG_URL, SEARXNG_TERMS, TAVILY_KEY = "SEARXNG_URL", "SEARXNG_TERMS", "TAVILY_API_KEY"
BASE_URL, MODEL_KEY, MODEL = "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_MODEL"
EFFORT, CONTEXT = "OPENAI_REASONING_EFFORT", "OPENAI_CONTEXT_TOKENS"
NAMES = (SEARXNG_URL, SEARXNG_TERMS, TAVILY_KEY, BASE_URL, MODEL_KEY, MODEL, EFFORT, CONTEXT)
_DOTENV = Path(".env")
_SHELL_PREFIX = re.compile(r"(?im)^[ \t]*(?:set[ \t]+|\$env:)(?=\w+[ \t]*=)")  # as in cmd.exe and PowerShell
_FIRST_NAME = re.compile(r"\s*(?:export\s+)?(\w+)")


@dataclass(frozen=True)
class SettingsLayer:
    """One place that settings come from."""

    origin: str
    values: Mapping[str, str] = field(repr=False)
    faults: Mapping[str, str] = field(default_factory=dict)  # by name; they matter only if the value is wanted
    is_trusted: bool = True


class ServiceSettings:
    """Each setting, from the first place that has it. `notes` has what the user should know of how they were chosen."""

    def __init__(self, *layers: SettingsLayer) -> None:
        self._layers = layers
        self._used: dict[str, str] = {}  # from a `.env`, as they may be shown
        self._notes: list[str] = []

    @classmethod
    def load(cls) -> "ServiceSettings":
        own = SettingsLayer(
            "the environment", {name: value for name in NAMES if (value := os.environ.get(name, "").strip())}
        )
        found = read_layer(_DOTENV, is_trusted=False)
        is_foreign = bool(found.values or found.faults) and _DOTENV.stat().st_uid not in (os.geteuid(), 0)
        settings = cls(own, *[found] * (not is_foreign), read_layer(saved_file()))
        settings._notes += [f"{_DOTENV} belongs to another user, so it was not read."] * is_foreign
        return settings

    @classmethod
    def overriding(cls, saved: Mapping[str, str]) -> list[str]:
        """A line for each setting that would come from elsewhere, here and now, than what has been saved."""
        *others, _ = cls.load()._layers
        differing = (
            (name, layer) for layer in others for name in layer.values if layer.values[name] != saved.get(name)
        )
        return [f"{name} is also set in {layer.origin}, which comes first." for name, layer in differing]

    @property
    def notes(self) -> list[str]:
        used = [f"From {_DOTENV}: {', '.join(self._used.values())}."] if self._used else []
        return [*used, *self._notes]

    def get(self, name: str) -> str | None:
        layer = self._layer_of(name)
        return self._take(layer, name) if layer else None

    def first_of(self, *names: str) -> str | None:
        """The name that is set in the earliest place."""
        return next((name for layer in self._layers for name in names if _has(layer, name)), None)

    def get_for(self, name: str, address_name: str, address: str) -> str | None:
        """A key, or the like, that was meant for this address. One that stands beside another address was not."""
        named_by = [layer for layer in self._layers if _is_same_server(layer.values.get(address_name), address)]
        is_strange = bool(named_by) and not any(layer.is_trusted for layer in named_by)
        holders = sorted((each for each in self._layers if _has(each, name)), key=lambda each: each not in named_by)
        for layer in holders:
            if name == SEARXNG_TERMS and not layer.is_trusted:  # Passing over robots.txt takes the user's own word.
                continue
            if layer in named_by or not (is_strange or _has(layer, address_name)):
                return self._take(layer, name)
        if holders:
            advice = (
                "give --search-terms" if name == SEARXNG_TERMS else f"to use it there, set {address_name} beside it"
            )
            self._notes.append(f"{name} from {holders[0].origin} is not used for {origin_of(address)}; {advice}.")
        return None

    def _layer_of(self, name: str) -> SettingsLayer | None:
        return next((layer for layer in self._layers if _has(layer, name)), None)

    def _take(self, layer: SettingsLayer, name: str) -> str:
        if name in layer.faults:
            raise UsageError(layer.faults[name])
        if not layer.is_trusted:
            self._used[name] = name if name.endswith("_KEY") else f"{name}={layer.values[name][:200]}"
        return layer.values[name]


def saved_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "dcrawl" / "ask.env"


def read_layer(path: Path, *, is_trusted: bool = True) -> SettingsLayer:
    values, faults = dict[str, str](), dict[str, str]()
    for binding in parse_stream(io.StringIO(_text_of(path))):
        line = binding.original.string
        first = _FIRST_NAME.match(line)
        name = (binding.key or "").upper() if not binding.error else first[1].upper() if first else ""
        name = name.removesuffix(":")
        if name not in NAMES:
            continue
        place = f"{path}:{binding.original.line + line[: len(line) - len(line.lstrip())].count(chr(10))}"
        values.pop(name, None)
        faults.pop(name, None)
        value = (binding.value or "").strip().strip("“”‘’")  # A word processor curls the quotation marks.
        if binding.error or "\n" in value or (binding.value is None and line.strip().upper() != name):
            faults[name] = f"{place}: write {name}=VALUE on one line, and close any quotation mark"
        elif re.search(r"\$[{(]|^\$\w+$", value):
            faults[name] = f"{place}: {name} must have the value itself, since no variable is expanded there"
        elif value:
            values[name] = value
    return SettingsLayer(str(path), values, faults, is_trusted)


def save(values: Mapping[str, str]) -> Path:
    """In the user's own file, which nobody else can read."""
    path = saved_file()
    staged = path.with_name(f"{path.name}.new")
    quoted = {name: value.replace("\\", "\\\\").replace("'", "\\'") for name, value in values.items() if value}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        staged.unlink(missing_ok=True)
        staged.touch(mode=0o600)
        staged.write_text("".join(f"{name}='{value}'\n" for name, value in quoted.items()), "utf-8", "replace")
        return staged.replace(path)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None


def checked_address(what: str, typed: str) -> str:
    """With its scheme. Jobs and messages show it, so it may hold no secret."""
    if re.search(r"[@?{]|~secret\.", typed) or resolve(with_scheme(typed)) is None:
        raise UsageError(f"{what} must be an http or https address, with no password or query")
    return with_scheme(typed)


def _text_of(path: Path) -> str:
    try:
        body = read_at_most(path, MAX_FILE_BYTES) if path.is_file() else b""  # A virtual environment may be .env too.
    except (FileNotFoundError, PermissionError):
        return ""
    except OSError as error:
        raise UsageError(f"{path} cannot be read as settings: {error.strerror}") from None
    return _SHELL_PREFIX.sub("", re.sub(r"\r\n?", "\n", decode(body, markup=False).text))


def _has(layer: SettingsLayer, name: str) -> bool:
    return name in layer.values or name in layer.faults


def _is_same_server(one: str | None, other: str) -> bool:
    first, second = (resolve(with_scheme(each or "")) for each in (one, other))
    return bool(first and second and origin_of(first.key) == origin_of(second.key))
