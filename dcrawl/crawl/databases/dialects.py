"""What differs between the systems: how one is kept read-only, how a query is ended, and what its errors mean."""

import math
import re
import sqlite3
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import Connection, CursorResult
from sqlalchemy.exc import DBAPIError

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.databases.addresses import Address, System
from dcrawl.protocols.databases.results import read_json


class QueryLimits(NamedTuple):
    """What one query may take."""

    connect_seconds: float
    seconds: float
    rows: int
    size: int  # bytes of the result as JSON


class Dialect(ABC):
    """One kind of database. Its driver is imported when it is first connected to."""

    engine_url: ClassVar[str]  # for SQLAlchemy
    engine_options: ClassVar[dict[str, Any]] = {}

    def __init__(self, address: Address, limits: QueryLimits) -> None:
        self.address, self.limits = address, limits
        self._milliseconds = math.ceil(limits.seconds * 1000)

    @abstractmethod
    def connect(self) -> Any:
        """A connection of the driver's."""

    @abstractmethod
    def begin(self, connection: Connection) -> None:
        """Start a transaction that cannot write, and that the server itself ends after the timeout."""

    @abstractmethod
    def cancel(self, driver_connection: Any) -> None:
        """End its query. This is called from another thread."""

    @abstractmethod
    def block_for(self, error: BaseException) -> Block:
        """What an error of the driver's means."""

    def abandon(self, driver_connection: Any, result: CursorResult[Any]) -> None:  # noqa: B027
        """Be done with a result that was not read to its end."""

    def warnings(self, connection: Connection) -> list[Block]:
        """What the server has to say of a result that it gave. The type `truncated` means that it is not whole."""
        return []


class SqliteDialect(Dialect):
    """The file is opened for reading only, which no statement can change."""

    engine_url = "sqlite://"
    _TYPES: ClassVar = {
        sqlite3.SQLITE_BUSY: BlockerType.STALLED,
        sqlite3.SQLITE_CANTOPEN: BlockerType.FORBIDDEN,
        sqlite3.SQLITE_READONLY: BlockerType.FORBIDDEN,
        sqlite3.SQLITE_NOTADB: BlockerType.MALFORMED,
        sqlite3.SQLITE_CORRUPT: BlockerType.MALFORMED,
        sqlite3.SQLITE_TOOBIG: BlockerType.TOO_LARGE,
    }

    def connect(self) -> Any:
        path, immutable = Path(self.address.name), self.address.options.get("immutable") in ("1", "true")
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        uri = f"{path.as_uri()}?mode=ro&immutable={immutable:d}"
        # A lock is waited for a little less than the timeout, so that the blocker names it.
        connection = sqlite3.connect(uri, timeout=0.8 * self.limits.seconds, isolation_level=None, uri=True)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO could make other files.
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max(self.limits.size, 1 << 20), 1 << 30))
        connection.text_factory = _text_or_bytes
        return connection

    def begin(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.exec_driver_sql("BEGIN")

    def cancel(self, driver_connection: Any) -> None:
        driver_connection.interrupt()

    def block_for(self, error: BaseException) -> Block:
        if isinstance(error, FileNotFoundError):
            return Block(BlockerType.NOT_FOUND, str(error))
        kind = self._TYPES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, BlockerType.API_ERROR)
        return Block(kind, f"the database says: {error}")


