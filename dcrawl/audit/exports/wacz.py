"""WACZ 1.1.1: the WARC files, with a CDXJ index and a list of pages."""

import hashlib
import json
import re
import sqlite3
import string
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote_to_bytes, urlsplit

from dcrawl.protocols.archives.cdx import timestamp_of
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches
from dcrawl.store.warc.index import members, pieces_of, warc_lengths
from dcrawl.tables import DOCUMENTS
from dcrawl.version import VERSION

_UNESCAPED = string.punctuation.replace("#", "").replace("%", "")
_SESSION = re.compile(r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24})(?:&|$)")
_STATUS = re.compile(rb"HTTP/\S+[ \t]+(\d{3})")
_TYPE = re.compile(rb"(?im)^content-type:[ \t]*([^;\s]+)")


def write_wacz(file: BinaryIO, folder: Folder, title: str) -> None:
    warcs = warc_lengths(folder)
    with zipfile.ZipFile(file, "w") as package:
        resources = [_add(package, f"archive/{path.name}", pieces_of(path, length)) for path, length in warcs.items()]
        resources.append(_add(package, "indexes/index.cdxj", _index(warcs)))
        resources.append(_add(package, "pages/pages.jsonl", _pages(folder)))
        about = {"profile": "data-package", "wacz_version": "1.1.1", "title": title, "software": f"dcrawl {VERSION}"}
        about["created"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        listing = _add(package, "datapackage.json", [json.dumps({**about, "resources": resources}, indent=1).encode()])
        _add(
            package,
            "datapackage-digest.json",
            [json.dumps({"path": listing["path"], "hash": listing["hash"]}).encode()],
        )


def surt(url: str) -> str:
    """The key by which replay tools look a URL up. The `surt` package is AGPL."""
    parts = urlsplit(url.lower())
    host = re.sub(r"^www\d*\.", "", (parts.hostname or "").rstrip("."))
    port = f":{parts.port}" if parts.port else ""
    pairs = _SESSION.sub("", _one_spelling(parts.query)).split("&")
    query = "&".join(sorted(pairs, key=lambda pair: pair.split("=", 1)))
    path = re.sub("/+", "/", _one_spelling(parts.path)).removesuffix("/") or "/"
    return f"{','.join(reversed(host.split('.')))}{port}){path}" + (f"?{query}" if query else "")


def _one_spelling(part: str) -> str:
    """Unescaped to the end, then escaped only where it must be."""
    plain = part.encode()
    while (plainer := unquote_to_bytes(plain)) != plain:
        plain = plainer
    return quote(plain, safe=_UNESCAPED).lower()


def _add(package: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> dict[str, Any]:
    """Nothing is compressed, since a reader asks for ranges of it."""
    digest, size = hashlib.sha256(), 0
    with package.open(zipfile.ZipInfo(name, datetime.now(UTC).timetuple()[:6]), "w", force_zip64=True) as member:
        for piece in pieces:
            digest.update(piece)
            size += member.write(piece)
    return {
        "name": name.rpartition("/")[2].lower(),
        "path": name,
        "hash": f"sha256:{digest.hexdigest()}",
        "bytes": size,
    }


def _index(warcs: dict[Path, int]) -> Iterator[bytes]:
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (line BLOB)")
        db.executemany(
            "INSERT INTO lines VALUES (?)", ((line.encode(),) for each in warcs.items() for line in _lines(*each))
        )
        yield from (line for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))


def _lines(path: Path, length: int) -> Iterator[str]:
    for record, offset, size, start in members(path, length, start_bytes=16384):
        status = _STATUS.match(start)
        if not record.is_of_the_web or record.type == "conversion" or not (record.url and record.date):
            continue
        if status and status[1] == b"304":  # It would hide the page that it only confirms.
            continue
        stated = _TYPE.search(start.partition(b"\r\n\r\n")[0]) if status else None
        mime = "warc/revisit" if record.type == "revisit" else stated[1].decode("latin-1") if stated else "unk"
        fields = {"url": record.url, "mime": mime, "status": status[1].decode() if status else "200"}
        fields |= {
            "digest": record.digest.partition(":")[2],
            "length": str(size),
            "offset": str(offset),
            "filename": path.name,
        }
        yield f"{surt(record.url)} {timestamp_of(record.date)} {json.dumps(fields)}\n"


def _pages(folder: Folder) -> Iterator[bytes]:
    yield b'{"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}\n'
    columns = ("doc_id", "url", "title", "fetched_at", "archived_at", "archive_url")
    for batch in current_batches(folder, DOCUMENTS.name, columns, duplicates=True):
        for row in (row for row in batch.to_pylist() if not is_file_url(row["url"])):  # No tool replays those.
            is_memento = "id_/" in (row["archive_url"] or "")  # Its record is under the archive's address.
            moment = row["fetched_at"] if is_memento else row["archived_at"] or row["fetched_at"]
            page = {
                "id": row["doc_id"],
                "url": row["archive_url"] if is_memento else row["url"],
                "ts": f"{moment:%Y-%m-%dT%H:%M:%SZ}",
            }
            yield json.dumps({**page, "title": row["title"] or row["url"]}).encode() + b"\n"
