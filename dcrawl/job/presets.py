"""Presets: the keys of an `api` source for one service, and an `about` block that describes it."""

import difflib
import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from dcrawl.job.job_file import read_job_file
from dcrawl.protocols.urls import host_of, with_scheme

_ORIGIN = re.compile(r"https?://[^/]*")


class BadPreset(Exception):
    """A preset cannot be found or used."""


def built_in() -> dict[str, Path]:
    folder = Path(str(files("dcrawl.configs"))) / "presets"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def preset_for(host: str) -> str | None:
    """The built-in preset of the service at a host."""
    homes = {host_of(read_job_file(path).data["url"]): name for name, path in built_in().items()}
    return None if host == "localhost" else homes.get(host)


def apply_preset(source: dict[str, Any], base: Path, fill: Callable[[Any], Any]) -> dict[str, Any]:
    """A source's keys over its preset's. `fill` reads the environment into those of the preset that are kept."""
    name = source["preset"]
    preset = read_job_file(_path(name, base)).data
    if not isinstance(preset, dict) or {"name", "sources", "preset"} & preset.keys():
        raise BadPreset(f"{name} is no preset: one holds the keys of an api source, without its name")
    about = preset.pop("about", None)
    for variant in _variants(preset.pop("when", []), source, name):
        preset = _merged(preset, variant, lambda value: value)
    if isinstance(source.get("base_url"), str):
        for holder in (preset, preset.get("then")):
            if isinstance(holder, dict) and isinstance(holder.get("url"), str):
                holder["url"] = _moved(holder["url"], source["base_url"])
    # A `url` that is only a path is another endpoint of the same service.
    if isinstance(source.get("url"), str) and source["url"].startswith("/") and isinstance(preset.get("url"), str):
        origin = _ORIGIN.match(preset["url"])
        source = {**source, "url": (origin[0] if origin else "") + source["url"]}
    merged: dict[str, Any] = _merged(preset, source, fill)
    if "newest_first" not in source and (not merged.get("paginate") or merged.get("split") or merged.get("then")):
        merged.pop("newest_first", None)  # It is about the preset's own way of paging.
    for needed in about.get("needs", []) if isinstance(about, dict) else ():
        if not any(_has(merged, source, option.strip()) for option in needed.split(" or ")):
            raise BadPreset(f"the preset {name} needs " + re.sub(r"[\w.]{3,}", r"`\g<0>`", needed))
    return merged


def _path(name: object, base: Path) -> Path:
    known = built_in()
    if not isinstance(name, str):
        raise BadPreset('"preset" must be a name or the path of a file')
    if name.lower() in known:
        return known[name.lower()]
    path = base / Path(name).expanduser()
    if path.is_file():
        return path
    near = difflib.get_close_matches(name.lower(), known, 1)
    hint = f'did you mean "{near[0]}"?' if near else f"the built-in ones are {', '.join(known)}"
    raise BadPreset(f'there is no preset or file "{name}"; {hint}')


def _variants(when: Any, own: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """The keys that a preset has for the job's parameters. A job that pages in its own way is left to that."""
    given = dict(parse_qsl(str(own.get("url")).partition("?")[2]))
    given |= own["params"] if isinstance(own.get("params"), dict) else {}
    try:
        return [
            {key: value for key, value in each["use"].items() if key != "paginate" or key not in own}
            for each in when
            if all(re.fullmatch(wanted, str(given.get(param) or "")) for param, wanted in each["params"].items())
            and (not each.get("limited") or own.get("max_records") or own.get("max_pages"))
        ]
    except (TypeError, KeyError, AttributeError, re.error):
        raise BadPreset(
            f"`when` in {name} must be a list of maps, each with `params` (an expression for each) and `use` (keys)"
        ) from None


def _moved(url: str, base_url: str) -> str:
    """`base_url` replaces the origin. A path on it goes in front, unless the preset's path already starts with it."""
    base_url = with_scheme(base_url).rstrip("/")
    path, prefix = _ORIGIN.sub("", url, count=1), _ORIGIN.sub("", base_url, count=1)
    return base_url + (path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path)


def _merged(preset: dict[str, Any], own: dict[str, Any], fill: Callable[[Any], Any]) -> dict[str, Any]:
    merged = {key: None if key in own else fill(value) for key, value in preset.items()}
    for key, value in own.items():
        theirs = preset.get(key)
        if isinstance(value, dict) and isinstance(theirs, dict) and key != "each":
            # Another type of paginator has other keys, so the preset's would not fit.
            is_other = key == "paginate" and value.get("type", theirs.get("type")) != theirs.get("type")
            value = value if is_other else _merged(theirs, value, fill)
        merged[key] = value
    return merged


def _has(merged: dict[str, Any], own: dict[str, Any], dotted: str) -> bool:
    if dotted in ("url", "base_url"):
        return bool(own.get(dotted))
    section, _, name = dotted.partition(".")
    holder = merged.get(section)
    in_url = section == "params" and f"{name}=" in str(merged.get("url"))
    return in_url or (isinstance(holder, dict) and holder.get(name) is not None)
