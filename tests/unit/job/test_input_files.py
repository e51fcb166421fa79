import io
from datetime import date

import openpyxl
import pytest
from support.project import api

from dcrawl.errors import UsageError
from dcrawl.job.each import Each
from dcrawl.job.input_files import read_inputs
from dcrawl.job.loading import load_job

ISSNS = ["0028-0836", "1476-468X", "00368075"]


def workbook(*rows, formats=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(saved)
    return saved.getvalue()


def table(separator, end="\n"):
    return end.join(
        f"{name}{separator}{issn}" for name, issn in [("Name", "ISSN"), *zip(("Nâture", "B", "C"), ISSNS, strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table(",").encode()),
        ("a.csv", table(";", "\r\n").encode("cp1252")),
        ("a.txt", table("\t", "\r\n").encode("utf-16")),
        ("a.csv", ("sep=|\n" + table("|")).encode("utf-8-sig")),
        ("a.csv", ("Journals, by ISSN\n\n" + table(" , ", "\n,\n").replace("ISSN", "issn\xa0")).encode()),
        ("a.csv", ("ISSN\r" + "\r".join(f'"{issn}"' for issn in ISSNS)).encode()),
        (
            "a.xlsx",
            workbook(
                ["ISSN"],
                [],
                ["Name", " Issn"],
                ["A", 280836],
                [],
                ["B", ISSNS[1]],
                ["C", 368075],
                formats={"B4": "0000\\-0000", "B7": "00000000"},
            ),
        ),
    ],
    ids=range(7),
)
def test_a_table_as_people_save_it_gives_the_same_values(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_inputs(tmp_path / name, "ISSN") == ISSNS


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (b"Name,Code\nA,1", {"column": "ISSN"}, 'no column "ISSN"; its columns seem to be "Name", "Code"'),
        (b"Name,ISSN\nA,1", {}, "needs `column`"),
        (b"ISBN\n9.78014E+12", {"column": "ISBN"}, "a spreadsheet has rounded"),
        (b'ISSN\n"1\n2\n3', {"column": "ISSN"}, "never closed"),
        (b"ISSN,issn\n1,2", {"column": "ISSN"}, "two columns"),
        (b"ISSN\n", {"column": "ISSN"}, "has no values"),
        (b"\xd0\xcf\x11\xe0", {}, "save it as XLSX, XLS, ODS or CSV"),
        (b"PK\x03\x04 and no more", {}, "not a readable workbook"),
        (b"10.1/a\nnone.", {"regex": r"10\..+"}, "'none.', in which `regex` finds nothing"),
    ],
)
def test_a_file_that_cannot_be_read_for_certain_is_refused_with_the_cause(project, content, keys, message):
    (project.folder / "list.csv").write_bytes(content)
    with pytest.raises(UsageError, match=r"job.yaml:\d+: .*" + message):
        load_job(project.write(api("localhost/{{value}}", each={"file": "list.csv", **keys})).file)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (api("localhost/{{value}}"), "{{value}}, which needs `each`"),
        (api("localhost/{{valeu}}", each=["a"]), "but has only now, value, values"),
        (api("localhost", each=["a"]), "every input would make the same request"),
        (api("localhost/{{value}}", each={"source": "later"}), '"later" is not an earlier source'),
        (api("localhost", body={"a": 1}), "needs `method: POST`"),
        (api("localhost", robots="not_applicable"), "needs `terms`"),
        (api("localhost", paginate={"type": "cursor"}), "needs `path`"),
        (api("localhost", records="$.items["), "with no $"),
        (api("localhost", incremental={"start": "2020-01-01"}), "no {{since}}"),
        (api("localhost", fields={"data": "x"}), "built-in column"),
        ({"kind": "api", "preset": "crosref"}, 'did you mean "crossref"?'),
        ({"kind": "api", "preset": "hackernews", "params": {"numericFilters": "points>9"}}, "needs {{start}}"),
        ({"kind": "api", "preset": "ckan"}, "needs `base_url` or `url`"),
        ({"kind": "oai", "url": "localhost", "form": "2020-01-01"}, 'did you mean "from"?'),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_the_cause(project, source, message):
    with pytest.raises(UsageError) as refusal:
        load_job(project.write(source).file)
    assert message in str(refusal.value)


def test_date_windows_follow_the_calendar_with_no_gap():
    windows = Each(dates=["2024-01-15", "today"]).stated_inputs(date(2024, 3, 2))
    assert [given.label for given in windows] == [
        "2024-01-15/2024-01-31",
        "2024-02-01/2024-02-29",
        "2024-03-01/2024-03-02",
    ]


def test_in_a_single_column_a_separator_is_part_of_the_value(tmp_path):
    (file := tmp_path / "a.csv").write_text('Name\nSmith, John\na; b\n"c, d"\n')
    assert read_inputs(file, "Name") == ["Smith, John", "a; b", "c, d"]
    file.write_text("http://a.example/\nhttp://a.example/b;c\n")
    assert read_inputs(file, None) == ["http://a.example/", "http://a.example/b;c"]


def test_a_value_far_down_a_list_is_not_cut_at_its_comma(tmp_path):
    (file := tmp_path / "a.csv").write_text("http://a.example/\n" * 60 + "http://a.example/b,c\n")
    with pytest.raises(ValueError, match="put quotes around a value that has a comma"):
        read_inputs(file, None)


def test_an_uncertain_encoding_is_refused_only_if_a_value_depends_on_it(tmp_path):
    (file := tmp_path / "a.csv").write_bytes(("Town;Code\n" + "Łódź, świętokrzyskie, Zażółć;7\n" * 9).encode("cp1250"))
    assert read_inputs(file, "Code") == ["7"] * 9
    with pytest.raises(ValueError, match=r"uncertain encoding.*save it as UTF-8"):
        read_inputs(file, "Town")
