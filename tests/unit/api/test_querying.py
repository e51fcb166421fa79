import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.boats import SKUA, TERN, first_pass
from support.pages import page
from support.project import api, site
from support.web import as_json

from dcrawl.api.querying import query
from dcrawl.errors import DcrawlError
from dcrawl.store.part_format import arrow_schema
from dcrawl.store.tables import current, views
from dcrawl.tables import DOCUMENTS


@pytest.fixture(scope="module")
def boats(tmp_path_factory):
    with first_pass(tmp_path_factory.mktemp("sql") / "it's [a]*=b") as project:
        project.run()
    return project


def test_a_view_has_the_current_rows_and_its_history_has_all(boats):
    rows = boats.ask("sql", "SELECT key, name, crew, tags, built, afloat FROM s1 ORDER BY key")
    assert [row.pop("key") for row in rows] == ["1", "2", "4"]
    assert rows[0] == {name: TERN[name] for name in rows[0]} and rows[1]["name"] == SKUA["name"]
    assert rows[1]["crew"] is None
    changes = boats.ask("sql", "SELECT change, count(*) AS n FROM s1_history GROUP BY ALL ORDER BY ALL;")
    assert [tuple(row.values()) for row in changes] == [("changed", 1), ("deleted", 1), ("new", 4)]
    for view in ("documents", "s0"):
        assert [row["title"] for row in boats.ask("sql", f"FROM {view} ORDER BY title")] == ["Edited", "Home", "Same"]
    counts = ", ".join(f"(SELECT count(*) FROM {name}) AS {name}" for name in ("blockers", "ledger", "urls"))
    assert boats.ask("sql", f"SELECT {counts}") == [
        {name: len(boats.rows(name)) for name in ("blockers", "ledger", "urls")}
    ]


def test_values_that_json_lacks_and_repeated_names_lose_nothing(boats):
    sql = "SELECT sum(crew) a, 1.10 a, 1/0 a_1, 0.12345678901234567891 b, min(built) c, {'k': 'ab'::BLOB} d FROM s1"
    assert boats.ask("sql", sql) == [
        {"a": 2**53 + 1, "a_2": 1.1, "a_1": "inf", "b": "0.12345678901234567891", "c": "1999-01-02", "d": {"k": "6162"}}
    ]
    assert boats.ask("sql", "FROM s1 WHERE false") == []


def test_the_table_has_every_row_whole_and_no_control_character(boats):
    lines = boats.dcrawl("sql", boats.out, "SELECT range AS n, chr(27) || repeat('x', 300) FROM range(1500)").stdout
    assert lines.count("\ufffd" + "x" * 300) == 1500 and "\x1b" not in lines and lines.endswith("1,500 rows.\n")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM boats", "there are blockers, documents, documents_history, ledger, s0"),
        ("SELECT crow FROM s1", '"crew"'),
        ("SELEC 1", "syntax error"),
        ("SELECT name::INT FROM s1", "Could not convert"),
        ("", "give one query"),
        ("SELECT 1; SELECT 2", "give one query"),
        ("DELETE FROM s1", "can only read"),
        ("SET enable_external_access = true", "can only read"),
        ("INSTALL httpfs", "can only read"),
        ("COPY s1 TO 'copy.csv'", "can only read"),
        ("COPY (PIVOT s1 ON afloat USING count(*) GROUP BY key) TO 'copy.csv'", "cannot write"),
        (
            "COPY (PIVOT s1 ON afloat USING count(*) GROUP BY key) TO 'parts://1.parquet' (USE_TMP_FILE false)",
            "cannot write",
        ),
        ("FROM read_text('job.yaml')", "only the collection's tables"),
        ("FROM glob('*')", "only the collection's tables"),
    ],
)
def test_a_query_that_is_wrong_or_does_more_than_read_is_refused(boats, sql, message):
    before = boats.fingerprint(), sorted(boats.folder.iterdir())
    assert message in boats.dcrawl("sql", boats.out, sql, expect=2).stderr
    assert (boats.fingerprint(), sorted(boats.folder.iterdir())) == before


def test_a_query_can_be_given_a_time_limit(boats):
    endless = "SELECT sum(hash(range)) FROM range(1000000000000000)"
    with pytest.raises(DcrawlError, match=r"stopped after 0\.1 s"), query(boats.out, endless, seconds=0.1) as result:
        list(result.rows)


def test_a_forged_part_is_not_read_and_a_lost_one_is_an_error(boats):
    project = boats.copy("damaged")
    part = max((project.out / "records/s1").glob("2*.parquet"))
    shutil.copy(part, part.with_name("9-forged.parquet"))
    assert project.ask("sql", "SELECT count(*) AS n FROM s1_history") == [{"n": 6}]
    part.unlink()
    done = project.dcrawl("sql", project.out, "SELECT count(*) FROM s1", expect=1)
    assert part.name in done.stderr and not done.stdout


def test_sources_whose_names_are_taken_get_others(serve, project):
    server = serve({"/": page("Home"), "*": lambda visit: as_json({"items": [{"id": visit.target[1:]}]})})
    names = ("URLs", "a", "a_history", "b.c-d")
    project.write(
        *(api(f"{server.url}/{name}", name=name) for name in names), site(server.url + "/", name="ledger")
    ).run()
    for view, key in {"records_urls": "URLs", "a_history": "a_history", "a_history_": "a", '"b.c-d"': "b.c-d"}.items():
        assert project.ask("sql", f"SELECT key FROM {view}") == [{"key": key}]
    assert project.ask("sql", "SELECT title FROM documents_ledger") == [{"title": "Home"}]


_IDS = st.builds("{}-{}".format, st.sampled_from("abcz"), st.integers(1, 3))
_VERSION = st.fixed_dictionaries(
    {
        "change": st.sampled_from(["changed", "reread", "deleted"]),
        "duplicate_of": st.none() | _IDS,
        "original_of": st.none() | st.lists(_IDS, max_size=2),
    }
)


@settings(max_examples=60)
@given(st.fixed_dictionaries({lineage: st.lists(_VERSION, min_size=1, max_size=3) for lineage in "abc"}))
def test_sql_and_the_exports_agree_on_which_documents_are_current(tmp_path_factory, lineages):
    rows = [
        row | {"doc_id": f"{lineage}-{number}", "version": number} | ({"change": "new"} if number == 1 else {})
        for lineage, versions in lineages.items()
        for number, row in enumerate(versions, 1)
    ]
    pq.write_table(
        pa.Table.from_pylist(rows, arrow_schema(DOCUMENTS.columns)), part := tmp_path_factory.mktemp("p") / "p"
    )
    latest = current._Latest([part], ["version", "change", "doc_id", "duplicate_of"])
    streamed = [row["doc_id"] for row in rows if latest.is_current(row) and not latest.is_duplicate(row)]
    latest.close()
    found = duckdb.sql(views._CURRENT_DOCUMENTS.format(history=f"read_parquet('{part}')")).select("doc_id").fetchall()
    assert sorted(doc_id for (doc_id,) in found) == sorted(streamed)
