"""A state that lives in PostgreSQL: moving it, and jobs, copies and backups that do not fit it."""

import os
import shutil
import signal
import sys
import traceback
from contextlib import closing
from functools import partial
from itertools import count

import pytest
from support import fork_server, homes
from support.homes import ALL, BLOCK, REST, Chain, database_down, in_folder, without_ray
from support.servers import PASSWORD, PgBouncer
from unit.store.state.test_state_tables import AWKWARD, frontier_of, link

from dcrawl.api.locking import locked
from dcrawl.api.placement import bring_state_back, place_state
from dcrawl.cluster.home.schema import TABLES
from dcrawl.cluster.postgres import Postgres
from dcrawl.items import Role
from dcrawl.job.loading import load_job
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import URLS

project = homes.project


@pytest.fixture
def chain(serve):
    return Chain(serve)


def queued(postgres):
    counts = (postgres.query(f"SELECT count(*) FROM {each}.frontier WHERE state = 0") for each in postgres.schemas)
    return [count for [(count,)] in counts]


def test_the_state_is_moved_once_and_comes_back_with_one_command(project, chain, postgres):
    chain.begin(project, cluster=None)
    assert "Moving the state" in project.write(chain.source | {"max_pages": 1}, cluster=BLOCK).run(expect=3).stderr
    [schema] = postgres.schemas
    assert "Moving" not in project.run(expect=3).stderr and postgres.schemas == [schema] and queued(postgres) == [4]
    assert in_folder(project, "SELECT * FROM frontier") == in_folder(project, "SELECT * FROM versions") == []
    assert not any(PASSWORD.encode() in path.read_bytes() for path in project.fingerprint())
    assert "with 4 URLs pending" in project.dcrawl("move-state", "out").stdout and postgres.schemas == []
    with database_down(project):
        assert project.ask("move-state") == {"output": str(project.out), "moved": False, "pending": 4}
        assert chain.finish(project) == REST[2:]


def test_a_state_comes_back_as_it_went(project, chain, monkeypatch):
    chain.begin(project, cluster=None)
    for name in ("DCRAWL_DB", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, project.env[name])
    job = load_job(project.write(chain.source, cluster=BLOCK).file)

    def dump(db):
        return {table: sorted(db.execute(f"SELECT * FROM {table}"), key=str) for table in TABLES}

    with locked(project.out) as store:
        frontier_of(store).add(link(text, Role.LISTED) for text in AWKWARD)
        store.state.source_state(1).save_values({text: text for text in AWKWARD})
        store.parts.stage([encode_row(URLS, {"url": "a"})])
        store.checkpoint()
        before = dump(store.db)
        place_state(store, job, job.sources, print)
        assert dump(store.db) == before != dump(store.own)
        bring_state_back(store, job)
        assert dump(store.own) == before


def test_a_job_without_the_block_gets_its_state_or_is_told_how(project, chain, postgres):
    chain.begin(project).write(chain.source)
    before, address = project.fingerprint().keys(), project.env.pop("DCRAWL_DB")
    told = project.run(expect=1).stderr
    assert "set DCRAWL_DB" in told and "dcrawl move-state" in told
    with database_down(project):
        assert "has the state of" in project.run(expect=1).stderr
    assert project.fingerprint().keys() == before
    project.env["DCRAWL_DB"] = address
    assert chain.finish(project) == REST and postgres.schemas == []


def test_a_host_that_only_the_folder_names_gets_no_secret(project, chain, postgres, tmp_path):
    project.env["WORD"] = PASSWORD
    del project.env["DCRAWL_DB"]
    chain.begin(project, cluster={"database": postgres.url.replace(PASSWORD, "${WORD}")})
    assert project.ask("why", f"{chain.url}/5")["outcome"] == "pending"
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "of another user")
    assert project.ask("why", f"{chain.url}/5")["outcome"] == "unknown"
    assert "set DCRAWL_DB" in project.dcrawl("move-state", "out", expect=1).stderr
    assert "with 6 URLs pending" in project.dcrawl("move-state", project.file).stdout


@pytest.mark.parametrize("name", ["template1", "dropped"])
def test_another_database_is_no_fresh_start(project, chain, postgres, name):
    chain.begin(project)
    project.env["DCRAWL_DB"] = postgres.url.removesuffix("postgres") + name
    told = project.run(expect=1).stderr
    assert "this database does not have it" in told and "dcrawl recover" in told
    assert len(chain.server.pages) == 3 and queued(postgres) == [6]
    assert "lost with its database" in project.dcrawl("recover", project.file).stdout
    project.env["DCRAWL_DB"] = postgres.url
    assert chain.finish(project, cluster=BLOCK) == ALL


def test_a_database_that_is_down_is_lost_only_on_the_users_word(project, chain):
    project.env["DCRAWL_LEDGER_KEY"] = "a key"
    chain.begin(project)
    assert "Nothing in" in project.dcrawl("recover", "out").stdout
    with database_down(project):
        assert "--without-database" in project.run(expect=1).stderr
        before = project.fingerprint()
        assert "--without-database" in project.dcrawl("recover", "out", expect=1).stderr
        del project.env["DCRAWL_DB"]
        assert "--without-database" in project.dcrawl("recover", project.file, expect=1).stderr
        assert project.fingerprint() == before
        project.dcrawl("recover", "out", "--without-database")
        assert chain.finish(project) == ALL


