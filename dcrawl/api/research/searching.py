"""Finding passages in a collection's documents and records."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.errors import UsageError
from dcrawl.evidence.search.index import Hit, open_index
from dcrawl.store.lock import is_locked

__all__ = ["Hit", "SearchResult", "search"]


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
    semantic: bool = False,
    model: str | None = None,
    on_embedding: Callable[[int, int], None] = lambda done, total: None,
) -> SearchResult:
    """`semantic` also ranks by embeddings, and first makes those that are lacking."""
    folder = existing_folder(root)
    if model and not semantic:
        raise UsageError("--model goes with --semantic")
    with open_index(folder) as index:
        hits = index.search(query, limit)  # A bad query is refused before any model is loaded.
        if semantic:
            from dcrawl.evidence.search.embeddings import DEFAULT_MODEL, Embedder

            embedder = Embedder(model or DEFAULT_MODEL)
            index.embed(embedder, on_embedding)
            hits = index.search(query, limit, embedder)
    return SearchResult(hits, is_locked(folder))
