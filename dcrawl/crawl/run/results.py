"""What the steps of a unit of work return. None of them changes the state: `commit.py` does, with all of it at once."""

import traceback
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dcrawl.audit.summary import WARNING
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.main_content.selection import BlockSelection
from dcrawl.extract.minhash import MinHash
from dcrawl.items import Block, Capture, Item, Link
from dcrawl.masking import NO_SECRETS, Secrets
from dcrawl.protocols.http import Head
from dcrawl.store.state.recrawl_cache import CachedPage

Place = tuple[str, int]  # a WARC file and an offset in it


@dataclass(frozen=True, slots=True)
class Reply:
    """What came of one request, once it is archived."""

    head: Head | None  # as the server sent it; None if the request got no answer
    capture: Capture  # It points to the body, which for a revisit is in an earlier record.
    place: Place
    elapsed_ms: int
    block: Block | None
    is_whole: bool
    is_history: bool = False  # It is an archive's copy, so its status says nothing about the host that sent it.
    secrets: Secrets = NO_SECRETS  # that it may echo. Whatever is kept of it must be masked with these.


@dataclass(frozen=True)
class Retry:
    """The entry goes back to the queue."""

    wait: float = 0.0
    cause: str | None = None  # None if the URL is not to blame, as when the run is stopping


@dataclass(frozen=True)
class Redirect:
    """The entry leads to another."""

    target: Link


# What is to become of a URL. An outcome, `fetched` or `unchanged`, says that it was collected.
Verdict = Block | SkipReason | UrlOutcome | Retry | Redirect


def processing_error(error: BaseException) -> Block:
    return Block(BlockerType.PROCESSING_ERROR, traceback.format_exception_only(error)[-1])


@dataclass
class Result:
    """What a spider made of a reply."""

    verdict: Verdict | None = None  # None lets the download's stand
    items: Sequence[Item] = ()
    batches: AsyncIterator[Sequence[Item]] | None = None  # more items, which are made only as they are needed
    links: list[Link] = field(default_factory=list)
    fingerprints: list[int] = field(default_factory=list)  # to count for the rest of the pass
    values: dict[str, Any] = field(default_factory=dict)  # to keep in the source's state
    counts: Counter[str] = field(default_factory=Counter)
    validators: CachedPage | None = None  # to keep in the recrawl cache, with the links and fingerprints
    minhashes: dict[str, MinHash] = field(default_factory=dict)  # of its documents' texts, by content hash
    selection: BlockSelection | None = None  # of its page's blocks, if the model chose them
    listing: str | None = None  # the API listing that it is a page of, if absence from that means deletion
    reply: Reply | None = None  # in place of the download's, as when the rows come from a rendered page
    screenshot: str | None = None
    is_index: bool = False  # It only says what there is to collect.
    is_silent: bool = False  # It turned out to stand for no URL, so it gets no row.

    def warn(self, text: str) -> None:
        """Have the run's summary say something, once however many units say it."""
        self.counts[WARNING + text] += 1


@dataclass(frozen=True)
class AfterBlock:
    """What a spider wants done as one of its entries is given up."""

    links: Sequence[Link] = ()
    values: Mapping[str, Any] = field(default_factory=dict)  # to keep in the source's state
    breaks_listing: bool = False  # A sitemap or listing could not be read to its end.
    repeats_input: bool = False  # The next pass asks for the entry's input again.
    rechecks_page: bool = False  # The next pass asks for the page again, though no link leads to it.
