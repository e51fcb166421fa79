import csv
import fcntl
import os
import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support.boats import TERN, first_pass
from support.exported import check_updating, export

from dcrawl.audit.exports.selection import TableRows
from dcrawl.errors import StoreError

CONNECT = {"sqlite": lambda path: sqlite3.connect(path, isolation_level=None), "duckdb": duckdb.connect}


@pytest.fixture(scope="module")
def boats(tmp_path_factory):
    with first_pass(tmp_path_factory.mktemp("exports") / "project") as project:
        project.run()
    return project


def asker(path):
    def query(sql):
        with closing(CONNECT[path.suffix[1:]](path)) as db:
            return db.execute(sql).fetchall()

    return query


def test_parquet_is_one_file_of_the_current_rows(boats, tmp_path):
    boats.dcrawl("export", boats.out, "--format", "parquet", "-o", file := tmp_path / "boats.parquet")
    assert pq.read_table(file).to_pylist() == [
        row for row in boats.rows("records/s1") if (row["key"], row["version"]) in {("1", 1), ("2", 2), ("4", 1)}
    ]
    assert pd.read_parquet(file)["crew"][0] == TERN["crew"]
    boats.dcrawl("export", boats.out, "--format", "parquet", "-o", tmp_path / "all")
    assert sorted(path.stem for path in (tmp_path / "all").iterdir()) == [
        "blockers",
        "documents",
        "ledger",
        "records-s1",
    ]


def test_columns_are_chosen_and_ordered(boats, tmp_path):
    boats.dcrawl("export", boats.out, "--format", "parquet", "-o", file := tmp_path / "few", "--columns", "crew, key,")
    assert pq.read_table(file).to_pylist()[0] == {"crew": TERN["crew"], "key": "1"}
    boats.dcrawl(
        "export", boats.out, "--format", "csv", "-o", file, "--table", "documents", "--columns", "version,title"
    )
    with file.open(encoding="utf-8-sig") as lines:
        assert list(csv.reader(lines)) == [["version", "title"], ["1", "Home"], ["1", "Same"], ["2", "Edited"]]


@pytest.mark.parametrize("kind", CONNECT)
def test_exporting_again_brings_a_database_up_to_date(tmp_path, kind):
    with first_pass(tmp_path / "project") as project:
        check_updating(project, file := tmp_path / "new" / f"boats.{kind}", asker(file))


@pytest.mark.parametrize("kind", CONNECT)
def test_an_export_that_fails_half_way_changes_no_database(boats, tmp_path, monkeypatch, kind):
    export(boats, file := tmp_path / f"boats.{kind}", "--table", "s1")
    batches = TableRows.batches

    def failing(selection):
        yield next(batches(selection))
        raise StoreError("the disk has gone")

    monkeypatch.setattr(TableRows, "batches", failing)
    for target in (file, tmp_path / f"new.{kind}"):
        assert "the disk has gone" in export(boats, target, "--table", "s1", expect=1).stderr
    assert asker(file)("SELECT count(*) FROM s1") == [(3,)] and list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("form", "target", "more", "message"),
    [
        ("parquet", "x.parquet", ["--columns", "key,Crew"], 'did you mean "crew"?'),
        ("csv", "x.csv", ["--columns", ","], "names no column"),
        ("wacz", "x.wacz", ["--columns", "url"], "--columns goes only with"),
        ("parquet", "s3://bucket/x.parquet", [], "a path on this machine"),
        ("database", "x.txt", [], "ends in .sqlite or .duckdb"),
        ("database", "job.yaml", [], "neither a SQLite nor a DuckDB file"),
        ("database", "out/state/state.sqlite", [], "part of the collection"),
        ("database", "mysql://me:hunter22@127.0.0.1/x", [], "no database that can be exported to"),
        ("database", "x.db", ["--prefix", 'a"b'], "--prefix takes"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(boats, form, target, more, message):
    before = sorted(boats.folder.rglob("*"))
    said = boats.dcrawl("export", boats.out, "--format", form, "-o", target, *more, expect=2).stderr
    assert message in said and "hunter22" not in said and sorted(boats.folder.rglob("*")) == before


def test_what_a_killed_export_left_is_removed_but_not_what_another_is_writing(boats, tmp_path):
    for name in ("killed", "going"):
        (tmp_path / f".dcrawl-{name}.partial").mkdir()
        (tmp_path / f".dcrawl-{name}.partial" / "export").write_text("half")
    fcntl.flock(held := os.open(tmp_path / ".dcrawl-going.partial", os.O_RDONLY), fcntl.LOCK_EX)
    boats.dcrawl("export", boats.out, "--format", "csv", "-o", tmp_path / "x.csv")
    os.close(held)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".dcrawl-going.partial", "x.csv"]
