"""Getting at a folder's state, wherever it is. The caller holds the folder."""

import re
from contextlib import closing
from typing import NamedTuple

from dcrawl.cluster.batch_files import has_lost_batches
from dcrawl.cluster.home import moving
from dcrawl.cluster.home.addresses import ClusterAddress, address_for, address_in
from dcrawl.cluster.home.attached import AttachedDatabase
from dcrawl.cluster.home.ownership import StateLost, check_owner, copied_while_held, is_copy, not_there
from dcrawl.cluster.home.poolers import refuse_shared_sessions
from dcrawl.cluster.home.schema import drop_schema, has_schema
from dcrawl.cluster.postgres import Lost, Postgres, impatient
from dcrawl.errors import RECOVER, StoreError
from dcrawl.job.model import Job
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state_file.pointer import SCHEMA_NAME, Pointer, moved_to, read_pointer, remove_pointer
from dcrawl.tables import FORMAT_VERSION

_IF_LOST = "If the database is lost for good, run `dcrawl recover --without-database`"
_NO_SUCH_DATABASE = re.compile(r'database ".*" does not exist|no such database')


class _Site(NamedTuple):
    address: ClusterAddress
    schema: str
    pointer: Pointer | None  # None for a loan of format 1


class StateReach:
    """The ways to one folder's state. A job that has a `cluster` says which database that is; else the folder does."""

    def __init__(self, folder: Folder, job: Job | None) -> None:
        self._folder, self._job = folder, job

    def attach(self, own: Sqlite) -> AttachedDatabase | None:
        """None if the state is now in the folder: a copy of its owner gets one of its own, and so does format 1."""
        folder, site = self._folder, self._site(own)
        with closing(self._connect(site)) as db:
            is_copied = self._check(db, site)
            if site.pointer is None:
                version = own.value("SELECT min(from_version) FROM pending_migration") or FORMAT_VERSION
                moving.take_back_loan(folder, own, db, version)
                return None
            if is_copied:
                moving.move_out(folder, own, db, site.pointer, is_copy=True)
                return None
        site.pointer.address = site.address.written
        attached = AttachedDatabase(site.address.revealed, folder, own, site.pointer)
        try:
            attached.take_over()
        except BaseException:
            attached.close()
            raise
        folder.progress.unlink(missing_ok=True)  # A killed driver's is older than what the folder now knows.
        return attached

    def move_in(self, own: Sqlite) -> None:
        assert self._job is not None
        moving.move_in(self._folder, own, address_in(self._job))

    def move_out(self, own: Sqlite, attached: Database) -> None:
        assert isinstance(attached, AttachedDatabase)
        with closing(attached):
            attached.commit()
            moving.move_out(self._folder, own, attached, attached.pointer)

    def bring_back(self, own: Sqlite) -> None:
        if attached := self.attach(own):
            self.move_out(own, attached)

    def drop_leftover(self, own: Sqlite) -> None:
        """The schema that a move left behind, if it was stopped."""
        pointer = read_pointer(own.execute)
        assert pointer is not None
        site = _Site(address_for(self._folder.root, pointer.address, self._job), pointer.schema, pointer)
        try:
            with closing(self._connect(site)) as db:
                moving.drop_leftover(self._folder, own, db, pointer)
        except StateLost:
            remove_pointer(own.execute)

    def discard(self, own: Database) -> None:
        """Drop the schema of a folder that is about to be deleted, unless that is only a copy of its owner."""
        with closing(self._connect(site := self._site(own))) as db:
            if not self._check(db, site):
                drop_schema(db)

    def fault(self, own: Database) -> str | None:
        """What keeps the database from giving this folder its state. It changes nothing."""
        try:
            site = self._site(own)
        except StateLost as error:
            return error.fault
        except StoreError as error:
            raise StoreError(f"{error}. {_IF_LOST}") from None
        try:
            with closing(self._connect(site)) as db:
                self._check(db, site)
                return "without some of state/batches" if has_lost_batches(self._folder, db) else None
        except StateLost as error:
            return error.fault

    def look_into(self, own: Database) -> Postgres:
        """For a reader, which does without if this fails."""
        site = self._site(own)
        db = Postgres(impatient(site.address.revealed), site.schema)
        try:
            self._check(db, site)
        except BaseException:
            db.close()
            raise
        return db

    def _site(self, own: Database) -> _Site:
        if pointer := moved_to(own.execute):
            return _Site(address_for(self._folder.root, pointer.address, self._job), pointer.schema, pointer)
        schema, run = own.value("SELECT name FROM loans"), Runs(own).latest()
        if not (run and run.job.get("cluster") and SCHEMA_NAME.fullmatch(schema)):
            raise StateLost(f"the state's record of a cluster's database is damaged; {RECOVER}", "damaged")
        return _Site(address_for(self._folder.root, run.job["cluster"]["database"], self._job), schema, None)

    def _connect(self, site: _Site) -> Postgres:
        refuse_shared_sessions(site.address.revealed)
        try:
            return Postgres(site.address.revealed, site.schema)
        except Lost as error:
            if _NO_SUCH_DATABASE.search(str(error)):
                raise not_there(self._folder, site.schema) from None
            raise StoreError(
                f"{error}. It has the state of {self._folder.root}, which this command needs. {_IF_LOST}"
            ) from None

    def _check(self, db: Postgres, site: _Site) -> bool:
        """Raises StateLost, or returns whether the folder is a copy of the state's owner."""
        if site.pointer is None:
            if not has_schema(db):
                raise not_there(self._folder, site.schema)
            return False
        owner = check_owner(db, self._folder, site.pointer)
        if (copied := is_copy(self._folder, site.schema, owner)) and site.pointer.is_held:
            raise copied_while_held(self._folder, owner)
        return copied
