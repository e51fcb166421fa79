"""Telling a pooler that shares a server's sessions among its clients, such as PgBouncer in transaction mode."""

from contextlib import suppress
from typing import Any

import psycopg

from dcrawl.cluster.postgres import open_connection
from dcrawl.errors import StoreError

_ROUNDS = 8


def refuse_shared_sessions(address: str) -> None:
    """It sets nothing, since a setting would stay behind for the pooler's other clients."""
    with suppress(psycopg.Error), open_connection(address) as first:  # The real connection says what is wrong.
        if _server_process(first) == first.info.backend_pid:  # A pooler makes up the number that it gives at first.
            return
        with open_connection(address) as second:
            seen = {tuple(map(_server_process, (first, first, second))) for _ in range(_ROUNDS)}
        [(one, again, other), *others] = seen
        if others or one != again or one == other:
            raise StoreError(
                "`cluster.database` leads to a connection pooler that shares sessions among its clients, as PgBouncer "
                "does with pool_mode = transaction; name PostgreSQL's own port, or a pool with pool_mode = session"
            )


def _server_process(connection: psycopg.Connection[Any]) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(pid)
