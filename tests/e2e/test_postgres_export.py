import psycopg
from support.boats import first_pass
from support.exported import check_updating, export
from support.servers import PASSWORD


def test_exporting_again_brings_postgresql_up_to_date_and_never_shows_the_password(postgres, tmp_path):
    postgres.query("CREATE DATABASE exported")
    address = postgres.url.removesuffix("postgres") + "exported"

    def query(sql):
        with psycopg.connect(address, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    with first_pass(tmp_path / "project") as project:
        said = export(project, address, "--prefix", "first_").stdout
        said += export(project, address + "_not", expect=1).stderr
        assert "dcrawl:masked@" in said and "does not exist" in said and PASSWORD not in said
        assert "longer than the 63 bytes" in export(project, address, "--prefix", "p" * 60, expect=2).stderr
        check_updating(project, address, query)
