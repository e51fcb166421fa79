"""The state's uploads, to a store in memory."""

import random
import sqlite3
import uuid
from contextlib import closing

import pytest

from dcrawl.errors import StoreError
from dcrawl.paths import locate
from dcrawl.store import files, remote, remote_lock
from dcrawl.store.folder import Folder
from dcrawl.store.state.sqlite import Sqlite, snapshot
from dcrawl.store.state_file.layers import layer_path, layers_in

ALL = "SELECT * FROM notes ORDER BY id"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(remote_lock, "_SETTLING_SECONDS", 0)
    made = Folder(locate(f"memory://{uuid.uuid4().hex}/out"))
    for path in (made.staging, made.local_state):
        files.make_folder(path)
    with Run(made) as db:
        db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, body BLOB)")
        db.execute(
            "INSERT INTO notes WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3000) SELECT i, randomblob(1000) FROM n"
        )
        db.commit()
    yield made
    made.root.fs.rm(made.root.parent.path, recursive=True)


class Run:
    def __init__(self, folder):
        self.state, self.db = remote.RemoteState(folder), Sqlite.for_writing(folder)
        self.state.follow(self.db)

    def __enter__(self):
        return self.db

    def __exit__(self, kind, *_):
        self.db.close()
        self.state.ends_well = kind is None
        self.state.let_go()


def stored(folder):
    with snapshot(folder) as db:
        assert db.value("PRAGMA integrity_check") == "ok"
        return db.execute(ALL).fetchall()


def change(db, number, size=1000):
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, randomblob(?))", number, size)


def to_disk(folder, root):
    (local := Folder(root)).staging.mkdir(parents=True, exist_ok=True)
    for name, entry in files.entries_in(folder.state).items():
        if not entry.is_folder:
            files.copy(folder.state / name, local.state / name)
    return local


def test_what_is_uploaded_follows_what_changed_and_readers_see_every_commit(folder, monkeypatch):
    sent, upload, choose = [], files.upload, random.Random(1)
    monkeypatch.setattr(
        files, "upload", lambda local, path: [sent.append(files.entry_at(locate(local)).size), upload(local, path)]
    )
    for _ in range(4):
        with Run(folder) as db:
            for _ in range(8):
                change(db, choose.randrange(4000))
                db.commit()
                assert stored(folder) == db.execute(ALL).fetchall()
    assert len(sent) == 32 and sum(sent) < 600_000 < folder.database.stat().st_size / 5
    assert 1 < len(layers_in(folder)) < 7


def test_a_state_that_grows_shrinks_and_is_mostly_not_uploaded_stays_right(folder, monkeypatch):
    monkeypatch.setattr("dcrawl.store.state.uploads._MOST_LOG_BYTES", 50_000)
    choose, had_layers = random.Random(2), []
    with Run(folder) as db:
        for step in range(60):
            if step % 7 == 6:
                db.execute("DELETE FROM notes WHERE id > 3000")
                db.shrink()
            change(db, choose.randrange(6000), choose.choice([10, 5000, 300_000]))
            db.commit(is_routine=step % 3 > 0)
            if step % 3 == 0:
                assert stored(folder) == db.execute(ALL).fetchall()
                had_layers.append(len(layers_in(folder)) > 1)
    assert set(had_layers) == {True, False}


def test_scrubbing_leaves_no_layer(folder):
    with Run(folder) as db:
        db.execute("INSERT INTO notes VALUES (0, 'to be forgotten')")
        db.commit()
        assert layer_path(folder, 1).exists()
        db.execute("DELETE FROM notes WHERE id = 0")
        db.scrub()
    assert list(layers_in(folder)) == [0] and b"to be forgotten" not in folder.database.read_bytes()


def test_an_upload_that_fails_is_made_up_for(folder, monkeypatch):
    with pytest.raises(OSError, match="no route"), Run(folder) as db, monkeypatch.context() as broken:
        broken.setattr(files, "upload", lambda *_: (_ for _ in ()).throw(OSError("no route")))
        change(db, 5000)
        db.commit()
    with Run(folder) as db:
        change(db, 1)
        db.commit()
        assert stored(folder) == db.execute(ALL).fetchall() and stored(folder)[-1][0] == 5000


def test_a_reader_starts_again_if_the_layers_are_merged_under_it(folder, monkeypatch):
    with Run(folder) as db:
        for numbers in (range(0, 3000, 100), [7]):
            for number in numbers:
                change(db, number)
            db.commit()
        assert len(layers_in(folder)) == 3
        copy, commits = files.copy, [db.scrub]

        def copy_and_commit(path, local):
            copy(path, local)
            while commits:
                commits.pop()()

        monkeypatch.setattr(files, "copy", copy_and_commit)
        assert stored(folder) == db.execute(ALL).fetchall()


def test_a_copy_on_a_disk_is_read_and_written_and_old_layers_do_it_no_harm(folder, tmp_path):
    with Run(folder) as db:
        change(db, 5000)
        db.commit()
    local, rows = to_disk(folder, tmp_path / "copy"), stored(folder)
    layer = layer_path(local, 1).read_bytes()
    assert stored(local) == rows and rows[-1][0] == 5000
    with closing(Sqlite.for_writing(local)) as db:
        db.execute("DELETE FROM notes WHERE id > 10")
        db.commit()
    with closing(sqlite3.connect(local.database)) as db:
        assert list(layers_in(local)) == [0] and db.execute(ALL).fetchall() == rows[:10]
    layer_path(local, 1).write_bytes(layer)
    assert stored(local) == rows[:10]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:40] + b"x" + data[41:], lambda _: b""])
def test_a_damaged_layer_is_named(folder, damage):
    with Run(folder) as db:
        change(db, 5000)
        db.commit()
    layer_path(folder, 1).write_bytes(damage(layer_path(folder, 1).read_bytes()))
    for attempt in (stored, remote.RemoteState):
        with pytest.raises(StoreError, match=r"state\.sqlite\.1 is damaged.*dcrawl recover"):
            attempt(folder)
    remote.RemoteState(folder, may_be_damaged=True).let_go()
