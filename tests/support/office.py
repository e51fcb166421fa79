"""Small office files and PDFs, written out by hand."""

import io

import xlwt

from support.documents import zipped

_OOXML = "http://schemas.openxmlformats.org"
_PREFIXES = " ".join(f'xmlns:{prefix}="{_OOXML}/{prefix}"' for prefix in ("w", "m", "r", "a", "p", "c", "mc", "dc"))
_ODF = "office text table style fo drawing presentation xlink meta dc".split()
_ODF_PREFIXES = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in _ODF)


def part(content, root="w:x"):
    return f"<{root} {_PREFIXES}>{content}</{root}>"


def relations(**targets):
    """Each id is also the relation's type, less its digits."""
    return part(
        "".join(
            f'<Relationship Id="{key}" Type="x/{key.rstrip("0123456789")}" Target="{target}"'
            + (' TargetMode="External"/>' if "://" in target else "/>")
            for key, target in targets.items()
        )
    )


def docx(body, more=(), **parts):
    named = {f"word/{name}.xml": part(content) for name, content in parts.items()}
    return zipped({"word/document.xml": part(f"<w:body>{body}</w:body>"), **named, **dict(more)})


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def para(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def shape(paragraphs, placeholder=None):
    filled = "" if placeholder is None else f"<p:ph {placeholder}/>"
    return f"<p:sp><p:nvSpPr><p:nvPr>{filled}</p:nvPr></p:nvSpPr><p:txBody>{paragraphs}</p:txBody></p:sp>"


def line(text, properties=""):
    return f"<a:p>{properties}<a:r><a:t>{text}</a:t></a:r></a:p>"


def slide(shapes, root="p:sld", after=""):
    return part(f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>{after}", root)


def pptx(*slides, more=()):
    """The parts are numbered backwards, as after slides were moved."""
    names = {f"slide{number}": f"slides/slide{len(slides) - number}.xml" for number in range(len(slides))}
    listed = "".join(f'<p:sldId id="1" r:id="{key}"/>' for key in names)
    members = {f"ppt/{name}": slide(shapes) for name, shapes in zip(names.values(), slides, strict=True)}
    members["ppt/presentation.xml"] = part(f"<p:sldIdLst>{listed}</p:sldIdLst>")
    return zipped({**members, "ppt/_rels/presentation.xml.rels": relations(**names), **dict(more)})


def odf_part(content):
    return f"<office:document {_ODF_PREFIXES}>{content}</office:document>"


def odf(kind, body, styles="", more=()):
    content = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    content += f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return zipped({"mimetype": media_type, "content.xml": odf_part(content), **dict(more)})


def ods_cell(text, attributes=""):
    return f"<table:table-cell {attributes}>{text and f'<text:p>{text}</text:p>'}</table:table-cell>"


def ods_row(cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'


def ods(*rows):
    return odf("spreadsheet", f'<table:table table:name="Fees">{"".join(rows)}</table:table>')


def xls(rows, change=lambda sheet: None):
    """A cell is a value, or a value and its number format."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("Fees")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            value, form = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.write(number, column, value, xlwt.easyxf(num_format_str=form))
    change(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def rtf(body):
    fonts = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset2 Symbol;}{\f3 Courier New;}}"
    return rf"{{\rtf1\ansi\ansicpg1252\deff0{fonts}{body}}}".encode("latin-1")


def stream(content):
    return f"<</Length {len(content)}>>stream\n{content}\nendstream"


def drawn_pdf(content, glyphs=(), fields=(), has_form=True, more="", root=""):
    """Font F is Helvetica, and C is Courier. In font G, the letters from `A` stand for the glyphs."""
    pairs = "".join(f"<{65 + n:02X}> <{glyph.encode('utf-16-be').hex()}>\n" for n, glyph in enumerate(glyphs))
    letters = f"1 begincodespacerange <00> <FF> endcodespacerange {len(glyphs)} beginbfchar\n{pairs}endbfchar"
    widgets = " ".join(f"{7 + number} 0 R" for number in range(len(fields)))
    fonts = {"F": "Helvetica", "C": "Courier", "G": "Helvetica/ToUnicode 5 0 R", "X": "CMEX10"}
    named = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in fonts.items())
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{root}{f'/AcroForm<</Fields[{widgets}]>>' if fields and has_form else ''}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<<{named}>>>>/Contents 4 0 R"
        f"/Annots[{widgets}]>>",
        stream(content),
        stream(f"begincmap {letters} endcmap"),
        more or "<<>>",
        *(f"<</Type/Annot/P 3 0 R{field}>>" for field in fields),
    ]
    body, offsets = "%PDF-1.7\n", ""
    for number, each in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n0000000000 65535 f \n{offsets}{end}".encode("latin-1")
