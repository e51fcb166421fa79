from support.documents import markdown_of, read
from support.office import odf, odf_part, ods_cell, ods_row

LEVELS = (
    '<text:{0} text:level="1" style:num-format="1" style:num-suffix="."/>'
    '<text:{0} text:level="2" style:num-format="a" style:num-suffix=")" text:display-levels="2"/>'
)


def style(name, properties, family="text"):
    return (
        f'<style:style style:name="{name}" style:family="{family}"><style:text-properties {properties}/></style:style>'
    )


def item(text, inner="", attributes=""):
    return f"<text:list-item {attributes}><text:p>{text}</text:p>{inner}</text:list-item>"


def test_lists_count_start_again_and_go_on():
    def listed(items, attributes=""):
        return f'<text:list text:style-name="L" {attributes}>{items}</text:list>'

    body = listed(item("a", listed(item("b") + item("c"))) + item("d"), 'xml:id="first"') + listed(item("e"))
    body += listed(item("f") + item("g", attributes='text:start-value="9"'), 'text:continue-list="first"')
    body += listed(item("h"), 'text:continue-numbering="true"')
    styles = f'<text:list-style style:name="L">{LEVELS.format("list-level-style-number")}</text:list-style>'
    assert read(odf("text", body, styles)).text == "1. a\n  1.a) b\n  1.b) c\n2. d\n1. e\n3. f\n9. g\n10. h"


def test_headings_have_the_outlines_numbers():
    outline = f"<text:outline-style>{LEVELS.format('outline-level-style')}</text:outline-style>"
    body = "".join(f'<text:h text:outline-level="{level}">Fees</text:h>' for level in (1, 2, 1))
    more = {"styles.xml": odf_part(f"<office:styles>{outline}</office:styles>")}
    assert markdown_of(odf("text", body, more=more)) == "# 1. Fees\n\n## 1.a) Fees\n\n# 2. Fees"


def test_exponents_notes_formulas_and_code_are_kept_but_not_comments():
    note = "<text:note><text:note-citation>4</text:note-citation><text:note-body><text:p>By hand.</text:p></text:note-body></text:note>"
    formula = '<drawing:frame><drawing:object xlink:href="./Object%201"/></drawing:frame>'
    comment = "<office:annotation><text:p>Check</text:p></office:annotation>"
    body = f'<text:p>10<text:span text:style-name="up">6</text:span>{note}{comment} is\n {formula}</text:p>'
    body += '<text:p text:style-name="code">if x:<text:line-break/><text:s text:c="4"/>y</text:p>'
    styles = style("up", 'style:text-position="super 58%"') + style("code", 'fo:font-family="Courier"', "paragraph")
    math = '<m:math xmlns:m="urn:m"><m:mfrac><m:mi>a</m:mi><m:mn>2</m:mn></m:mfrac></m:math>'
    file = read(odf("text", body, styles, {"Object 1/content.xml": math}))
    assert (file.text, file.flags) == ("10^6[4] is $\\frac{a}{2}$\n\nif x:\n    y\n\n[4] By hand.", [])
    assert read(odf("text", body, styles)).flags == ["text_uncertain"]


def test_a_cell_stays_in_its_column():
    covered = "<table:covered-table-cell/>"
    rows = ods_row(ods_cell("a", 'table:number-rows-spanned="2"') + ods_cell("b", 'table:number-columns-repeated="2"'))
    rows += ods_row(covered + ods_cell("") + ods_cell("c"))
    assert read(odf("text", f"<table:table>{rows}</table:table>")).text == "a\tb\tb\na\t\tc"


def test_properties_name_the_author_and_not_who_saved_it():
    about = "<meta:initial-creator>Tide Office</meta:initial-creator><dc:creator>Typing Pool</dc:creator>"
    meta = odf_part(
        f"<office:meta>{about}<dc:title>Fees</dc:title><dc:date>2026-02-03T04:05:06</dc:date></office:meta>"
    )
    file = read(odf("text", "<text:p>x</text:p>", more={"meta.xml": meta}))
    assert (file.title, file.authors, file.modified) == ("Fees", ["Tide Office"], "2026-02-03T04:05:06")
