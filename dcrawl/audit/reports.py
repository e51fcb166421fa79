"""A run's reports, from the templates beside this file. Text from servers is escaped for each format."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from dcrawl.audit.advice import FLAG_MEANINGS, SKIP_MEANINGS
from dcrawl.audit.blockers import GroupedBlockers
from dcrawl.audit.chart import Chart
from dcrawl.audit.facts import Facts
from dcrawl.audit.score import band
from dcrawl.audit.summary import Summary
from dcrawl.items import canonical_json
from dcrawl.version import VERSION
from dcrawl.wording import duration, plural


def render(
    template: str, summary: Summary, facts: Facts, blockers: GroupedBlockers, chart: Chart | None
) -> Iterator[str]:
    values = {"summary": summary, "counts": summary.counts, "facts": facts, "blockers": blockers, "chart": chart}
    return fill(template, {**values, "name": summary.run.job.get("name", "")})


def fill(template: str, values: Mapping[str, object]) -> Iterator[str]:
    return _environment().get_template(template).generate(values)


def code_span(text: object) -> str:
    """A Markdown code span, inside which nothing is markup."""
    line = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _markdown_text(text: object) -> str:
    return re.sub(r"[\\`*\[\]<>|&!~]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//)", r"\\\g<0>", " ".join(str(text).split()))


def _excerpt(value: object, length: int = 240) -> str:
    text = "" if value is None else ", ".join(value) if isinstance(value, list) else str(value)
    line = " ".join(text[: 2 * length].split())
    return line if len(line) <= length else line[:length].rstrip() + "…"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dcrawl.audit"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        number="{:,}".format,
        duration=duration,
        plural=plural,
        code=code_span,
        text=_markdown_text,
        excerpt=_excerpt,
        band=band,
        json=canonical_json,
    )
    environment.globals.update(version=VERSION, skip_meanings=SKIP_MEANINGS, flag_meanings=FLAG_MEANINGS)
    return environment
