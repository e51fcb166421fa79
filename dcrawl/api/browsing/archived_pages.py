"""The page or file that a row came from, as HTML that is safe to show."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.audit.documents.edits import own_fields
from dcrawl.audit.documents.lookup import row_named
from dcrawl.audit.documents.resources import PageResources
from dcrawl.audit.quotes import text_of, url_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import DcrawlError
from dcrawl.extract.datasets.selectors import NestedTooDeeply, parse_for_selectors
from dcrawl.extract.files.formats import format_of
from dcrawl.extract.inert.field_places import places_of
from dcrawl.extract.inert.markup import Highlights, inert_page
from dcrawl.extract.inert.outlines import outline_tree, read_exactly, text_tree
from dcrawl.items import Row
from dcrawl.job.recorded.rules import declared, recorded_rules
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import HTML_TYPES, is_text
from dcrawl.protocols.urls import resolve
from dcrawl.protocols.xml import parse_xml
from dcrawl.store.folder import Folder
from dcrawl.store.warc.rereading import RecordedRuns, StoredBody

LARGEST_SHOWN = 20_000_000  # bytes
_MOST_CHARACTERS = 2_000_000
_MOST_RUNS_TRIED = 50
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@storage_errors()
def archived_page(root: Path, doc: str, *, quote: str = "", field: str = "", as_text: bool = False) -> str:
    """`doc` is the id of a document or record, or a URL. What is highlighted is a `quote`, a `field`, or all fields.

    A file that is no page is shown as the text that was read from it, and so is anything with `as_text`.
    """
    folder = existing_folder(root)
    refuse_half_redacted(folder)
    row, archive = row_named(folder, doc), ArchivedDocuments(folder)
    view = _SourceView(folder, row, archive.secrets(row).mask, quote, field)
    try:
        return view.stored_text("The text that was stored.") if as_text else view.of(archive.original(row))
    except (BodyUnavailable, NestedTooDeeply) as error:
        raise DcrawlError(f"{error}; its stored text can still be read") from None


class _SourceView:
    def __init__(self, folder: Folder, row: Row, mask: Callable[[str], str], quote: str, field: str) -> None:
        self._folder, self._row, self._mask, self._quote, self._field = folder, row, mask, quote, field
        self._url, self._runs = url_of(row), RecordedRuns(folder)
        value = row.get(field or "key")
        self._phrase = quote or ("" if value is None else str(value[0] if isinstance(value, list) and value else value))

    def of(self, reply: StoredBody) -> str:
        content_type = reply.headers.get("content-type", "")
        kind = format_of(reply.body, content_type, self._url)
        if len(reply.body) > LARGEST_SHOWN:
            return self.stored_text(
                f"The archived body has over {LARGEST_SHOWN:,} bytes, so this is the text that was stored."
            )
        if kind in _PICTURES:
            root = text_tree("", [text_of(self._row)])
            source = f"data:{kind};base64,{base64.b64encode(bytes(reply.body)).decode()}"
            root[-1].insert(0, root.makeelement("img", {"src": source, "alt": "The archived picture"}))
            return inert_page(root, Highlights(phrase=self._phrase))
        is_markup = kind in HTML_TYPES or kind.endswith("xml")
        if not (kind in HTML_TYPES or ("data" in self._row and is_text(kind))):
            return self.stored_text(f"The text that was read from this file, which is {kind}.")
        text = self._mask(decode(bytes(reply.body), content_type, url=self._url, markup=is_markup)[0])
        if "data" in self._row and (kind not in HTML_TYPES or self._declared.get("kind") != "site"):
            with suppress(ValueError, RecursionError):
                return self._outline(text, is_markup and text.lstrip().startswith("<"))
        return self._page(text, reply) if kind in HTML_TYPES else self._plain("The archived file.", [text])

    def stored_text(self, note: str) -> str:
        text = text_of(self._row)
        starts = [] if "data" in self._row else json.loads(self._row["page_starts"] or "[]")
        pages = [text[start:end].strip() for start, end in pairwise([0, *starts[1:], len(text)])]
        return self._plain(note if text else "No text was read from this file.", pages)

    def _plain(self, note: str, pages: list[str]) -> str:
        if sum(map(len, pages)) > _MOST_CHARACTERS:
            whole = "\n\n".join(pages)
            start = max(whole.find(self._phrase) - _MOST_CHARACTERS // 2, 0)
            note += f" Only {_MOST_CHARACTERS:,} of its {len(whole):,} characters are shown."
            pages = [whole[start : start + _MOST_CHARACTERS]]
        return inert_page(text_tree(note, pages), Highlights(phrase=self._phrase))

    def _page(self, html: str, reply: StoredBody) -> str:
        page = parse_for_selectors(html)
        base = resolve(page.xpath("string(//base/@href)").get(""), self._url, keep_noise=True)
        references = page.xpath("//link[@rel]/@href | //img/@src").getall()
        resources = PageResources(
            self._folder, self._row, base.url if base else self._url, references, is_rendered=reply.is_rendered
        )
        found = next(filter(None, self._field_places(page)), None) if "data" in self._row else None
        if found is None or self._quote:
            found = Highlights(framed=found.framed if found else (), phrase=self._phrase)
        return self._mask(inert_page(page.root, found, resources.find))

    def _field_places(self, page: Any) -> Iterator[Highlights | None]:
        """By its own run's selectors, or by a later one's, which may have read the stored rows again."""
        row, tried = self._row, []
        later = [each for each in self._folder.run_ids() if each > row["run_id"]]
        for run_id in (row["run_id"], *later[::-1][:_MOST_RUNS_TRIED]):
            job = self._runs.job_of(run_id)
            if (keys := declared(job, row["source"])).get("kind") == "site" and keys["fields"] and keys not in tried:
                tried.append(keys)
                rules = recorded_rules(job, row["source"], with_records=True)
                yield places_of(page, rules.rows, rules.field_rules, json.loads(row["data"]), self._field)

    def _outline(self, text: str, is_xml: bool) -> str:
        document = (
            parse_xml(text.encode(errors="replace"), "text/xml; charset=utf-8")[0] if is_xml else read_exactly(text)
        )
        if document is None:
            raise ValueError("it is neither JSON nor XML")
        fields = self._declared.get("fields") or {}
        wanted = {
            name: value
            for name, value in own_fields(self._row).items()
            if self._field in ("", name) and value is not None and not self._quote
        }
        paths = {name: keys["path"] for name, keys in fields.items() if name in wanted and keys.get("path")}
        values = {name: value for name, value in wanted.items() if name not in paths}
        root, found = outline_tree(document, read_exactly(self._row["data"] or "null"), paths, values)
        is_placed = found.marked or (found.framed and not (self._quote or self._field))
        return inert_page(root, found if is_placed else Highlights(framed=found.framed, phrase=self._phrase))

    @property
    def _declared(self) -> dict[str, Any]:
        return declared(self._runs.job_of(self._row["run_id"]), self._row["source"])
