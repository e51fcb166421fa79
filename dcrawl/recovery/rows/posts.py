"""Telling, from its address alone, a request that was made for a post. Its reply is no page of its own."""

import re
from urllib.parse import parse_qs, urlsplit

from dcrawl.job.sources.base import Source
from dcrawl.protocols.archives.wayback import Wayback
from dcrawl.protocols.post_urls import is_on_closed_platform, known_post
from dcrawl.store.state.runs import FETCH_SOURCE

_CAPTURE = re.compile(r"(.+?)/\d{14}id_/(https?:.+)")


def takes_posts(source: Source) -> bool:
    return source.kind == "post" or source.name == FETCH_SOURCE


def is_for_post(source: Source, url: str) -> bool:
    if source.name != FETCH_SOURCE or url in source.url_templates:
        return source.kind == "post"
    if post := known_post(source.url_templates[0]):
        return post.is_certain or url == post.api_url("", "")
    parts, capture = urlsplit(url), _CAPTURE.fullmatch(url)  # A short link may have led to a post.
    sought = [capture[2]] if capture else parse_qs(parts.query).get("url", []) if parts.path.endswith("/cdx") else []
    return any(map(is_on_closed_platform, sought))


def archive_of(url: str) -> Wayback | None:
    """If it is the address of a capture."""
    return Wayback(found[1]) if (found := _CAPTURE.fullmatch(url)) else None
