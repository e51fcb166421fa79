"""The style sheets and pictures of a page, as far as its collection happens to hold them."""

import base64
from contextlib import suppress
from functools import cached_property

from dcrawl.errors import StoreError
from dcrawl.items import Row
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.urls import key_of, resolve
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.store.warc.index import members
from dcrawl.tables import URLS

_MOST_BYTES = 8_000_000  # for one page
_MOST_SEARCHED = 50_000_000  # bytes of a WARC file


class PageResources:
    """Those that were collected as URLs, and those that a browser asked for to render the page."""

    def __init__(self, folder: Folder, row: Row, base: str, references: list[str], *, is_rendered: bool) -> None:
        self._folder, self._row, self._is_rendered = folder, row, is_rendered
        self._keys = {each: key_of(found.url) for each in references if (found := resolve(each, base))}
        self._bytes_left = _MOST_BYTES

    def find(self, kind: str, reference: str) -> str | None:
        """The text of a `style`, or the data URL of an `image`."""
        place = self._places.get(self._keys.get(reference, "")) if self._keys else None
        reply = Bodies(self._folder).reply(place) if place else None
        if reply is None or reply.head.status != 200 or len(reply.body) > self._bytes_left:
            return None
        self._bytes_left -= len(reply.body)
        content_type = reply.head.headers.get("content-type", "")
        media_type = content_type.partition(";")[0].strip().lower()
        if kind == "style":
            return decode(bytes(reply.body), content_type)[0] if media_type == "text/css" else None
        return f"data:{media_type};base64,{base64.b64encode(bytes(reply.body)).decode()}"

    @cached_property
    def _places(self) -> dict[str, Place]:
        """By key: the last that the page's own run, or an earlier one, archived."""
        row, wanted = self._row, set(self._keys.values())
        met = rows_with(self._folder, URLS.name, URL, wanted, ("url", "outcome", "run_id", "warc_file", "warc_offset"))
        fetched = (each for each in met if each["outcome"] == "fetched" and each["run_id"] <= row["run_id"])
        places = {key_of(each["url"]): Place(each["warc_file"], each["warc_offset"]) for each in fetched}
        path = self._folder.inside(row["warc_file"])
        if self._is_rendered and path and row["warc_offset"] <= _MOST_SEARCHED:
            with suppress(StoreError):
                for member in members(path, row["warc_offset"]):
                    if member.record.type == "response" and (key := key_of(member.record.url or "")) in wanted:
                        places[key] = Place(row["warc_file"], member.offset)
        return places
