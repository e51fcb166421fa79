"""Changing some values of a job file, and nothing else in it."""

import codecs
import json

import pytest

from dcrawl.job.editing import CannotEdit, edit_job_file
from dcrawl.job.loading import load_job

JOB = """\
# Prices – daily 🙂
name: shop
sources:
  - name: lamps   # the only one
    kind: site
    urls: [http://127.0.0.1/]

    rows: .product  # a card
    fields:
      title: 'h2'
      price: {css: ".price", type: float}   # in pounds
      stock:
        css: .stock
        # a whole number
        type: int
"""
SOURCE = ("sources", 0)
EDITS = {
    (*SOURCE, "rows"): ".card",
    (*SOURCE, "fields", "title"): "h3",
    (*SOURCE, "fields", "price", "css"): ".amount",
    (*SOURCE, "fields", "stock", "css"): ".left",
}
EDITED = JOB.replace(".product", ".card").replace("h2", "h3").replace(".price", ".amount").replace(".stock", ".left")
FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "no last line end": lambda text: text.rstrip().encode(),
    "no-break spaces": lambda text: text.replace("\n    ", "\n\xa0\xa0\xa0\xa0").encode(),
    "fenced": lambda text: f"```yaml\n{text}```\n".encode(),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    return tmp_path / "job.yaml"


@pytest.mark.parametrize("saved", FORMS.values(), ids=FORMS)
def test_only_the_values_change(path, saved):
    path.write_bytes(saved(JOB))
    edit_job_file(path, EDITS)
    assert path.read_bytes() == saved(EDITED) and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_stays_json(path, indent):
    def job(rows, price):
        source = {"name": "a", "kind": "site", "urls": ["http://127.0.0.1/🙂"], "rows": rows, "fields": {"p": price}}
        return {"name": "shop", "sources": [source]}

    path.write_text(json.dumps(job(".product", {"css": ".price"}), indent=indent))
    edit_job_file(path, {(*SOURCE, "rows"): '[data-x="y"]'})
    assert path.read_text() == json.dumps(job('[data-x="y"]', {"css": ".price"}), indent=indent)
    edit_job_file(path, {(*SOURCE, "fields", "p", "path"): "a.b"})
    assert json.loads(path.read_text()) == job('[data-x="y"]', {"css": ".price", "path": "a.b"})


@pytest.mark.parametrize(
    "css", ["#id", "[a='b']", "* > a", "a, b", 'dt:contains("Bid: ") + dd', "a #b", "no", '[a="${HOME}"]', "a::attr(b)"]
)
def test_any_selector_reads_back_as_it_was_meant(path, css):
    edit_job_file(path, dict.fromkeys(EDITS, css))
    [source] = load_job(path).sources
    assert {source.rows, *(field.css for field in source.fields.values())} == {css}


def test_a_key_is_added_in_the_style_of_its_map(path):
    edit_job_file(path, {(*SOURCE, "fields", name, "path"): "a.b" for name in ("price", "stock")})
    added = JOB.replace("float}", "float, path: a.b}").replace("type: int", "path: a.b\n        type: int")
    assert path.read_text() == added


def test_a_shared_value_changes_only_for_those_that_need_it(path):
    second = "  - {name: stools, kind: site, urls: [http://127.0.0.1/s], rows: *rows, fields: {title: h2}}\n"
    shared = JOB.replace("rows: .product", "rows: &rows .product") + second
    path.write_text(shared)
    with pytest.raises(CannotEdit, match=r"job.yaml:8: an anchor"):
        edit_job_file(path, {(*SOURCE, "rows"): ".card"})
    edit_job_file(path, {("sources", number, "rows"): ".card" for number in (0, 1)})
    assert path.read_text() == shared.replace(".product", ".card")
    edit_job_file(path, {("sources", 1, "rows"): ".tile"})
    assert [source.rows for source in load_job(path).sources] == [".card", ".tile"]


def test_a_file_that_would_not_load_or_has_changed_is_left_alone(path):
    with pytest.raises(CannotEdit, match="would not load"):
        edit_job_file(path, {(*SOURCE, "rows"): "a >>> ["})
    with pytest.raises(CannotEdit, match="changed meanwhile"):
        edit_job_file(path, EDITS, expected=EDITED)
    assert path.read_text() == JOB and list(path.parent.iterdir()) == [path]


def test_a_link_and_the_files_mode_stay(path):
    path.chmod(0o640)
    (link := path.with_name("link.yaml")).symlink_to(path)
    edit_job_file(link, EDITS)
    assert link.is_symlink() and path.read_text() == EDITED and path.stat().st_mode & 0o777 == 0o640
