"""The statements of an answer, and the forms in which a report keeps them."""

import zipfile
from dataclasses import fields, replace
from io import BytesIO

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from support.demo_site import HOSTILE
from support.study import ARCHES, OPENED

from dcrawl.errors import UsageError
from dcrawl.evidence.claims.standing import AssessedClaim
from dcrawl.evidence.reports.answers import Answer
from dcrawl.evidence.reports.checking import check_statements
from dcrawl.evidence.reports.document import Node, Piece
from dcrawl.evidence.reports.html import html_of
from dcrawl.evidence.reports.markdown import markdown_of
from dcrawl.evidence.reports.word import docx_of

_BLANK = AssessedClaim(**dict.fromkeys((field.name for field in fields(AssessedClaim)), ""))
_OPENED = replace(_BLANK, n=1, claim="The viaduct opened in 1887.", quote=f"{OPENED} It is long.", standing="counted")
_OPENED = replace(_OPENED, title="2.5 km")
CLAIMS = [
    _OPENED,
    replace(_OPENED, n=2, standing="withdrawn"),
    replace(_OPENED, n=3, contradicted_by=[4]),
    replace(_OPENED, n=4),
]
RICH = """\
### Dates

It opened in **June** *1887* [1], by `a_b` and c_d.

> The viaduct was opened [1].
>
> > It is long [1].

| Event | Year |
|---|---:|
| Opened \\| begun | 1887 [1] |

3. Dates
   - Opened [1]
     - In June [1]
   - Long [1]
4. Code [1]:

   ```python
   if a < b:
       print("[9]")
   ```
"""


def checked(text):
    return check_statements(Answer.parse(text), CLAIMS)


