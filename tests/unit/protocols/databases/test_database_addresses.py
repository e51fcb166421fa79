"""Databases' URLs as people write them."""

from pathlib import Path

import pytest

from dcrawl.masking import Secrets
from dcrawl.protocols.databases.addresses import parse_address, result_url, without_passwords

SECRETS = Secrets({"PW": "hush/%41@&?x=", "DB": "postgres://ann:hush@db:5/shop"})


@pytest.mark.parametrize(
    ("written", "system", "host", "port", "password"),
    [
        ("postgres://ann:hush@db/shop", "postgresql", "db", None, "hush"),
        ("PostgreSQL+psycopg2://ann:hush%40%2F@db:5433/shop?sslmode=require", "postgresql", "db", 5433, "hush@/"),
        ("postgresql://ann:a@b/c#d?:hush@[::1]:5/shop", "postgresql", "::1", 5, "a@b/c#d?:hush"),
        ("postgresql://db:5/shop?user=ann&password=a@hush", "postgresql", "db", 5, "a@hush"),
        ("postgresql://ann:~secret.PW~@db/shop", "postgresql", "db", None, "hush/%41@&?x="),
        ("mysql://db/shop?ssl-mode=REQUIRED&password=~secret.PW~", "mysql", "db", None, "hush/%41@&?x="),
        ("mariadb://ann:hush@db/shop", "mysql", "db", None, "hush"),
        ("~secret.DB~", "postgresql", "db", 5, "hush"),
    ],
)
def test_a_url_is_read_and_recorded_without_its_password(written, system, host, port, password):
    address = parse_address(written, SECRETS, Path())
    assert (address.system, address.host, address.port, address.name) == (system, host, port, "shop")
    assert address.passwords == [password]
    assert "hush" not in f"{without_passwords(written)} {result_url(written, 'q', None)} {address!r}"


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("sqlite:///a b.db", "/jobs/a b.db"),
        ("sqlite:////data/a@b.db?mode=ro", "/data/a@b.db"),
        ("sqlite:///a%3F", "/jobs/a?"),
    ],
)
def test_sqlites_file_is_relative_to_the_job(written, path):
    assert parse_address(written, SECRETS, Path("/jobs")).name == path


def test_a_results_url_names_the_query_and_the_input():
    assert (
        result_url("postgres://ann:hush@db:5/shop?sslmode=require", "q", "a b#")
        == "postgresql://db:5/shop?query=q&input=a%20b%23"
    )
    assert result_url("~secret.DB~", "q", None) == "database://DB?query=q"
