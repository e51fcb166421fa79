import csv
import hashlib
import hmac
import io
import json

import pytest

from dcrawl.audit.ledger_csv import COLUMNS
from dcrawl.cli.main import main
from dcrawl.evidence.ledger_files import LedgerFile
from dcrawl.tables import SCORE_AXES

ROW = [
    "C1",
    "Café; “open”, daily",
    "q1",
    "Hours",
    "https://data.example.gov/a",
    "dataset",
    "2020-05",
    "2026-01-02",
    "fetch",
    'It says "open daily from nine until five".',
    "p. 2",
    "none",
    "high",
    "",
]


def written(*rows, width=14, **dialect):
    text = io.StringIO()
    header = [*COLUMNS, "record_type"][:width]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(
        [header, *([*row, *[""] * (width - 14)] for row in rows)]
    )
    return text.getvalue()


def changed(**cells):
    return [cells.get(name, cell) for name, cell in zip(COLUMNS, ROW, strict=False)]


@pytest.fixture
def ledger(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", "a key")

    def call(action, content=None, *more):
        if content is not None:
            (tmp_path / "l.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["ledger", action, str(tmp_path / "l.csv"), "--json", *more])
        result = json.loads(capsys.readouterr().out or '{"ok": null}')
        assert status == {True: 0, False: 1, None: 2}[result["ok"]]
        return result

    return call


@pytest.mark.parametrize("width", [14, 19, 22, 23])
def test_each_version_of_the_format_is_validated_signed_and_verified(ledger, tmp_path, monkeypatch, width):
    text = written(ROW, width=width)
    assert ledger("validate", text)["columns"] == width and "cannot be read" in ledger("verify")["problems"][0]
    ledger("sign")
    digest = hmac.new(b"a key", text.encode(), hashlib.sha256).hexdigest()
    assert (tmp_path / "l.csv.hmac").read_text() == f"d-research-skill/hmac-sha256/v1 {digest}\n"
    assert ledger("verify")["ok"] and not ledger("verify", text.replace("nine", "ten"))["ok"]
    monkeypatch.setenv("OTHER", "another key")
    assert ledger("verify", text, "--key-env", "OTHER")["ok"] is False
    assert ledger("sign", text, "--key-env", "NOT_SET")["ok"] is None


CLEAN = written(ROW)
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 tabs": written(ROW, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "semicolons": "sep=;\r\n" + written(ROW, delimiter=";", lineterminator="\r\n"),
    "cr": written(ROW, lineterminator="\r"),
    "all quoted": written(ROW, quoting=csv.QUOTE_ALL),
    "header case": CLEAN.replace("claim_id,claim,", "Claim ID, CLAIM ,"),
    "title and gaps": "My ledger,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
    "spaces": written([f" {cell} " for cell in ROW]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_ledger_as_people_save_it_gives_the_clean_ones_results(ledger, form):
    ledger("sign", CLEAN)
    scores = ledger("score")
    assert ledger("verify", SAVED[form])["ok"] and ledger("score") == scores


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (written(ROW, ROW), 'l.csv:3: claim_id "C1" is also on line 2'),
        (written(changed(claim="a\nb"), changed(claim_id="C2", source_url="")), "l.csv:4: source_url is empty"),
        (written(changed(source_type="blog")), 'source_type is "blog", and must be one of primary'),
        (written(changed(date_accessed="1/2/2026")), "a spreadsheet rewrites dates"),
        (written(changed(date_published="2026-02-30")), "no day of the calendar"),
        (written(ROW[:-2]), "this row has 12 cells and the header 14"),
        (written(ROW, width=15), "there are 15, and a ledger has"),
        (CLEAN.replace("sub_question", "topic"), 'column 3 is "topic"'),
        (
            written(changed(notes="OPEN"), changed(claim_id="C2", claim="x", evidence="")).replace(
                "OPEN", '"never closed'
            ),
            "l.csv:2: unexpected end",
        ),
        ("", "no header row"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_fault_is_named_with_its_line_and_the_file_is_not_signed(ledger, tmp_path, content, problem):
    assert problem in ledger("validate", content)["problems"][0]
    assert not ledger("sign")["ok"] and not ledger("score")["ok"] and not (tmp_path / "l.csv.hmac").exists()


def test_scores_follow_the_formats_rules(ledger):
    [row] = ledger("score", CLEAN)["scores"]
    assert [row[name] for name in (*SCORE_AXES, "total", "band")] == [5, 5, 3, 5, 4, 22, "high"]


def test_a_signature_is_read_as_an_editor_may_have_saved_it(tmp_path):
    (tmp_path / "l.csv").write_text(CLEAN, "utf-8")
    file = LedgerFile.read(tmp_path / "l.csv")
    file.signature_path.write_text(file.signature(b"a key").upper(), "utf-16")
    assert file.stated_signature() == file.signature(b"a key").split()


def test_evidence_that_quotes_a_meta_tag_does_not_change_how_the_ledger_is_read(tmp_path):
    (tmp_path / "l.csv").write_text(written(changed(evidence="<meta charset=latin1>")), "utf-8")
    [(_, row)] = LedgerFile.read(tmp_path / "l.csv").rows()
    assert row["claim"] == ROW[1]
