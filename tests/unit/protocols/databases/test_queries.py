"""What is refused of a query without its database, and how its placeholders are bound."""

from datetime import UTC, date, datetime

import pytest

from dcrawl.masking import Secrets
from dcrawl.protocols.databases.addresses import System
from dcrawl.protocols.databases.queries import BadQuery, bind, check_query

SQLITE, POSTGRESQL, MYSQL = System


@pytest.mark.parametrize("system", System)
@pytest.mark.parametrize(
    ("query", "problem", "line"),
    [
        ("SELEC * FROM boats", "must start with SELECT", 1),
        ("-- all\nDELETE FROM boats RETURNING id", "must start with SELECT", 2),
        (" -- nothing", "must start with SELECT", 1),
        ("SELECT 1;\nCOMMIT; DELETE FROM boats", "more than one statement", 2),
        ("SELECT *\nFORM boats", "does not parse", 2),
        ("SELECT id,\n name,\nFROM boats\nWHERE id > 1", "does not parse", 3),
        ("SELECT id FROM boats\nWHERE", "does not parse", 2),
        ("SELECT id FROM WHERE id = 1", "does not parse", 1),
        ("SELECT id FROM boats ORDER BY;", "does not parse", 1),
        ("SELECT id\nFROM boats WHERE name = 'Tern", "' is never closed", 2),
        ("SELECT count(id\nFROM boats", "( is never closed", 1),
        ("SELECT 1\n) FROM boats", ") closes nothing", 2),
        ("SELECT * INTO copies FROM boats", "has INTO", 1),
        ("SELECT 1e0INTO OUTFILE 'x'", "has INTO", 1),
    ],
)
def test_what_no_dialect_reads_is_refused_with_its_line(system, query, problem, line):
    with pytest.raises(BadQuery) as refusal:
        check_query(query, system)
    assert problem in str(refusal.value) and f"line {line} of the query" in str(refusal.value)


@pytest.mark.parametrize(
    ("system", "query"),
    [
        (MYSQL, "SELECT 1 /*!50000INTO OUTFILE 'x' */"),
        (MYSQL, "SELECT 1 /*M! INTO DUMPFILE 'x' */"),
        (MYSQL, "SELECT 'a\\' INTO OUTFILE \"x\" -- '"),  # as a server with NO_BACKSLASH_ESCAPES reads it
        (MYSQL, "SELECT 1--1 INTO OUTFILE 'x'"),
        (POSTGRESQL, "SELECT $a$ text $b$"),
        (POSTGRESQL, "SELECT 1 /* one /* two */"),
        (POSTGRESQL, "SELECT DATE '{{start}}'"),
        (POSTGRESQL, "SELECT E'\\n{{value}}'"),
        (POSTGRESQL, 'SELECT * FROM "{{value}}"'),
        (SQLITE, "SELECT id name price FROM boats"),
        (SQLITE, "SELECT * FROM {{value}}"),
    ],
)
def test_what_one_dialect_would_misread_is_refused(system, query):
    with pytest.raises(BadQuery):
        check_query(query, system)


@pytest.mark.parametrize(
    ("system", "query"),
    [
        *((system, "SELECT 'a;b', 'it''s (', 'INTO OUTFILE' /* ; */ FROM t; -- it's; done") for system in System),
        *(
            (system, "WITH a AS (SELECT count(*) n FROM t WHERE x IN ({{values}})) SELECT a.*, 2 * n FROM a")
            for system in System
        ),
        (SQLITE, "SELECT [a;b], `c'd`, 'e\\', x'00', j ->> '$.a', 0x1F, 1.e3, .5 FROM t LIMIT 1, {{value}}"),
        (SQLITE, "SELECT own_function(a) FROM pragma_table_info('t') WHERE a IS NOT DISTINCT FROM b"),
        (POSTGRESQL, "SELECT $$it's; ($$, $a$ $$ $a$, E'\\'', 'a\\', 1 /* a /* b */ ' */, a$b$ FROM t"),
        (
            POSTGRESQL,
            "SELECT DISTINCT ON (a) t.from, 1 AS into, 2 AS order, j #>> '{a,b}', j ? 'k', a[1:2]::text FROM t",
        ),
        (POSTGRESQL, "SELECT '{{1,2},{3,4}}'::int[] FROM t WHERE a OPERATOR(pg_catalog.<=) 1"),
        (POSTGRESQL, "(SELECT FROM t) UNION ALL (TABLE u) ORDER BY 1 FETCH FIRST 1 ROW WITH TIES"),
        (POSTGRESQL, "SELECT trim(FROM a), extract(year FROM b), count(*) FILTER (WHERE a), f(a => 1) FROM t"),
        (MYSQL, "SELECT 'it\\'s', \"a;b\", `c'd`, @limit := 1, @into # it's\nFROM t USE INDEX FOR ORDER BY (a)"),
        (MYSQL, "SELECT /*+ NO_ICP(t) */ /*!40001 SQL_NO_CACHE */ * FROM t GROUP BY a WITH ROLLUP"),
    ],
)
def test_a_dialects_own_sql_is_not_refused(system, query):
    check_query(query, system)


def test_placeholders_become_parameters_and_nothing_else_does():
    query = (
        "SELECT ':a %s', 7 % 2 /* {{value}} */ WHERE a = {{value}} AND b IN ({{values}}) AND c LIKE 'it''s {{value}}%';"
    )
    assert bind(query, POSTGRESQL, {"value": "x'", "values": ["1", "y"]}) == (
        "SELECT ':a %%s', 7 %% 2 /* {{value}} */ WHERE a = %s AND b IN (%s, %s) AND c LIKE %s",
        ("x'", "1", "y", "it's x'%"),
    )


def test_sqlite_gets_a_whole_number_as_one_unless_it_is_quoted():
    variables = {"value": "7", "values": ["007", "-3", "1.5"]}
    assert bind("SELECT {{value}}, '{{value}}', {{values}}", SQLITE, variables).parameters == (7, "7", "007", -3, "1.5")


def test_dates_are_bound_as_each_database_compares_them():
    variables = {"now": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "start": date(2026, 1, 1)}
    bound = {system: bind("SELECT {{now}}, {{start}}, '{{now:%Y}}'", system, variables).parameters for system in System}
    assert bound == {
        SQLITE: ("2026-01-02 03:04:05", "2026-01-01", "2026"),
        POSTGRESQL: (variables["now"], variables["start"], "2026"),
        MYSQL: (variables["now"].replace(tzinfo=None), variables["start"], "2026"),
    }


def test_a_secret_is_bound_but_an_input_cannot_name_one():
    bound = bind("SELECT '~secret.KEY~', {{value}}", MYSQL, {"value": "~secret.KEY~"}, Secrets({"KEY": "{{value}}'"}))
    assert bound == ("SELECT %s, %s", ("{{value}}'", "~secret.KEY~"))
