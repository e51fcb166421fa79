"""Rewrites the reference tables in the manual from the declarations in the code."""

import json
import pkgutil
import re
from pathlib import Path

import yaml
from pydantic import BaseModel

from dcrawl.audit.advice import FLAG_MEANINGS, SKIP_MEANINGS, advice_for
from dcrawl.audit.monitoring.metrics import METRICS
from dcrawl.enums import BlockerType
from dcrawl.job.d_research import KEYS
from dcrawl.job.each import Each
from dcrawl.job.model import Cluster, Job
from dcrawl.job.notify import Recipient
from dcrawl.job.presets import built_in
from dcrawl.job.research import Research, SubQuestion
from dcrawl.job.schema import described
from dcrawl.job.sources.actions import Action
from dcrawl.job.sources.api import Incremental, Paginate, Split, Then
from dcrawl.job.sources.auth import Auth
from dcrawl.job.sources.base import BaseField, ServiceSource, Source
from dcrawl.job.sources.children import Child
from dcrawl.job.sources.expect import Expect
from dcrawl.job.sources.faults import Fault
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.job.sources.kinds import KINDS
from dcrawl.job.sources.path_fields import PathField
from dcrawl.job.sources.site import FallbackArchive, SiteField
from dcrawl.tables import FIXED_TABLES, records_table

