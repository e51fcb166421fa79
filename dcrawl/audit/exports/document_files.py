"""The exports that are made of documents: Markdown files, chunks, and the original files."""

import mimetypes
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.audit.documents.chunks import chunks_of
from dcrawl.audit.documents.views import DocumentView
from dcrawl.audit.exports.flat import write_csv, write_jsonl
from dcrawl.items import Row
from dcrawl.tables import DOCUMENTS
from dcrawl.wording import plural

_FRONT_MATTER = (
    *("title", "url", "doc_id", "source", "authors", "published", "modified", "description", "site_name", "language"),
    *("canonical_url", "doi", "license", "opt_outs", "flags", "media_type", "fetched_at", "archived_at"),
    *("duplicate_of",),
)
_INDEX = (
    *("file", "url", "doc_id", "source", "title", "media_type", "bytes", "body_hash", "fetched_at", "archived_at"),
    *("access_method", "license", "opt_outs", "flags", "problem"),
)
_LONGEST_STEM = 120  # bytes
# Only endings that no system runs as a program. The types are listed, since each system has its own table of them.
_ENDINGS = {
    "text/html": ".html",
    "application/xhtml+xml": ".xhtml",
    "text/plain": ".txt",
    "text/markdown": ".md",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "text/xml": ".xml",
    "application/xml": ".xml",
    "application/json": ".json",
    "application/pdf": ".pdf",
    "application/rtf": ".rtf",
    "text/rtf": ".rtf",
    "application/zip": ".zip",
    "application/gzip": ".gz",
    "application/epub+zip": ".epub",
    "application/mbox": ".mbox",
    "message/rfc822": ".eml",
    "application/msword": ".doc",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.ms-powerpoint": ".ppt",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.oasis.opendocument.text": ".odt",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
    "application/vnd.oasis.opendocument.presentation": ".odp",
}


class DocumentExport:
    """Writes some rows, one at a time, and notes those that it could not write in full."""

    def __init__(self, archive: ArchivedDocuments, rows: Iterable[Row]) -> None:
        self._archive, self._rows = archive, rows
        self._faults = Counter[str]()
        self._examples: dict[str, str] = {}
        self.documents = self.chunks = 0

    def write_markdown(self, folder: Path) -> None:
        for view in self._views(from_column=True):
            front = {name: view.row[name] for name in _FRONT_MATTER if view.row[name]}
            head = yaml.dump(front, Dumper=_OneLineDumper, allow_unicode=True, sort_keys=False, width=1 << 30)
            content = f"---\n{head}---\n" + (view.markdown and f"\n{view.markdown}\n")
            (folder / file_name(view.row, ".md")).write_bytes(content.encode(errors="replace"))

    def write_chunks(self, path: Path, size: int) -> None:
        with path.open("wb") as file:
            write_jsonl(file, DOCUMENTS, [], self._chunks(size))

    def write_files(self, folder: Path) -> None:
        with (folder / "index.csv").open("wb") as file:
            write_csv(file, DOCUMENTS, list(_INDEX), (row | self._write_file(folder, row) for row in self._rows))

    def warnings(self) -> list[str]:
        return [
            f"{plural(count, 'document')} {fault}, such as {self._examples[fault]}"
            for fault, count in self._faults.items()
        ]

    def _views(self, *, from_column: bool = False) -> Iterator[DocumentView]:
        for row in self._rows:
            self.documents += 1
            yield (view := DocumentView(row, self._archive))
            if not (view.text or (from_column and view.row["markdown"])):
                self._note("had no text", row["url"])
            elif view.problem:
                self._note("had to be written from the stored text, without headings", f"{row['url']}: {view.problem}")

    def _chunks(self, size: int) -> Iterator[Row]:
        for view in self._views():
            for headings, start, end in chunks_of(view.text, view.sections(), view.block_starts(), size):
                self.chunks += 1
                about = {name: view.row[name] for name in ("doc_id", "url", "title")}
                yield about | {"headings": headings, "text": view.text[start:end], "start": start, "end": end}

    def _write_file(self, folder: Path, row: Row) -> Row:
        try:
            body = self._archive.original(row).body
        except BodyUnavailable as error:
            self._note("got no file (see `problem` in index.csv)", f"{row['url']}: {error}")
            return {"file": None, "bytes": None, "problem": str(error)}
        name = file_name(row, _ending(row["media_type"] or "", row["url"]))
        with (folder / name).open("wb") as file:
            file.writelines(body.pieces())
        self.documents += 1
        return {"file": name, "bytes": len(body), "problem": None}

    def _note(self, fault: str, example: str) -> None:
        self._faults[fault] += 1
        self._examples.setdefault(fault, example)


class _OneLineDumper(yaml.SafeDumper):
    """No value can have a line of its own, which some readers would take for the end of the front matter."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        value = value.replace(" ", "T") if tag.endswith(":timestamp") else value  # as ISO 8601 has it
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')

    def ignore_aliases(self, data: Any) -> bool:
        return True


def file_name(row: Row, ending: str) -> str:
    """Letters and digits from the URL, and the `doc_id`, which keeps it apart from every other on any system."""
    address = re.sub(r"^\w+:/*|\.\w{1,5}$(?<!/)", "", unquote(row["url"]))
    stem = re.sub(r"[\W_]+", "-", address).strip("-").encode(errors="replace")
    if len(stem) > _LONGEST_STEM:
        stem = stem[: _LONGEST_STEM // 3] + b"--" + stem[-_LONGEST_STEM // 2 :]
    doc_id = re.sub(r"[^\w-]", "", row["doc_id"])
    return f"{stem.decode(errors='ignore')}_{doc_id}{ending}"


def _ending(media_type: str, url: str) -> str:
    if media_type == "text/plain" and url.partition("?")[0].lower().endswith((".md", ".markdown")):
        return ".md"
    if media_type.startswith(("image/", "audio/", "video/")):
        return mimetypes.guess_extension(media_type) or ".bin"
    by_syntax = {"xml": ".xml", "json": ".json"}.get(media_type.rpartition("+")[2])
    return _ENDINGS.get(media_type) or by_syntax or (".txt" if media_type.startswith("text/") else ".bin")
