"""The ledger as PROV-O, in JSON-LD."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO
from urllib.parse import quote

from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.tables import LEDGER

_CONTEXT = {
    "prov": "http://www.w3.org/ns/prov#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "dcterms": "http://purl.org/dc/terms/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
_COLUMNS = (
    "claim_id",
    "claim",
    "source_url",
    "source_title",
    "quote_or_anchor",
    "evidence",
    "prov_activity_id",
    "run_id",
)


def write_prov(file: BinaryIO, folder: Folder) -> None:
    file.write(f'{{"@context": {json.dumps(_CONTEXT)}, "@graph": ['.encode())
    for number, node in enumerate(_nodes(folder)):
        file.write(b",\n"[not number :] + json.dumps({name: value for name, value in node.items() if value}).encode())
    file.write(b"\n]}\n")


def _nodes(folder: Folder) -> Iterator[dict[str, Any]]:
    """JSON-LD merges the nodes that have one id, so an activity's uses need not be gathered."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE said (one TEXT, other TEXT, PRIMARY KEY (one, other)) WITHOUT ROWID")

        def is_new(one: str, other: str = "") -> bool:
            return bool(db.execute("INSERT OR IGNORE INTO said VALUES (?, ?)", (one, other)).rowcount)

        for row in folder.rows(LEDGER.name, _COLUMNS):
            activity = {"@id": f"urn:dcrawl:{quote(row['prov_activity_id'], safe=':')}"}
            source = {"@id": quote(row["source_url"], safe="%/:?#[]@!$&'()*+,;=")}
            if is_new(activity["@id"]):
                yield _activity(folder, row, activity)
            if is_new(source["@id"]):
                yield {**source, "@type": "prov:Entity", "dcterms:title": row["source_title"]}
            if is_new(activity["@id"], source["@id"]):
                yield {**activity, "prov:used": source}
            yield {
                "@id": f"urn:dcrawl:claim:{row['claim_id']}",
                "@type": "prov:Entity",
                "rdfs:label": row["claim"],
                "prov:value": row["evidence"],
                "dcterms:identifier": row["quote_or_anchor"],
                "prov:wasGeneratedBy": activity,
                "prov:wasDerivedFrom": source,
            }


def _activity(folder: Folder, row: Row, activity: dict[str, str]) -> dict[str, Any]:
    run = folder.needed_run_json(row["run_id"])
    times = {"prov:startedAtTime": run.get("started_at"), "prov:endedAtTime": run.get("ended_at")}
    typed = {name: {"@value": moment, "@type": "xsd:dateTime"} for name, moment in times.items() if moment}
    return {**activity, "@type": "prov:Activity", "rdfs:label": row["prov_activity_id"], **typed}
