"""Putting official, government and academic sources first."""

from collections.abc import Sequence

from dcrawl.audit.score import authority_of, infer_source_type
from dcrawl.enums import SourceType
from dcrawl.protocols.urls import host_of, site_of

_ACADEMIC_AUTHORITY = 4


def is_preferred(url: str, official_hosts: Sequence[str] = ()) -> bool:
    """By the tables that score the ledger's sources, or as the site of what the question is about."""
    host = host_of(url)
    return (
        authority_of(url) >= _ACADEMIC_AUTHORITY
        or infer_source_type(url) is SourceType.PAPER
        or any(f".{host}".endswith(f".{site_of(each)}") for each in official_hosts)
    )


def preferred_first(urls: Sequence[str], official_hosts: Sequence[str] = (), among: int = 10) -> list[int]:
    """The places in a ranking, in a new order. Far down the ranking, a page is too seldom relevant to be moved up."""
    return sorted(range(len(urls)), key=lambda place: not (place < among and is_preferred(urls[place], official_hosts)))
