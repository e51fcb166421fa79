"""What a collection's bibliography has: its works, and the documents that belong to none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dcrawl.audit.claims import quoted_rows, read_claims, read_withdrawals
from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.evidence.claims.addresses import without_personal
from dcrawl.evidence.search.passages import bare, key_words, words
from dcrawl.items import Row
from dcrawl.literature.references.csl import CslItem, csl_of
from dcrawl.literature.references.documents import citation_tags, document_reference
from dcrawl.literature.references.reference import Reference
from dcrawl.literature.works.members import DOCUMENT_COLUMNS
from dcrawl.literature.works.model import Work
from dcrawl.literature.works.reading import read_works
from dcrawl.literature.works.records import record_reference
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches
from dcrawl.tables import DOCUMENTS


def references(folder: Folder, *, claimed_only: bool = False, only: Sequence[str] | None = None) -> list[CslItem]:
    """`only` names some works. A record that has neither title nor author, such as that of an issue, is left out."""
    works = read_works(folder)
    chosen: dict[Work, None] = dict.fromkeys(works if only is None else map(works.named, only))
    if claimed_only:
        quoted = _quoted(folder)
        cited = dict.fromkeys(filter(None, map(works.find, quoted)))
        chosen = {work: None for work in cited if work in chosen}
        others: Iterable[Row] = (row for doc_id, row in quoted.items() if not works.find(doc_id))
    else:
        chosen = {work: None for work in chosen if work.title or work.authors or work.documents or only}
        rows = (row for batch in current_batches(folder, DOCUMENTS.name, DOCUMENT_COLUMNS) for row in batch.to_pylist())
        others = (row for row in rows if not works.find(row["doc_id"]))
    found = [_item(work.reference, work.members[0].key, work.members[0].url) for work in chosen]
    found += _items_of(folder, others) if only is None else ()
    taken: Counter[str] = Counter()
    return [{"id": _key(item, taken), **item} for item in found]


def _quoted(folder: Folder) -> dict[str, Row]:
    withdrawn = read_withdrawals(folder)
    return quoted_rows(folder, [claim for claim in read_claims(folder) if claim.id not in withdrawn])


def _items_of(folder: Folder, rows: Iterable[Row]) -> Iterator[CslItem]:
    """A page that is there several times under one title is cited once."""
    archive, met = ArchivedDocuments(folder), set[tuple[str, str]]()
    for row in rows:
        if "data" in row:
            yield _item(record_reference(row), row["key"], row["fetched_from"])
            continue
        item = _item(document_reference(row, citation_tags(row, archive)), row["url"], row["url"])
        if (identity := (key_of(item.get("URL", row["url"])), item["title"])) not in met:
            met.add(identity)
            yield item


def _item(reference: Reference, name: str, read_at: str) -> CslItem:
    """Where it was read stands in for an address only if nothing else leads to it."""
    url = reference.url or (None if reference.identifiers or is_file_url(read_at) else read_at)
    title = reference.title or without_personal(name)
    return csl_of(replace(reference, title=title, url=url and without_personal(url)))


def _key(item: CslItem, taken: Counter[str]) -> str:
    author: CslItem = next(iter(item.get("author", ())), {})
    year = item["issued"]["date-parts"][0][0] if "issued" in item else ""
    parts = [*words(author.get("family") or author.get("literal") or "")[:2], str(year), *key_words(item["title"])[:1]]
    key = re.sub("[^a-z0-9]", "", "".join(map(bare, parts)))[:40] or "item"
    taken[key] += 1
    return key if taken[key] == 1 else f"{key}-{taken[key]}"
