"""The words and phrases that set a collection, or a query's hits, apart. They are leads, and never evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.research.searching import Filters, search
from dcrawl.audit.documents.lookup import rows_with_ids
from dcrawl.audit.quotes import id_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.enums import AccessMethod
from dcrawl.errors import UsageError
from dcrawl.evidence.claims.addresses import address_of, values_of
from dcrawl.evidence.claims.sources import grouped_by_source
from dcrawl.evidence.claims.terms import terms as stems
from dcrawl.items import Row
from dcrawl.literature.terms.boilerplate import boilerplate_in
from dcrawl.literature.terms.counting import LEAST_SOURCES, Phrase, TermCounts
from dcrawl.literature.terms.ranking import ranked
from dcrawl.literature.terms.wording import Vocabulary, sentences_in, spelled
from dcrawl.protocols.urls import host_of
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches, is_versioned

NOTICE = "These are leads for further searches, and never evidence."
MOST_ROWS, MOST_CHARACTERS, MOST_HITS = 10_000, 8_000_000, 500
_TEXT_FIELDS = ("title", "abstract", "summary", "description", "text")
_EXAMPLES, _ENOUGH_HITS = 3, 5
_TEXT = "its text"  # which is no column's name


@dataclass(frozen=True)
class RecurringTerm:
    """A word or phrase, and where it stands."""

    term: str
    sources: int  # independent ones, as the gate counts them
    hosts: int
    times: int
    examples: list[str]  # a `doc_id` from each of some of those


@dataclass(frozen=True)
class FoundTerms:
    """Each list has the most telling first."""

    phrases: list[RecurringTerm]
    words: list[RecurringTerm]
    sources: int  # that were compared
    notes: list[str]


@storage_errors()
def terms(root: Path, query: str | None = None, limit: int = 20, sources: Sequence[str] = ()) -> FoundTerms:
    """With a query, those of its hits against the rest. `sources` has names in the job, to which it is kept."""
    folder, notes = existing_folder(root), list[str]()
    refuse_half_redacted(folder)
    hits = None if query is None else _hits(folder, query, sources)
    rows = _sample(folder, sources, notes if hits is None else [])
    groups = grouped_by_source(folder, rows if hits is None else hits)
    if len(groups) < LEAST_SOURCES:
        found = "only one independent source" if groups else "no text"
        has = "The collection has" if hits is None else "The query finds"
        return FoundTerms([], [], len(groups), [f"{has} {found}, so nothing can recur."])
    vocabulary = Vocabulary([row[_TEXT] for group in groups for row in group])
    notes += (
        f"No word list has the language {name}, so its common words are not left out." for name in vocabulary.unknown
    )
    counts = TermCounts([[row[_TEXT] for row in group] for group in groups], vocabulary)
    whole = None if hits is None else TermCounts([[row[_TEXT]] for row in rows], vocabulary)
    sites = [_site_of(row) for row in (rows if whole else (group[0] for group in groups))]
    is_boilerplate = boilerplate_in(whole or counts, sites)
    if whole and whole.total < 2 * counts.total:
        whole = None
        notes.append("The hits are most of the collection, so they were set only against ordinary writing.")
    asked = [word for each in sentences_in(query or "") for run in vocabulary.runs_in(each) for word in run]
    phrases, words = ranked(counts, limit, whole, asked, is_boilerplate)
    places = counts.places({*phrases, *words})

    def described(term: Phrase) -> RecurringTerm:
        spellings, numbers = places[term]
        written, firsts = spelled(spellings.most_common(1)[0][0]), [groups[number] for number in numbers]
        hosts = {host_of(address_of(group[0], AccessMethod.PUBLIC_API).url) for group in firsts}
        having = (max(group, key=lambda row: term[0] in row[_TEXT].lower()) for group in firsts[:_EXAMPLES])
        return RecurringTerm(written, len(numbers), len(hosts), spellings.total(), list(map(id_of, having)))

    return FoundTerms(list(map(described, phrases)), list(map(described, words)), len(groups), notes)


def _hits(folder: Folder, query: str, sources: Sequence[str]) -> list[Row]:
    """Of a document, only the passages that were found. Those with all the query's words are enough, if they recur."""
    passages, wanted = defaultdict(list), stems(query)
    hits = search(folder.root, query, MOST_HITS, filters=Filters(list(sources)), per_document=10).hits
    close = [hit for hit in hits if wanted <= stems(f"{hit.title} {hit.passage}")]
    for hit in close if len({hit.doc_id for hit in close}) >= _ENOUGH_HITS else hits:
        passages[hit.doc_id].append(hit.passage)
    rows = rows_with_ids(folder, passages)
    found = (row | {_TEXT: _text_of(row) if "data" in row else "\n".join(passages[key])} for key, row in rows.items())
    return [row for row in found if row[_TEXT]]


def _sample(folder: Folder, sources: Sequence[str], notes: list[str]) -> list[Row]:
    """Evenly spread, and so that no text takes another's share."""
    lengths = [len(row[_TEXT]) for row in _rows(folder, sources)]
    step = ceil(len(lengths) / MOST_ROWS) or 1
    kept = sorted(lengths[::step])
    share, left = MOST_CHARACTERS, MOST_CHARACTERS
    for place, length in enumerate(kept):
        if length > (share := left // (len(kept) - place)):
            notes.append(f"Only the first {share:,} characters of each text were read.")
            break
        left -= length
    if step > 1:
        notes.append(f"Of the collection's {len(lengths):,} texts, only one in {step:,} was read.")
    return [
        row | {_TEXT: row[_TEXT][:share]} | ({} if "data" in row else {"text": row["text"][:share], "markdown": None})
        for row in islice(_rows(folder, sources), 0, None, step)
    ]


def _rows(folder: Folder, sources: Sequence[str]) -> Iterator[Row]:
    """The current ones that have a text. A duplicate is among them, since it may join two into one source."""
    names = set()
    for table in filter(is_versioned, folder.table_names()):
        for row in (row for batch in current_batches(folder, table, duplicates=True) for row in batch.to_pylist()):
            names.add(row["source"])
            if (not sources or row["source"] in sources) and (text := _text_of(row)):
                yield row | {_TEXT: text}
    if unknown := [name for name in sources if name not in names]:
        raise UsageError(f'{folder.root} has no source "{unknown[0][:100]}"; choose from {", ".join(sorted(names))}')


def _site_of(row: Row) -> str | None:
    return host_of(row["url"]) if "data" not in row and "html" in (row["media_type"] or "") else None


def _text_of(row: Row) -> str:
    return "\n".join(values_of(row, *_TEXT_FIELDS)) if "data" in row else row["text"] or ""
