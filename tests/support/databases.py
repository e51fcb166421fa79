"""A `database` source, and a shop in each kind of database."""

import json
import sqlite3
from contextlib import closing

import pytest

BOATS = (
    "CREATE TABLE boats (id INTEGER PRIMARY KEY, name VARCHAR(40))",
    "INSERT INTO boats VALUES (1, 'Tern'), (2, 'Gull'), (3, 'Skua')",
)


class SqliteFile:
    def __init__(self, folder):
        self.path, self.url = folder / "shop.db", "sqlite:///shop.db"

    def query(self, sql):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()


def database(query="SELECT * FROM boats ORDER BY id", **keys):
    return {"kind": "database", "url": "${DB}", "query": query, "key": "id", "fields": {}, **keys}


def stocked(server, project):
    """It has three boats, and is the project's `${DB}`."""
    for sql in ("DROP TABLE IF EXISTS boats", *BOATS):
        server.query(sql)
    project.env["DB"] = server.url
    return server


def numbers(count):
    return f"WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {count}) SELECT id FROM n"


def current(project):
    """Each current record's data."""
    return {key: json.loads(row["data"]) for key, row in project.by_key().items() if row["change"] != "deleted"}


def traces_of(text, project, *outputs):
    """Where it can be found: in any file of the folder, also unpacked, or in what commands printed."""
    places = {path: path.read_bytes() for path in project.out.rglob("*") if path.is_file()}
    places |= {table: repr(project.rows(table)).encode() for table in ("records/s0", "urls", "blockers", "ledger")}
    places |= {"warc": repr(project.warc()).encode(), "printed": repr(outputs).encode()}
    return [place for place, content in places.items() if text.encode() in content]


@pytest.fixture
def sqlite_file(project):
    return stocked(SqliteFile(project.folder), project)
