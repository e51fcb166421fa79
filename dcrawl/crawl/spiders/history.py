"""What a spider may look up in the state. It changes nothing there: what it wants kept goes into its results."""

from collections.abc import Iterable, Iterator
from typing import Any

from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.interface import State
from dcrawl.store.state.known_inputs import KnownInput, input_fingerprint
from dcrawl.store.state.recrawl_cache import CachedPage
from dcrawl.store.state.runs import Tally
from dcrawl.store.state.versions import Identity, Version


class History:
    """One source's committed work, in this pass and earlier ones."""

    def __init__(self, source_run: SourceRun, state: State, tally: Tally) -> None:
        self._name, self._pass = source_run.source.name, source_run.record.pass_number
        self._own, self._frontier, self._cache = source_run.state, source_run.frontier, source_run.recrawl_cache
        self._versions, self._runs, self._tally = state.versions, state.runs, tally
        self._redacted, self._state = state.redacted, state

    async def look_ahead(self, fingerprints: Iterable[int] = (), identities: Iterable[Identity] = ()) -> None:
        """Say what is about to be asked for. A cluster's worker then fetches it for many replies at once."""
        await self._state.look_ahead(fingerprints, identities)

    def value(self, name: str) -> Any:
        """One that an earlier result gave in `values`, or None."""
        return self._own.value(name)

    def seen(self, fingerprints: Iterable[int]) -> dict[int, int]:
        """How often the pass has met each of these that it has met at all."""
        return self._own.seen(fingerprints)

    def version(self, identity: Identity) -> Version | None:
        return self._versions.current(identity)

    def unsighted(self, after: str) -> Iterator[tuple[str, str | None, int]]:
        """The current records that this pass has not met, by key: each with its last listing and pass, if any."""
        return self._versions.unsighted(self._name, self._pass, after)

    def current_documents(self) -> Iterator[str]:
        """The keys of their URLs."""
        return self._versions.current_documents(self._name)

    def keys_from(self, start: str) -> list[str]:
        return self._versions.keys_from(self._name, start)

    def children(self, child_table: str, parent_key: str) -> list[str]:
        return self._versions.children(child_table, parent_key)

    def cached_page(self, key: str) -> CachedPage | None:
        return self._cache.get(key) if self._pass > 1 else None

    def missed_pages(self, *, with_records: bool) -> Iterator[tuple[str, str, str | None]]:
        """The pages that no link led to in this pass, and that are due to be asked for. Ask once in a pass."""
        return self._cache.missed(with_records=with_records)

    def pending_inputs(self, key_prefix: str) -> set[str | None]:
        """The labels of those that have an unsettled entry whose key starts so."""
        return self._frontier.pending_inputs(key_prefix)

    def known_input(self, identity: str) -> KnownInput | None:
        return self._own.known_inputs.get(input_fingerprint(identity))

    def is_redacted(self, url: str) -> bool:
        return key_of(url) in self._redacted

    def count_in_run(self, name: str) -> int:
        return self._tally.current(self._name, name)

    def is_counted_in_pass(self, name: str) -> bool:
        return bool(self._tally.by_source[self._name][name] or self._runs.pass_count(self._name, self._pass, name))
