"""Every table's columns, declared once. Parquet schemas, `datapackage.json` and the manual are made from this."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dcrawl.enums import FieldType

FORMAT_VERSION = 2  # of an output folder; store/migrations/ has how an earlier one is read and migrated

_TEXT, _INT, _TIME, _LIST, _JSON = FieldType.STRING, FieldType.INT, FieldType.TIMESTAMP, FieldType.LIST, FieldType.JSON


class Column(NamedTuple):
    """A column of a Parquet table. Any may be null, so one can be added to a table that has rows."""

    name: str
    type: FieldType
    description: str


@dataclass(frozen=True, eq=False)
class Table:
    """A folder of Parquet parts with one schema."""

    name: str  # also its folder
    description: str
    columns: tuple[Column, ...]

    @cached_property
    def types(self) -> dict[str, FieldType]:
        return {column.name: column.type for column in self.columns}


_COMMON = (
    Column("run_id", _TEXT, "The run that added the row."),
    Column("source", _TEXT, "The source's name in the job."),
    Column("pass", _INT, "The source's pass, counted from 1."),
    Column("input", _TEXT, "The source's input that led to the row; null for a source without inputs."),
)
_ARCHIVED = (
    Column("warc_file", _TEXT, "The WARC file that holds the reply, relative to the output folder."),
    Column("warc_offset", _INT, "Where the reply's record starts in that file."),
)
_VERSIONED = (
    Column("version", _INT, "Counted from 1; the highest is current."),
    Column("change", _TEXT, "`new`, `changed`, `deleted`, or `reread` if only the way of reading it has changed."),
    Column("fetched_at", _TIME, "When the request was sent."),
    Column("score", _INT, "The ledger's score, 0 to 25."),
    Column("flags", _LIST, "Warnings about the row."),
    Column("body_hash", _TEXT, "SHA-256 of the archived body, decompressed."),
    *_ARCHIVED,
)

DOCUMENTS = Table(
    "documents",
    "A row for each new, changed or deleted page or file.",
    (
        Column("doc_id", _TEXT, "Names one version of one document."),
        Column("url", _TEXT, "The final URL, after redirects."),
        Column("requested_url", _TEXT, "The URL that was first asked for."),
        Column("media_type", _TEXT, "The declared type, corrected by the content where that is plain."),
        Column("title", _TEXT, "The page's title."),
        Column("text", _TEXT, "The main text, cleaned."),
        Column("page_starts", _JSON, "Where each page, sheet or message starts in `text`, in characters from 0."),
        Column("language", _TEXT, "ISO 639 code, as declared or else as detected."),
        Column("published", _TIME, "The stated time of publication; null unless the day is certain."),
        Column("published_raw", _TEXT, "That time as the page wrote it."),
        Column("modified", _TIME, "The stated time of its last change; null unless the day is certain."),
        Column("authors", _LIST, "The names of those who wrote it; null if it names nobody."),
        Column("description", _TEXT, "The summary that it gives of itself."),
        Column("markdown", _TEXT, "With `extract.markdown`: the same content as `text`, as Markdown."),
        Column("site_name", _TEXT, "The name that its site gives itself."),
        Column("canonical_url", _TEXT, "The address that `rel=canonical` gives for it."),
        Column("doi", _TEXT, "Its own DOI, in lower case, such as `10.1000/xyz`."),
        Column("content_hash", _TEXT, "SHA-256 of `text` as UTF-8."),
        Column("duplicate_of", _TEXT, "The `doc_id` of the document that this one repeats."),
        Column("duplicate_kind", _TEXT, "`exact` or `near`."),
        Column("original_of", _LIST, "The `doc_id` of each duplicate that was stored before this, its canonical page."),
        Column("access_method", _TEXT, "How it was read, in the ledger's words."),
        Column("archived_at", _TIME, "When a web archive captured it; null for a live page."),
        Column("archive_url", _TEXT, "The address from which a web archive's copy was read."),
        Column("license", _TEXT, "SPDX identifier, or `NOASSERTION` for a licence that was not recognised."),
        Column("opt_outs", _LIST, "The publisher's opt-outs that apply to it."),
        Column("tables", _JSON, "With `extract.tables`: a list, each with `caption`, `page` and `rows` of text."),
        Column("structured", _JSON, "With `extract.structured`: the page's data by syntax, in extruct's shapes."),
        *_VERSIONED,
        *_COMMON,
    ),
)
URLS = Table(
    "urls",
    "A row for each URL met in a pass, once it is settled.",
    (
        Column("url", _TEXT, "The URL."),
        Column("outcome", _TEXT, "`fetched`, `unchanged`, `redirected`, `blocked` or `skipped`."),
        Column("reason", _TEXT, "The skip reason or blocker type."),
        Column("redirect_to", _TEXT, "Where it redirected; that URL has a row of its own."),
        Column("status", _INT, "The last reply's HTTP status."),
        Column("attempts", _INT, "Requests made for it."),
        Column("depth", _INT, "Links between a seed and it, by the shortest path known when it was settled."),
        Column("found_on", _TEXT, "The page, sitemap or redirect that led to it."),
        Column("elapsed_ms", _INT, "How long the last request took."),
        Column("fetched_at", _TIME, "When the last request was sent."),
        *_ARCHIVED,
        *_COMMON,
    ),
)
BLOCKERS = Table(
    "blockers",
    "A row for each URL that could not be had.",
    (
        Column("url", _TEXT, "The URL."),
        Column("type", _TEXT, "The kind of block."),
        Column("status", _INT, "The last reply's HTTP status."),
        Column("evidence", _TEXT, "What showed the block."),
        Column("attempts", _INT, "Requests made for it."),
        Column("advice", _TEXT, "How a person could get the data lawfully."),
        Column("fallback", _TEXT, "The result of looking in a web archive; null if none was tried."),
        Column(
            "screenshot", _TEXT, "A picture of the page, relative to the output folder, if a browser met the block."
        ),
        Column("found_on", _TEXT, "The page, sitemap or redirect that led to it."),
        Column("blocked_at", _TIME, "When it was given up."),
        *_ARCHIVED,
        *_COMMON,
    ),
)
LEDGER_CSV_COLUMNS = (
    Column("claim_id", _TEXT, "Unique, and the same after a resume."),
    Column("claim", _TEXT, "What was retrieved or refused, from where and when; or a checked claim's text."),
    Column("sub_question", _TEXT, "The sub-question that a checked claim serves, else the source's name."),
    Column("source_title", _TEXT, "The page's title, or the record's field `title`."),
    Column("source_url", _TEXT, "The URL as fetched, secrets masked."),
    Column("source_type", _TEXT, "The job's `source_type`, else inferred from the host and content."),
    Column("date_published", _TEXT, "`YYYY`, `YYYY-MM` or `YYYY-MM-DD`; never guessed."),
    Column("date_accessed", _TEXT, "`YYYY-MM-DD`, in UTC."),
    Column(
        "access_method", _TEXT, "`fetch`, `playwright`, `public_file`, `public_api`, or `manual_needed` for a blocker."
    ),
    Column("evidence", _TEXT, "A short verbatim excerpt; for a blocker, what showed the block."),
    Column("quote_or_anchor", _TEXT, "The WARC file and offset."),
    Column("contradiction", _TEXT, "`direct` for a checked claim that contradicts another, else `none`."),
    Column("confidence", _TEXT, "`high`, `medium` or `low`: as a claim's author said, else the score's band."),
    Column("notes", _TEXT, "`name=value` pairs; for a blocker `result=blocked reason=<type>`."),
    Column("archive_url", _TEXT, "The address of a web archive's copy, if one was read."),
    Column("content_hash", _TEXT, "The document's or record's `content_hash`."),
    Column("snapshot_status", _TEXT, "What this pass found: `intact`, `edited`, `deleted` or `unknown`."),
    Column(
        "verifiability",
        _TEXT,
        "`direct_api`, `direct_api_deleted`, `archive_snapshot` or `unverified`; null for a live page.",
    ),
    Column("verifiability_note", _TEXT, "How the row can be checked, in plain words."),
    Column("license_spdx", _TEXT, "The page's licence, else the job's."),
    Column("robots_status", _TEXT, "`allowed`, `disallowed`, `unknown`, `not_checked` or `not_applicable`."),
    Column("prov_activity_id", _TEXT, "`prov:<source>:<run_id>`."),
)
SCORE_AXES = ("type", "authority", "recency", "methodology", "independence")
LEDGER = Table(
    "ledger",
    "A row for each record, each document that is no duplicate, each blocker, and each step of research.",
    (
        *LEDGER_CSV_COLUMNS,
        Column("record_type", _TEXT, "`claim`, `blocker`, or `process` for a withdrawal, review or submission."),
        Column("row_table", _TEXT, "The table of the row that this one is about."),
        Column("row_key", _TEXT, "That row's `doc_id`, `key` or `url`."),
        Column("row_version", _INT, "That row's `version`."),
        *(Column(f"score_{axis}", _INT, f"The {axis} axis of the score, 0 to 5.") for axis in SCORE_AXES),
        *_COMMON,
    ),
)
FIXED_TABLES = (DOCUMENTS, URLS, BLOCKERS, LEDGER)

RECORD_COLUMNS = (
    Column("key", _TEXT, "The record's identity within its source."),
    Column("fetched_from", _TEXT, "The URL that it came from."),
    Column("data", _JSON, "The whole record, with each value as it came."),
    Column("content_hash", _TEXT, "SHA-256 of `data` as UTF-8."),
    *_VERSIONED,
    *_COMMON,
)
PARENT_KEY = Column("parent_key", _TEXT, "The `key` of the record that holds it.")  # a child table's first field


def child_name(source: str, child: str) -> str:
    return f"{source}__{child}"


def records_name(source: str) -> str:
    return f"records/{source}"


def built_in_columns(table: str) -> tuple[Column, ...]:
    """A table's columns, less a source's own fields."""
    if table.startswith("records/"):
        return RECORD_COLUMNS
    return next((each.columns for each in FIXED_TABLES if each.name == table), ())


def records_table(source: str, fields: Iterable[Column]) -> Table:
    description = f"A row for each new, changed or deleted record of the source `{source}`."
    return Table(records_name(source), description, (*RECORD_COLUMNS, *fields))
