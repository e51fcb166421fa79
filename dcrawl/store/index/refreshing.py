"""Bringing the index and the catalog up to date when a run is sealed."""

from contextlib import suppress

from dcrawl.errors import StoreError
from dcrawl.store.chain.catalog import Catalog
from dcrawl.store.folder import Folder, count_rows
from dcrawl.store.index.keys import Digests, keys_of
from dcrawl.store.index.stored import drop_digests, save_digests, signer_of
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.database import Database

# The catalog is written whole, so it is left until it lacks this much.
MOST_RUNS_LACKING = 16
_MOST_BYTES_LACKING = 4_000_000


def refresh_index(folder: Folder, db: Database) -> None:
    """A part's keys are stored as it is published. This is for those of an older format, or of a rewriting."""
    signer, inventory = signer_of(db.signatures.key), folder.sound_inventory()
    entries = db.execute("SELECT key, path, sha256, signer FROM part_keys")
    stored = {
        (key, path): sha256 if not signer or signer == signed_by else None for key, path, sha256, signed_by in entries
    }
    for table in inventory.places.keys() - {WARC_FOLDER}:
        keys = keys_of(table)
        for name, sha256 in folder.part_hashes(table).items():
            if lacking := [key for key in keys if stored.pop((key.name, name), None) != sha256]:
                with suppress(StoreError):  # A damaged part is no reason to stop collecting.
                    for part in folder.checked([name]):
                        save_digests(db, name, sha256, Digests.of_part(part, lacking))
    drop_digests(db, stored)


def refresh_catalog(folder: Folder) -> None:
    """Call it once the seal is committed, since until then the newest manifest may be written again."""
    chain, old = folder.inventories.current().chain, folder.inventories.catalog or Catalog()
    parts = {name: chain.files[name] for place, names in chain.places.items() if place != WARC_FOLDER for name in names}
    uncounted = {name: record for name, record in parts.items() if record.sha256 not in old.row_counts}
    lacking_bytes = sum(record.size for record in uncounted.values())
    if len(chain.manifests) - len(old.manifests) <= MOST_RUNS_LACKING and lacking_bytes <= _MOST_BYTES_LACKING:
        return
    counts = {sha256: old.row_counts[sha256] for *_, sha256 in parts.values() if sha256 and sha256 in old.row_counts}
    for name, record in uncounted.items():
        with suppress(StoreError):
            for part in folder.checked([name]):
                counts[record.sha256 or ""] = count_rows([part])
    folder.inventories.catalog = Catalog(chain.for_catalog(), counts)
    folder.inventories.catalog.write(folder, folder.key)
