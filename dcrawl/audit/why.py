"""What became of one URL."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from dcrawl.audit.advice import SKIP_MEANINGS
from dcrawl.enums import SkipReason, UrlOutcome
from dcrawl.items import Row
from dcrawl.protocols import file_urls, urls
from dcrawl.protocols.databases.addresses import results_prefix
from dcrawl.protocols.post_urls import known_post
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import OUTRANKS, SCHEME, URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.state.database import Database
from dcrawl.store.state.frontier import MAX_HOPS, EntryState, Frontier
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import moved_to
from dcrawl.store.tables.parts import staged_rows
from dcrawl.tables import BLOCKERS, DOCUMENTS, URLS, Table

PENDING, UNKNOWN = "pending", "unknown"
_DOCUMENT_COLUMNS = ("url", "source", "doc_id", "version", "change", "title", "duplicate_of", "duplicate_kind", "flags")


def why(folder: Folder, typed: str, most: int | None = None, queue: Database | None = None) -> dict[str, Any]:
    """The URL's latest fate, its history or the last `most` rows of that, and the same for where it redirects.

    `queue` is a cluster's database, if the state lives there and it can be asked.
    """
    if prefix := results_prefix(typed):
        typed = next(reversed(result_urls(folder, typed)), prefix.partition("?")[0])
    with snapshot(folder) as db:
        spellings = [urls.with_scheme(typed), f"http://{typed.strip()}", typed]
        spellings += map(urls.without_route, spellings[:2] * bool(urls.route_in(typed)))  # It was no seed.
        spellings += [post.url] if (post := known_post(typed)) else []
        if _may_be_file(db, typed):  # The first is the one that an unknown URL is called by.
            as_file, is_exact = file_urls.spellings(typed), urls.starts_with_host(typed) or typed.startswith("file:")
            spellings = spellings + as_file if is_exact else as_file + spellings
        answers = (_Inquiry(folder, db, queue, spelling).answer(most) for spelling in spellings)
        first = next(answers)
        answer = next((each for each in chain([first], answers) if each["outcome"] != UNKNOWN), first)
        last, seen = answer, {answer["url"]}
        while (target := last.get("redirect_to")) and target not in seen and len(seen) <= MAX_HOPS:
            seen.add(target)
            last["target"] = _Inquiry(folder, db, queue, target).answer(most)
            last = last["target"]
    return answer


def _may_be_file(db: Database | None, typed: str) -> bool:
    has_files = db is not None and any(source.shape["kind"] == "files" for source in Runs(db).sources().values())
    return has_files and not typed.lstrip().lower().startswith(("http:", "https:"))


def _doubt(db: Database | None, queue: Database | None) -> str | None:
    """What cannot be known, where the state lives in a cluster's database."""
    if not (pointer := db and moved_to(db.execute)):
        return None
    if queue is None and (pointer.is_ahead or any(pointer.pending.values())):
        dealt_with = ", or was dealt with in the open run" * pointer.is_ahead
        return f"Whether it is queued{dealt_with}, only the cluster's database can say, and that could not be asked."
    return "The cluster's run may have a row for it that is not published yet." if pointer.is_held else None


def result_urls(folder: Folder, typed: str) -> list[str]:
    """Those of a database's results, the one that was asked for last at the end. None for any other URL."""
    if (prefix := results_prefix(typed)) is None:
        return []
    rows = rows_with(folder, URLS.name, SCHEME, [SCHEME.value(prefix)], ("url",))
    found = [row["url"] for row in rows if row["url"].startswith(prefix)]
    return list(dict.fromkeys(reversed(found)))[::-1]


def _recent(newest_first: Iterator[Row], most: int | None) -> tuple[list[Row], Row | None]:
    """The history, and the row that tells the most: a source that has the URL says more than one that saw a link."""
    history, sources, telling = [], set(), None
    for row in newest_first:
        history.append(row)
        if telling is None and row["source"] not in sources and row["outcome"] != UrlOutcome.SKIPPED:
            telling = row
        sources.add(row["source"])
        if telling and most and len(history) >= most:
            break
    return history[:most][::-1], telling or next(iter(history), None)


