"""A folder's manifests, and which of them can be trusted."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from dcrawl.errors import RECOVER
from dcrawl.store import files
from dcrawl.store.chain.catalog import Catalog
from dcrawl.store.layout import Layout, by_place, is_run_file, superseded
from dcrawl.store.manifests import Manifest, lost_manifest_hashes


class Chain:
    """The manifests of a folder's runs, as they were at one moment."""

    def __init__(self, folder: Layout, run_ids: list[str], key: bytes | None, known: dict[str, Manifest]) -> None:
        """Those that are `known` are not read again."""
        self._folder, self._key = folder, key
        self.run_folders = run_ids
        found, unread = dict(known), [run_id for run_id in run_ids if run_id not in known]
        self.unreadable: dict[str, str] = {}  # by run, why
        for run_id, data in zip(unread, files.read_each(list(map(folder.manifest, unread))), strict=True):
            if isinstance(data, Exception):
                if not isinstance(data, FileNotFoundError):
                    self.unreadable[run_id] = str(data)
                continue
            try:
                if (manifest := Manifest.parse(data, key)).run_id != run_id:
                    raise ValueError("it is another run's")
                found[run_id] = manifest
            except ValueError as error:
                self.unreadable[run_id] = str(error)
        self.manifests = {run_id: found[run_id] for run_id in run_ids if run_id in found}
        self.authentic = self._authentic()
        # The key speaks only for a folder that it has signed. Another's folder is read as if there were no key.
        self.trusted = self.authentic or self.manifests
        self.files = {path: record for each in self.trusted.values() for path, record in each.files.items()}
        links = pairwise([None, *self.manifests.values()])
        self.is_whole = len(self.trusted) == len(run_ids) and all(
            later and self.is_linked(earlier, later) and (later.is_signed or not (earlier and earlier.is_signed))
            for earlier, later in links
        )

    @cached_property
    def places(self) -> dict[str, list[str]]:
        """The names of the parts and WARC files by their folder, oldest first, less the parts that were merged away."""
        listed = by_place(name for name in self.files if not is_run_file(name))
        gone = {place: superseded(names) for place, names in listed.items()}
        return {place: [name for name in names if name not in gone[place]] for place, names in listed.items()}

    def is_linked(self, earlier: Manifest | None, later: Manifest) -> bool:
        """Whether one follows from the other, or from a lost one that a recovery has replaced with that."""
        if later.follows(earlier):
            return True
        replaced = earlier and self.files.get(f"runs/{earlier.run_id}/manifest.json")
        return bool(earlier and replaced and (replaced.sha256, later.previous_run) == (earlier.sha256, earlier.run_id))

    def bears_out(self, catalog: Catalog) -> bool:
        """Whether each of its manifests has its hash in the next, and so in one that was really read."""
        return catalog.manifests.keys() <= self._linked().keys()

    def for_catalog(self) -> dict[str, Manifest]:
        """The newest is left out, and so what it has merged away is not: that run could yet be removed."""
        linked = self._linked()
        names = {name for each in linked.values() if each.run_id in self.trusted for name in each.files}
        names = {name for name in names if not is_run_file(name)}
        gone = {name for listed in by_place(names).values() for name in superseded(listed)}
        return {
            run_id: replace(
                each, files={name: file for name, file in each.files.items() if not (_is_own(name) or name in gone)}
            )
            for run_id, each in linked.items()
        }

    def seal_of(self, run_id: str, *, is_sealed: bool) -> str | None:
        """What a run's signature in the state says of its seal, so that no manifest can be put under it later."""
        manifest = self.manifests.get(run_id)
        return (manifest.sha256 if manifest else "lost") if is_sealed else None

    def vouches_for_lost(self, run_id: str, earlier: str | None, rows: list[tuple[str, int, str]]) -> bool:
        """Whether the state's records rebuild a lost manifest to the hash that an authentic one has of it."""
        links = [each.previous for each in self.authentic.values() if each.previous_run == run_id]
        hashes = lost_manifest_hashes(self._folder, run_id, rows, earlier, self._key) if links else ()
        return any({"run_id": run_id, "sha256": each} in links for each in hashes)

    def gaps(self, known: Container[str] = ()) -> Iterator[str]:
        """Of the runs that have left no trace but the next one's link, unless the state has them as `known`."""
        there = set(self.run_folders)
        for run_id, manifest in self.trusted.items():
            if (lost := manifest.previous_run) and lost not in there and lost not in known:
                yield f"runs/{lost}, which run {run_id} follows, is missing, and no state lists its files; {RECOVER}"

    def _linked(self) -> dict[str, Manifest]:
        pairs = pairwise(self.manifests.values())
        return {earlier.run_id: earlier for earlier, later in pairs if later.follows(earlier)}

    def _authentic(self) -> dict[str, Manifest]:
        """Those that the key signed, and those whose hash is in one of these."""
        found: dict[str, Manifest] = {}
        linked = set()
        for run_id, manifest in reversed(self.manifests.items()):
            if manifest.has_right_signature or manifest.sha256 in linked:
                found[run_id] = manifest
                linked.add((manifest.previous or {}).get("sha256"))
        return dict(reversed(found.items()))


def _is_own(name: str) -> bool:
    """A manifest is listed only where a recovery has replaced it, which `is_linked` must know."""
    return is_run_file(name) and not name.endswith("/manifest.json")
