"""Finding passages in a collection's documents and records."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import UsageError
from dcrawl.evidence.search.filters import Filters
from dcrawl.evidence.search.hits import Hit
from dcrawl.evidence.search.index import SearchIndex, open_index
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked

__all__ = ["Filters", "Hit", "SearchResult", "search"]


@dataclass(frozen=True)
class SearchResult:
    """The best passages, best first."""

    hits: list[Hit]
    is_running: bool  # A run's rows are searched only once it publishes them.


@storage_errors()
def search(
    root: Path,
    query: str,
    limit: int = 10,
    *,
    filters: Filters | None = None,
    per_document: int | None = None,
    semantic: bool = False,
    model: str | None = None,
    on_embedding: Callable[[int, int], None] = lambda done, total: None,
) -> SearchResult:
    """Without `per_document`, a document gives more than two hits only where no other has any.

    `semantic` also ranks by embeddings, and first makes those that are lacking.
    """
    folder, filters = existing_folder(root), filters or Filters()
    if model and not semantic:
        raise UsageError("--model goes with --semantic")
    if limit < 1 or (per_document is not None and per_document < 1):
        raise UsageError("--limit and --per-document must be at least 1")
    refuse_half_redacted(folder)
    with open_index(folder, filters) as index:
        _check_sources(folder, index, filters)
        hits = index.search(query, limit, per_document=per_document)  # A bad query is refused before a model is loaded.
        if semantic:
            from dcrawl.evidence.search.embeddings import DEFAULT_MODEL, Embedder

            embedder = Embedder(model or DEFAULT_MODEL)
            index.embed(embedder, on_embedding)
            hits = index.search(query, limit, embedder, per_document=per_document)
    return SearchResult(hits, is_locked(folder))


def _check_sources(folder: Folder, index: SearchIndex, filters: Filters) -> None:
    """A mistyped name would look like a source that has none of the words."""
    known = index.sources() if filters.sources else []
    if unknown := [name for name in filters.source_names if name not in known]:
        choices = f"; choose from {', '.join(known[:50])}" if known else ""
        raise UsageError(f'{folder.root} has no document or record from a source "{unknown[0][:100]}"{choices}')