class _Inquiry:
    def __init__(self, folder: Folder, db: Database | None, queue: Database | None, url: str) -> None:
        self._folder = folder
        self._db = db
        self._queue = queue or db
        self._doubt = _doubt(db, queue)
        resolved = urls.resolve(url, keep_noise=True, keep_route=True)
        self._url, self._key = resolved[:2] if resolved else (url, url)

    def answer(self, most: int | None) -> dict[str, Any]:
        if self._db and (reason := self._db.value("SELECT reason FROM redactions WHERE key = ?", self._key)):
            meaning = f"{SKIP_MEANINGS[SkipReason.REDACTED]} The reason given: {reason}"
            return {
                "url": self._url,
                "outcome": UrlOutcome.SKIPPED,
                "reason": SkipReason.REDACTED,
                "meaning": meaning,
                "history": [],
            }
        history, latest = _recent(chain([*self._unsettled()][::-1], self._rows(URLS)), most)
        if latest is None:
            history, latest = _recent(self._archived(), most)
        if latest is None:
            is_file = file_urls.is_file_url(self._url)
            meaning = "No path of the job matched it." if is_file else "No seed, sitemap or collected page led to it."
            meaning = f"It has no published row. {self._doubt}" if self._doubt else meaning
            return {"url": self._url, "outcome": UNKNOWN, "reason": None, "meaning": meaning, "history": []}
        answer = {**latest, "history": history}
        if latest["outcome"] == UrlOutcome.SKIPPED:
            answer["meaning"] = SKIP_MEANINGS[SkipReason(latest["reason"])]
        if self._doubt and latest["outcome"] != PENDING:
            answer["meaning"] = f"{answer.get('meaning', 'This is its last published row.')} {self._doubt}"
        if latest["outcome"] == UrlOutcome.BLOCKED:
            answer["blocker"] = self._last(BLOCKERS, None, latest["source"])
        answer["document"] = document = self._last(DOCUMENTS, _DOCUMENT_COLUMNS, latest["source"])
        if document:
            document["later_original"] = self._later_original(document["doc_id"])
        return answer

    def _later_original(self, doc_id: str) -> str | None:
        """The URL of a page that came later and took its place as the original."""
        rows = rows_with(self._folder, DOCUMENTS.name, OUTRANKS, ["yes"], ("url", "original_of"), db=self._db)
        return next((str(row["url"]) for row in rows if doc_id in (row["original_of"] or ())), None)

    def _archived(self) -> Iterator[Row]:
        """A web archive's copies were asked for under the archive's addresses."""
        rows = self._rows(DOCUMENTS, ("url", "source", "pass", "doc_id", "warc_file", "warc_offset"))
        return (
            row
            | {"outcome": UrlOutcome.FETCHED, "reason": None, "depth": 0, "meaning": "It was read from a web archive."}
            for row in rows
        )

    def _last(self, table: Table, columns: tuple[str, ...] | None, source: str) -> Row | None:
        return next((row for row in self._rows(table, columns) if row["source"] == source), None)

    def _rows(self, table: Table, columns: tuple[str, ...] | None = None) -> Iterator[Row]:
        """The newest first."""
        names = columns or [column.name for column in table.columns]
        waiting = staged_rows(self._db, table.name) if self._db else ()
        staged = [row for row in waiting if urls.key_of(row["url"]) == self._key]
        published = rows_with(self._folder, table.name, URL, [self._key], names, newest_first=True, db=self._db)
        seen = set()  # A part may be published after the database was read, and so hold a staged row again.
        for row in chain(reversed(staged), published):
            mark = tuple(str(row.get(name)) for name in ("source", "pass", "url", "outcome", "doc_id"))
            if mark not in seen:
                seen.add(mark)
                yield {name: row.get(name) for name in names}

    def _unsettled(self) -> Iterator[Row]:
        """What the frontier knows that has no row yet."""
        if self._queue is None:
            return
        runs = Runs(self._queue)
        run = runs.latest()
        source_runs = runs.source_runs(run.id) if run else {}
        for name, source in runs.sources().items():
            frontier = Frontier(self._queue, source.id, is_counted=False)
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
