import pytest
from support.documents import read
from support.office import drawn_pdf, stream


def at(x, y, text, font="F", size=12):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET "


def test_raised_and_lowered_text():
    def script(text, rise):
        return f"/F 8 Tf {rise} Ts ({text}) Tj /F 12 Tf 0 Ts"

    line = f"(10) Tj {script('-6', 5)} ( of H) Tj {script(2, -2)} (O on the 3) Tj {script('rd', 5)} ( day) Tj"
    file = read(drawn_pdf(f"BT /F 12 Tf 72 700 Td {line} ET {at(72, 686, '2 lines', size=8)}"))
    assert (file.text, file.flags) == ("10^-6 of H₂O on the 3rd day\n2 lines", [])


def test_a_formula_with_large_operators_is_flagged():
    assert read(drawn_pdf(at(72, 700, "a =") + at(95, 710, "X", "X") + at(110, 700, "b"))).flags == ["text_uncertain"]


def test_code_keeps_its_spaces():
    code = at(72, 680, "if x:", "C") + at(72 + 4 * 7.2, 666, "y  = 0", "C")
    assert read(drawn_pdf(at(72, 700, "Type this:") + code)).text == "Type this:\nif x:\n    y  = 0"


@pytest.mark.parametrize(
    ("from_the_left", "text"),
    [
        (["م", "لا", "س"], "سلام"),
        (["م", "\ufefc", "س"], "سلام"),
        (["لم", " ", "لا", "إ"], "إلا لم"),
        (list(".طقف %15 و 1,250.75 غلب"), "بلغ 1,250.75 و 15% فقط."),
        (list("١٩٨٧/٠٣/١٢ يف"), "في ١٩٨٧/٠٣/١٢"),
        (list("לכ (Word 2019) םע .1"), "1. עם (Word 2019) כל"),
        (list(".2020-2021 תנשב"), "בשנת 2020-2021."),
        (list("Say םלוע םולש to all"), "Say שלום עולם to all"),
    ],
    ids=range(8),
)
def test_right_to_left_text_is_in_the_order_in_which_it_is_read(from_the_left, text):
    glyphs = sorted(set(from_the_left) - {" "})
    shown = "".join(" " if glyph == " " else chr(65 + glyphs.index(glyph)) for glyph in from_the_left)
    assert read(drawn_pdf(at(72, 700, shown, "G"), glyphs)).text == text


def field(name, keys, left, bottom, width=80):
    return f"/Subtype/Widget/T({name}){keys}/Rect[{left} {bottom} {left + width} {bottom + 14}]"


def tick(name, state, left):
    return field(name, f"/FT/Btn/V/{state}/AS/{state}/AP<</N<</Yes 4 0 R>>>>", left, 657, 10)


@pytest.mark.parametrize("has_form", [True, False])
def test_a_forms_values_stand_by_their_labels(has_form):
    labels = at(72, 700, "Vessel:") + at(72, 680, "Fees") + at(86, 660, "Sail") + at(186, 660, "Motor")
    fields = [
        field("port", "/FT/Tx/V(Quay Two)", 72, 600),
        field("vessel", "/FT/Tx/V<FEFF004D00F600770065>", 200, 697),
        field("may", "/FT/Tx", 200, 677),
        field("june", "/FT/Tx/V(45)", 300, 677),
        field("unseen", "/FT/Tx/V(x)/F 2", 400, 677),
        tick("sail", "Off", 72),
        tick("motor", "Yes", 172),
        "/Subtype/FreeText/Contents(Typed on)/Rect[72 500 200 520]",
    ]
    assert read(drawn_pdf(labels, fields=fields, has_form=has_form)).text.splitlines() == [
        "Vessel: Möwe",
        "Fees\t\t45",
        "☐ Sail ☒ Motor",
        "port: Quay Two",
        "Typed on",
    ]


def test_a_choice_is_shown_by_its_label_and_a_password_not_at_all():
    choice = field("c", "/TU(Harbour)/FT/Ch/Ff 131072/Opt[[(n)(North)][(s)(South)]]/V(s)", 72, 700)
    fields = [choice, field("pin", "/FT/Tx/Ff 8192/V(1234)", 72, 600)]
    assert read(drawn_pdf("", fields=fields)).text == "Harbour: South"


def test_authors_and_the_doi_come_from_its_xmp():
    names = "<dc:creator><rdf:Seq><rdf:li>Tide Office</rdf:li><rdf:li>Harbour Society</rdf:li></rdf:Seq></dc:creator>"
    spaces = 'xmlns:rdf="urn:rdf" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:prism="urn:prism"'
    packet = stream(f'<rdf:RDF {spaces}><rdf:Description prism:doi="10.1234/a">{names}</rdf:Description></rdf:RDF>')
    file = read(drawn_pdf(at(72, 700, "Fees"), more=packet, root="/Metadata 6 0 R"))
    assert (file.authors, file.doi) == (["Tide Office", "Harbour Society"], "10.1234/a")
