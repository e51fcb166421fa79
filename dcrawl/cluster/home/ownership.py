"""A schema belongs to one folder. Both have a token, which changes whenever the folder learns of a change there.

So a copy of either, put back later or used beside the original, no longer fits.
"""

import secrets
import socket
from typing import NamedTuple

from dcrawl.cluster.home.schema import has_schema
from dcrawl.cluster.postgres import Postgres
from dcrawl.errors import DcrawlError, StoreError
from dcrawl.paths import locate
from dcrawl.store.folder import Folder
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import Pointer, read_pointer

_LOST = "lost with its database"
_REBUILD = "`dcrawl recover` rebuilds the state from the folder, with all its rows but without its queue"


class StateLost(StoreError):
    """The database answers, but does not have this folder's state."""

    def __init__(self, message: str, fault: str = _LOST) -> None:
        super().__init__(message)
        self.fault = fault  # for a recovery's report


class Whereabouts(NamedTuple):
    """Where a folder is."""

    folder: str
    machine: str
    inode: str  # of `state/`; the same under every name and mount of one folder

    @classmethod
    def of(cls, folder: Folder) -> "Whereabouts":
        if folder.is_remote:
            return cls(str(folder.root), "", "")
        path = str(folder.root.resolve()).encode(errors="replace").decode()
        return cls(path, socket.gethostname(), str(folder.state.stat().st_ino))


def new_token() -> str:
    return secrets.token_hex(16)


def add_owner(db: Postgres, folder: Folder, pointer: Pointer) -> None:
    db.execute("INSERT INTO owner VALUES (?1, ?2, ?3, ?4, ?4, 0)", *Whereabouts.of(folder), pointer.token)


def not_there(folder: Folder, schema: str) -> StateLost:
    return StateLost(
        f"the state of {folder.root} is in the schema {schema} of a cluster's database, and this database does not "
        "have it. Name the database that its last run used; to change to another, first run `dcrawl move-state` with "
        f"that one. If it is lost, {_REBUILD}"
    )


def check_owner(db: Postgres, folder: Folder, pointer: Pointer) -> Whereabouts:
    """Raises StateLost unless the schema fits the folder. Returns where its owner was last."""
    if not has_schema(db):
        raise not_there(folder, db.schema)
    root, machine, inode, token, previous, step = db.row(f"SELECT * FROM {db.schema}.owner")
    if pointer.token in (token, previous):
        return Whereabouts(root, machine, inode)
    if step < pointer.step:
        raise StateLost(
            f"the cluster's database has an older state than {folder.root}, as after it was restored from a backup. "
            f"Restore the two from the same moment; or {_REBUILD}",
            "older in its database than the folder",
        )
    raise StateLost(
        f"{folder.root} is a copy or a backup, and the state in the cluster's database has since gone on with "
        f"{root}{f' on {machine}' * bool(machine)}. Go on with that folder; or, to go on with this one, {_REBUILD}",
        "another copy's",
    )


def advance(db: Postgres, folder: Folder, pointer: Pointer) -> str:
    """Within the open transaction. Returns the token that the pointer is to have once that is committed."""
    sql = "UPDATE owner SET folder = ?1, machine = ?2, inode = ?3, token = ?4, previous = ?5, step = ?6"
    values = (*Whereabouts.of(folder), token := new_token(), pointer.token, pointer.step + 1)
    if not db.execute(f"{sql} WHERE ?5 IN (token, previous)", *values).rowcount:
        check_owner(db, folder, pointer)
    return token


def is_copy(folder: Folder, schema: str, owner: Whereabouts) -> bool:
    """Whether the owner may still be there, beside this folder. Only one that was moved takes the schema along."""
    own = Whereabouts.of(folder)
    if owner.folder == own.folder or (own.inode and owner.inode == own.inode):
        return False
    if owner.machine not in ("", socket.gethostname()):
        return True
    try:
        with snapshot(Folder(locate(owner.folder))) as db:
            pointer = read_pointer(db.execute) if db else None
        return pointer is not None and pointer.schema == schema
    except (DcrawlError, OSError):
        return True


def copied_while_held(folder: Folder, owner: Whereabouts) -> StateLost:
    return StateLost(
        f"{folder.root} was copied from {owner.folder} while a run was going or had been killed, and the state in the "
        f"cluster's database is that folder's. Go on with that one; or, to go on with this one, {_REBUILD}",
        "another copy's",
    )
