"""Sheets that are written for a reviewer, and read back as spreadsheets save them."""

import openpyxl
import pytest
from support.reviews import Review, paper

from dcrawl.errors import UsageError
from dcrawl.literature.screening.sheet_reading import read_sheet, ruling_in

SAID = "SELECT decision, reason, reviewer FROM decisions WHERE topic = 'screen' ORDER BY ALL"


@pytest.fixture
def review(project, serve):
    return Review(project, serve, first=[paper(1, title="=1+1", abstract="-5\x07 a\n@b"), 2, 3, 4])


@pytest.mark.parametrize(
    "saved",
    [
        "work_id,decision,reason\nw1,include,\nw2,exclude,Études; déjà vues\n".encode(),
        '\ufeffwork_id;decision;reason\r\nw1;Include ;\r\n;;\r\nw3;;\r\nw2;N;"Études; déjà vues"'.encode(),
        'Reason;Decision ;Notes;Work ID\r\n;y;;w1\r\n"Études; déjà vues";EXCLUDED;"a\nb";w2\r\n'.encode("cp1252"),
        "My review\t\t\r\n\r\nwork_id\tdecision\treason\r\nw1\tTRUE\t\r\nw2\t0\tÉtudes; déjà vues\r\n".encode("utf-16"),
        "sep=,\rwork_id,decision,reason\rw1,yes\rwork_id,decision,reason\r w2 ,no.,Études;\xa0déjà vues".encode(),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "sheet.csv").write_bytes(saved)
    rows = [
        (row.cells["work_id"], ruling_in(row.cells["decision"]), row.cells.get("reason"), row.fault)
        for row in read_sheet(path)
    ]
    assert rows == [("w1", "include", None, None), ("w2", "exclude", "Études; déjà vues", None)]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "no header"),
        (b"work_id,decision,Decision\n", 'two columns for "decision"'),
        (b'work_id,decision,reason\nw1,include,\nw2,exclude,"open\nw3,include,\n', "line 3: a quotation mark"),
        (b"PK\x03\x04 cut short", "cannot read"),
    ],
)
def test_a_file_that_cannot_be_read_for_certain_is_refused_whole(tmp_path, saved, cause):
    (path := tmp_path / "sheet.csv").write_bytes(saved)
    with pytest.raises(UsageError, match=cause):
        read_sheet(path)


def test_a_workbook_has_only_text_and_is_read_back_once(review):
    review.decide("include", [2], "Bob")
    review.screen("protocol", "--reasons", "=Wrong age")
    path = review.project.folder / "ann.xlsx"
    assert review.screen("export", path, "--by", "Ann")["works"] == 4
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for sheet in book for row in sheet for cell in row if cell.value} == {"s"}
    assert [cell.value for cell in book.active["B"]] == ["decision", None, None, None, None]
    assert "=1+1" in [cell.value for cell in book.active["D"]]
    book.active["B2"], book.active["B3"], book.active["B4"], book.active["C4"] = True, "Maybe", 0, "Mice"
    book.save(path)
    assert "may hold decisions" in review.refusal("export", path, "--by", "Ann")
    assert [review.screen("import", path)[name] for name in ("added", "repeated")] == [3, 3]
    assert review.sql(SAID) == [
        ("exclude", "Mice", "Ann"),
        ("include", None, "Ann"),
        ("include", None, "Bob"),
        ("unsure", None, "Ann"),
    ]


def test_a_bad_row_is_named_by_its_line_and_keeps_no_other_out(review):
    rows = review.sheet("ann.csv", "--by", "Łucja")
    assert (rows[1]["title"], rows[1]["abstract"][:3]) == ("'=1+1", "'-5")
    filled = [
        rows[1] | {"decision": "exclude", "reason": "'-ve", "reviewer": "?ucja"},
        rows[2] | {"decision": "x"},
        rows[2] | {"decision": "include", "title": rows[3]["title"]},
        rows[2] | {"decision": "include", "work_id": "1.2E+11"},
        rows[2] | {"decision": "include", "reviewer": "Bob"},
        rows[2] | {"decision": "exclude", "reason": "#NAME?"},
        rows[3] | {"reason": "Mice"},
        rows[4] | {"decision": "include"},
        rows[4] | {"decision": "exclude"},
    ]
    refused = review.read_back(filled, "--by", "Łucja", expect=1)["refused"]
    causes = ["no decision", "sorted?", "no work", 'is "Bob"', "formula", "is empty", "line 9, line 10", "different"]
    for line, (fault, cause) in enumerate(zip(refused, causes, strict=True), 3):
        assert f"filled.csv, line {line}: " in fault and cause in fault
    assert review.sql(SAID) == [("exclude", "-ve", "Łucja")]


def test_an_edited_sheet_changes_a_decision_and_an_old_one_does_not_undo_a_change(review):
    row = review.sheet("ann.csv", "--by", "Ann")[2]
    assert [review.read_back([row | {"decision": said}])["added"] for said in ("in", "out", "in")] == [1, 1, 1]
    review.decide("exclude", [2], "Ann", "--stage", "abstract")
    again = review.read_back([row | {"decision": "in"}])
    assert again["added"] == 0 and "the change stands" in again["warnings"][0]
    assert review.sheet("all.csv", "--by", "Ann", "--all")[2]["decision"] == "exclude"
    assert review.read_back([row | {"decision": "maybe"}], name="later.csv")["changed"] == 1
    assert review.read_back([row | {"decision": "in"}])["added"] == 0
