"""Deciding whether the key may sign on from a folder as it is found."""

from dcrawl.errors import StoreError, UsageError
from dcrawl.store.chain.chain import Chain
from dcrawl.store.folder import Folder
from dcrawl.store.inventory import unsigned_change, unsigned_run
from dcrawl.store.manifests import KEY_VARIABLE
from dcrawl.store.signatures import chunk_subject, file_subject, run_subject
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import Runs


def require_key(folder: Folder, act: str) -> None:
    """Sealing anything without it would leave a signed folder unsigned."""
    newest = next(reversed(folder.inventories.current().chain.manifests.values()), None)
    if newest and newest.is_signed and not newest.has_right_signature:
        raise UsageError(f"{folder.root} is signed, so {act} needs the same key in {KEY_VARIABLE}")


def refuse_forgery(folder: Folder, db: Database) -> None:
    """The next signature vouches for all that came before, so that must be the key's own work, or the user's word.

    The open run of a state that no key has signed yet is taken as it is.
    """
    inventory = folder.inventories.current()
    last = inventory.last_run
    for (run_id,) in db.execute("SELECT id FROM runs WHERE sealed = 0").fetchall():
        if run_id not in inventory.open_runs and (inventory.is_accepted or not inventory.doubts):
            db.execute("UPDATE runs SET sealed = 1 WHERE id = ?", run_id)  # as its manifest says
    if inventory.is_accepted:
        for run_id in (inventory.sealed or {}).keys() - inventory.chain.authentic.keys() | set(inventory.open_runs):
            _sign_run(inventory.chain, db, run_id)
        sign_staged_rows(db)
        inventory = folder.inventories.current()
    doubts = inventory.doubts
    if inventory.is_state_signed or (inventory.chain.authentic and not inventory.open_runs):
        chunks = db.execute("SELECT id, table_name, lines FROM staged")
        if not all(db.signatures.holds(chunk_subject(id_), name, lines) for id_, name, lines in chunks):
            doubts = [*doubts, unsigned_run(last, last)]
    if inventory.chain.authentic and last in inventory.unsigned_runs and Runs(db).stopped_redaction():
        doubts = [*doubts, unsigned_change(last)]
    if doubts:
        raise StoreError(f"{folder.root} cannot be trusted, since {doubts[0]}")
    if db.signatures.key and inventory.chain.authentic:
        # A lost manifest can be rebuilt only until one of its files is rewritten.
        for run_id in (inventory.sealed or {}).keys() - {*inventory.chain.manifests, *inventory.open_runs}:
            sign_files(db, run_id)
    if db.signatures.key and not inventory.is_state_signed:
        unsigned = () if inventory.chain.authentic else inventory.sealed or ()
        for run_id in {*unsigned, *inventory.open_runs}:
            _sign_run(inventory.chain, db, run_id)
        sign_staged_rows(db)


def _sign_run(chain: Chain, db: Database, run_id: str) -> None:
    job, is_sealed = db.row("SELECT job, sealed FROM runs WHERE id = ?", run_id)
    db.signatures.sign(run_subject(run_id), job, chain.seal_of(run_id, is_sealed=is_sealed))
    sign_files(db, run_id)


def sign_run_record(db: Database, run_id: str) -> None:
    """Of an open run."""
    db.signatures.sign(run_subject(run_id), db.value("SELECT job FROM runs WHERE id = ?", run_id), None)


def sign_files(db: Database, run_id: str) -> None:
    for path, sha256 in db.execute("SELECT path, sha256 FROM files WHERE run = ?", run_id).fetchall():
        db.signatures.sign(file_subject(path), run_id, sha256)


def sign_staged_rows(db: Database) -> None:
    for id_, name, lines in db.execute("SELECT id, table_name, lines FROM staged") if db.signatures.key else ():
        db.signatures.sign(chunk_subject(id_), name, lines)
