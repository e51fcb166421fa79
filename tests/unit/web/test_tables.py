"""Paging, sorting, filtering, searching and exporting a table."""

import io
import json
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from parsel import Selector
from support.in_process import InProcessProject
from support.project import ROOT, api
from support.web import Site, as_json
from support.workspace import client_of

from dcrawl.api.browsing.archived_pages import archived_page
from dcrawl.api.browsing.rows import row_details
from dcrawl.api.browsing.tables import ColumnFilter, TableQuery, table_page
from dcrawl.errors import UsageError
from dcrawl.store.tables.views import _PartFiles

ODD = 'a  "b"; --'
FIELDS = {
    "name": "name",
    "file_row_number": {"path": "size", "type": "int"},  # as DuckDB calls a column of its own
    "seen": {"path": "seen", "type": "timestamp"},
    "tags": {"path": "tags", "type": "list"},
    ODD: {"path": "open", "type": "bool"},
}


def boat(number, **changes):
    size, seen = None if number == 3 else number % 7, f"2024-05-{1 + number % 28:02}T12:30:00.5Z"
    return {
        "id": number,
        "name": f"Boat {number}",
        "size": size,
        "seen": seen,
        "tags": [f"t{number % 2}"],
        "open": number < 5,
    } | changes


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """120 boats. In a second run, boat 1 is renamed and boat 2 is gone."""
    server = Site("127.0.0.1", {"/": as_json({"items": list(map(boat, range(120)))})})
    project = InProcessProject(tmp_path_factory.mktemp("fleet")).write(api(server.url + "/", fields=FIELDS))
    project.run()
    server.routes["/"] = as_json({"items": [boat(0), boat(1, name="=Ægir's 100%_"), *map(boat, range(3, 120))]})
    project.run()
    server.close()
    return project


def keys(fleet, *filters, **query):
    query = TableQuery(filters=tuple(ColumnFilter(*each) for each in filters), **query)
    first = table_page(fleet.out, query)
    pages = [first, *(table_page(fleet.out, query, number) for number in range(2, first.pages + 1))]
    found = [int(row.values[0]) for page in pages for row in page.rows]
    assert len(found) == first.total
    return found


def test_pages_have_each_current_row_once_in_the_order_asked_for(fleet):
    collected = [0, *range(3, 120), 1]
    assert keys(fleet) == collected
    by_size = sorted((each for each in collected if each != 3), key=lambda number: -(number % 7))
    assert keys(fleet, sort="file_row_number", descending=True) == [*by_size, 3]
    assert keys(fleet, sort="key") == sorted(collected, key=str)
    assert keys(fleet, sort="tags") == sorted(collected, key=lambda number: number % 2)
    assert keys(fleet, sort="seen", descending=True) == sorted(collected, key=lambda number: -(number % 28))
    assert keys(fleet, sort=ODD) == sorted(collected, key=lambda number: number < 5)
    assert keys(fleet, sort="input") == collected  # It is empty throughout.
    assert sorted(keys(fleet, history=True)) == sorted([*range(120), 1, 2])
    assert table_page(fleet.out, TableQuery(), 99).number == 3


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([("name", "contains", "%_")], [1]),
        ([("name", "is", "' OR 1=1 --")], []),
        ([("file_row_number", "is", "2.5")], []),
        ([("file_row_number", "at least", "3.4"), (ODD, "is", "Yes")], [4]),
        ([("file_row_number", "is not", "0"), (ODD, "is", "true")], [3, 4, 1]),
        ([("file_row_number", "is empty")], [3]),
        ([("seen", "at most", "2024-05-01"), ("tags", "is", "t0")], [0, 28, 56, 84, 112]),
        ([("seen", "is", "2024-05-02 12:30:00"), ("tags", "is not", "t0")], [29, 57, 85, 113, 1]),
    ],
)
def test_filters(fleet, filters, expected):
    assert keys(fleet, *filters) == expected


def test_each_word_is_searched_for_in_any_case_and_column(fleet):
    assert keys(fleet, search="æGIR'S t1") == [1] and keys(fleet, search="boat 117") == [117]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (TableQuery("../urls"), "there is no table"),
        (TableQuery(sort='key"; DROP'), "has no column"),
        (TableQuery(filters=(ColumnFilter("key", "= 1 OR", ""),)), "there is no test"),
        (TableQuery(filters=(ColumnFilter("file_row_number", "is", "1,5"),)), "a number such as"),
        (TableQuery(filters=(ColumnFilter("seen", "is", "1/2/2024"),)), "a day such as"),
    ],
)
def test_a_bad_query_names_its_cause(fleet, query, cause):
    with pytest.raises(UsageError, match=cause):
        table_page(fleet.out, query)


def test_an_export_has_the_rows_that_match_as_the_command_writes_them(fleet, tmp_path):
    client = client_of(fleet.folder)
    for form in ("csv", "jsonl"):
        fleet.dcrawl("export", "out", "--format", form, "-o", tmp_path / f"all.{form}")
        assert (
            client.get("/export", params={"c": "out", "format": form}).content
            == (tmp_path / f"all.{form}").read_bytes()
        )
    some = {"c": "out", "column": ODD, "test": "is", "value": "true", "sort": "key", "desc": "1"}
    assert pq.read_table(io.BytesIO(client.get("/export", params=some | {"format": "parquet"}).content))[
        "key"
    ].to_pylist() == ["4", "3", "1", "0"]
    assert [
        json.loads(line)["tags"]
        for line in client.get("/export", params=some | {"format": "jsonl", "q": "æ"}).text.splitlines()
    ] == [["t1"]]


@pytest.mark.parametrize("kept", ["format-1", "format-2"])
def test_every_table_and_a_row_of_each_opens_in_a_kept_folder(kept, tmp_path):
    out = shutil.copytree(ROOT / "tests/fixtures" / kept, tmp_path / "out")
    for table in table_page(out, TableQuery()).tables:
        for row in table_page(out, TableQuery(table, all_columns=True)).rows[:1]:
            assert row.url or (row_details(out, row.doc).proof.problems == [] and archived_page(out, row.doc))


def test_what_a_stopped_redaction_has_yet_to_remove_is_neither_shown_nor_exported(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format-1-stopped-redaction.tar.xz") as kept:
        kept.extractall(tmp_path / "out", filter="data")
    client = client_of(tmp_path)
    for path in ("/data", "/export"):
        reply = client.get(path, params={"c": "out", "table": "documents", "format": "csv"})
        assert reply.status_code == 409 and "was stopped before its end" in reply.text


def test_a_filter_sends_a_columns_name_as_it_is(fleet):
    options = Selector(client_of(fleet.folder).get("/data?c=out").text).css("[name=column] option::attr(value)")
    assert ODD in options.getall()  # A browser would send an option's text with its spaces collapsed.


def test_threads_that_share_a_part_do_not_move_each_others_position(tmp_path):
    (tmp_path / "part").write_bytes(b"0123456789")
    files = _PartFiles()
    file = files.open(files.add([tmp_path / "part"])[0])
    file.seek(2)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(lambda: (file.seek(7), file.read(2))[1]).result() == b"78"
    assert (file.read(2), file.read(2)) == (b"23", b"45")
    file.close()
