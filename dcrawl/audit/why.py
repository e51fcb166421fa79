"""What became of one URL."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from dcrawl.audit.advice import SKIP_MEANINGS
from dcrawl.enums import SkipReason, UrlOutcome
from dcrawl.items import Row
from dcrawl.protocols import file_urls, urls
from dcrawl.protocols.databases.addresses import results_prefix
from dcrawl.store.folder import Folder, rows_containing
from dcrawl.store.state.database import Database
from dcrawl.store.state.frontier import MAX_HOPS, EntryState, Frontier
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.tables.parts import staged_rows
from dcrawl.tables import BLOCKERS, DOCUMENTS, URLS, Table

PENDING, UNKNOWN = "pending", "unknown"
_DOCUMENT_COLUMNS = ("url", "source", "doc_id", "version", "change", "title", "duplicate_of", "duplicate_kind", "flags")


def why(folder: Folder, typed: str) -> dict[str, Any]:
    """The URL's latest fate in each source, its history, and the same for where it redirects."""
    if prefix := results_prefix(typed):
        typed = next(reversed(result_urls(folder, typed)), prefix.partition("?")[0])
    with snapshot(folder) as db:
        spellings = [urls.with_scheme(typed), f"http://{typed.strip()}", typed]
        spellings += map(urls.without_route, spellings[:2] * bool(urls.route_in(typed)))  # It was no seed.
        if _may_be_file(db, typed):  # The first is the one that an unknown URL is called by.
            as_file, is_exact = file_urls.spellings(typed), urls.starts_with_host(typed) or typed.startswith("file:")
            spellings = spellings + as_file if is_exact else as_file + spellings
        answers = (_Inquiry(folder, db, spelling).answer() for spelling in spellings)
        first = next(answers)
        answer = next((each for each in chain([first], answers) if each["outcome"] != UNKNOWN), first)
        last, seen = answer, {answer["url"]}
        while (target := last.get("redirect_to")) and target not in seen and len(seen) <= MAX_HOPS:
            seen.add(target)
            last["target"] = _Inquiry(folder, db, target).answer()
            last = last["target"]
    return answer


def _may_be_file(db: Database | None, typed: str) -> bool:
    has_files = db is not None and any(source.shape["kind"] == "files" for source in Runs(db).sources().values())
    return has_files and not typed.lstrip().lower().startswith(("http:", "https:"))


def result_urls(folder: Folder, typed: str) -> list[str]:
    """Those of a database's results, the one that was asked for last at the end. None for any other URL."""
    if (prefix := results_prefix(typed)) is None:
        return []
    found = [row["url"] for row in rows_containing(folder.parts(URLS.name), "url", prefix, ("url",))]
    return list(dict.fromkeys(reversed(found)))[::-1]


class _Inquiry:
    def __init__(self, folder: Folder, db: Database | None, url: str) -> None:
        self._folder = folder
        self._db = db
        resolved = urls.resolve(url, keep_noise=True, keep_route=True)
        self._url, self._key, self._host = resolved or (url, url, url)

    def answer(self) -> dict[str, Any]:
        if self._db and (reason := self._db.value("SELECT reason FROM redactions WHERE key = ?", self._key)):
            meaning = f"{SKIP_MEANINGS[SkipReason.REDACTED]} The reason given: {reason}"
            return {
                "url": self._url,
                "outcome": UrlOutcome.SKIPPED,
                "reason": SkipReason.REDACTED,
                "meaning": meaning,
                "history": [],
            }
        history = [*self._rows(URLS), *self._unsettled()] or self._archived()
        if not history:
            is_file = file_urls.is_file_url(self._url)
            meaning = "No path of the job matched it." if is_file else "No seed, sitemap or collected page led to it."
            return {"url": self._url, "outcome": UNKNOWN, "reason": None, "meaning": meaning, "history": []}
        # A source that has the URL says more than one that only saw a link to it.
        by_source = {row["source"]: row for row in history}
        latest = max(reversed(by_source.values()), key=lambda row: row["outcome"] != UrlOutcome.SKIPPED)
        answer = {**latest, "history": history}
        if latest["outcome"] == UrlOutcome.SKIPPED:
            answer["meaning"] = SKIP_MEANINGS[SkipReason(latest["reason"])]
        if latest["outcome"] == UrlOutcome.BLOCKED:
            answer["blocker"] = self._last(BLOCKERS, None, latest["source"])
        answer["document"] = document = self._last(DOCUMENTS, _DOCUMENT_COLUMNS, latest["source"])
        if document:
            document["later_original"] = self._later_original(document["doc_id"])
        return answer

    def _later_original(self, doc_id: str) -> str | None:
        """The URL of a page that came later and took its place as the original."""
        rows = self._folder.rows(DOCUMENTS.name, ("url", "original_of"))
        return next((str(row["url"]) for row in rows if doc_id in (row["original_of"] or ())), None)

    def _archived(self) -> list[Row]:
        """A web archive's copies were asked for under the archive's addresses."""
        rows = self._rows(DOCUMENTS, ("url", "source", "pass", "doc_id", "warc_file", "warc_offset"))
        return [
            row
            | {"outcome": UrlOutcome.FETCHED, "reason": None, "depth": 0, "meaning": "It was read from a web archive."}
            for row in rows
        ]

    def _last(self, table: Table, columns: tuple[str, ...] | None, source: str) -> Row | None:
        return next(reversed([row for row in self._rows(table, columns) if row["source"] == source]), None)

    def _rows(self, table: Table, columns: tuple[str, ...] | None = None) -> Iterator[Row]:
        names = columns or [column.name for column in table.columns]
        published = rows_containing(self._folder.parts(table.name), "url", self._host, names)
        seen = set()  # A part may be published after the database was read, and so hold a staged row again.
        for row in chain(published, staged_rows(self._db, table.name) if self._db else ()):
            mark = tuple(str(row.get(name)) for name in ("source", "pass", "url", "outcome", "doc_id"))
            if mark not in seen and urls.key_of(row["url"]) == self._key:
                seen.add(mark)
                yield {name: row.get(name) for name in names}

    def _unsettled(self) -> Iterator[Row]:
        """What the frontier knows that has no row yet."""
        if self._db is None:
            return
        runs = Runs(self._db)
        run = runs.latest()
        source_runs = runs.source_runs(run.id) if run else {}
        for name, source in runs.sources().items():
            frontier = Frontier(self._db, source.id)
            entry = frontier.find(self._key) or frontier.find(f"sitemap {self._key}") or frontier.unsettled(self._url)
            if entry is None or entry.state is EntryState.DONE or entry.reported:
                continue
            row = {"url": entry.url, "source": name, "pass": source.pass_number, "reason": entry.reason}
            row |= {"depth": entry.depth, "found_on": entry.found_on, "attempts": entry.attempts}
            if entry.state is EntryState.SKIPPED:
                yield row | {"outcome": UrlOutcome.SKIPPED}
            elif entry.state is EntryState.REDIRECTED and entry.target:
                yield row | {"outcome": UrlOutcome.REDIRECTED, "redirect_to": frontier.get(entry.target).url}
            else:
                source_run = source_runs.get(name)
                put_off = source_run.put_off.get(entry.host) if source_run else None
                cause = f"Its host was put off: {put_off}." if put_off else "It is waiting for its turn."
                if source_run and source_run.cut_by and not put_off:
                    cause = f"The run ended at {source_run.cut_by}; the next one goes on with it."
                yield row | {"outcome": PENDING, "meaning": cause}