class PostgresDialect(Dialect):
    """The query is declared as a cursor, which can only be one statement, and one that has no writing part."""

    engine_url = "postgresql+psycopg://"
    engine_options: ClassVar = {"use_native_hstore": False}
    # The driver's own objects for other types lose something: an interval's months, or the time 24:00.
    _LOADED = frozenset("bool int2 int4 int8 oid float4 float8 numeric bytea json jsonb".split())
    _TYPES: ClassVar = {  # by SQLSTATE, or its class
        "08": BlockerType.NETWORK,
        "25006": BlockerType.FORBIDDEN,
        "40": BlockerType.SERVER_ERROR,
        "42501": BlockerType.FORBIDDEN,
        "53": BlockerType.SERVER_ERROR,
        "55P03": BlockerType.STALLED,
        "57014": BlockerType.STALLED,
        "57": BlockerType.SERVER_ERROR,
        "58": BlockerType.SERVER_ERROR,
    }
    _AT_CONNECTING = (  # libpq gives no code for these.
        (r"authentication failed|no password supplied|pg_hba\.conf|role .* (does|is) not", BlockerType.LOGIN),
        (r"database .* does not exist", BlockerType.NOT_FOUND),
        (r"permission denied for", BlockerType.FORBIDDEN),
        (r"certificate|does not support SSL", BlockerType.TLS),
        (r"invalid .*(option|value)", BlockerType.API_ERROR),
    )

    def connect(self) -> Any:
        import psycopg
        from psycopg.types.json import set_json_loads

        address = self.address
        named = {"host": address.host, "port": address.port, "dbname": address.name, "user": address.user}
        options: dict[str, Any] = {"application_name": "dcrawl", "password": address.password, **named}
        options = {name: value for name, value in options.items() if value} | address.options
        options |= {"connect_timeout": math.ceil(self.limits.connect_seconds), "client_encoding": "utf8"}
        connection = psycopg.connect(psycopg.conninfo.make_conninfo(**options), prepare_threshold=None)
        connection.read_only = True
        set_json_loads(read_json, connection)
        readers = {"date": _or_text(date.fromisoformat), "timestamp": _or_text(datetime.fromisoformat)}
        readers["timestamptz"] = _or_text(lambda text: datetime.fromisoformat(text).astimezone(UTC))
        for kind in connection.adapters.types:
            if kind.name not in self._LOADED:
                connection.adapters.register_loader(kind.oid, _loader(readers.get(kind.name, str)))
        return connection

    def begin(self, connection: Connection) -> None:
        settings = {"statement_timeout": self._milliseconds, "DateStyle": "ISO", "IntervalStyle": "iso_8601"}
        settings |= {"extra_float_digits": 3, "standard_conforming_strings": "on", "cursor_tuple_fraction": 1}
        connection.exec_driver_sql("; ".join(f"SET LOCAL {name} = {value}" for name, value in settings.items()))

    def cancel(self, driver_connection: Any) -> None:
        driver_connection.cancel_safe(timeout=self.limits.connect_seconds)

    def block_for(self, error: BaseException) -> Block:
        facts: Any = getattr(error, "diag", None)
        if state := facts and facts.sqlstate:
            kind = self._TYPES.get(state) or self._TYPES.get(state[:2], BlockerType.API_ERROR)
            said = ". ".join(filter(None, [facts.message_primary, facts.message_detail, facts.message_hint]))
            return Block(kind, f"the database says: {said}")
        kinds = (kind for pattern, kind in self._AT_CONNECTING if re.search(pattern, str(error)))
        is_lost = type(error).__name__ in ("OperationalError", "ConnectionTimeout")
        return Block(next(kinds, BlockerType.NETWORK if is_lost else BlockerType.API_ERROR), str(error))


