"""The addresses of a Wayback Machine, or of pywb and its like."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin

from dcrawl.protocols.archives.cdx import moment_of
from dcrawl.protocols.urls import origin_of, resolve, with_params

HOME = "https://web.archive.org"
_CAPTURE = re.compile(r"/(\d{1,17})(?:[a-z]{2}_)?/(https?:)/+(.*)")
_ORIGINAL_HEADER = "x-archive-orig-"


@dataclass(frozen=True)
class Wayback:
    """A `base` with a path is a pywb collection. Without one, the layout is the Internet Archive's."""

    base: str

    @property
    def is_pywb(self) -> bool:
        return self.base.rstrip("/").removesuffix("/web") != origin_of(self.base)

    def index_url(self, query: Mapping[str, Any]) -> str:
        endpoint = f"{self.base.rstrip('/')}/cdx" if self.is_pywb else f"{origin_of(self.base)}/cdx/search/cdx"
        return with_params(endpoint, query)

    def capture_url(self, url: str, timestamp: str) -> str:
        """`id_` asks for the bytes as they were captured, with no banner and no rewritten links."""
        return f"{self._replay}/{timestamp}id_/{url}"

    def captured(self, capture_url: str) -> tuple[str, str] | None:
        """The URL and timestamp in a capture's address."""
        path = capture_url.removeprefix(origin_of(capture_url))
        prefix = self._replay.removeprefix(origin_of(self.base))
        is_ours = origin_of(capture_url).partition(":")[2] == origin_of(self.base).partition(":")[2]
        found = _CAPTURE.fullmatch(path, len(prefix)) if is_ours and path.startswith(prefix) else None
        return (f"{found[2]}//{found[3]}", found[1][:14]) if found else None

    def follow(self, capture_url: str, location: str) -> str:
        """Where a redirect leads inside the archive. An archived one may name the live site, which is never asked."""
        original, timestamp = self.captured(capture_url) or ("", "")
        inside = resolve(location, capture_url, keep_noise=True)
        if inside and (target := self.captured(inside.url)):
            return self.capture_url(*target)
        try:
            return self.capture_url(urljoin(original, location), timestamp)
        except ValueError:
            return self.capture_url(location, timestamp)

    def memento(self, capture_url: str, headers: Mapping[str, str]) -> tuple[str, datetime | None]:
        """What was captured and when. An archive may answer with a neighbour of the capture that was asked for."""
        url, timestamp = self.captured(capture_url) or (capture_url, "")
        stated = re.search(r"""<([^<>]+)>\s*;\s*rel="?original""", headers.get("link", ""))
        original = (stated and resolve(stated[1], keep_noise=True)) or resolve(url, keep_noise=True)
        try:
            moment: datetime | None = parsedate_to_datetime(headers.get("memento-datetime", "")).replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            moment = moment_of(timestamp)
        return original.url if original else url, moment

    @property
    def _replay(self) -> str:
        return self.base.rstrip("/") if self.is_pywb else f"{origin_of(self.base)}/web"


def original_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The site's own headers, in place of the archive's."""
    own = {
        name.removeprefix(_ORIGINAL_HEADER): value
        for name, value in headers.items()
        if name.startswith(_ORIGINAL_HEADER)
    }
    return own | {name: headers[name] for name in ("content-type", "content-language") if name in headers}
