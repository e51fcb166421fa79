"""Where each capture is in a source's archive files."""

import json
from typing import Any

from dcrawl.protocols.archives.cdx import Selection, Snapshot, timestamp_of, url_name
from dcrawl.protocols.archives.records import ForeignRecord
from dcrawl.store.state.database import Database


class Captures:
    """An index of the captures in one source's archive files."""

    def __init__(self, db: Database, source_id: int) -> None:
        self._db = db
        self._source = source_id

    def add(self, record: ForeignRecord, snapshot: Snapshot, place: Any) -> None:
        self._db.execute(
            "INSERT INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(self._source, json.dumps(place), url_name(snapshot.url), snapshot.timestamp, record.id),
            *(record.digest.lower(), record.type == "revisit", snapshot.status[0] in "2-"),
        )

    def is_chosen(self, snapshot: Snapshot, selection: Selection) -> bool:
        """Whether no other capture of its group is to be taken in its place."""
        period = selection.group(snapshot).rpartition(" ")[2]
        sql = f"SELECT {'min' if period else 'max'}(timestamp) FROM captures WHERE source = ? AND name = ?"
        sql += " AND is_success = 1"
        bounds = max(period, selection.since), min(period + "~", selection.until + "~")
        chosen = self._db.value(f"{sql} AND timestamp BETWEEN ? AND ?", self._source, url_name(snapshot.url), *bounds)
        return chosen in (None, snapshot.timestamp)

    def original_of(self, revisit: ForeignRecord) -> Any:
        """The place of the capture that a revisit stands for, by the surest sign that it gives, or None."""
        assert revisit.url and revisit.date
        name = url_name(revisit.refers_to_url or revisit.url)
        signs: list[tuple[str, tuple[str, ...]]] = []
        if revisit.refers_to:
            signs.append(("record_id = ?", (revisit.refers_to,)))
        if revisit.refers_to_date:
            signs.append(("name = ? AND timestamp = ?", (name, timestamp_of(revisit.refers_to_date))))
        if revisit.digest and not revisit.is_not_modified:
            signs.append(("digest = ?", (revisit.digest.lower(),)))
        elif not signs:
            signs.append(("name = ? AND timestamp <= ? AND is_success = 1", (name, timestamp_of(revisit.date))))
        for condition, values in signs:
            sql = f"SELECT place FROM captures WHERE source = ? AND is_revisit = 0 AND {condition}"
            if place := self._db.value(
                f"{sql} ORDER BY is_success DESC, timestamp DESC LIMIT 1", self._source, *values
            ):
                return json.loads(place)
        return None
