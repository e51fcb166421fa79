"""The terms that one site's template puts on its pages, in sentences that differ too much to count as copies."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from dcrawl.literature.terms.counting import Phrase, TermCounts

_LEAST_PAGES = 8
_OF_ITS_PAGES = 0.4  # that have the term
_MOSTLY = 0.8
_OF_ITS_USES = 1 / 3  # in one phrase of the template; a site's name is in several


def boilerplate_in(counts: TermCounts, sites: Sequence[str | None]) -> Callable[[Phrase], bool]:
    """Tells whether a term is such. `sites` has each source's host, if it is a web page."""
    pages = defaultdict(list)
    for number, site in enumerate(sites):
        if site:
            pages[site].append(number)
    found = {term for numbers in pages.values() if len(numbers) >= _LEAST_PAGES for term in _of_site(counts, numbers)}
    return lambda term: tuple(map(counts.folded, term)) in found


def _of_site(counts: TermCounts, numbers: list[int]) -> Iterator[Phrase]:
    """A site's subject is on many of its pages too, but more often on some than on others."""
    least = max(_LEAST_PAGES, _OF_ITS_PAGES * len(numbers))
    pages_by_times: dict[Phrase, Counter[int]] = defaultdict(Counter)
    for number in numbers:
        for term, times in counts.in_source(number, least).items():
            pages_by_times[term][times] += 1
    own = {
        term for term, pages in pages_by_times.items() if pages.total() >= max(least, _MOSTLY * counts.sources[term])
    }
    steady = {term for term in own if max(pages_by_times[term].values()) >= _MOSTLY * pages_by_times[term].total()}
    for term in steady:
        parts = {term[start:end] for start in range(len(term)) for end in range(start + 1, len(term) + 1)}
        yield from (part for part in parts & own if counts.times[term] >= _OF_ITS_USES * counts.times[part])
