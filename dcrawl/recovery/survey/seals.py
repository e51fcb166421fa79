"""Which files a folder should have, also where manifests are lost, and the manifests that are to take their place."""

import hashlib
from collections.abc import Iterator
from itertools import groupby, pairwise, product

from dcrawl.errors import StoreError
from dcrawl.recovery.report import REPORT_NAME
from dcrawl.recovery.survey.disk import Disk, run_named_in, runs_in
from dcrawl.recovery.survey.saved_state import SavedState
from dcrawl.store.chain.chain import Chain
from dcrawl.store.folder import Folder
from dcrawl.store.inventory import unsigned_run
from dcrawl.store.layout import WARC_FOLDER, is_merged
from dcrawl.store.manifests import FileRecord, Manifest, manifest_bytes
from dcrawl.tables import FORMAT_VERSION

_MOST_REWRITERS = 8  # Each guess at a row of lost manifests makes them all again.
_Files = dict[str, FileRecord]


class Seals:
    """A manifest for each run that is not open. With `is_strict`, only what the key vouches for is in one."""

    def __init__(self, folder: Folder, chain: Chain, state: SavedState, disk: Disk, *, is_strict: bool) -> None:
        self._folder, self._state, self._disk, self._is_strict = folder, state, disk, is_strict
        self._found = {run: each for run, each in chain.manifests.items() if run not in state.open_runs}
        self._is_linked, self._authentic = chain.is_linked, chain.authentic
        self._spoiled = self._spoiled_manifests()
        self.manifests = {run: each for run, each in self._found.items() if run not in self._spoiled}
        self._listed = {name for each in self.manifests.values() for name in each.files}
        self.written: dict[str, bytes] = {}  # by run: the manifests to put in place
        self.relisted: set[str] = set()  # the runs for which that is not known to be the one that was lost
        self.adopted: set[str] = set()  # of those, the ones whose files are known only by their names
        self.dropped: dict[str, list[str]] = {}  # by run, the files that the key cannot vouch for
        self.unsigned: set[str] = set()  # such files that are to be replaced
        self._run_ids = self._all_runs(chain)
        self._restore()
        if is_strict:
            self._refuse_unsigned()
        self._relist()
        self.manifests = dict(sorted(self.manifests.items()))
        self.files = {name: record for each in self.manifests.values() for name, record in each.files.items()}

    def _spoiled_manifests(self) -> set[str]:
        """Those that can be read, but are not as they were written."""
        spoiled = {run for run, each in self._found.items() if self._is_contradicted(each)}
        for earlier, later in reversed(list(pairwise(self._found.values()))):
            is_named = later.previous_run == earlier.run_id and later.run_id not in spoiled
            if is_named and not (self._is_linked(earlier, later) or earlier.run_id in self._authentic):
                spoiled.add(earlier.run_id)
        return spoiled

    def _is_contradicted(self, manifest: Manifest) -> bool:
        """By its signature, or by both the state and the disk."""
        run_id, state = manifest.run_id, self._state
        if run_id in self._authentic:
            return False
        if (self._is_strict and manifest.is_signed) or run_id in state.seals:
            return True
        known = state.files_of(run_id) if run_id in state.runs and state.runs[run_id].sealed else {}
        differing = (name for name, record in known.items() if manifest.files.get(name) != record)
        return any(self._disk.record(name, run_id) == known[name] for name in differing)

    def _all_runs(self, chain: Chain) -> list[str]:
        state, manifests = self._state, self.manifests
        linked = {each.previous_run for each in manifests.values() if each.previous_run}
        known = {*self._found, *linked, *(run.id for run in state.runs.values() if run.sealed)}
        if state.fault:
            traces = {*chain.run_folders, *filter(None, map(run_named_in, self._disk.data_files))}
            known |= {run_id for run_id in traces if self._may_have_been(run_id)}
        return sorted(known - {*state.open_runs})

    def _may_have_been(self, run_id: str) -> bool:
        """Not if a later manifest follows an earlier run, or none."""
        later = next((each for each in self.manifests.values() if each.run_id > run_id), None)
        return later is None or (later.previous_run or "") >= run_id

    def _restore(self) -> None:
        """Make those again, byte for byte, whose hash a later manifest or the state has."""
        links = {each.previous_run: (each.previous or {}).get("sha256") for each in self.manifests.values()}
        links |= {run_id: seal.manifest for run_id, seal in self._state.seals.items()}
        for is_there, group in groupby(self._run_ids, set(self.manifests).__contains__):
            lost: list[str] = []
            for run_id in () if is_there else group:
                lost.append(run_id)
                guesses = self._guesses(lost) if links.get(run_id) else ()
                right = (each for each in guesses if hashlib.sha256(each[run_id]).hexdigest() == links[run_id])
                for restored, text in next(right, {}).items():
                    self._put(restored, text)
                lost = [] if links.get(run_id) else lost

    def _guesses(self, lost: list[str]) -> Iterator[dict[str, bytes]]:
        """A redaction or a migration also lists the files that it rewrote, which no longer fit any other manifest."""
        signers = dict.fromkeys([self._folder.key, None])
        for rewriter, version, key in product([None, *lost[-_MOST_REWRITERS:]], range(FORMAT_VERSION, 0, -1), signers):
            texts, previous = {}, self._link_before(lost[0])
            for run_id in lost:
                data = self._data_files(run_id) | (self._rewritten_by(run_id) if run_id == rewriter else {})
                own = self._records(self._disk.own_files(run_id), run_id)
                texts[run_id] = manifest_bytes(run_id, _listing(data, own), previous, key, version)
                previous = {"run_id": run_id, "sha256": hashlib.sha256(texts[run_id]).hexdigest()}
            yield texts

    def _rewritten_by(self, run_id: str) -> _Files:
        earlier = (each for each in self.manifests.values() if each.run_id < run_id)
        hashes = {name: record.sha256 for each in earlier for name, record in each.files.items()}
        return {name: now for name, now in self._records(list(hashes), run_id).items() if now.sha256 != hashes[name]}

    def _refuse_unsigned(self) -> None:
        """What was made without the key may be the user's own, so it is neither signed for nor set aside."""
        state, linked = self._state, {seal.manifest for seal in self._state.seals.values()}
        last_run = max([*self._run_ids, *state.runs], default="")
        for run_id in reversed(self._run_ids):
            if manifest := self.manifests.get(run_id):
                if not (manifest.has_right_signature or manifest.sha256 in linked):
                    raise StoreError(f"{self._folder.root} is not recovered, since {unsigned_run(run_id, last_run)}")
                linked.add(str((manifest.previous or {}).get("sha256")))
            elif self._is_known(run_id) or run_id in self._found:
                is_sure = self._is_known(run_id) and state.has_signatures
                if not is_sure or state.doubted_files & state.files_of(run_id).keys():
                    raise StoreError(f"{self._folder.root} is not recovered, since {unsigned_run(run_id, last_run)}")

    def _relist(self) -> None:
        last_kept = max([*self.manifests, *filter(self._is_known, self._run_ids)], default="")
        for run_id in (each for each in self._run_ids if each not in self.manifests):
            data, own = self._data_files(run_id), self._records(self._disk.own_files(run_id), run_id)
            if not self._is_known(run_id):
                self.adopted.add(run_id)
            if self._is_strict and run_id in self.adopted and (signed_data := self._state.published_by(run_id)):
                growing = {name for name, record in signed_data.items() if record.sha256 is None}
                self.unsigned |= growing & data.keys()
                if unrecorded := sorted(data.keys() - signed_data.keys()):
                    self.dropped[run_id] = unrecorded
                data = {name: record for name, record in signed_data.items() if name not in growing}
            elif self._is_strict and run_id in self.adopted:
                if run_id > last_kept:
                    self.adopted.remove(run_id)
                    self.dropped[run_id] = [*data, *own]
                    continue
                # Later rows may point into its WARC files, and so vouch for some of their records.
                self.dropped[run_id] = [name for name in data if not name.startswith(f"{WARC_FOLDER}/")]
                self.unsigned |= data.keys() - self.dropped[run_id]
                data = {}
            if self._is_strict:
                seal = self._state.seals.get(run_id)
                signed = {name: each for name, each in own.items() if seal and each.sha256 == seal.facts}
                self.unsigned |= own.keys() - signed.keys() - self._listed
                own = signed
            self.relisted.add(run_id)
            self._put(run_id, manifest_bytes(run_id, _listing(data, own), self._link_before(run_id), self._folder.key))

    def _is_known(self, run_id: str) -> bool:
        return run_id in self._state.runs and self._state.runs[run_id].sealed

    def _data_files(self, run_id: str) -> _Files:
        if self._is_known(run_id):
            return self._state.files_of(run_id)
        merged = (name for name in self._disk.data_files if run_named_in(name) and is_merged(name))
        own = [name for name in merged if name not in self._listed and self._merger_of(name) == run_id]
        report = f"runs/{run_id}/{REPORT_NAME}"
        return self._records([*self._disk.named_after(run_id), *own, report], run_id)

    def _merger_of(self, name: str) -> str | None:
        """A merged part is named after what it holds. The first run that can have made it is taken to."""
        return next((each for each in self._run_ids if each > runs_in(name)[1] and each not in self._found), None)

    def _records(self, names: list[str], run_id: str) -> _Files:
        return {name: record for name in names if (record := self._disk.record(name, run_id))}

    def _link_before(self, run_id: str) -> dict[str, str | None] | None:
        """As its manifest first had it, if that is known."""
        earlier = max((each for each in self._run_ids if each < run_id), default=None)
        if earlier is None:
            return None
        manifest, seal = self.manifests.get(earlier), self._state.seals.get(earlier)
        return {"run_id": earlier, "sha256": manifest.sha256 if manifest else seal and seal.manifest}

    def _put(self, run_id: str, text: bytes) -> None:
        self.written[run_id], self.manifests[run_id] = text, Manifest.parse(text, self._folder.key)


def _listing(data: _Files, own: _Files) -> list[tuple[str, int, str | None]]:
    return [(name, record.size, record.sha256) for name, record in [*sorted(data.items()), *own.items()]]
