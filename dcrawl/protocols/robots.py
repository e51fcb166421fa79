"""robots.txt (RFC 9309), with the `Crawl-delay`, `Request-rate` and `Content-Signal` extensions."""

import re

from protego import Protego

from dcrawl.protocols.decoding import UTF_8, decode
from dcrawl.protocols.optouts import content_signals

AGENT = "dcrawl"
MAX_BYTES = 512 * 1024

_AGENT_LINE = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*(\*(?!\S)|[a-z_-]*)", re.IGNORECASE)
_SIGNAL_LINE = re.compile(r"\s*content-signals?\s*:\s*(/\S*)?(.*)", re.IGNORECASE)
_GROUP_LINE = re.compile(r"\s*(?:allow|disallow|crawl-delay|request-rate)\b", re.IGNORECASE)
# Protego takes a name that merely starts ours ("d") for ours, and misses "dcrawl/1.0". The RFC compares whole product
# tokens, so that is done here and Protego sees only these names.
_US, _OTHER = "us", "other"


class Robots:
    """What one robots.txt allows and asks of one agent."""

    def __init__(self, body: bytes, agent: str = AGENT, also: str | None = None) -> None:
        """With `also`, a second name's rules must allow a URL too."""
        self._other = Robots(body, also) if also and also != agent else None
        lines = _lines(body)
        self._signals: dict[str, list[tuple[str, list[str]]]] = {}
        group: set[str] = set()
        in_rules = False
        for number, line in enumerate(lines):
            if named := _AGENT_LINE.match(line):
                name = "*" if named[1] == "*" else _US if named[1].lower() == agent.lower() else _OTHER
                lines[number] = f"User-agent: {name}"
                group, in_rules = {name} if in_rules else group | {name}, False
                self._signals.setdefault(name, [])
            elif signal := _SIGNAL_LINE.match(line):
                for name in group or {"*"}:
                    self._signals.setdefault(name, []).append((signal[1] or "/", content_signals(signal[2])))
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
        """What the most specific `Content-Signal` line for a path refuses."""
        lines = [line for line in self._signals.get(_US, self._signals.get("*", [])) if path.startswith(line[0])]
        longest = max((len(prefix) for prefix, _ in lines), default=0)
        return [signal for prefix, signals in lines if len(prefix) == longest for signal in signals]


def _lines(body: bytes) -> list[str]:
    if len(body) > MAX_BYTES:  # Half a rule could allow more than the whole one.
        body = body[:MAX_BYTES].rpartition(b"\n")[0]
    text = decode(body, UTF_8).text.replace("\ufffd", "")  # A stray byte must not stop a line from counting.
    return [line.partition("#")[0] for line in re.split(r"\r\n|\r|\n", text)]
