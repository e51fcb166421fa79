"""The ways in which a publisher opts out of archiving, text mining or AI use, and asks that links be left alone."""

import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

TDM_PATH = "/.well-known/tdmrep.json"
TDM_RESERVATION = "tdm-reservation"
_OPT_OUT_DIRECTIVES = frozenset({"noai", "noimageai", "noarchive"})
_DIRECTIVES_WITH_VALUES = frozenset({"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"})


def robot_directives(value: str, agent: str) -> set[str]:
    """The words of a robots meta tag or `X-Robots-Tag` header, less those addressed to another agent."""
    words: set[str] = set()
    for_us = True
    for part in value.lower().split(","):
        name, colon, rest = (piece.strip() for piece in part.partition(":"))
        if colon and re.fullmatch(r"[a-z_-]+", name) and name not in _DIRECTIVES_WITH_VALUES:
            for_us, part = name == agent, rest
        if for_us:
            words.update(part.replace(";", " ").split())
    return words | {"nofollow"} if "none" in words and "max-image-preview:" not in words else words


def content_signals(value: str) -> list[str]:
    """The uses that a `Content-Signal` value refuses."""
    return [f"content-signal:{use}=no" for use in re.findall(r"\b([a-z-]{1,40})\s*=\s*no\b", value.lower())]


def opt_outs(directives: set[str], fields: Mapping[str, str]) -> list[str]:
    """The opt-outs among robot directives and among headers or meta tags."""
    reserved = [TDM_RESERVATION] if fields.get(TDM_RESERVATION, "").strip() == "1" else []
    return [*(directives & _OPT_OUT_DIRECTIVES), *reserved, *content_signals(fields.get("content-signal", ""))]


class TdmRules:
    """A site's TDMRep file. The first rule that matches a path decides."""

    def __init__(self, body: bytes) -> None:
        try:
            rules = json.loads(body)
        except (ValueError, RecursionError):
            rules = []
        self._rules = [
            (_as_glob(rule["location"]), rule.get(TDM_RESERVATION) in (1, "1"))
            for rule in (rules if isinstance(rules, list) else [])
            if isinstance(rule, dict) and isinstance(rule.get("location"), str)
        ]

    def opt_outs(self, path: str) -> list[str]:
        reserved = next((reserved for glob, reserved in self._rules if fnmatchcase(path, glob)), False)
        return [TDM_RESERVATION] if reserved else []


def _as_glob(location: str) -> str:
    escaped = re.sub(r"[?\[]", r"[\g<0>]", location)
    return escaped[:-1] if escaped.endswith("$") else escaped + "*"