def rendered(markdown):
    return LexborHTMLParser(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize(
    ("text", "unsupported"),
    [
        ("It was sold. It fell! It opened in 1887 [1].", ["It was sold.", "It fell!"]),
        ("It opened. [1] It was sold", ["It was sold"]),
        ("Dr. Hale opened it, i.e. No. 5, at approx. 2.5 km from St. Mary, with pandas.DataFrame and `a. B` [1].", []),
        ("它被卖了。桥于1887年开通[1]。", ["它被卖了。"]),
        ("(" + "It was sold. " * 20 + "It opened [1].)", ["(It was sold.", *["It was sold."] * 19]),
        ("It was sold\nIt opened [1]", ["It was sold"]),
        ("The viaduct, which is a long one, was opened in the month of\nJune [1].", []),
        ("It was sold to a circus and taken down [1].", ["It was sold to a circus and taken down [1]."]),
        ("- It opened [1]\n- Sold\n  - Dates\n    - It fell", ["It fell"]),
        ("# 1. Dates\n## Why was it opened?\n### Sources used in this report\n\n**Part 2**\n\nIt opened [1].", []),
        ("# It was sold\n## Sale in 1902\n## Opening in 1887\nIt opened [1].", ["It was sold", "Sale in 1902"]),
        ("The dates are these:\n\n- It opened [1].", []),
        ("It was sold in 1902:\n\n- It opened [1].", ["It was sold in 1902:"]),
        ("|Event|Is sure|\n|-|-|\n|Dates||\n|Opened|yes [1]|\n|Sold|yes|", ["Sold | yes"]),
        ("|a|b|\n|-|-|\n|Opened|It was sold. It opened [1].|", ["It was sold."]),
        ("|It was sold to a circus|b|\n|-|-|\n|Opened|[1]|", ["It was sold to a circus | b"]),
        (f"It says so [1]:\n\n> “{OPENED} It is long.”\n\n> It was sold.", ["It was sold."]),
        ("> It was opened\n\n[1]", []),
        ("Open it so [1]:\n\n```\nopen(1887)\n```", []),
        ("```\nsell(1902)\n```\n\nIt opened [1].", ["sell(1902)"]),
        ("It opened [1].\n\n```\nIt was sold to a circus in 1902.\n```", ["It was sold to a circus in 1902."]),
        ("Cheese melts [1]. It opened in 1902 [1].", ["Cheese melts [1].", "It opened in 1902 [1]."]),
        ("It opened, says https://example.org/2024/05 [1].", []),
        ("It opened in 18.87 [1].", ["It opened in 18.87 [1]."]),
        ("It opened [1]; pirates burnt it.", ["It opened [1]; pirates burnt it."]),
        ("It opened [1] and pirates burnt it.", ["It opened [1] and pirates burnt it."]),
        ("It opened [1], according to the official record.", []),
        ("- **Dates.** It opened [1].\n- **It was sold.** It opened [1].", ["It was sold."]),
        ("It opened [2]. It opened [1, 2].", ["It opened [2]."]),
        ("It opened [3].", ["It opened [3]."]),
        ("It opened [3]. Others say that it opened later [4].", []),
    ],
)
def test_each_statement_needs_a_claim_that_stands(text, unsupported):
    assert [each.statement for each in checked(text).unsupported] == unsupported


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("It opened in June [1].", None),
        ("## Summary of the key findings\n\n|Event|Year|\n|-|-|\n|First crossing|1887 [1]|", None),
        ("It opened in 7 parts [1].", "nothing in [1] has 7"),
        ("It collapsed [1].", "nothing in [1] has collapsed"),
        ("The viaduct was sold to a circus [1].", "nothing in [1] has sold, circus"),
        ("The long viaduct opened in June 1887, and pirates burnt it [1].", "nothing in [1] has pirates, burnt"),
        ("|a|b|c|\n|-|-|-|\n|Viaduct|Opened in June 1887 [1]|Pirates burnt it|", "nothing in [1] has pirates, burnt"),
        ("It never opened [1].", 'it denies something by "never", and nothing in [1] does'),
        ("# Pirates burn viaduct\n\nIt opened [1].", "no cited claim has pirates, burn"),
        ("The moon is cheese:\n\n- It opened [1].", "no cited claim has moon, cheese"),
        ("**Mayor stole funds.** It opened [1].", "no cited claim has mayor, stole, funds"),
    ],
)
def test_a_statement_that_goes_beyond_its_claims_is_put_in_doubt_where_it_stands(text, cause):
    found = check_statements(answer := Answer.parse(text), CLAIMS)
    assert not found.unsupported and [each.cause for each in found.doubtful] == [cause] * bool(cause)
    assert markdown_of([answer.body]).count("[in doubt]") == bool(cause)


def test_a_translation_is_listed_as_not_compared_but_is_not_marked():
    found = check_statements(answer := Answer.parse("桥在夏天正式开通了[1]。"), CLAIMS)
    assert not found.unsupported and "another language" in found.doubtful[0].cause
    assert "doubt" not in markdown_of([answer.body])


def test_a_number_in_the_plans_constraints_needs_no_quote(study):
    study.plan(constraints=["line 15"])
    study.cover()
    assert study.claim_all(("The viaduct of line 15 opened in 1887.", "/opened", OPENED))[0].warnings == []
    assert study.report("|Event|Line 15.2|\n|-|-|\n|Opened|1887 [1]|", expect=3)["unsupported"]
    study.plan(constraints=["line 15.2"])
    made = study.report("|Event|Line 15.2|\n|-|-|\n|Opened|1887 [1]|")
    assert "The sources of q1 are all on 127.0.0.1, and may not be independent." in made["uncertainty"]


def test_no_file_of_a_report_has_the_address_that_someone_signed_with(study):
    study.cover(by="writer@example.org")
    study.review(1, "partly", "Second <reader@example.org>")
    study.report("It opened in 1887 [1].")
    for name in ("report.md", "report.html", "sources.json"):
        assert "reader" in study.written(name) and "@example.org" not in study.written(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("|a|\n|-|\n|b [1]|lost|", "line 3 of the answer has more cells"),
        ("> " * 200 + "a", "too deeply"),
        ("[1-999]" * 99, "citations"),
    ],
)
def test_an_answer_of_which_a_part_would_be_lost_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        Answer.parse(text)


