"""Writing to the terminal. Text from servers cannot move its cursor or change its colours."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TextIO

from dcrawl.errors import DcrawlError
from dcrawl.wording import duration, plural

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COUNT_WORDS = {
    "documents": ("document", "documents"),
    "records": ("record", "records"),
    "duplicates": ("duplicate", "duplicates"),
    **{
        word: (word, word)
        for word in ("changed", "reread", "deleted", "withheld", "unchanged", "blocked", "skipped", "pending")
    },
}


def inert(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def say(lines: Iterable[str], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    for line in lines:
        print(inert(line).encode(stream.encoding or "utf-8", "replace").decode(stream.encoding or "utf-8"), file=stream)


def say_document(text: str) -> None:
    """With its tabs. A file or a pipe gets UTF-8, and the marks that set the direction of writing too."""
    text = text.replace("\r\n", "\n")
    text += "\n" * (text[-1:] not in ("", "\n"))
    if sys.stdout.isatty():
        content = "\t".join(map(inert, text.split("\t"))).encode(sys.stdout.encoding, "replace")
    else:
        content = _ESCAPES.sub("\ufffd", text).encode(errors="replace")
    sys.stdout.buffer.write(content)
    sys.stdout.flush()


def tell(*lines: str) -> None:
    """To stderr. A terminal that has gone away is no reason to stop a run."""
    with suppress(OSError):
        say(lines, sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=1, default=lambda moment: moment.isoformat()))


def report_error(error: DcrawlError) -> int:
    tell(str(error) if error.exit_code == 2 else f"dcrawl: {error}")
    return error.exit_code


def warn_of_unsealed_run(run_id: str | None) -> None:
    if run_id:
        tell(f"Warning: run {run_id} is going, or was stopped, so some of its rows may be missing here.")


def skips_lines(reasons: Mapping[str, int], indent: str = "  ") -> list[str]:
    listed = ", ".join(f"{count:,} {reason}" for reason, count in Counter(reasons).most_common())
    return [f"{indent}{sum(reasons.values()):,} skipped: {listed}"] if reasons else []


def counts_line(counts: Mapping[str, int]) -> str:
    rows = () if counts.get("records") or counts.get("documents") else ("documents", "records")
    always = (*rows, "blocked", "pending")
    shown = [(counts.get(name, 0), words) for name, words in _COUNT_WORDS.items() if counts.get(name) or name in always]
    return ", ".join(f"{count:,} {words[count != 1]}" for count, words in shown)


def alert_lines(alerts: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for alert in alerts:
        yield f"  Alert in {alert['source']}: {alert['problem']}"
        if alert["url"]:
            yield f"    as at {alert['url']}"


def hosts_line(put_off: int, waiting: int, longest_waits: Sequence[tuple[str, float]]) -> str:
    named = ", ".join(f"{host} {duration(seconds)}" for host, seconds in longest_waits[:3])
    line = f"{plural(waiting, 'host')} waiting" + (f": {named}" if named else "")
    return (f"{plural(put_off, 'host')} put off; " if put_off else "") + line
