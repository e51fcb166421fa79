"""The limits that large services are known to have, and that their replies do not state."""

from typing import NamedTuple


class PublishedLimits(NamedTuple):
    """The pace that a host's operator asks for, in seconds."""

    delay: float = 0.0
    index_path: str | None = None
    rest_after_index: float = 0.0
    pause_if_refused: float = 0.0  # after a 429 that names no time
    needs_contact: bool = False  # in the User-Agent


_LIMITS = {
    # It asks for 80% of 600 replays and 30 index queries a minute, and blocks those who go on within 60 s of a 429.
    "web.archive.org": PublishedLimits(0.125, "/cdx/", 2.5, 60.0),
    "index.commoncrawl.org": PublishedLimits(1.0, pause_if_refused=60.0),
    "data.commoncrawl.org": PublishedLimits(0.55, pause_if_refused=60.0),
    "export.arxiv.org": PublishedLimits(pause_if_refused=60.0),  # Its refusals last for minutes.
    "query.wikidata.org": PublishedLimits(needs_contact=True),
    "query-scholarly.wikidata.org": PublishedLimits(needs_contact=True),
}


def limits_of(host: str) -> PublishedLimits:
    return _LIMITS.get(host, PublishedLimits())
