"""Takes echoed secrets out of an item, now that it is decoded and a secret shows in whatever form it came."""

import json
import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from dcrawl.audit.summary import WARNING
from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.unit import current_changes
from dcrawl.enums import FieldType, Flag
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.minhash import minhash
from dcrawl.extract.text.blocks import paragraph
from dcrawl.extract.text.markdown import markdown
from dcrawl.items import Document, Item, Record, canonical_json
from dcrawl.masking import Secrets
from dcrawl.protocols.nested import map_text

from .base import SourcePipeline

_MARKDOWN_SIGNS = re.compile(r"\\(.)|\]\([^\s()]*\)|<!-- -->|[*`\[]")
_STILL_ARCHIVED = (
    "a reply echoed a secret in a form that shows only once it is decoded. The tables have it masked, but the WARC "
    "does not; the rows are flagged `redacted`, and `dcrawl redact` removes such a reply"
)


class MaskPipeline(SourcePipeline):
    """It comes first, so that no other pipeline sees a secret."""

    def process_item(self, item: Item) -> Item:
        changes = current_changes()
        is_masked = bool(changes.secrets) and self._mask(item, changes)
        if is_masked and not item.capture.redacted:
            changes.counts[WARNING + _STILL_ARCHIVED] += 1
        if is_masked or item.capture.redacted:
            item.flags.append(Flag.REDACTED)
        return item

    def _mask(self, item: Item, changes: Changes) -> bool:
        """Returns whether it had any."""
        secrets = changes.secrets
        item.title, item.published_raw = clean_line(item.title), clean_line(item.published_raw)
        is_masked = _change(item, secrets.mask, "title", "published_raw", "license")
        if isinstance(item, Record):
            is_masked |= _change(item, secrets.mask, "key") | _change(item, secrets.mask_json, "essence")
            return self._mask_record(item, secrets) or is_masked
        assert isinstance(item, Document)
        is_masked |= _change(item, secrets.mask, "media_type", "language")
        is_masked |= _mask_metadata(item, secrets)
        is_masked |= _change(item, secrets.mask_json, "tables", "structured")
        is_masked |= _mask_text(item, changes)
        return _mask_markdown(item, secrets) or is_masked

    def _mask_record(self, record: Record, secrets: Secrets) -> bool:
        cells = record.cells()
        both = f"[{record.encoded_data()},{cells.decode() if isinstance(cells, bytes) else canonical_json(cells)}]"
        if secrets.mask_json(both) == both:
            return False
        types = table.types if (table := self.context.table_of(record)) else {}
        record.data = secrets.mask_data(record.data)
        data = record.encoded_data()

        def mask(text: str) -> str:
            """A field's `regex` may have cut a piece out of the secret. That is a text which the data no longer has."""
            return text if text in data else secrets.mask_fragments(text)

        record.values = {
            name: map_text(mask, _masked_value(value, types.get(name), secrets))
            for name, value in record.values.items()
        }
        record.misfits = record.misfits and {name: mask(came) for name, came in record.misfits.items()}
        _change(record, mask, "key", "title", "published_raw")
        return True


def _change(item: Item, mask: Callable[[str], str], *names: str) -> bool:
    changed = {name: masked for name in names if (text := getattr(item, name)) and (masked := mask(text)) != text}
    for name, masked in changed.items():
        setattr(item, name, masked)
    return bool(changed)


def _mask_metadata(document: Document, secrets: Secrets) -> bool:
    """Cutting a byline into names, or a description to its length, may have left only a piece of a secret."""
    document.description = clean_line(document.description)
    authors = document.authors
    document.authors = authors and [secrets.mask_fragments(name) for name in authors]
    is_masked = _change(document, secrets.mask, "site_name", "canonical_url", "modified_raw", "doi")
    is_masked |= _change(document, secrets.mask_host, "canonical_url")
    return _change(document, secrets.mask_fragments, "description") or is_masked or document.authors != authors


def _masked_value(value: Any, kind: FieldType | None, secrets: Secrets) -> Any:
    """A column of numbers cannot hold a token, so it gets null."""
    if kind is FieldType.JSON and isinstance(value, str):
        return secrets.mask_json(value)
    plain = int(value) if isinstance(value, float) and value.is_integer() else value
    masked = secrets.mask_data(plain)
    return value if masked == plain else masked if isinstance(value, str | list) else None


def _mask_markdown(document: Document, secrets: Secrets) -> bool:
    """Where an escape or a style stands inside a secret, only the masked text is safe."""
    if not document.markdown:
        return False
    is_masked = _change(document, secrets.mask, "markdown")
    bare = _MARKDOWN_SIGNS.sub(r"\1", document.markdown)
    if secrets.mask(bare) == bare:
        return is_masked
    document.markdown = markdown(map(paragraph, ([line] for line in secrets.mask(bare).splitlines())), document.url)
    return True


def _mask_text(document: Document, changes: Changes) -> bool:
    text = document.text
    if not text or changes.secrets.mask(text) == text:
        return False
    starts = json.loads(document.page_starts or "[0]")
    pages = [changes.secrets.mask(text[start:end]) for start, end in pairwise([0, *starts, len(text)])]
    document.text = changes.secrets.mask("".join(pages))
    if document.page_starts:
        document.page_starts = canonical_json(list(accumulate(map(len, pages[:-1]))))
    masked = minhash(document.text)
    changes.minhashes[masked.content_hash] = masked
    return True