class MysqlDialect(Dialect):
    """The whole session is read-only, since a statement such as DROP would first commit a transaction that is."""

    engine_url = "mysql+pymysql://"
    _TYPES: ClassVar = {
        **dict.fromkeys((1045, 1130, 1698, 1820, 1862, 3118, 4151), BlockerType.LOGIN),
        **dict.fromkeys((1044, 1142, 1143, 1227, 1370, 1792), BlockerType.FORBIDDEN),
        **dict.fromkeys((2002, 2003, 2006, 2013), BlockerType.NETWORK),
        **dict.fromkeys((1040, 1053, 1203, 1213, 1927), BlockerType.SERVER_ERROR),
        **dict.fromkeys((1205, 1317, 1969, 3024), BlockerType.STALLED),
        **dict.fromkeys((2026, 3159), BlockerType.TLS),
        1049: BlockerType.NOT_FOUND,
    }
    _CUTS = (1260, 1301, 1931)  # warnings that GROUP_CONCAT, a long value or a recursive query met a limit

    def connect(self) -> Any:
        import pymysql
        from pymysql.constants import FIELD_TYPE
        from pymysql.converters import conversions

        class Session(pymysql.Connection):  # type: ignore[misc]
            def _force_close(self) -> None:
                """PyMySQL would go on reading a lost connection's result, and print a traceback at each attempt."""
                super()._force_close()
                if self._result:
                    self._result.unbuffered_active = False

        address, options = self.address, self.address.options
        readers = {
            FIELD_TYPE.TIME: str,
            FIELD_TYPE.TIMESTAMP: _or_text(lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC)),
            FIELD_TYPE.BIT: int.from_bytes,
            FIELD_TYPE.JSON: read_json,
            FIELD_TYPE.NEWDECIMAL: Decimal,
        }
        return Session(
            host=address.host or None,
            port=address.port or 0,
            user=options.get("user") or address.user or None,
            password=(options.get("password") or address.password).encode(),
            database=address.name or None,
            unix_socket=options.get("unix_socket"),
            charset="utf8mb4",  # Any other would turn some characters into question marks.
            conv=conversions | readers,
            connect_timeout=math.ceil(self.limits.connect_seconds),
            read_timeout=self.limits.connect_seconds + self.limits.seconds,
            program_name="dcrawl",
            **self._tls(),
        )

    def begin(self, connection: Connection) -> None:
        timeout = f"max_execution_time = {self._milliseconds}"
        if getattr(connection.dialect, "is_mariadb", False):
            timeout = f"max_statement_time = {self._milliseconds / 1000}"
        limits = f"sql_select_limit = {self.limits.rows + 1}, group_concat_max_len = {min(self.limits.size, 1 << 30)}"
        connection.exec_driver_sql(f"SET SESSION {timeout}, {limits}, time_zone = '+00:00'")
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")

    def cancel(self, driver_connection: Any) -> None:
        with closing(self.connect()) as other:
            other.cursor().execute(f"KILL QUERY {driver_connection.thread_id():d}")

    def abandon(self, driver_connection: Any, result: CursorResult[Any]) -> None:
        """The driver can only close a result by reading all that the server sends."""
        with suppress(DBAPIError):
            if result.fetchmany(1):
                with suppress(Exception):
                    self.cancel(driver_connection)
            while result.fetchmany(1):
                pass

    def warnings(self, connection: Connection) -> list[Block]:
        return [
            Block(BlockerType.TRUNCATED if code in self._CUTS else BlockerType.API_ERROR, message)
            for level, code, message in connection.exec_driver_sql("SHOW WARNINGS LIMIT 1024")
            if level != "Note"
        ]

    def block_for(self, error: BaseException) -> Block:
        code, message = error.args if len(error.args) == 2 else (0, error)
        if isinstance(error, ssl.SSLError | FileNotFoundError) or "[SSL" in str(message):
            return Block(BlockerType.TLS, str(message))
        kind = self._TYPES.get(code, BlockerType.API_ERROR)
        return Block(kind, str(message) if kind is BlockerType.NETWORK else f"the database says: {message}")

    def _tls(self) -> dict[str, Any]:
        options = self.address.options
        usual = "verify_ca" if "ssl_ca" in options else "required" if "ssl_cert" in options else "preferred"
        mode = options.get("ssl_mode", usual).lower()
        if mode in ("disabled", "preferred"):
            return {"ssl_disabled": mode == "disabled"}
        context = ssl.create_default_context(cafile=options.get("ssl_ca"))
        context.check_hostname = mode == "verify_identity"
        context.verify_mode = ssl.CERT_NONE if mode == "required" else ssl.CERT_REQUIRED
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes for itself would fail.
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
        return {"ssl": context}


DIALECTS: dict[System, Callable[[Address, QueryLimits], Dialect]] = {
    System.SQLITE: SqliteDialect,
    System.POSTGRESQL: PostgresDialect,
    System.MYSQL: MysqlDialect,
}


def _text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def _or_text(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """For the dates that Python has not, such as `infinity` and `0000-00-00`."""

    def value(text: str) -> Any:
        try:
            return read(text)
        except (ValueError, OverflowError):
            return text

    return value


def _loader(read: Callable[[str], Any]) -> Any:
    from psycopg.adapt import Loader

    return type("TextLoader", (Loader,), {"load": lambda self, data: read(bytes(data).decode())})
