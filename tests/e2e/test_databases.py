"""`kind: database` against real SQLite, PostgreSQL and MariaDB, with accounts that may do anything."""

import asyncio
import contextlib
import gc
import signal
import socket
import threading
from datetime import UTC, date, datetime
from urllib.parse import quote

import pytest
import trustme
from support.databases import current, database, stocked, traces_of
from support.in_process import InProcessProject
from support.pages import page
from support.project import Project, site, wait_until
from support.servers import PASSWORD, MariadbServer, free_port

from dcrawl.crawl.databases.dialects import QueryLimits
from dcrawl.crawl.databases.reader import QueryReader
from dcrawl.crawl.databases.spool import QueryFailed
from dcrawl.masking import NO_SECRETS
from dcrawl.protocols.databases.addresses import parse_address
from dcrawl.protocols.databases.queries import Statement

ALL, SERVERS = ("sqlite_file", "postgres", "mariadb"), ("postgres", "mariadb")
SLEEPING = {  # a slow query, and how to count those that are running
    "postgres": ("SELECT pg_sleep(600) AS id", "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
    "mariadb": (
        "SELECT sleep(600) AS id",
        "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'",
    ),
}


@pytest.fixture
def project(tmp_path):
    return InProcessProject(tmp_path / "project")


@pytest.fixture
def shop(request, project, system):
    return stocked(request.getfixturevalue(system), project)


def on(*systems):
    return pytest.mark.parametrize("system", systems)


@on(*SERVERS)
def test_rows_are_followed_over_time_verified_and_replayed(project, shop):
    project.write(database(fields=["name"])).run()
    shop.query("DELETE FROM boats WHERE id = 1")
    shop.query("UPDATE boats SET name = 'Æ 🦆' WHERE id = 2")
    project.run()
    del project.env["DB"]
    project.dcrawl("replay", project.file, "-o", "again")
    for name in ("out", "again"):
        project.out = project.folder / name
        rows = {key: (row["change"], row["name"]) for key, row in project.by_key().items()}
        assert rows == {"1": ("deleted", None), "2": ("changed", "Æ 🦆"), "3": ("new", "Skua")}
        project.verify()


@pytest.mark.parametrize(
    ("system", "sql"),
    [
        *((system, sql) for system in ALL for sql in (
            "DELETE FROM boats RETURNING id",
            "DROP TABLE boats",
            "CREATE TABLE made (id INTEGER)",
            "COMMIT; DELETE FROM boats; COMMIT",
            "SELECT 1; COMMIT; DELETE FROM boats; COMMIT",
            "SELECT 1; SET TRANSACTION READ WRITE; DELETE FROM boats; COMMIT",
        )),
        ("sqlite_file", "ATTACH '{folder}/made' AS other"),
        ("sqlite_file", "VACUUM INTO '{folder}/made'"),
        ("sqlite_file", "PRAGMA user_version = 7"),
        ("postgres", "WITH gone AS (DELETE FROM boats RETURNING id) SELECT * FROM gone"),
        ("postgres", "SELECT set_config('transaction_read_only', 'off', true), sink()"),
        ("postgres", "SELECT sink()"),
        ("postgres", "SELECT * INTO made FROM boats"),
        ("postgres", "COPY boats TO '{folder}/made'"),
        ("mariadb", "SELECT sink()"),
        ("mariadb", "TRUNCATE boats"),
    ],
)  # fmt: skip
def test_the_database_itself_refuses_a_write_that_the_jobs_check_would_miss(project, shop, system, sql):
    if system in SERVERS:
        body = "BEGIN DELETE FROM boats; RETURN 1; END"
        body = f"LANGUAGE plpgsql AS '{body}'" if system == "postgres" else body
        shop.query(f"CREATE OR REPLACE FUNCTION sink() RETURNS integer {body}")
    reader = QueryReader(parse_address(shop.url, NO_SECRETS, project.folder), QueryLimits(60, 60, 10, 1000))
    with pytest.raises(QueryFailed) as refusal:
        asyncio.run(reader.read(Statement(sql.format(folder=project.folder), ())))
    assert refusal.value.block.type in ("forbidden", "api_error") and "the database says" in str(refusal.value)
    assert len(shop.query("SELECT * FROM boats")) == 3 and not (project.folder / "made").exists()
    with pytest.raises(Exception, match="made"):
        shop.query("SELECT * FROM made")


@on("mariadb")
@pytest.mark.parametrize("into", ["INTO OUTFILE '{}'", "/*!INTO DUMPFILE '{}'*/"])
def test_mysql_is_never_asked_to_write_a_file(project, shop, into):
    project.write(database(f"SELECT 1 AS id {into.format(shop.folder / 'made')}")).run(expect=2)
    assert not (shop.folder / "made").exists()


@on(*ALL)
def test_inputs_are_bound_and_the_rest_of_a_query_stays_as_written(project, shop):
    inputs = ["Tern", "x' OR '1'='1", "\\'; DELETE FROM boats; -- %s ?"]
    query = """
        SELECT {{value}} AS id, ':name 100% %s %(a)s ?' AS plain, 7 % 4 AS rest,
               (SELECT count(*) FROM boats WHERE name = '{{value}}' OR name LIKE '%{{value}}%') AS found
        FROM boats WHERE id = 1 AND {{now}} > '2020-01-01';  -- the end
    """
    project.write(database(query, each=inputs)).run()
    same = {"plain": ":name 100% %s %(a)s ?", "rest": 3}
    assert current(project) == {value: {"id": value, "found": int(value == "Tern"), **same} for value in inputs}


@on(*ALL)
def test_a_query_without_parameters_keeps_its_percent_signs(project, shop):
    project.write(database("SELECT id, '%% %s :a' AS plain FROM boats WHERE name LIKE 'T%'")).run()
    assert current(project) == {"1": {"id": 1, "plain": "%% %s :a"}}


@on(*ALL)
def test_batches_and_windows_of_dates_are_bound(project, shop):
    days = database(
        "SELECT * FROM boats WHERE '2026-02-28' BETWEEN {{start}} AND {{end}}",
        each={"dates": ["2026-01-01", "2026-03-31"]},
    )
    project.write(
        days, database("SELECT * FROM boats WHERE id IN ({{values}})", each={"values": ["1", "3", "9"], "batch": 2})
    ).run()
    assert {row["input"] for row in project.rows("records/s0")} == {"2026-02-01/2026-02-28"} and project.keys("s1") == [
        "1",
        "3",
    ]


@pytest.mark.parametrize(
    ("system", "values"),
    [
        ("postgres", {
            "9007199254740993::bigint": 9007199254740993,
            "12345678901234567890.10": "12345678901234567890.10",
            "1e-12::numeric": "0.000000000001",
            "'NaN'::numeric": "NaN",
            "ARRAY['NaN', '-Infinity', 0.1]::float8[]": ["NaN", "-Infinity", 0.1],
            "0.1::real": 0.1,
            "true": True,
            "NULL": None,
            "'2026-01-02 03:04:05.6+02'::timestamptz": "2026-01-02T01:04:05.600000+00:00",
            "'2026-01-02 03:04:05'::timestamp": "2026-01-02T03:04:05",
            "ARRAY['infinity', '0044-03-15 BC', '2026-01-02']::date[]": ["infinity", "0044-03-15 BC", "2026-01-02"],
            "'24:00'::time": "24:00:00",
            "'1 month 2 days'::interval": "P1M2D",
            "'\\x00ff'::bytea": {"base64": "AP8="},
            """'{"a": [1.5, 123456789012345678901, 0.12345678901234567890123]}'::jsonb""": {"a": [1.5, 123456789012345678901, "0.12345678901234567890123"]},
            "int4range(1, 5)": "[1,5)",
            "ROW(1, 'a')": "(1,a)",
            "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
        }),
        ("mariadb", {
            "18446744073709551615": 18446744073709551615,
            "12345678901234567890.10": "12345678901234567890.10",
            "0.1e0": 0.1,
            "NULL": None,
            "stamp": "2026-01-02T01:04:05+00:00",
            "plain": "2026-01-02T03:04:05",
            "zero": "0000-00-00",
            "bits": 5,
            "TIME '-838:59:59'": "-838:59:59",
            "x'00ff'": {"base64": "AP8="},
            "JSON_OBJECT('a', 1)": '{"a": 1}',
        }),
    ],
)  # fmt: skip
def test_values_keep_their_meaning(project, shop, system, values):
    table = "boats LIMIT 1"
    if system == "mariadb":
        table = "kinds"
        shop.query("CREATE OR REPLACE TABLE kinds (stamp TIMESTAMP, plain DATETIME, zero DATE, bits BIT(9))")
        shop.query("INSERT INTO kinds VALUES (FROM_UNIXTIME(1767315845), '2026-01-02 03:04:05', '0000-00-00', 5)")
    else:
        project.env["DB"] += "?options=" + quote("-c TimeZone=Asia/Kolkata -c DateStyle=German")
    columns = ", ".join(f"{sql} AS c{number}" for number, sql in enumerate(values))
    project.write(database(f"SELECT 1 AS id, 2 AS id, {columns} FROM {table}")).run()
    assert current(project)["1"] == {"id": 1, "id_2": 2} | {
        f"c{number}": value for number, value in enumerate(values.values())
    }


@on("postgres")
def test_typed_fields_take_the_servers_types(project, shop):
    query = "SELECT 1 id, 19.90 price, DATE '2026-01-02' sold, '2026-01-02 03:00+02'::timestamptz seen, ARRAY['a'] tags"
    kinds = {"price": "float", "sold": "date", "seen": "timestamp", "tags": "list"}
    project.write(database(query, fields={name: {"type": kind} for name, kind in kinds.items()})).run()
    row = project.by_key()["1"]
    assert [row[name] for name in kinds] == [19.9, date(2026, 1, 2), datetime(2026, 1, 2, 1, tzinfo=UTC), ["a"]]


@pytest.mark.parametrize(
    ("system", "query"),
    [
        ("postgres", "SELECT generate_series(1, 1000000000000) AS id"),
        ("mariadb", "SELECT seq AS id FROM seq_1_to_1000000000000"),
        ("mariadb", "SELECT seq AS id FROM seq_1_to_1000000000000 LIMIT 1000000000000"),
    ],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_endless_result_is_read_only_up_to_max_rows(project, shop, query):
    done = project.write(database(query, max_rows=5, timeout=200)).run(expect=3)
    assert project.blocker["type"] == "truncated" and project.keys() == list("12345") and "Error" not in done.stderr


@on("mariadb")
def test_a_result_that_the_server_cuts_with_only_a_warning_is_truncated(project, shop):
    query = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 5000) SELECT max(id) id FROM n"
    project.write(database(query), database("SELECT id, name + 0 AS n FROM boats")).run(expect=3)
    assert project.blocker["type"] == "truncated" and "max_recursive_iterations" in project.blocker["evidence"]
    assert project.run_json["sources"]["s1"]["warnings"] == [
        "the database warns: Truncated incorrect DOUBLE value: '…'"
    ]


@on(*SERVERS)
def test_a_slow_query_is_ended_at_the_server(project, shop, system):
    slow, running = SLEEPING[system]
    project.write(database(slow, timeout=2), politeness={"retries": 9}).run(expect=1)
    assert (project.blocker["type"], project.keys()) == ("stalled", [])
    wait_until(lambda: shop.query(running) == [(0,)], 60)


@pytest.mark.parametrize(
    ("system", "query", "ending"),
    [
        (
            "postgres",
            "SELECT id, pg_sleep(600 * (id / 900)) FROM generate_series(1, 1000) id",
            "SELECT 'SELECT pg_terminate_backend(' || pid || ')' FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND clock_timestamp() > query_start + '1 s'",
        ),
        (
            "mariadb",
            "SELECT seq id, repeat('a', 1000), sleep(600 * (seq DIV 900)) FROM seq_1_to_1000",
            "SELECT concat('KILL ', id) FROM information_schema.processlist WHERE state = 'User sleep' AND time > 1",
        ),
    ],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_connection_that_is_lost_among_the_rows_gives_no_result(project, shop, query, ending, caplog):
    def end_it():
        wait_until(lambda: shop.query(ending))
        shop.query(shop.query(ending)[0][0])

    threading.Thread(target=end_it, daemon=True).start()
    project.write(database(query, timeout=600), politeness={"retries": 0}).run(expect=1)
    gc.collect()
    assert project.blocker["type"] in ("network", "server_error") and not project.keys() and not caplog.text


@on("postgres")
def test_a_query_cannot_lift_its_timeout(project, shop):
    query = "SELECT set_config('statement_timeout', '0', false) id, pg_sleep(n) FROM (VALUES (0), (0), (600)) t(n)"
    project.write(database(query, timeout=2)).run(expect=1)
    assert project.blocker["type"] == "stalled"
    wait_until(lambda: shop.query(SLEEPING["postgres"][1]) == [(0,)], 60)


@on(*SERVERS)
@pytest.mark.parametrize(("number", "timeout"), [(signal.SIGINT, 600), (signal.SIGKILL, 5)])
def test_a_query_does_not_outlive_a_stopped_run(project, shop, system, number, timeout):
    slow, running = SLEEPING[system]
    whole = Project(project.folder).write(database(slow, timeout=timeout))
    whole.env = project.env
    whole.stop_when(lambda: shop.query(running) == [(1,)], number)
    wait_until(lambda: shop.query(running) == [(0,)], 60)
    whole.write(database()).run()
    assert whole.keys() == ["1", "2", "3"] and whole.rows("blockers") == []


@on(*SERVERS)
def test_each_refusal_has_its_type_and_the_servers_words(project, shop, system):
    shop.query("DROP USER IF EXISTS guest")
    shop.query(f"CREATE USER guest {'PASSWORD' if system == 'postgres' else 'IDENTIFIED BY'} '{PASSWORD}'")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cases = [
            (database("SELECT colour FROM boats"), "api_error", "colour"),
            (database(url=shop.url.replace(PASSWORD, "wrong")), "login", "dcrawl"),
            (database(url=shop.url.replace("//dcrawl", "//guest")), "forbidden", "denied"),
            (database(url=shop.url + "x"), "not_found", "database"),
            (
                database(url=shop.url + "?sslmode=require".replace("require", "require" + "d" * (system == "mariadb"))),
                "tls",
                "SSL",
            ),
            (database(url=shop.url.replace(f":{shop.port}", f":{free_port()}")), "network", "refused"),
            (
                database(url=shop.url.replace(f":{shop.port}", f":{silent.getsockname()[1]}"), timeout=1),
                "network",
                "no connection within 1 s",
            ),
        ]
        done = project.write(*(source for source, _, _ in cases), politeness={"retries": 1}).run(expect=1)
    for blocker, (_, kind, words) in zip(project.rows("blockers"), cases, strict=True):
        assert (blocker["type"], blocker["attempts"]) == (kind, 1 + (kind == "network")) and words in blocker[
            "evidence"
        ]
    assert traces_of(PASSWORD, project, done) == []


@on(*SERVERS)
@pytest.mark.parametrize(
    "login",
    [
        "odd:{encoded}@{place}",
        "odd:{raw}@{place}",
        "odd:${{PW}}@{place}",
        "odd@{place}?password={encoded}",
        "${{DB}}",
        "${{env:DB}}",
    ],
)
def test_no_password_is_kept_or_shown(project, shop, system, login):
    password, (scheme, _, rest) = "s3cr@t/pä:ss wörd", shop.url.partition("://")
    shop.query("DROP USER IF EXISTS odd")
    shop.query(
        f"CREATE USER odd SUPERUSER PASSWORD '{password}'"
        if system == "postgres"
        else f"GRANT ALL ON *.* TO odd IDENTIFIED BY '{password}'"
    )
    shop.query(f"UPDATE boats SET name = '{password}' WHERE id = 1")
    if system == "mariadb":
        body = f"BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not {password}'; RETURN 1; END"
        shop.query(f"CREATE OR REPLACE FUNCTION leak() RETURNS integer {body}")
    parts = {"raw": password, "encoded": quote(password, safe=""), "place": rest.partition("@")[2]}
    project.env |= {"PW": password, "DB": "{}://odd:{encoded}@{place}".format(scheme, **parts)}
    url = login.format(**parts) if login.startswith("$") else f"{scheme}://{login.format(**parts)}"
    echoing = "SELECT name::int FROM boats WHERE id = 1" if system == "postgres" else "SELECT leak()"
    project.write(database(url=url), database(echoing, url=url))
    printed = [project.run(expect=3), project.dcrawl("status", project.out)]
    printed += [
        project.dcrawl(command, project.file, *more, expect=None)
        for command in ("check", "plan")
        for more in ([], ["--json"])
    ]
    assert current(project)["1"]["name"] == "~secret.password~" and "~secret.password~" in project.blocker["evidence"]
    assert traces_of("s3cr", project, printed) == []
    project.verify()


@on("postgres")
def test_a_password_that_is_an_ordinary_word_changes_no_row(project, shop):
    shop.query("DROP USER IF EXISTS plain; CREATE USER plain SUPERUSER PASSWORD 'Tern'")
    project.write(database(url=shop.url.replace(f"dcrawl:{PASSWORD}", "plain:Tern"))).run()
    assert current(project)["1"]["name"] == "Tern" and "Tern" not in str(project.run_json)


@on("postgres")
def test_naming_a_database_opens_its_host_to_no_link(project, shop, serve):
    neighbour = serve({"/": page("Private")})
    public = serve({"/": page("Home", neighbour.url + "/")})
    project.write(database(), site(public.url + "/", follow_external=True)).run()
    assert not neighbour.pages and "private_address" in {row["reason"] for row in project.rows("urls")}


def test_mysqls_certificate_is_checked_as_the_url_asks(project):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ours := project.folder / "ours.pem")
    trustme.CA().cert_pem.write_to_path(others := project.folder / "others.pem")
    authority.issue_cert("db.example").private_key_and_cert_chain_pem.write_to_path(own := project.folder / "own.pem")
    options = ["ssl-mode=REQUIRED", f"ssl-ca={ours}", f"ssl-ca={others}", f"ssl-ca={ours}&ssl-mode=VERIFY_IDENTITY"]
    with contextlib.closing(MariadbServer(f"--ssl-cert={own}", f"--ssl-key={own}")) as server:
        query = (
            "SELECT variable_value > '' AS id FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'"
        )
        project.write(*(database(query, url=f"{server.url}?{each}") for each in options)).run(expect=3)
    assert project.keys("s0") == project.keys("s1") == ["1"]
    assert {row["source"]: row["type"] for row in project.rows("blockers")} == {"s2": "tls", "s3": "tls"}


def test_scrapy_crawl_runs_it(tmp_path, postgres):
    project = Project(tmp_path / "whole")
    stocked(postgres, project)
    project.env["SCRAPY_SETTINGS_MODULE"] = "dcrawl.cli.project"
    done = project.write(database()).call("scrapy", "crawl", "database", "-a", f"config={project.file}", "-L", "DEBUG")
    assert project.keys() == ["1", "2", "3"] and traces_of(PASSWORD, project, done) == []
