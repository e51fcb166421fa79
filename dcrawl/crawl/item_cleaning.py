"""Putting an item's text, dates, language and licence in one form."""

from dcrawl.extract.cleaning import clean_line, clean_text
from dcrawl.extract.dates import read_stated_date
from dcrawl.extract.languages import language_of
from dcrawl.extract.licenses import spdx
from dcrawl.items import Document, Item
from dcrawl.job.sources.base import Source

_LONGEST_TITLE = 1000
_LONGEST_DESCRIPTION = 2000


def clean_item(item: Item, source: Source, *, is_text_clean: bool) -> None:
    item.title = clean_line(item.title, _LONGEST_TITLE)
    item.published_raw = clean_line(item.published_raw, 200)
    declared = item.language if isinstance(item, Document) else None
    if moment := read_stated_date(item.published_raw or "", declared):
        item.published, item.published_date = moment
    item.license = (item.license and spdx(item.license)) or source.license
    if isinstance(item, Document):
        if item.text and not is_text_clean:
            item.text = clean_text(item.text)
        item.language = language_of(item.language, item.text)
        _clean_metadata(item, declared)


def _clean_metadata(document: Document, language: str | None) -> None:
    if moment := read_stated_date(document.modified_raw or "", language):
        document.modified = moment.time
    document.authors = list(filter(None, map(clean_line, document.authors or ()))) or None
    document.doi = document.doi and document.doi.lower()
    document.description = clean_line(document.description, _LONGEST_DESCRIPTION)
