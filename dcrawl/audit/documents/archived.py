"""The body that a document was made from, read again by today's code and the job of the document's own run."""

import json
import os
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dcrawl.audit.quotes import text_of, url_of
from dcrawl.enums import Flag
from dcrawl.extract.page import PageRules, read_blocks
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.plain import plain_text
from dcrawl.items import Row
from dcrawl.job.recorded.rules import declared, recorded_rules
from dcrawl.masking import MIN_LENGTH, TOKEN, Secrets
from dcrawl.protocols.urls import host_of
from dcrawl.spooling.body import Body
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.store.warc.rereading import StoredBody, stored_body

_LONGEST_TOKEN = 1000
_MASKED_COLUMNS = ("title", "text", "markdown", "description", "authors", "site_name", "published_raw", "data")


class BodyUnavailable(Exception):
    """A row's archived body cannot be given, or cannot be read. The message says why."""


class ArchivedDocuments:
    """Reads the bodies of a folder's rows from its WARC. It makes no request, and runs none of a job's own code."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._bodies = folder, Bodies(folder)
        self._job = lru_cache(maxsize=64)(self._read_job)

    def original(self, row: Row) -> StoredBody:
        """For a rendered page, what the browser made of it. A body with a secret that the row masks is not given."""
        reply = self._reply(row)
        if Flag.REDACTED in (row["flags"] or ()):
            in_row = max(len(TOKEN.findall(str(row.get(name)))) for name in _MASKED_COLUMNS)
            in_text = 0 if "data" in row else len(TOKEN.findall(text_of(row)))
            if not _has_tokens(reply.body, in_row) or (
                in_text and len(TOKEN.findall(plain_text(self.blocks(row)[0]))) < in_text
            ):
                raise BodyUnavailable("its archived body has a secret that could not be masked")
        return reply

    def blocks(self, row: Row) -> tuple[list[TextBlock], str]:
        """Its main blocks and its base address, without OCR. See `may_replace_text` before showing them."""
        reply = self._reply(row)
        try:
            return read_blocks(reply.body, row["url"], reply.headers, self._rules(row))
        except Exception as error:  # As in a run, one body that breaks a parser does not stop the rest.
            raise BodyUnavailable(f"its archived body cannot be read: {error}") from None

    def may_replace_text(self, row: Row, text: str) -> bool:
        """Whether a text that was read from the body may be shown in place of the stored one.

        Not if masking or a pipeline of the user's may be why they differ: it would bring back what that took out.
        """
        settings = self._job(row["run_id"]).get("settings") or {}
        may_be_edited = any(settings.get(name) for name in ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES", "ADDONS"))
        return text == text_of(row) or not (may_be_edited or Flag.REDACTED in (row["flags"] or ()))

    def secrets(self, row: Row) -> Secrets:
        """Those of its source that the environment has. One may be in a link, which no pipeline ever saw."""
        job = self._job(row["run_id"])
        names = TOKEN.findall(json.dumps([job.get("contact"), job.get("settings"), declared(job, row["source"])]))
        values = {name: os.environ.get(name, "").strip() for name in names}
        return Secrets({name: each for name, each in values.items() if len(each) >= MIN_LENGTH}, host_of(url_of(row)))

    def _reply(self, row: Row) -> StoredBody:
        place, is_copy = Place(row["warc_file"], row["warc_offset"]), "data" not in row and row["archived_at"]
        reply = stored_body(self._bodies, place, url_of(row), is_copy=bool(is_copy))
        if reply is None or reply.body.sha256() != row["body_hash"]:
            raise BodyUnavailable(
                f"its record in {row['warc_file']} is missing or damaged; `dcrawl recover` says what is lost"
            )
        return reply

    def _rules(self, row: Row) -> PageRules:
        rules = recorded_rules(self._job(row["run_id"]), row["source"])
        return replace(rules, files=replace(rules.files, tables=False, ocr=None))

    def _read_job(self, run_id: str) -> dict[str, Any]:
        if facts := self._folder.run_json(run_id):
            return dict(facts["job"])
        with snapshot(self._folder) as db:  # The run is still open.
            return next((run.job for run in (Runs(db).all() if db else ()) if run.id == run_id), {})


def _has_tokens(body: Body, least: int) -> bool:
    """In UTF-16 too."""
    found, rest = 0, ""
    for piece in body.pieces():
        *others, rest = TOKEN.split(rest[-_LONGEST_TOKEN:] + piece.decode("latin-1").replace("\0", ""))
        found += len(others) // 2
    return found >= least
