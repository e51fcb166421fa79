import json

import pytest
from support.documents import markdown_of, read
from support.office import docx, para, part, relations, run

RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'


def level(depth, pattern, form="decimal", more=""):
    rules = f'<w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{pattern}"/>{more}'
    return f'<w:lvl w:ilvl="{depth}">{rules}</w:lvl>'


def numbering(*levels):
    """Lists 1 and 2 have one definition, and the second starts at 7."""
    use = '<w:num w:numId="{}"><w:abstractNumId w:val="0"/>{}</w:num>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    definition = f'<w:abstractNum w:abstractNumId="0">{"".join(levels)}</w:abstractNum>'
    return definition + use.format(1, "") + use.format(2, restart)


def listed(depth, list_id=1):
    return f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'


def markers(levels, *items):
    file = read(docx("".join(para("x", listed(*item)) for item in items), numbering=numbering(*levels)))
    return [line.removesuffix("x").strip() for line in file.text.splitlines() if line], file.flags


def test_clauses_are_counted_on_each_level_and_start_again_under_the_next():
    levels = [level(0, "%1."), level(1, "%1.%2"), level(2, "(%3)", "lowerLetter")]
    items = [(0,), (1,), (2,), (2,), (1,), (2,), (0,), (1,), (0, 2), (0, 2), (0,), (2,), (1,), (0, 0)]
    assert markers(levels, *items) == ([*"1. 1.1 (a) (b) 1.2 (a) 2. 2.1 7. 8. 9. (a) 9.2".split(), ""], [])


def test_a_level_may_count_on_and_may_show_all_its_numbers_in_digits():
    levels = [
        level(0, "Part %1", "upperRoman"),
        level(1, "%1.%2", "decimalZero", '<w:isLgl/><w:lvlRestart w:val="0"/>'),
    ]
    assert markers(levels, (0,), (1,), (0,), (1,))[0] == ["Part I", "1.01", "Part II", "2.02"]


@pytest.mark.parametrize(
    ("form", "last"),
    [("lowerLetter", "bb"), ("ordinal", "28th"), ("chineseCounting", "二十八"), ("russianLower", "ю"), ("bullet", "-")],
)
def test_formats_of_numbers(form, last):
    shown, flags = markers([level(0, "%1", form)], *[(0,)] * 28)
    assert (shown[-1], flags) == (last, [])


def test_a_number_that_cannot_be_worked_out_is_flagged():
    assert markers([level(0, "%1.", "thaiLetters")], (0,)) == (["1."], ["text_uncertain"])
    assert read(docx(para("x", listed(0)))).flags == ["text_uncertain"]


def test_styles_give_headings_their_levels_and_numbers_in_any_language():
    styles = (
        '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr>'
        '</w:pPr></w:style><w:style w:styleId="Own"><w:basedOn w:val="berschrift2"/></w:style>'
    )
    levels = numbering(level(0, "%1"), level(1, "%1.%2", more='<w:pStyle w:val="berschrift2"/>'))
    body = para("Fees", '<w:pStyle w:val="berschrift2"/>') + para("Dues", '<w:pStyle w:val="Own"/>')
    assert markdown_of(docx(body, styles=styles, numbering=levels)) == "## 1.1 Fees\n\n## 1.2 Dues"


def test_runs_keep_what_their_fonts_mean():
    runs = [run("10"), run("−", RAISED), run("6", RAISED), run(" H"), run("2", LOWERED), run("O, 5 ")]
    runs += [run("m", '<w:rFonts w:ascii="Symbol"/>'), run("g "), run("free", "<w:strike/>"), run("!", "<w:vanish/>")]
    runs += [run(" paid", '<w:strike w:val="0"/>'), '<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>']
    file = read(docx(para("".join(runs))))
    assert (file.text, file.flags) == ("10^−6 H₂O, 5 μg ~~free~~ paid≥", [])


def test_code_and_tabs_keep_their_places():
    code = "".join(para(run(text, '<w:rFonts w:ascii="Consolas"/>')) for text in ("if x:", "", "    y  = 0"))
    columns = para(f"{run('a')}<w:r><w:tab/><w:tab/></w:r>{run('c')}")
    assert read(docx(code + columns)).text == "if x:\n\n    y  = 0\n\na\t\tc"


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def test_formulas_are_tex():
    square = f"<m:sSup><m:e>{math('b')}</m:e><m:sup>{math('2')}</m:sup></m:sSup>"
    fraction = f"<m:f><m:num><m:rad><m:deg/><m:e>{square}</m:e></m:rad></m:num><m:den>{math('2a')}</m:den></m:f>"
    total = f'<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr><m:sub>{math("i")}</m:sub><m:e>{math("x")}</m:e></m:nary>'
    shown = f"<m:oMathPara><m:oMath><m:d><m:e>{total}</m:e></m:d></m:oMath></m:oMathPara>"
    file = read(docx(para(f"{run('So ')}<m:oMath>{fraction}</m:oMath>{shown}{run('holds.')}")))
    assert file.text.split("\n\n") == [r"So $\frac{\sqrt{b^{2}}}{2a}$", r"$$\left(\sum_{i}{x}\right)$$", "holds."]
    assert file.flags == []


