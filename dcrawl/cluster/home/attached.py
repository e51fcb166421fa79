"""The state in PostgreSQL, as the process that holds its folder works on it."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from dcrawl.cluster.dismissal import dismiss
from dcrawl.cluster.home import summary
from dcrawl.cluster.home.ownership import advance, check_owner
from dcrawl.cluster.long_texts import MARK
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.errors import StoreError
from dcrawl.paths import storage_fault
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database, HeldDatabase
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state_file.pointer import Pointer

_LEAST_SECONDS_BETWEEN = 5.0
_WAIT_PER_REFRESHING_SECOND = 20
_TEXT_COLUMNS = (
    "SELECT table_name::text, column_name::text FROM information_schema.columns JOIN information_schema.tables "
    "USING (table_schema, table_name) WHERE table_schema = current_schema() AND table_type = 'BASE TABLE' "
    "AND data_type = 'text' AND table_name != 'long_texts'"
)


class AttachedDatabase(Postgres, HeldDatabase):
    """After each commit, the folder's own database is told of the open runs and their files."""

    def __init__(self, address: str, folder: Folder, own: Sqlite, pointer: Pointer) -> None:
        super().__init__(address, pointer.schema)
        self._folder, self._own, self.pointer = folder, own, pointer
        self._refresh_due = 0.0

    @property
    def records(self) -> Database:
        return self._own

    def take_over(self) -> None:
        """From whoever had it. No other process, of this folder or of a copy, commits anything afterwards."""
        if self._folder.is_remote:  # This machine's copy may be a step ahead of the folder's.
            self._own.commit()
        self.pointer.is_held = True
        for _ in range(2):  # The schema still takes the token before its last.
            self._step()
        self._claim_session()
        self._dismiss_workers()
        summary.push(self._own, self)
        self.commit()

    def reconnect(self, seconds: float) -> None:
        """After a cluster's work, or some of it. The last session may have been lost while it was idle."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                self._renew_session(deadline - time.monotonic())
                return self._dismiss_workers()
            except Lost:
                if time.monotonic() > deadline:
                    raise

    def commit(self, *, is_routine: bool = False) -> None:
        super().commit()
        if not is_routine or time.monotonic() >= self._refresh_due:
            self._refresh()

    def keep_readers_informed(self) -> None:
        """While a cluster does the work. A session that is lost meanwhile only delays that."""
        if time.monotonic() >= self._refresh_due:
            self._refresh_due = time.monotonic() + _LEAST_SECONDS_BETWEEN
            with suppress(Lost):
                if self.failure:
                    self._renew_session(0)
                self._refresh()

    def note_seal(self) -> None:
        """The run is sealed whatever now happens here; the next process to take over would tell the database."""
        with suppress(Lost):
            summary.push(self._own, self)
            self.commit()

    def rolled_back(self) -> Database:
        return self._own.rolled_back()

    def scrub(self) -> None:
        """The server's write-ahead log and its backups are out of reach."""
        self.commit()
        columns = defaultdict(list)
        for table, column in self.execute(_TEXT_COLUMNS):
            columns[table].append(column)
        stored = 'SELECT name COLLATE "C" FROM long_texts'
        cells = (f"SELECT unnest(ARRAY[{', '.join(names)}]) AS cell FROM {table}" for table, names in columns.items())
        in_use = f"SELECT cell FROM ({' UNION ALL '.join(cells)}) AS cells WHERE strpos(cell, chr({ord(MARK)})) > 0"
        self.script(f'DELETE FROM long_texts WHERE name COLLATE "C" IN ({stored} EXCEPT {in_use})')
        tables = self.execute("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()")
        self.script(f"VACUUM (FULL, ANALYZE) {', '.join(table for (table,) in tables)}")
        self._own.scrub()

    def let_go(self) -> None:
        """What was not committed is dropped. Until this has worked, every writer of the folder needs the database."""
        with closing(self), suppress(StoreError):
            if self.pointer.is_there and self.pointer.is_held and not self.failure:
                self.before_commit = lambda: None
                self.roll_back()
                self._refresh(is_last=True)

    def _renew_session(self, seconds: float) -> None:
        self.close()
        self.connect(seconds)
        check_owner(self, self._folder, self.pointer)
        self._claim_session()

    def _claim_session(self) -> None:
        """An earlier holder may only have been paused, or cut off."""
        name = f"{self.schema} holder"
        self.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ?", name)
        self.script(f"SET application_name = '{name}'")

    def _dismiss_workers(self) -> None:
        with closing(Postgres(self.address, self.schema)) as other:
            dismiss(other)

    def _refresh(self, *, is_last: bool = False) -> None:
        began, own, before = time.monotonic(), self._own, (self._own.version(), replace(self.pointer))
        with self._telling_the_folder():
            summary.pull(self, own, self.pointer)
            if is_last:
                summary.pull_the_rest(self, own)
                self.pointer.is_held = False
        if before != (own.version(), self.pointer):
            self._step()
        now = time.monotonic()
        self._refresh_due = now + max(_LEAST_SECONDS_BETWEEN, _WAIT_PER_REFRESHING_SECOND * (now - began))

    def _step(self) -> None:
        with self._telling_the_folder():
            token = advance(self, self._folder, self.pointer)
            super().commit()
            self.pointer.token, self.pointer.step = token, self.pointer.step + 1
            self.pointer.save(self._own.execute, self._own.signatures)
            self._own.commit()

    @contextmanager
    def _telling_the_folder(self) -> Iterator[None]:
        """No file may follow a commit that the folder has not heard of."""
        try:
            yield
        except Exception as error:
            self._own.roll_back()
            if cause := storage_fault(error):
                raise self.fail(f"cannot write to {self._folder.root}: {cause}") from error
            if isinstance(error, StoreError):
                raise self.fail(error) from None
            raise
