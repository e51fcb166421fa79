"""DOCX: its body, notes, headers and footers."""

import re
from dataclasses import dataclass, field

from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.ooxml import omml
from dcrawl.extract.files.ooxml.drawings import Drawings
from dcrawl.extract.files.ooxml.parts import Relations, children, read_properties
from dcrawl.extract.files.ooxml.word_numbering import WordNumbering, written_number
from dcrawl.extract.files.ooxml.word_styles import WordStyles, is_on, value
from dcrawl.extract.files.packages import Package, attribute, integer
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.extract.files.runs import TextRun, field_link, from_symbol_font, note_reference
from dcrawl.extract.tables import Cell
from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import LINE_BREAK, TextBlock
from dcrawl.protocols import xml

_SIGNS = {"tab": "\t", "ptab": "\t", "br": LINE_BREAK, "cr": LINE_BREAK, "noBreakHyphen": "-"}
_UNSEEN = frozenset({"del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "sectPr", "tcPr"})
_NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}


def read_docx(body: bytes, rules: FileRules) -> Content:
    package, draft = Package(body, rules.most_bytes), Draft(rules)
    named = (name for name in sorted(package.namelist()) if re.fullmatch(r"word/document[^/]*\.xml", name))
    draft.content.pages = [_WordReader(package, next(named, "word/document.xml"), draft).read()]
    read_properties(package, draft.content)
    if package.was_repaired:
        draft.doubt()
    return draft.content


@dataclass
class _Field:
    """Its instruction comes first, and then its result, which is what is shown."""

    instruction: str = ""
    link: str = ""
    has_result: bool = False


@dataclass
class _Line:
    """What a paragraph holds."""

    style_id: str
    beside: BodyBlocks  # its text boxes and charts
    runs: list[TextRun] = field(default_factory=list)
    formulas: dict[int, str] = field(default_factory=dict)  # those on lines of their own, by their places in the runs


class _WordReader:
    def __init__(self, package: Package, main: str, draft: Draft) -> None:
        self._package, self._main, self._draft = package, main, draft
        self._main_relations = self._relations = Relations(package, main)
        self._styles = WordStyles(package.optional_part(self._name_of("styles")))
        self._numbering = WordNumbering(package.optional_part(self._name_of("numbering")), self._styles, draft.doubt)
        self._fields: list[_Field] = []
        self._notes: dict[str, dict[str, str]] = {kind: {} for kind in _NOTE_FORMATS}  # numbers by ids
        self._note_counts = dict.fromkeys(_NOTE_FORMATS, 0)
        self._note_settings: dict[str, xml.Element | None] = {}

    def read(self) -> list[TextBlock]:
        body, document = BodyBlocks(self._draft), self._package.part(self._main)
        for kind in _NOTE_FORMATS:
            self._note_settings[kind] = settings = document.find(f".//{{*}}sectPr/{{*}}{kind}Pr")
            restarts = document.iterfind(f".//{{*}}{kind}Pr/{{*}}numRestart")
            is_restarted = any(attribute(each, "val") != "continuous" for each in restarts)
            if is_restarted and document.find(f".//{{*}}{kind}Reference") is not None:
                self._draft.doubt()  # They are counted on here, since only a layout knows where pages end.
            self._note_counts[kind] = integer(value(settings, "numStart"), 1) - 1
        self._read_blocks(document, body)
        if any(not each.has_result for each in self._fields):
            self._draft.doubt()
        for kind, numbers in self._notes.items():
            notes = self._enter(self._name_of(f"{kind}s"))
            by_id = {attribute(note, "id"): note for note in notes.iterchildren(f"{{*}}{kind}")}
            for note_id, number in list(numbers.items()):
                if note_id in by_id:
                    body.add_note(number, self._blocks(by_id[note_id]))
                else:
                    self._draft.doubt()
        used = document.iter("{*}headerReference", "{*}footerReference")
        margins = dict.fromkeys(map(self._main_relations.target, used))
        body.add_margins([block for name in margins for block in self._blocks(self._enter(name))])
        return body.finish()

    def _name_of(self, kind: str) -> str:
        return next(iter(self._main_relations.of_kind(kind)), f"word/{kind}.xml")

    def _enter(self, name: str) -> xml.Element:
        self._relations, self._fields = Relations(self._package, name), []
        return self._package.optional_part(name)

    def _blocks(self, parent: xml.Element) -> list[TextBlock]:
        body = BodyBlocks(self._draft)
        self._read_blocks(parent, body)
        return body.finish()

    def _read_blocks(self, parent: xml.Element, body: BodyBlocks) -> None:
        for name, child in children(parent):
            if name == "p":
                self._read_paragraph(child, body)
            elif name == "tbl":
                self._read_table(child, body)
            elif name == "oMath":
                body.add_formula(omml.tex_of(child, self._draft.doubt))
            elif name == "altChunk":  # another file, which Word merges in when it opens this one
                self._draft.doubt()
            elif name not in _UNSEEN:
                self._read_blocks(child, body)

    def _read_paragraph(self, element: xml.Element, body: BodyBlocks) -> None:
        properties = element.find("{*}pPr")
        style, line = self._styles.paragraph(properties), _Line(value(properties, "pStyle"), BodyBlocks(self._draft))
        self._read_inline(element, line, "")
        is_empty = not any(run.text.strip() and not run.font.is_hidden for run in line.runs)
        if is_empty and properties is not None and _has_unseen_end(properties):
            style = style._replace(list_id="")
        marker, depth = self._numbering.next_marker(style)
        start = 0
        for end in [*line.formulas, len(line.runs)]:
            body.add_paragraph(line.runs[start:end], level=style.level, role=style.role, marker=marker, depth=depth)
            if end in line.formulas:
                body.add_formula(line.formulas[end])
            start, marker = end + 1, marker and ""
        body.add_blocks(line.beside.finish())

    def _read_inline(self, parent: xml.Element, line: _Line, link: str) -> None:
        for name, child in children(parent):
            if name == "r":
                self._read_run(child, line, link)
            elif name == "oMath" and (tex := omml.tex_of(child, self._draft.doubt)):
                if xml.local_name(parent) == "oMathPara":
                    line.formulas[len(line.runs)] = tex
                line.runs.append(TextRun(notation.formula(tex)))
            elif name == "hyperlink":
                target, anchor = self._relations.target(child), attribute(child, "anchor")
                self._read_inline(child, line, f"{target}#{anchor}" if target and anchor else target)
            elif name == "t":
                line.runs.append(TextRun(child.text or ""))
            elif name not in _UNSEEN and len(child):
                self._read_inline(child, line, link)

    def _read_run(self, run: xml.Element, line: _Line, link: str) -> None:
        font, typeface = self._styles.run(line.style_id, run.find("{*}rPr"))
        if link := link or (self._fields[-1].link if self._fields else ""):
            font = font._replace(link=link)
        for name, child in children(run):
            if name == "fldChar":
                self._read_field_mark(child, line)
            elif self._fields and not self._fields[-1].has_result:
                if name == "instrText" and len(self._fields[-1].instruction) < 4096:
                    self._fields[-1].instruction += child.text or ""
            elif name == "t":
                line.runs.append(TextRun(from_symbol_font(child.text or "", typeface), font))
            elif name in _SIGNS:
                line.runs.append(TextRun(_SIGNS[name], font))
            elif name == "sym":
                code = attribute(child, "char")
                sign = chr(int(code, 16)) if re.fullmatch(r"(?!0+$)[0-9A-Fa-f]{2,4}", code) else "\ufffd"
                line.runs.append(TextRun(from_symbol_font(sign, attribute(child, "font")), font))
            elif name in ("footnoteReference", "endnoteReference") and not font.is_hidden:
                own_mark = run.findtext("{*}t") if attribute(child, "customMarkFollows") in ("1", "true") else None
                line.runs.append(self._note(name.removesuffix("Reference"), attribute(child, "id"), own_mark))
                if own_mark:
                    return
            elif name == "ruby":
                for part, (opening, closing) in (("rubyBase", ("", "")), ("rt", "()")):
                    text = "".join(each.text or "" for each in child.iterfind(f"{{*}}{part}//{{*}}t"))
                    line.runs.append(TextRun(opening + text + closing, font))
            elif name in ("drawing", "pict", "object"):
                self._read_drawing(child, line.beside)

    def _read_field_mark(self, mark: xml.Element, line: _Line) -> None:
        kind = attribute(mark, "fldCharType")
        if kind == "begin":
            self._fields.append(_Field())
            if (box := mark.find("{*}ffData/{*}checkBox")) is not None:
                state = next(iter(box.findall("{*}checked") or box.findall("{*}default")), None)
                line.runs.append(TextRun("☒" if is_on(state) else "☐"))
            if (choices := mark.find("{*}ffData/{*}ddList")) is not None:
                chosen = integer(value(choices, "result", value(choices, "default")))
                line.runs += [TextRun(attribute(each, "val")) for each in choices.findall("{*}listEntry")[chosen:][:1]]
        elif self._fields and kind == "separate":
            self._fields[-1].has_result, self._fields[-1].link = True, field_link(self._fields[-1].instruction)
        elif self._fields:
            ended = self._fields.pop()
            if re.match(r"\s*(EQ|SYMBOL|LISTNUM|AUTONUM\w*)\b", ended.instruction, re.I) and not ended.has_result:
                self._draft.doubt()  # Word works these out as it draws them.

    def _note(self, kind: str, note_id: str, own_mark: str | None) -> TextRun:
        numbers = self._notes[kind]
        if note_id not in numbers:
            self._note_counts[kind] += not own_mark
            form = value(self._note_settings[kind], "numFmt", _NOTE_FORMATS[kind])
            numbers[note_id] = own_mark or written_number(self._note_counts[kind], form, self._draft.doubt)
        return note_reference(numbers[note_id])

    def _read_drawing(self, parent: xml.Element, body: BodyBlocks) -> None:
        for name, child in children(parent):
            if name == "txbxContent":
                self._read_blocks(child, body)
            elif name in ("OLEObject", "objectEmbed"):  # such as a sheet, or a formula of the old editor
                self._draft.doubt()
            elif name == "textpath":
                body.add_paragraph([TextRun(child.get("string", ""))])
            else:
                if name == "graphicData":
                    Drawings(self._package, self._relations, self._draft).read_graphic(child, body)
                self._read_drawing(child, body)

    def _read_table(self, table: xml.Element, body: BodyBlocks) -> None:
        """A cell that is merged with the one above it is there, but empty."""
        rows: list[list[Cell[list[TextBlock]]]] = []
        above: dict[int, tuple[int, int]] = {}  # for each column, the row and place of the cell that covers it
        for row in _own(table, "tr"):
            if row.find("{*}trPr/{*}del") is not None:
                continue
            column = max(integer(value(row.find("{*}trPr"), "gridBefore")), 0)
            rows.append([Cell([], column)] if column else [])
            covering, above = above, {}
            for cell in _own(row, "tc"):
                properties = cell.find("{*}tcPr")
                merge, span = cell.find("{*}tcPr/{*}vMerge"), max(integer(value(properties, "gridSpan")), 1)
                if merge is not None and attribute(merge, "val") != "restart" and column in covering:
                    number, place = above[column] = covering[column]
                    rows[number][place] = rows[number][place]._replace(rows=len(rows) - number)
                else:
                    above[column] = len(rows) - 1, len(rows[-1])
                    rows[-1].append(Cell(self._blocks(cell), span))
                column += span
        look = table.find("{*}tblPr/{*}tblLook")
        repeats_first_row = is_on(table.find("{*}tr/{*}trPr/{*}tblHeader"))
        body.add_table(rows, has_header=repeats_first_row or attribute(look, "firstRow") in ("1", "true"))


def _has_unseen_end(properties: xml.Element) -> bool:
    """An empty paragraph has no number if it is deleted or hidden, or only ends a section."""
    paths = ("{*}rPr/{*}del", "{*}rPr/{*}moveFrom", "{*}rPr/{*}vanish", "{*}sectPr")
    return any(is_on(properties.find(path)) for path in paths)


def _own(parent: xml.Element, wanted: str) -> list[xml.Element]:
    """The rows or cells of an element, also inside content controls."""
    seen = ((name, child) for name, child in children(parent) if name not in _UNSEEN)
    return [each for name, child in seen for each in ([child] if name == wanted else _own(child, wanted))]