@pytest.mark.parametrize(
    "content",
    [
        f"<m:oMath><m:new>{math('x')}</m:new></m:oMath>",
        "<w:r><w:object><w:OLEObject/></w:object></w:r>",
        '<w:r><w:sym w:font="Webdings" w:char="F021"/></w:r>',
        '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>LISTNUM</w:instrText><w:fldChar w:fldCharType="end"/></w:r>',
        '<w:r><w:footnoteReference w:id="9"/></w:r>',
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_flagged(content):
    assert read(docx(para(run("Text") + content))).flags == ["text_uncertain"]


def test_notes_are_numbered_as_they_are_referred_to():
    def note(kind, key, text):
        return f'<w:{kind} w:id="{key}">{para(f"<w:r><w:{kind}Ref/></w:r>{run(text)}")}</w:{kind}>'

    marks = [("footnote", 8), ("endnote", 2), ("footnote", 3)]
    body = "".join(f'{run("10")}<w:r><w:rPr>{RAISED}</w:rPr><w:{k}Reference w:id="{n}"/></w:r>' for k, n in marks)
    notes = note("footnote", 3, "Later") + note("footnote", 8, "Earlier") + note("footnote", 4, "Deleted")
    file = read(docx(para(body), footnotes=notes, endnotes=note("endnote", 2, "Last")))
    assert file.text.split("\n\n") == ["10[1]10[i]10[2]", "[1] Earlier", "[2] Later", "[i] Last"]


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{text if text.startswith('<') else para(text)}</w:tc>"


def table(*rows):
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


def test_a_cell_stays_in_its_column():
    first = cell("a", '<w:vMerge w:val="restart"/>') + cell("b", '<w:gridSpan w:val="2"/>')
    late = f'<w:trPr><w:gridBefore w:val="2"/></w:trPr><w:sdt>{cell("e")}</w:sdt>'
    file = read(docx(table(first, cell("", "<w:vMerge/>") + cell("") + cell("d"), late)))
    assert file.text == "a\tb\tb\na\t\td\n\t\te"
    assert json.loads(file.tables)[0]["rows"] == [["a", "b", "b"], ["a", "", "d"], ["", "", "e"]]


def test_a_table_in_a_cell_follows_with_its_own_columns():
    inner = table(cell("") + cell("x"), cell("y") + cell("z"))
    assert read(docx(table(cell("a") + cell(inner)))).text == "a\t| x ; y | z\n\n\tx\ny\tz"


def test_fields_links_text_boxes_and_headers_are_read_but_not_deleted_text():
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    field = f'{mark("begin")}<w:r><w:instrText>HYPERLINK "http://localhost/a"</w:instrText></w:r>{mark("separate")}'
    box = f"<w:drawing><w:txbxContent>{para('Boxed')}</w:txbxContent></w:drawing>"
    twice = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    links = f'{field}{run("one")}{mark("end")}{run(" ")}<w:hyperlink r:id="hyperlink1">{run("two")}</w:hyperlink>'
    body = para(f"<w:del>{run('Gone')}</w:del>{links}<w:r>{twice}</w:r>")
    body += '<w:sectPr><w:headerReference r:id="header1"/></w:sectPr>'
    more = {"word/_rels/document.xml.rels": relations(hyperlink1="http://localhost/b", header1="header1.xml")}
    assert markdown_of(docx(body, more, header1=para("Draft") + para("1"))).split("\n\n") == [
        "[one](http://localhost/a) [two](http://localhost/b)",
        "Boxed",
        "Draft",
    ]


def test_properties():
    stated = {"creator": "Tide Office; Harbour Society", "modified": "2026-02-03T04:05:06Z", "description": "Dues"}
    core = "".join(f"<dc:{name}>{text}</dc:{name}>" for name, text in stated.items())
    file = read(docx(para("x"), {"docProps/core.xml": part(f"{core}<dc:identifier>doi:10.1234/a</dc:identifier>")}))
    assert (file.authors, file.doi) == (["Tide Office", "Harbour Society"], "10.1234/a")
    assert (file.modified, file.description) == ("2026-02-03T04:05:06Z", "Dues")
