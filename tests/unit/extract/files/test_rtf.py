import pytest
from support.documents import markdown_of, read
from support.office import rtf


@pytest.mark.parametrize("declared", ["text/rtf", "text/plain", "application/msword", ""])
def test_it_is_known_by_its_content(declared):
    file = read(rtf(r"{\info{\title F\'e9es}{\author Tide Office}{\revtim\yr2026\mo2\dy3}}Hello"), declared)
    assert (file.media_type, file.text, file.title) == ("application/rtf", "Hello", "Fées")
    assert (file.authors, file.modified) == (["Tide Office"], "2026-02-03")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"K\'f6ln {\f1 \'c4\'e0} 5 {\f2 m}g \{a\}", "Köln Да 5 μg {a}"),
        (r"\u26085?{\uc2\u26412\'96\'7b} \u-10179?\u-8704?", "日本 😀"),
        (r"10{\super 6} H\sub 2\nosupersub O {\strike free}{\v hidden}{\deleted gone}", "10^6 H₂O ~~free~~"),
        (r"a{\*\unknown b}{\pict\bin3 }}}}c", "ac"),
        (r"{\f3 if x:\par     y\par}", "if x:\n    y"),
        (r"{\listtext 4.\tab}\ls1 Open\par{\listtext\f2 \'b7\tab}\ilvl1 slowly", "4. Open\n  - slowly"),
        (r"10{\super\chftn{\footnote\pard\plain\chftn  By hand.}} cells", "10[1] cells\n\n[1] By hand."),
        (r"So {\mmath{\*\moMath{\mf{\mnum{\mr a}}{\mden{\mr 2}}}}{\mmathPict x}}", r"So $\frac{a}{2}$"),
        (r"a{\shp{\*\shpinst{\sp{\sn x}}{\shptxt Boxed}}{\shprslt Boxed}}{\header Draft}", "a\n\nBoxed\n\nDraft"),
    ],
    ids=range(9),
)
def test_text(source, text):
    file = read(rtf(source))
    assert (file.text, file.flags) == (text, [])


def test_a_cell_stays_in_its_column():
    wide = r"\trowd\clvmgf\cellx1000\cellx3000\pard\intbl a\cell b\cell\row"
    stated_last = r"\pard\intbl\cell\cell d|e\cell\trowd\clvmrg\cellx1000\cellx2000\cellx3000\row"
    assert read(rtf(rf"{wide}{stated_last}\pard After")).text == "a\tb\tb\na\t\td|e\n\nAfter"


def test_headings_and_links():
    link = r'{\field{\*\fldinst HYPERLINK "http://localhost/a"}{\fldrslt the \b new\b0  rates}}'
    body = rtf(rf"{{\stylesheet{{\s2 heading 2;}}}}\s2 Fees\par\pard See {link}.")
    assert markdown_of(body) == "## Fees\n\nSee [the **new** rates](http://localhost/a)."


@pytest.mark.parametrize("source", [r"\ls1 No number", r"a{\object{\*\objdata 00}}", r"a} \par more{", r"a\'81"])
def test_what_cannot_be_read_is_flagged(source):
    assert read(rtf(source)).flags == ["text_uncertain"]
