"""Running one query in a thread of its own, and writing its result to a temporary file."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, CursorResult, NullPool, create_engine
from sqlalchemy.exc import StatementError

from dcrawl.crawl.databases.dialects import DIALECTS, QueryLimits
from dcrawl.crawl.databases.spool import QueryFailed, ResultSpool
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.databases.addresses import Address
from dcrawl.protocols.databases.queries import Statement
from dcrawl.protocols.databases.results import encode_row, field_type

_T = TypeVar("_T")
_FETCH_ROWS, _FETCH_BYTES = 500, 1_000_000
_CANCEL_SECONDS = 1.0  # to wait for a query to end; past that it is left to the server's own timeout


class QueryReader:
    """Runs one query, once, on a connection of its own. Nothing is ever committed."""

    def __init__(self, address: Address, limits: QueryLimits) -> None:
        self._limits = limits
        self._dialect = DIALECTS[address.system](address, limits)
        self._driver_connection: Any = None
        self._connected = Future[None]()
        self._is_cancelled = False

    async def read(self, statement: Statement) -> ResultSpool:
        """Raises QueryFailed. However it ends, the query does not go on at the server."""
        work, limits = _in_thread(lambda: self._run(statement)), self._limits
        connected: asyncio.Future[Any] = asyncio.wrap_future(self._connected)
        try:
            await asyncio.wait([work, connected], timeout=limits.connect_seconds, return_when=asyncio.FIRST_COMPLETED)
            if not (work.done() or connected.done()):
                raise QueryFailed(Block(BlockerType.NETWORK, f"no connection within {limits.connect_seconds:g} s"))
            await asyncio.wait([work], timeout=limits.seconds)
            if not work.done():
                raise self._timed_out()
            return work.result()
        finally:
            self._is_cancelled = True
            if connected.done() and not work.done():
                _in_thread(lambda: self._cancel(work))
                await asyncio.wait([work], timeout=_CANCEL_SECONDS)

    def _cancel(self, work: asyncio.Future[ResultSpool]) -> None:
        """Again and again, since a request to cancel is lost if it comes between two statements."""
        deadline = time.monotonic() + _CANCEL_SECONDS
        while not work.done() and time.monotonic() < deadline:
            with suppress(Exception):
                self._dialect.cancel(self._driver_connection)
            time.sleep(_CANCEL_SECONDS / 10)

    def _run(self, statement: Statement) -> ResultSpool:
        dialect, began = self._dialect, float("inf")
        try:
            engine = create_engine(
                dialect.engine_url, creator=dialect.connect, poolclass=NullPool, **dialect.engine_options
            )
            with engine.connect() as connection:
                began, self._driver_connection = time.monotonic(), connection.connection.driver_connection
                self._connected.set_result(None)
                dialect.begin(connection)
                spool = self._spooled(connection, statement)
        except QueryFailed:
            raise
        except Exception as error:
            if time.monotonic() - began < self._limits.seconds:
                cause = error.orig if isinstance(error, StatementError) and error.orig else error
                raise QueryFailed(dialect.block_for(cause)) from None
        if time.monotonic() - began >= self._limits.seconds:  # MySQL may answer as if a query that it ended were whole.
            raise self._timed_out()
        return spool

    def _spooled(self, connection: Connection, statement: Statement) -> ResultSpool:
        limits = self._limits
        if self._is_cancelled:
            raise self._timed_out()
        with connection.exec_driver_sql(*statement, execution_options={"stream_results": True}) as result:
            spool, sample = ResultSpool(list(result.keys())), list[Sequence[Any]]()
            for row in self._rows(result, spool):
                if spool.rows == limits.rows:
                    spool.cut = f"the result has more than {limits.rows:,} rows, which is `max_rows`; so many were kept"
                    break
                spool.add(encode_row(row))
                if spool.size > limits.size or self._is_cancelled:
                    break
                if spool.rows <= _FETCH_ROWS and spool.size <= _FETCH_BYTES:
                    sample.append(row)
            else:
                for warning in self._dialect.warnings(connection):
                    if warning.type is BlockerType.TRUNCATED:
                        spool.cut = f"the database says: {warning.evidence}"
                    else:  # A warning outlives a redaction, so it must not quote a value.
                        spool.warning = re.sub(r"'.*", "'…'", warning.evidence, flags=re.DOTALL)
            if not result.closed and (spool.cut or spool.size > limits.size or self._is_cancelled):
                self._dialect.abandon(self._driver_connection, result)
        if spool.size > limits.size:
            raise QueryFailed(Block(BlockerType.TOO_LARGE, f"the result has more than {limits.size:,} bytes"))
        spool.end([field_type(values) for values in zip(*sample, strict=True)])
        return spool

    def _rows(self, result: CursorResult[Any], spool: ResultSpool) -> Iterator[Sequence[Any]]:
        """They are fetched in batches that grow only while the rows are small."""
        count = 1
        while batch := result.fetchmany(min(count, self._limits.rows + 1 - spool.rows)):
            before = spool.size
            yield from batch
            count = max(min(4 * count, _FETCH_ROWS, _FETCH_BYTES * len(batch) // (spool.size - before)), 1)

    def _timed_out(self) -> QueryFailed:
        evidence = f"the query was ended after {self._limits.seconds:g} s, which is its `timeout`"
        return QueryFailed(Block(BlockerType.STALLED, evidence))


def _in_thread(function: Callable[[], _T]) -> asyncio.Future[_T]:
    """Unlike an executor's thread, this one cannot keep the process from ending."""
    outcome = Future[_T]()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="dcrawl-query", daemon=True).start()
    awaited = asyncio.wrap_future(outcome)
    awaited.add_done_callback(lambda done: done.exception())  # Nobody waits for one that was given up.
    return awaited
