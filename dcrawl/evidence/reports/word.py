"""A report as a DOCX file. It has no fields, macros or pictures, so opening it asks for nothing."""

import re
from datetime import UTC, datetime
from io import BytesIO
from itertools import count
from typing import Any

from docx import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor

from dcrawl.evidence.reports.document import Node, Piece, claim_anchor

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ALIGNED = {"center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}
_WIDEST = 40  # characters, past which a cell's text makes its column no wider
_STEP = 20  # points of indentation for each list or quotation


def docx_of(title: str, blocks: list[Node]) -> bytes:
    writer = _WordFile(title)
    for block in blocks:
        writer.add(block, 0, None)
    writer.document.save(file := BytesIO())
    return file.getvalue()


def _element(tag: str, **attributes: object) -> Any:
    return OxmlElement(tag, {qn(f"w:{name}"): str(value) for name, value in attributes.items()})


class _WordFile:
    def __init__(self, title: str) -> None:
        self.document: Any = Document()
        about, styles = self.document.core_properties, self.document.styles
        about.title, about.author, about.comments = _NOT_XML.sub("", title)[:255], "dcrawl", ""
        about.created = about.modified = datetime.now(UTC)
        styles["Normal"].paragraph_format.space_after = Pt(6)
        note = styles.add_style("Note", WD_STYLE_TYPE.PARAGRAPH)
        note.base_style, note.font.size, note.font.color.rgb = styles["Normal"], Pt(9), RGBColor(0x59, 0x62, 0x6F)
        self._ids = count(1000)  # past those of the template's own lists
        self._anchor: str | None = None  # These two wait for the next paragraph.
        self._numbering: int | None = None

    def add(self, block: Node, depth: int, style: str | None) -> None:
        self._anchor = block.anchor or self._anchor
        if block.kind == "table":
            self._table(block)
        elif block.kind == "list":
            numbering = self._new_numbering(block.number)
            for item in block.children:
                self._numbering = numbering
                for child in item.children or [Node("paragraph")]:
                    self.add(child, depth + 1, style)
        elif block.kind in ("quote", "group"):
            is_quotation = block.kind == "quote" and not block.role
            for child in block.children:
                self.add(child, depth + is_quotation, "Quote" if is_quotation else style)
        else:
            is_note = block.kind == "paragraph" and "soft" in block.role
            own = f"Heading {block.number}" if block.kind == "heading" else "Note" if is_note else style
            self._fill(self._paragraph(own, depth), [Piece("⁂")] if block.kind == "rule" else block.pieces)

    def _paragraph(self, style: str | None, depth: int) -> Any:
        paragraph = self.document.add_paragraph(style=style)
        paragraph.paragraph_format.left_indent = Pt(_STEP * depth) if depth else None
        if self._numbering:
            paragraph.paragraph_format.first_line_indent = Pt(-_STEP)
            numbered = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbered.get_or_add_ilvl().val, numbered.get_or_add_numId().val = 0, self._numbering
        if self._anchor:
            number = next(self._ids)
            paragraph._p.append(_element("w:bookmarkStart", id=number, name=self._anchor.replace("-", "_")))
            paragraph._p.append(_element("w:bookmarkEnd", id=number))
        self._anchor = self._numbering = None
        return paragraph

    def _new_numbering(self, start: int | None) -> int:
        """Each list has its own, or Word would count on from the list before."""
        definitions, number = self.document.part.numbering_part.element, next(self._ids)
        level, definition = _element("w:lvl", ilvl=0), _element("w:abstractNum", abstractNumId=number)
        kind, marker = ("bullet", "•") if start is None else ("decimal", "%1.")
        level.extend(
            [_element("w:start", val=start or 0), _element("w:numFmt", val=kind), _element("w:lvlText", val=marker)]
        )
        definition.append(level)
        definitions.insert(0, definition)
        return int(definitions.add_num(number).numId)

    def _table(self, block: Node) -> None:
        table = self.document.add_table(0, len(block.children[0].children), "Table Grid")
        columns = zip(*(row.children for row in block.children), strict=True)
        shares = [min(max(len(cell.text) for cell in column), _WIDEST) + 4 for column in columns]
        whole = sum(column.width for column in table.columns)
        for column, share in zip(table.columns, shares, strict=True):
            column.width = whole * share // sum(shares)
        for row in block.children:
            is_head, added = row is block.children[0], table.add_row()
            if is_head:
                added._tr.get_or_add_trPr().append(_element("w:tblHeader"))
            for cell, place in zip(row.children, added.cells, strict=True):
                place.paragraphs[0].alignment = _ALIGNED.get(cell.role)
                self._fill(place.paragraphs[0], cell.pieces, is_bold=is_head)
        self.document.add_paragraph()  # Two tables with nothing between them become one.

    def _fill(self, paragraph: Any, pieces: list[Piece], *, is_bold: bool = False) -> None:
        for piece in pieces:
            run, styles = paragraph.add_run(_NOT_XML.sub("\ufffd", piece.text)), piece.styles
            run.bold, run.italic = is_bold or "strong" in styles or "flag" in styles or None, "em" in styles or None
            if "code" in styles:
                run.font.name, run.font.size = "Courier New", Pt(9)
            if "mark" in styles:
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW
            if "flag" in styles:
                run.font.color.rgb = RGBColor(0xB3, 0x26, 0x1E)
            if piece.url or piece.cites is not None:
                run.font.color.rgb = RGBColor(0x0B, 0x57, 0xB8)
                run._r.addprevious(link := self._link(piece))
                link.append(run._r)

    def _link(self, piece: Piece) -> Any:
        if piece.cites is not None:
            return _element("w:hyperlink", anchor=claim_anchor(piece.cites).replace("-", "_"))
        target = self.document.part.relate_to(
            _NOT_XML.sub("", piece.text), RELATIONSHIP_TYPE.HYPERLINK, is_external=True
        )
        return OxmlElement("w:hyperlink", {qn("r:id"): target})
