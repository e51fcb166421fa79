"""Relative links among the values that feed `each`."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.values import convert
from dcrawl.extract.links import base_url
from dcrawl.items import Row
from dcrawl.job.sources.base import Source
from dcrawl.protocols.templates import ADDRESS_PLACEHOLDER, PLACEHOLDER
from dcrawl.protocols.urls import starts_with_host
from dcrawl.store.folder import Folder
from dcrawl.store.warc.bodies import Bodies, Place

_HAS_NO_BASE = re.compile(r"[a-z][a-z0-9+.-]*:|#|www\.", re.IGNORECASE)
_BASE_TAG = re.compile(r"<base\s", re.IGNORECASE)


class InputLinks:
    """Resolves a value against the page that its row came from, if the source takes its inputs as addresses."""

    def __init__(self, folder: Folder, source: Source, earlier: Source) -> None:
        templates = source.url_templates
        self._bodies = Bodies(folder)
        self._takes_addresses = any(map(ADDRESS_PLACEHOLDER.match, templates))
        self._is_from_pages = earlier.kind == "site"
        # `tern.html` is written like a host. It is a link where it stood in a page and is to be a whole address.
        self._takes_hosts = not (self._is_from_pages and any(map(PLACEHOLDER.fullmatch, templates)))
        self._base_of = lru_cache(maxsize=1024)(self._read_base)

    def absolute(self, value: str, url: str, row: Row) -> str:
        is_host = self._takes_hosts and starts_with_host(value) and not value.startswith("//")
        if not self._takes_addresses or is_host or _HAS_NO_BASE.match(value) or not url.startswith("http"):
            return value
        base = self._base_of(url, Place(row["warc_file"], row["warc_offset"])) if self._is_from_pages else url
        try:
            return str(convert(value, FieldType.URL, base=base))
        except ValueError:
            return value

    def _read_base(self, url: str, place: Place) -> str:
        html = self._bodies.html(place, url)
        return base_url(LexborHTMLParser(html), url) if html and _BASE_TAG.search(html) else url
