"""A folder's redactions, from every trace that they leave, so that none is undone with the state."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dcrawl.audit.redaction import STARTED, Redaction
from dcrawl.enums import SkipReason
from dcrawl.errors import StoreError
from dcrawl.job.model import Job
from dcrawl.protocols.urls import key_of
from dcrawl.recovery.past import RECOVERED, PastRuns, events_in
from dcrawl.recovery.survey.damage import Damage, survey
from dcrawl.recovery.survey.disk import Disk
from dcrawl.recovery.survey.saved_state import read_state
from dcrawl.store.folder import Folder, read_rows
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.runs import REDACTED_BEFORE, REDACTION
from dcrawl.store.warc.salvage import REDACTED, sound_records
from dcrawl.tables import URLS

_UNKNOWN = "its reason is lost"


class Redactions:
    """A trace is believed even where no signature covers it, since it can only keep content out."""

    def __init__(self, damage: Damage, past: PastRuns, root: Path) -> None:
        self._by_key = {row[0]: row for row in damage.state.redactions}
        self._page_data: set[str] = set()
        self.stopped: list[str] = []  # the URLs of those that were not finished, and cannot be resumed
        are_all_known = True
        for run_id in sorted({*past.ids, *damage.seals.dropped}):
            facts = past.facts(run_id)
            for row in facts["job"].get(REDACTED_BEFORE, ()) if facts else ():
                self._by_key.setdefault(row[0], tuple(row))
            stated = (facts or {}).get(REDACTION)
            log = root / "runs" / run_id / "diagnostics.jsonl"
            if (stated or not facts) and (begun := _started(log)):
                has_ended = any(event.get("event") == "redacted" for event in events_in(log))
                is_stopped = run_id in {*damage.seals.adopted, *damage.seals.dropped} and not has_ended
                self.stopped += [begun["url"]] * is_stopped
                stated = begun
            if stated:
                self._add(stated.get("keys", [key_of(stated["url"])]), stated["url"], stated["reason"], run_id)
                self._page_data.update(stated.get("page_data", ()))
            are_all_known &= "keys" in stated if stated else bool(facts and RECOVERED not in facts)
        if damage.state.fault:
            urls = [*_skipped(damage), *(() if are_all_known else _tombstones(damage, root))]
            for url in urls:
                self._add([key_of(url)], url, _UNKNOWN, "")
        self._all = Redaction("", "", list(self._by_key))

    def __bool__(self) -> bool:
        return bool(self._by_key)

    @property
    def rows(self) -> list[tuple[str, str, str, str]]:
        """As the state keeps them."""
        return list(self._by_key.values())

    def covers(self, url: str | None) -> bool:
        return bool(self._by_key and url and self._all.covers(url))

    def covers_reply(self, url: str | None) -> bool:
        return self.covers(url) or bool(url and self._page_data and key_of(url) in self._page_data)

    def _add(self, keys: Iterable[str], url: str, reason: str, run_id: str) -> None:
        for key in keys:
            self._by_key.setdefault(key, (key, url, reason, run_id))


def _started(diagnostics: Path) -> dict[str, Any] | None:
    event = next(events_in(diagnostics), {})
    return event if event.get("event") == STARTED and event.keys() >= {"url", "reason", "keys"} else None


def _skipped(damage: Damage) -> set[str]:
    rows = read_rows(damage.parts(URLS.name), ("url", "reason"))
    return {row["url"] for row in rows if row["reason"] == SkipReason.REDACTED}


def _tombstones(damage: Damage, root: Path) -> set[str]:
    paths = (damage.sound.get(name, root / name) for name in damage.files if name.startswith(f"{WARC_FOLDER}/"))
    return {each.url for path in paths for each in sound_records(path) if each.content_type == REDACTED and each.url}


def redactions_of(folder: Folder, job: Job) -> list[tuple[str, str, str, str]]:
    """As the state keeps them, or would if it were not lost, damaged or older than the folder."""
    unchecked = Folder(folder.root, b"")
    damage = survey(unchecked, read_state(unchecked, None), Disk(unchecked, {}))
    redactions = Redactions(damage, PastRuns(damage, folder.root, job), folder.root)
    if redactions.stopped:
        raise StoreError(f"a redaction of {folder.root} was stopped before its end; run `dcrawl recover`")
    return redactions.rows