def test_tables_quotations_and_nested_lists_survive_in_every_form():
    answer = Answer.parse(RICH)
    assert not check_statements(answer, CLAIMS).unsupported
    assert markdown_of([answer.body]) == RICH
    html = LexborHTMLParser(html_of("", [answer.body]))
    wanted = ("blockquote blockquote a", "td.right a", "ol[start='3'] ul ul a", "ol pre code")
    assert [html.css_first(each).text()[:6] for each in wanted] == ["[1]", "[1]", "[1]", "if a <"]
    word = docx.Document(BytesIO(docx_of("", [answer.body])))
    assert [cell.text for cell in word.tables[0].rows[1].cells] == ["Opened | begun", "1887 [1]"]
    indents = {each.text: each.paragraph_format.left_indent for each in word.paragraphs}
    assert indents["Opened [1]"] == indents["Long [1]"] < indents["In June [1]"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*"\\`*_[]()<>!#|~&;:-+=. a1", "http://x", "&lt;", "[1]", "]:", "<b>"]), min_size=1, max_size=12
    )
)
def test_any_text_is_the_same_text_in_markdown(parts):
    text = "".join(parts).strip() or "a"
    cell = Node("row", children=[Node("cell", [Piece(text)])])
    for block, tag in (
        (Node("paragraph", [Piece(text)]), "p"),
        (Node("heading", [Piece(text)]), "h1"),
        (Node("table", children=[cell]), "th"),
    ):
        node = rendered(markdown_of([block])).css_first(tag)
        assert node.text() == text and not list(node.iter())


def test_hostile_text_stays_text_in_docx():
    text = f"{HOSTILE} </w:t><w:fldSimple/>"
    content = docx_of(text, [Node("paragraph", [Piece(text + "\x01")])])
    assert docx.Document(BytesIO(content)).paragraphs[0].text == text + "\ufffd"
    assert b"External" not in zipfile.ZipFile(BytesIO(content)).read("word/_rels/document.xml.rels")


def test_inventions_are_named_and_marked_and_a_withdrawn_claim_is_not_printed(study):
    study.cover()
    study.claim_all(("The viaduct has no arches.", "/arches", ARCHES))
    study.json("withdraw", 3, "--reason", "misread")
    assert study.json("report")["reason"] == "there is no written answer"
    made = study.report("It opened in 1887 [1]. It was sold. It is bare [3].", "--docx", expect=3)
    assert [each["cause"] for each in made["unsupported"]] == ["it has no citation", "[3] was withdrawn"]
    written = study.written()
    assert "It was sold. **[unsupported]**" in written and "no arches" not in written and "\\[" not in written
    assert all(f"\n## {name}\n" in written for name in ("Conflicts", "Gaps", "Uncertainty"))
    assert any(OPENED in each.text for each in docx.Document(made["docx"]).paragraphs)


def test_a_report_without_an_answer_checks_the_last_one_again(study):
    study.cover()
    study.report("It opened in 1887 [1].")
    assert study.json("report")["answer"] == "It opened in 1887 [1]."
    study.json("withdraw", 1, "--reason", "misread")
    assert study.json("report", expect=3)["unsupported"][0]["cause"] == "[1] was withdrawn"
    sources = study.home / "sources.json"
    sources.write_text(sources.read_text().replace('"Q-', '"Q-0'))
    assert "another collection" in study.call("report", study.out, expect=2).err


def test_the_answer_in_a_report_of_the_first_release_is_kept_too(study):
    study.cover()
    study.home.mkdir()
    (study.home / "report.md").write_text(
        "# x\n\nOutcome: **complete**, every citation.\n\n## Answer\n\nIt opened in 1887 \\[1\\].\n\n## Evidence\n"
    )
    assert study.json("report")["answer"].strip() == "It opened in 1887 [1]."
