"""The ways in which a publisher opts out of archiving, text mining or AI use, and asks that links be left alone."""

import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from urllib.parse import unquote

from dcrawl.protocols.decoding import UTF_8, decode

TDM_PATH = "/.well-known/tdmrep.json"
TDM_RESERVATION = "tdm-reservation"
RSL_LICENSE = "rsl-license"  # The publisher has set terms for machines. They are not read, so they may forbid anything.
RSL_TYPE = "application/rsl+xml"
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
    return words | {"nofollow", "noindex"} if "none" in words and "max-image-preview:" not in words else words


def content_signals(value: str) -> list[str]:
    """The uses that a `Content-Signal` value refuses."""
    return [f"content-signal:{use}=no" for use in re.findall(r"\b([a-z-]{1,40})\s*=\s*no\b", value.lower())]


def content_usages(value: str) -> list[str]:
    """The uses that an AIPREF `Content-Usage` value refuses. In such a dictionary, a key's last value holds."""
    members = (member.partition(";")[0].partition("=") for member in value.lower().split(","))
    stated = {use.strip(): answer.strip() for use, _, answer in members}
    refused = (use for use, answer in stated.items() if answer == "n")
    return [f"content-usage:{use}=n" for use in refused if re.fullmatch(r"[a-z][a-z0-9_.-]{0,40}", use)]


def opt_outs(directives: set[str], fields: Mapping[str, str]) -> list[str]:
    """The opt-outs among robot directives and among headers or meta tags."""
    reserved = [TDM_RESERVATION] if fields.get(TDM_RESERVATION, "").strip() == "1" else []
    licensed = [RSL_LICENSE] if RSL_TYPE in fields.get("link", "").lower() else []
    refused = [*content_signals(fields.get("content-signal", "")), *content_usages(fields.get("content-usage", ""))]
    return [*(directives & _OPT_OUT_DIRECTIVES), *reserved, *licensed, *refused]


def is_tdm_file(body: bytes) -> bool:
    """Many servers answer any path with a page."""
    return decode(body[:1024], UTF_8).text.lstrip().startswith("[")


class PathPattern:
    """The start of a path as robots.txt writes it, with `*` for anything and a last `$` for the end."""

    def __init__(self, written: str) -> None:
        self.length = len(written.encode(errors="replace"))
        parts = (re.sub(r"[?*\[]", r"[\g<0>]", unquote(part)) for part in written.removesuffix("$").split("*"))
        self._glob = "*".join(parts) + ("" if written.endswith("$") else "*")

    def matches(self, path: str) -> bool:
        return fnmatchcase(unquote(path), self._glob)


class TdmRules:
    """A site's TDMRep file. The first rule that matches a path decides."""

    def __init__(self, body: bytes) -> None:
        try:
            rules = json.loads(decode(body, UTF_8).text)
        except (ValueError, RecursionError):
            rules = []
        self._rules = [
            (PathPattern(rule["location"]), rule.get(TDM_RESERVATION) in (1, "1"))
            for rule in (rules if isinstance(rules, list) else [])
            if isinstance(rule, dict) and isinstance(rule.get("location"), str)
        ]

    def opt_outs(self, path: str) -> list[str]:
        reserved = next((reserved for pattern, reserved in self._rules if pattern.matches(path)), False)
        return [TDM_RESERVATION] if reserved else []