MODELS = {
    **KINDS,
    "job": Job,
    "source": Source,
    "each": Each,
    "expect": Expect,
    "field": BaseField,
    "site field": SiteField,
    "service": ServiceSource,
    "auth": Auth,
    "paginate": Paginate,
    "path field": PathField,
    "child": Child,
    "incremental": Incremental,
    "split": Split,
    "then": Then,
    "fault": Fault,
    "fallback": FallbackArchive,
    "action": Action,
    "headers": SourceWithHeaders,
    "cluster": Cluster,
    "recipient": Recipient,
    "research": Research,
    "sub question": SubQuestion,
}
TABLES = {table.name: table for table in FIXED_TABLES} | {"records": records_table("<source>", [])}
WORDS = {
    "skip reasons": (("Skip reason", "Meaning"), SKIP_MEANINGS),
    "flags": (("Flag", "Meaning"), FLAG_MEANINGS),
    "blocker types": (("Blocker type", "Advice"), {kind: advice_for(kind) for kind in BlockerType}),
}
LIMITS = [
    ("job.job_file.MAX_BYTES", "bytes in a job file", "exit 2"),
    ("job.job_file.MAX_VALUES", "values in a job file", "exit 2"),
    ("job.job_file.MAX_DEPTH", "levels of nesting in a job file", "exit 2"),
    ("job.input_files.MAX_BYTES", "bytes in a file of inputs, also unpacked", "exit 2"),
    ("job.input_files.MAX_VALUE_LENGTH", "characters in an input", "exit 2"),
    ("job.research.MAX_LENGTH", "characters in a question, claim or quote", "exit 2"),
    ("protocols.urls.MAX_LENGTH", "characters in a link or a job's address", "skipped, or exit 2"),
    ("protocols.urls.MAX_REQUEST_LENGTH", "characters in a URL that a job builds", "skipped"),
    ("store.state.frontier.MAX_HOPS", "redirects in a row", "`redirect_loop`"),
    ("protocols.http.MAX_HEAD_BYTES", "bytes in a reply's headers", "a blocker"),
    ("protocols.robots.MAX_BYTES", "bytes of robots.txt", "the rest is not read"),
    ("protocols.sitemaps.MAX_BYTES", "bytes in a sitemap, unpacked", "a blocker"),
    ("spiders.site.MAX_INDEX_NESTING", "levels of sitemap indexes", "skipped as a `trap`"),
    ("protocols.services.replies.MAX_DEPTH", "levels of nesting in JSON", "`too_large`"),
    ("extract.tables.MOST_CELLS", "cells in a table", "a blocker"),
    ("crawl.pool.process.MEMORY_BYTES", "bytes of memory for an extraction process", "a blocker"),
    (
        "crawl.browser.rendering.MOST_REQUESTS",
        "requests by a rendered page, or by one of its actions",
        "the rest are refused",
    ),
    ("evidence.search.index.MOST_WORDS", "words in a search", "exit 2"),
    ("evidence.service_settings.MAX_FILE_BYTES", "bytes in a `.env`", "exit 2"),
    ("evidence.search.filters.MOST_VALUES", "values in a search's filter", "exit 2"),
    ("evidence.claims.claim_files.MAX_BYTES", "bytes in a file of claims", "refused"),
    ("api.research.claiming.MAX_CLAIMS", "claims in one run", "refused"),
    ("evidence.reports.answers.MAX_BYTES", "bytes in an answer", "refused"),
    ("evidence.reports.answers.MAX_CITATIONS", "citations in an answer", "refused"),
    ("literature.screening.sheet_reading.MAX_BYTES", "bytes in a screening sheet, also unpacked", "exit 2"),
    ("literature.screening.votes.MAX_REASON", "characters in a reason for a decision", "refused"),
    ("evidence.ledger_files.MAX_BYTES", "bytes in a ledger CSV", "refused"),
]
BLOCK = re.compile(r"(<!-- (keys|columns|words|list): ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def keys(model, prefix=""):
    """A model's own keys, without those that the table of its parent has."""
    for name, field in model.model_fields.items():
        if name not in model.__annotations__:
            continue
        default = field.get_default(call_default_factory=True)
        if isinstance(default, Expect):
            yield f"`{name}`", "`{}`", f"{described(model)[name]} See [Alerts](alerts.md)."
            continue
        if isinstance(default, BaseModel):
            yield from keys(type(default), f"{prefix}{name}.")
            continue
        shown = (field.json_schema_extra or {}).get("shown") or (None if field.is_required() else json.dumps(default))
        yield (
            f"`{prefix}{field.alias or name}`",
            "`" + shown.strip('"') + "`" if shown else "required",
            ", ".join(f"`{kind}`" for kind in KINDS) + "." if name == "kind" else described(model)[name],
        )


def presets():
    for name, path in built_in().items():
        preset = yaml.safe_load(path.read_text())
        about, terms = preset["about"], f" [Terms]({preset['terms']})." if "terms" in preset else ""
        yield f"### `{name}`\n\n{about['title']}.{terms} {about.get('notes', '')}".rstrip() + "\n\n"
        yield f"- Give: {about['use']}\n- Limit: {about['limit']} `min_delay` is {preset['min_delay']}.\n"
        yield "- Columns: " + (", ".join(f"`{column}`" for column in preset.get("fields", ())) or "none") + "\n"
        yield f"- Checked against: {about['checked']}\n\n"


def block(kind, name):
    if name == "limits":
        rows = ((f"{pkgutil.resolve_name(f'dcrawl.{where}'):,} {what}", then) for where, what, then in LIMITS)
        return markdown(("At most", "Past that"), rows)
    if name == "metrics":
        rows = ((f"`dcrawl_{each}`", ", ".join(labels), meaning) for each, (labels, meaning) in METRICS.items())
        return markdown(("Gauge", "Labels", "Meaning"), rows)
    if name == "conversions":
        places = {"site": "the site source's `{}`", "api": "the api source's `{}`"}
        rows = ((f"`{old}`", places.get(part, f"`{part}.{{}}`").format(key)) for old, (part, key, _) in KEYS.items())
        return markdown(("Config key", "Becomes"), rows)
    if kind == "list":
        return "".join(presets())
    if kind == "keys":
        return markdown(("Key", "Default", "Meaning"), keys(MODELS[name]))
    if kind == "words":
        header, meanings = WORDS[name]
        return markdown(header, ((f"`{word}`", meaning) for word, meaning in meanings.items()))
    table = TABLES[name]
    columns = ((f"`{column.name}`", column.type, column.description) for column in table.columns)
    return f"### `{table.name}`\n\n{table.description}\n\n" + markdown(("Column", "Type", "Meaning"), columns)


def refreshed(text):
    return BLOCK.sub(lambda match: match[1] + block(match[2], match[3]) + match[4], text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(refreshed(page.read_text()))
