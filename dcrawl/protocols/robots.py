"""robots.txt (RFC 9309), with `Crawl-delay`, `Request-rate`, `Content-Signal`, `Content-Usage` and `License`."""

import re
from typing import NamedTuple

from protego import Protego

from dcrawl.protocols.decoding import UTF_8, decode
from dcrawl.protocols.optouts import RSL_LICENSE, PathPattern, content_signals, content_usages

AGENT = "dcrawl"
MAX_BYTES = 512 * 1024

_AGENT_LINE = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*(\*(?!\S)|[a-z_-]*)", re.IGNORECASE)
_PREFERENCE_LINE = re.compile(r"\s*content-(signal|usage)s?\s*:\s*(/\S*)?(.*)", re.IGNORECASE)
_REFUSED_BY = {"signal": content_signals, "usage": content_usages}
_LICENSE_LINE = re.compile(r"\s*license\s*:\s*(?:https?://|/)\S", re.IGNORECASE)
_GROUP_LINE = re.compile(r"\s*(?:allow|disallow|crawl-delay|request-rate)\b", re.IGNORECASE)
# Protego takes a name that merely starts ours ("d") for ours, and misses "dcrawl/1.0". The RFC compares whole product
# tokens, so that is done here and Protego sees only these names.
_US, _OTHER = "us", "other"


class _Preference(NamedTuple):
    scheme: str  # a key of _REFUSED_BY
    pattern: PathPattern
    refused: list[str]


class Robots:
    """What one robots.txt allows and asks of one agent."""

    def __init__(self, body: bytes, agent: str = AGENT, also: str | None = None) -> None:
        """With `also`, a second name's rules must allow a URL too."""
        self._other = Robots(body, also) if also and also != agent else None
        lines = _lines(body)
        self._preferences: dict[str, list[_Preference]] = {}
        self._has_license = any(map(_LICENSE_LINE.match, lines))
        group: set[str] = set()
        in_rules = False
        for number, line in enumerate(lines):
            if named := _AGENT_LINE.match(line):
                name = "*" if named[1] == "*" else _US if named[1].lower() == agent.lower() else _OTHER
                lines[number] = f"User-agent: {name}"
                group, in_rules = {name} if in_rules else group | {name}, False
                self._preferences.setdefault(name, [])
            elif stated := _PREFERENCE_LINE.match(line):
                scheme = stated[1].lower()
                preference = _Preference(scheme, PathPattern(stated[2] or "/"), _REFUSED_BY[scheme](stated[3]))
                for name in group or {"*"}:
                    self._preferences.setdefault(name, []).append(preference)
                in_rules = True
            elif _GROUP_LINE.match(line):
                in_rules = True
        self._rules = Protego.parse("\n".join(lines))

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, _US) and (self._other is None or self._other.allows(url))

    @property
    def delay(self) -> float:
        rate = self._rules.request_rate(_US)
        stated = self._rules.crawl_delay(_US) or 0.0, rate.seconds / rate.requests if rate and rate.requests else 0.0
        return max(*stated, self._other.delay if self._other else 0.0)

    @property
    def sitemaps(self) -> list[str]:
        return list(self._rules.sitemaps)

    def opt_outs(self, path: str) -> list[str]:
        """What the most specific `Content-Signal` and `Content-Usage` lines for a path refuse, and any RSL licence."""
        ours = self._preferences.get(_US, self._preferences.get("*", []))
        lines = sorted((line for line in ours if line.pattern.matches(path)), key=lambda line: line.pattern.length)
        longest = {line.scheme: line.pattern.length for line in lines}
        refused = [use for line in lines if line.pattern.length == longest[line.scheme] for use in line.refused]
        return refused + [RSL_LICENSE] * self._has_license


def _lines(body: bytes) -> list[str]:
    if len(body) > MAX_BYTES:  # Half a rule could allow more than the whole one.
        body = body[:MAX_BYTES].rpartition(b"\n")[0]
    text = decode(body, UTF_8).text.replace("\ufffd", "")  # A stray byte must not stop a line from counting.
    return [line.partition("#")[0] for line in re.split(r"\r\n|\r|\n", text)]
