import json

from support.documents import markdown_of, read
from support.office import line, odf, part, pptx, relations, shape, slide

FIRST = "ppt/slides/_rels/slide1.xml.rels"


def graphic(content):
    return f"<p:graphicFrame><a:graphic><a:graphicData>{content}</a:graphicData></a:graphic></p:graphicFrame>"


def test_slides_are_pages_in_their_order_with_the_title_first_and_the_notes_last():
    last = f"<p:grpSp>{shape(line('Grouped'))}</p:grpSp>" + shape(line("Tides"), 'type="title"')
    notes = slide(shape(line("Say it slowly."), 'type="body"') + shape(line("3"), 'type="sldNum"'))
    more = {FIRST: relations(notesSlide="../notes.xml"), "ppt/notes.xml": notes}
    file = read(pptx(shape(line("Welcome")), "", last, more=more))
    assert file.text == "Welcome\n\nTides\n\nGrouped\n\nNotes:\n\nSay it slowly."
    assert (json.loads(file.page_starts), file.flags) == ([0, 9, 9], [])


def test_bullets_come_from_the_master_and_numbers_are_counted():
    step = '<a:pPr lvl="1"><a:buAutoNum type="alphaLcParenR" startAt="2"/></a:pPr>'
    power = '<a:p><a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r></a:p>'
    text = line("Open") + line("one", step) + line("", step) + line("two", step) + power + line("again", step)
    bullets = "<p:txStyles><p:bodyStyle><a:lvl1pPr><a:buChar/></a:lvl1pPr></p:bodyStyle></p:txStyles>"
    more = {
        FIRST: relations(slideLayout="../layout.xml"),
        "ppt/layout.xml": slide(shape("", 'idx="1"'), "p:sldLayout"),
        "ppt/_rels/layout.xml.rels": relations(slideMaster="master.xml"),
        "ppt/master.xml": slide("", "p:sldMaster", bullets),
    }
    assert read(pptx(shape(text, 'idx="1"'), more=more)).text == "- Open\n  b) one\n  c) two\n- 10^6\n  b) again"


def test_tables_and_the_values_of_charts():
    def cell(text, attributes=""):
        return f"<a:tc {attributes}><a:txBody>{line(text)}</a:txBody></a:tc>"

    def points(name, *values, form="General"):
        each = "".join(f'<c:pt idx="{n}"><c:v>{value}</c:v></c:pt>' for n, value in enumerate(values) if value)
        return f"<c:{name}><c:formatCode>{form}</c:formatCode>{each}</c:{name}>"

    rows = [cell("Fee", 'gridSpan="2"') + cell("", 'hMerge="1"') + cell("Due"), cell("") + cell("45") + cell("May")]
    table = graphic(f'<a:tbl><a:tblPr firstRow="1"/>{"".join(f"<a:tr>{row}</a:tr>" for row in rows)}</a:tbl>')
    series = points("tx", "Share") + points("cat", 46023, 46024, form="d/m") + points("val", None, 0.25, form="0%")
    more = {FIRST: relations(chart="../chart.xml"), "ppt/chart.xml": part(f"<c:ser>{series}</c:ser>")}
    body = pptx(table + graphic('<c:chart r:id="chart"/>'), more=more)
    assert read(body).text == "Fee\tFee\tDue\n\t45\tMay\n\n\tShare\n2026-01-01\n2026-01-02\t25%"
    assert [each["page"] for each in json.loads(read(body).tables)] == [1, 1]
    assert markdown_of(body).startswith("| Fee | Fee | Due |\n| --- | --- | --- |\n|  | 45 | May |")


def test_an_embedded_object_is_flagged_and_a_missing_slide_is_damage():
    assert read(pptx(shape(line("Sums")) + graphic("<p:oleObj/>"))).flags == ["text_uncertain"]
    block = read(pptx("", more={"ppt/_rels/presentation.xml.rels": relations(slide0="lost.xml")})).block
    assert (block.type, block.evidence) == ("malformed", "its part ppt/lost.xml is missing")


def test_an_opendocument_presentation():
    def frame(kind, text):
        return f'<drawing:frame presentation:class="{kind}"><drawing:text-box>{text}</drawing:text-box></drawing:frame>'

    style = '<text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>'
    item = '<text:list text:style-name="L"><text:list-item><text:p>Step</text:p></text:list-item></text:list>'
    notes = f"<presentation:notes>{frame('notes', '<text:p>Pause.</text:p>')}</presentation:notes>"
    page = f"<drawing:page>{frame('outline', item * 2)}{frame('title', '<text:p>Tides</text:p>')}{notes}</drawing:page>"
    body = odf("presentation", page, f'<text:list-style style:name="L">{style}</text:list-style>')
    assert markdown_of(body) == "## Tides\n\n1. Step\n2. Step\n\nNotes:\n\nPause."