def test_a_lost_part_is_mended_and_the_queue_is_kept(project, chain, postgres):
    chain.begin(project)
    max((project.out / "documents").iterdir()).unlink()
    assert "nothing is lost" in project.dcrawl("recover", project.file).stdout
    assert chain.finish(project, cluster=BLOCK) == REST and len(postgres.schemas) == 1


def test_a_database_from_an_older_backup_is_refused(project, chain, postgres):
    chain.begin(project)
    [schema] = postgres.schemas
    backup = postgres.dump(schema)
    project.run(expect=3)
    postgres.restore(schema, backup)
    assert "has an older state" in project.run(expect=1).stderr
    project.dcrawl("recover", project.file)
    assert chain.finish(project, cluster=BLOCK) == ALL


def test_a_folder_and_a_database_from_one_moment_go_on(project, chain, postgres, tmp_path):
    chain.begin(project)
    [schema] = postgres.schemas
    backup, copy = postgres.dump(schema), shutil.copytree(project.out, tmp_path / "backup")
    project.run(expect=3)
    shutil.rmtree(project.out)
    shutil.copytree(copy, project.out)
    assert "is a copy or a backup" in project.run(expect=1).stderr
    postgres.restore(schema, backup)
    assert chain.finish(project, cluster=BLOCK) == REST


def test_a_copy_gets_a_state_of_its_own_and_a_moved_folder_keeps_its_own(project, chain, postgres):
    chain.begin(project)
    [schema], early, late = postgres.schemas, project.copy("early"), project.copy("late")
    assert chain.finish(early, cluster=BLOCK) == REST and sorted(queued(postgres)) == [0, 6]
    moved = shutil.copytree(project.out, project.folder / "moved")  # as to another disk
    shutil.rmtree(project.out)
    project.out = moved
    assert chain.finish(project, cluster=BLOCK, output="moved") == REST
    assert queued(postgres) == [0, 0] and schema in postgres.schemas
    assert f"has since gone on with {project.out}" in late.run(expect=1).stderr
    late.dcrawl("recover", "out")
    assert chain.finish(late, cluster=BLOCK) == ALL and len(postgres.schemas) == 3


def test_two_jobs_share_a_database(project, chain, postgres):
    chain.begin(project).copy("other")
    other = chain.begin(project.copy("other"), output="elsewhere")
    other.dcrawl("move-state", other.file)
    assert queued(postgres) == [6] and chain.finish(project, cluster=BLOCK) == REST


def _die_at_commit(number, *functions):
    """After the so-manyth commit of either database that is made within those functions."""
    without_ray().start()
    steps = count(1)

    def watch(owner, name, is_step):
        plain = getattr(owner, name)

        def watched(db, *arguments, **options):
            is_within = any(frame.f_code.co_name in functions for frame, _ in traceback.walk_stack(sys._getframe()))
            counts = is_within and is_step(db, *arguments)
            plain(db, *arguments, **options)
            if counts and next(steps) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, name, watched)

    watch(Postgres, "commit", lambda db: db.is_in_transaction)
    watch(Postgres, "script", lambda db, sql: sql.startswith("DROP"))
    watch(Sqlite, "commit", lambda db: True)
    watch(Sqlite, "scrub", lambda db: True)


def kill(project, command, number, *functions):
    prepare = partial(_die_at_commit, number, *functions)
    done = fork_server.run(["dcrawl", command, "job.yaml"], project.folder, project.env, 120, prepare)
    assert done.returncode == -signal.SIGKILL, done.stderr


def test_both_moves_survive_a_kill_after_each_commit(project, chain, postgres):
    """Moving in has three, and the two of its first step. Moving out has two, before the pointer goes."""
    project.env["DCRAWL_LEDGER_KEY"] = "a key"
    chain.begin(project, cluster=None).write(chain.source, cluster=BLOCK)
    queue = in_folder(project, "SELECT * FROM frontier")
    for moving_in, moving_out in ((1, None), (2, None), (3, 1), (4, 2), (5, None)):
        kill(project, "run", moving_in, "move_in", "take_over")
        if moving_out:
            kill(project, "move-state", moving_out, "move_out")
        project.dcrawl("move-state", "out")
        assert in_folder(project, "SELECT * FROM frontier") == queue and postgres.schemas == []
    kill(project, "run", 2, "move_in")
    assert chain.finish(project, cluster=BLOCK) == REST and len(postgres.schemas) == 1


@pytest.fixture(scope="module")
def pooler(postgres):
    with closing(PgBouncer(postgres)) as pooler:
        yield pooler


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pooler_that_shares_sessions_is_refused(project, chain, pooler, mode):
    chain.begin(project).env["DCRAWL_DB"] = pooler.url(mode)
    for command in ("run", "move-state"):
        assert "pool_mode = session" in project.dcrawl(command, project.file, expect=1).stderr


def test_a_pooler_of_whole_sessions_works(project, chain, pooler):
    project.env["DCRAWL_DB"] = pooler.url("session")
    assert chain.finish(chain.begin(project), cluster=BLOCK) == REST
