"""The state's tables that each unit of work reads or writes by key, on a worker's held rows."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.rows import HeldRows
from dcrawl.store.state.fingerprints import FingerprintCounts
from dcrawl.store.state.hosts import Clock, HostRecords, PolicyFiles
from dcrawl.store.state.known_inputs import KnownInput, KnownInputs
from dcrawl.store.state.recrawl_cache import CachedPage, RecrawlCache
from dcrawl.store.state.revisit_index import ArchivedBody, RevisitIndex
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.state.versions import Identity, Version, Versions
from dcrawl.store.state.write_buffer import WriteThrough


class HeldVersions(Versions):
    """Those that a unit may change are fetched afresh with its reservation."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch, WriteThrough)
        self.rows = HeldRows(batch, "versions", "source kind identity", "version digest pass listing seen extraction")
        batch.searched["versions"] = self.rows

    def current(self, identity: Identity) -> Version | None:
        return Version(*row) if (row := self.rows.get(*identity)) else None

    def of_records(self, source: str, keys: list[str]) -> dict[Identity, Version | None]:
        identities: list[Identity] = [(source, "record", key) for key in keys]
        self.rows.ask(self.rows.unknown(identities))()
        return {identity: self.current(identity) for identity in identities}

    def save(self, versions: dict[Identity, Version]) -> None:
        for identity, version in versions.items():
            self.rows.put(identity, version)


class HeldFingerprints(FingerprintCounts):
    """What others have added is seen once it is committed, and this worker has committed too."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch, WriteThrough)
        self.rows = HeldRows(batch, "fingerprints", "source fingerprint", "seen", adds_up=True)

    def seen(self, source_id: int, fingerprints: Iterable[int]) -> dict[int, int]:
        keys = [(source_id, fingerprint) for fingerprint in fingerprints]
        self.rows.ask(self.rows.unknown(keys))()
        return {key[1]: row[0] for key in keys if (row := self.rows.get(*key))}

    def add(self, source_id: int, fingerprints: Iterable[int]) -> None:
        for fingerprint in fingerprints:
            self.rows.put((source_id, fingerprint), (1,))


class HeldKnownInputs(KnownInputs):
    """Only the driver changes them."""

    def __init__(self, batch: Batch, source_id: int) -> None:
        super().__init__(batch, source_id)
        self.rows = HeldRows(batch, "known_inputs", "source fingerprint", " ".join(KnownInput._fields))

    def get(self, fingerprint: int) -> KnownInput | None:
        return KnownInput(*row) if (row := self.rows.get(self._source, fingerprint)) else None


class HeldSourceState(SourceState):
    """A value is read again whenever entries are taken, since those may follow from it."""

    known_inputs: HeldKnownInputs

    def __init__(self, batch: Batch, source_id: int, fingerprints: FingerprintCounts) -> None:
        super().__init__(batch, source_id, fingerprints)
        self.known_inputs = HeldKnownInputs(batch, source_id)
        self.rows = HeldRows(batch, "source_state", "source name", "value")

    def value(self, name: str) -> Any:
        return json.loads(row[0]) if (row := self.rows.get(self._source, name)) else None

    def save_values(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.rows.put((self._source, name), (json.dumps(value),))


class HeldRecrawlCache(RecrawlCache):
    """A page's row is only ever changed by the worker that has its entry."""

    def __init__(self, batch: Batch, source_id: int) -> None:
        super().__init__(batch, source_id)
        self.rows = HeldRows(batch, "recrawl_cache", "source key", f"url {' '.join(CachedPage._fields)} input")

    def get(self, key: str) -> CachedPage | None:
        return CachedPage(*row[1:-1]) if (row := self.rows.get(self._source, key)) else None

    def save(self, key: str, url: str, page: CachedPage, label: str | None) -> None:
        self.rows.put((self._source, key), (url, *page, label))

    def forget(self, key: str) -> None:
        if self.get(key):
            super().forget(key)

    def distrust(self, key: str) -> None:
        if self.get(key):
            super().distrust(key)


class HeldRevisitIndex(RevisitIndex):
    """A row that is out of date only means that a body is stored again."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.rows = HeldRows(batch, "revisit_index", "request", " ".join(ArchivedBody._fields))

    def last(self, request: int) -> ArchivedBody | None:
        return ArchivedBody(*row) if (row := self.rows.get(request)) else None

    def save(self, request: int, body: ArchivedBody) -> None:
        self.rows.put((request,), body)


class HeldHosts(HostRecords):
    """A host's clock is fetched afresh when the host is leased."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.clocks = HeldRows(batch, "hosts", "name", " ".join(Clock._fields))
        self.policies = HeldRows(batch, "policies", "origin", " ".join(PolicyFiles._fields))

    def save_clock(self, host: str, clock: Clock) -> None:
        self.clocks.put((host,), clock)

    def policy_files(self, origin: str) -> PolicyFiles | None:
        return PolicyFiles(*row) if (row := self.policies.get(origin)) else None

    def save_policy_files(self, origin: str, policy: PolicyFiles) -> None:
        self.policies.put((origin,), policy)

    def _saved_clock(self, host: str) -> Clock:
        return Clock(*self.clocks.get(host) or ())
