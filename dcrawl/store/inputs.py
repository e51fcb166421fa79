"""The values that `each.source` takes from an earlier source's rows, and which of them a pass asks for."""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from dcrawl.enums import Change, FieldType
from dcrawl.extract.datasets.records import as_text
from dcrawl.items import Row
from dcrawl.job.sources.base import Source
from dcrawl.job.upstream import input_identity
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder, read_rows
from dcrawl.store.input_links import InputLinks
from dcrawl.store.state.known_inputs import KnownInput, input_fingerprint
from dcrawl.store.state.source_state import READ_UP_TO, RESTARTED, SourceState, watermark_name
from dcrawl.store.state.versions import document_identity
from dcrawl.store.tables.current import current_batches
from dcrawl.store.writer import Writer
from dcrawl.tables import DOCUMENTS, URLS
from dcrawl.wording import plural

_LAST_PASS = "inputs taken"  # in the source's state: the last pass in which they were
_TERMS = "input terms"  # and what the job then said about them
_SLACK = 0.99  # A daily job does not start at the same second each day, and `1d` must not then mean two.


class UpstreamInputs:
    """Turns the earlier source's rows into one source's pending inputs."""

    def __init__(self, store: Writer, state: SourceState, source: Source, earlier: Source) -> None:
        assert source.each
        self._store, self._state, self._source, self._earlier = store, state, source, earlier
        self._each = each = source.each
        self._table = table = each.table_among(earlier.tables)
        identifier, self._url = ("url", "url") if table is DOCUMENTS else ("key", "fetched_from")
        self._column = each.field or identifier
        names = {"source", "change", "version", "archived_at", "warc_file", "warc_offset"} & table.types.keys()
        self._columns = sorted({*names, identifier, self._url, self._column, *each.carried.values()})
        self._links = InputLinks(store.folder, source, earlier)
        self.warnings: list[str] = []

    def take(self, pass_number: int, now: float) -> int:
        """Add those that are due, and count them. It commits none of that, so a kill leaves all to be done again."""
        state, each, table = self._state, self._each, self._table
        self._store.publish(only=table.name)
        name = f"{READ_UP_TO}{self._source.request_hash} {self._earlier.name} {table.name} {self._column} {each.regex}"
        parts = self._store.folder.parts(table.name, after=state.value(name) or "")
        due = dict.fromkeys(value for row in self._new_rows(parts) for value in self._values(row))
        # A change of fields rewrites the earlier rows where they are, so no part is new.
        terms = [self._earlier.shape["fields"].get(self._column), each.carried]
        is_new_pass = state.value(_LAST_PASS) != pass_number
        wants_all = state.value(RESTARTED) or state.value(_TERMS) not in (None, terms)
        wants_all = wants_all or (is_new_pass and each.refresh == "all")
        remembers = bool(each.carry or each.max_age)
        if wants_all or ((parts or is_new_pass) and (remembers or state.waiting_values())):
            values, current = self._current_inputs()
            state.drop_inputs(state.waiting_values() - values)
            fresh = current.keys() if wants_all else set(map(self._fingerprint, due))
            chosen = self._remember(current, set(fresh), now) if remembers else fresh
            due = dict.fromkeys(given.value for fingerprint, given in current.items() if fingerprint in chosen)
        if not remembers:
            state.known_inputs.clear()
        marks = {_LAST_PASS: pass_number, _TERMS: terms, RESTARTED: False}
        state.save_values(marks | ({name: parts[-1].name} if parts else {}))
        return state.add_inputs(due)

    def _new_rows(self, parts: list[Path]) -> Iterator[Row]:
        """Those of the parts that are current."""
        name, versions = self._earlier.name, self._store.state.versions
        for row in read_rows(parts, self._columns):
            if row["source"] != name or row["change"] == Change.DELETED:
                continue
            if self._table is DOCUMENTS:
                current = versions.current(document_identity(name, row["url"], row["archived_at"]))
            else:
                current = versions.current((name, "record", row["key"]))
            if current is None or current.number == row["version"]:
                yield row

    def _current_inputs(self) -> tuple[set[str], dict[int, KnownInput]]:
        """Every spelling, and each input as the last row to have it gives it."""
        values, current, disputed = set(), dict[int, KnownInput](), dict[int, str]()
        for batch in current_batches(self._store.folder, self._table.name, self._columns, duplicates=True):
            for row in (row for row in batch.to_pylist() if row["source"] == self._earlier.name):
                cells = self._each.cells({name: row[theirs] for name, theirs in self._each.carried.items()})
                for value in self._values(row):
                    fingerprint = self._fingerprint(value)
                    if (other := current.pop(fingerprint, None)) and other.carried != cells:
                        disputed[fingerprint] = value
                    values.add(value)
                    current[fingerprint] = KnownInput(value, key_of(row[self._url]), cells)
        if disputed:
            about = f'rows of "{self._earlier.name}" disagree on what to carry to {_some(disputed.values())}'
            self.warnings.append(f"{about}; the row that changed last counts")
        return values, current

    def _remember(self, current: dict[int, KnownInput], fresh: set[int], now: float) -> set[int]:
        """Returns those that are due: the fresh, the old, and those whose carried cells have changed."""
        known, max_age, due = self._state.known_inputs.all(), self._each.max_age, {}
        for fingerprint, given in current.items():
            before = known.pop(fingerprint, None)
            has_other_cells = before is None or before.carried != given.carried
            if given.carried != ((before and before.carried) or ""):  # Only a record that is read again gets them.
                self._state.forget_watermark(watermark_name(self._source.request_hash, given.value))
            # An age below nothing was timed by a wrong clock, and may be any.
            is_old = before and max_age and not 0 <= now - before.asked_at < max_age * _SLACK
            if has_other_cells or is_old or fingerprint in fresh:
                due[fingerprint] = given._replace(asked_at=now)
        gone = {key: given._replace(carried=None) for key, given in known.items() if given.carried is not None}
        self._state.known_inputs.save(due | gone)
        if gone and self._source.columns is not None and not (self._source.shows_deletions and self._each.is_whole):
            lost = _some(given.value for given in gone.values())
            self.warnings.append(f'"{self._earlier.name}" no longer has {lost}; such rows stay as they were last read')
        return set(due)

    def _fingerprint(self, value: str) -> int:
        return input_fingerprint(input_identity(self._source, value))

    def _values(self, row: Row) -> Iterator[str]:
        cell = row[self._column]
        texts = _flat(json.loads(cell) if cell and self._table.types[self._column] is FieldType.JSON else cell)
        for value in filter(None, map(self._each.wanted_part, texts)):
            yield self._links.absolute(value, row[self._url], row)


def repeat_recorded_inputs(store: Writer, old: Folder, sources: Iterable[Source], pass_number: int) -> None:
    """Have a replay's pass ask for what the recorded one did, whichever `refresh` or `--restart` was the cause.

    Those that no current row has are dropped when the inputs are taken.
    """
    for source in sources:
        if not (source.each and source.each.source):
            continue
        rows, size = old.rows(URLS.name, ("source", "pass", "input")), source.each.batch
        own = (row for row in rows if (row["source"], row["pass"]) == (source.name, pass_number))
        labels = dict.fromkeys(row["input"] for row in own if row["input"])
        batches = sorted((label.split(",") if size > 1 else [label] for label in labels), key=len, reverse=True)
        if all(len(batch) <= size for batch in batches):  # Else a value has a comma, and they would be formed wrongly.
            state = store.state.source_state(store.state.runs.sources()[source.name].id)
            state.add_inputs(value for batch in batches for value in batch)


def _some(values: Iterable[str]) -> str:
    listed = list(values)
    return f"{plural(len(listed), 'input')}, such as {listed[0][:200]}"


def _flat(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    elif value is not None and (text := value.isoformat() if isinstance(value, date) else as_text(value).strip()):
        yield text
