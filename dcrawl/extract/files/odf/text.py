"""OpenDocument's paragraphs, lists, tables and shapes, as blocks."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.odf.styles import Levels, ListCount, OdfStyles
from dcrawl.extract.files.packages import Package, attribute, integer
from dcrawl.extract.files.runs import Font, TextRun, from_symbol_font, note_reference
from dcrawl.extract.tables import Cell
from dcrawl.extract.text import mathml, notation
from dcrawl.extract.text.blocks import BULLET, LINE_BREAK, TextBlock
from dcrawl.protocols import xml

_SPACES = re.compile(r"[ \t\r\n]+")
_UNSEEN = frozenset(
    "annotation tracked-changes forms title desc notes binary-data number script index-title-template".split()
)
_ROW_GROUPS = ("{*}table-header-rows", "{*}table-rows", "{*}table-row-group")
_DEEPEST_HEADING = 10


@dataclass
class _OdfLine:
    """What a paragraph holds."""

    beside: BodyBlocks  # its text boxes and charts
    runs: list[TextRun] = field(default_factory=list)
    formulas: list[str] = field(default_factory=list)


class OdfReader:
    """Reads the content of one file, in its order."""

    def __init__(self, package: Package, styles: OdfStyles, draft: Draft) -> None:
        self._package, self._styles, self._draft = package, styles, draft
        self._headings, self._on_slide = ListCount(draft.doubt), ListCount(draft.doubt)
        self._by_id: dict[str, ListCount] = {}
        self._by_style: dict[str, ListCount] = {}
        self._is_in_object = False
        self.notes = BodyBlocks(draft)

    def blocks(self, elements: Iterable[xml.Element]) -> list[TextBlock]:
        """Of some elements, or of the children of one."""
        body = BodyBlocks(self._draft)
        for element in elements:
            self.read(element, body)
        return body.finish()

    def read(self, element: xml.Element, body: BodyBlocks, level: int = 0) -> None:
        """With a `level`, its paragraphs are headings."""
        name = xml.local_name(element)
        if name in ("p", "h"):
            self._read_paragraph(element, body, level=level)
        elif name == "list":
            self._read_list(element, body, self._count_for(element), Levels(), 1)
        elif name == "numbered-paragraph":
            count = self._by_id.setdefault(attribute(element, "list-id"), ListCount(self._draft.doubt))
            depth = min(max(integer(attribute(element, "level")), 1), _DEEPEST_HEADING)
            self._read_item(element, body, count, self._styles.lists.get(attribute(element, "style-name"), {}), depth)
        elif name == "table":
            self._read_table(element, body)
        elif name == "object":
            if tex := self._read_object(element, body):
                body.add_formula(tex)
        elif name == "object-ole":
            self._draft.doubt()
        elif name not in _UNSEEN and not (name == "section" and attribute(element, "display") == "none"):
            for child in element.iterchildren("{*}*"):
                self.read(child, body, level)

    def _read_paragraph(
        self, element: xml.Element, body: BodyBlocks, marker: str | None = None, depth: int = 0, level: int = 0
    ) -> None:
        style, line = self._styles.of("paragraph", element), _OdfLine(BodyBlocks(self._draft))
        if xml.local_name(element) == "h":
            level = min(max(integer(attribute(element, "outline-level")), 1), _DEEPEST_HEADING)
            if marker is None and style.list_style != "" and attribute(element, "is-list-header") != "true":
                marker = self._headings.next_marker(self._styles.outline, level, attribute(element, "start-value"))
        self._read_inline(element, line, style.over(Font()), style.typeface)
        if len(line.formulas) == sum(bool(run.text.strip()) for run in line.runs) == 1 and not (marker or level):
            body.add_formula(line.formulas[0])
        else:
            marker = marker if marker != BULLET or line.runs else None
            body.add_paragraph(line.runs, level=level or style.level, role=style.role, marker=marker, depth=depth)
        body.add_blocks(line.beside.finish())

    def _read_inline(self, parent: xml.Element, line: _OdfLine, font: Font, typeface: str) -> None:
        def add(text: str | None) -> None:
            if text:
                line.runs.append(TextRun(from_symbol_font(_SPACES.sub(" ", text), typeface), font))

        add(parent.text)
        for child in parent.iterchildren("{*}*"):
            match xml.local_name(child):
                case "span":
                    style = self._styles.of("text", child)
                    self._read_inline(child, line, style.over(font), style.typeface or typeface)
                case "a":
                    self._read_inline(child, line, font._replace(link=attribute(child, "href")), typeface)
                case "s":
                    self._draft.budget.spend(count := max(integer(attribute(child, "c")), 1))
                    line.runs.append(TextRun(" " * count, font))
                case "tab":
                    line.runs.append(TextRun("\t", font))
                case "line-break":
                    line.runs.append(TextRun(LINE_BREAK, font))
                case "note":
                    number = (child.findtext("{*}note-citation") or "").strip()
                    line.runs.append(note_reference(number))
                    self.notes.add_note(number, self.blocks(child))
                case "ruby-text":
                    add(f"({xml.text_of(child)})")
                case "frame" if (inner := child.find("{*}object")) is not None:
                    if tex := self._read_object(inner, line.beside):
                        line.formulas.append(tex)
                        line.runs.append(TextRun(notation.formula(tex)))
                case "control":  # A form's field has its value elsewhere.
                    self._draft.doubt()
                case name if name in _UNSEEN or attribute(child, "is-hidden") == "true":
                    pass
                case _ if ":drawing:" in child.tag:
                    self.read(child, line.beside)
                case _:
                    self._read_inline(child, line, font, typeface)
            add(child.tail)

    def _count_for(self, listed: xml.Element) -> ListCount:
        style = attribute(listed, "style-name")
        if (
            next(listed.iterancestors("{*}presentation"), None) is not None
        ):  # A slide's lists count on while they touch.
            if (before := listed.getprevious()) is None or before.tag != listed.tag:
                self._on_slide = ListCount(self._draft.doubt, restarts_with_style=True)
            return self._on_slide
        count = self._by_id.get(attribute(listed, "continue-list") or "\0")
        if count is None and attribute(listed, "continue-numbering") == "true":
            count = self._by_style.get(style)
        count = self._by_style[style] = self._by_id[attribute(listed, "id")] = count or ListCount(self._draft.doubt)
        return count

    def _read_list(self, listed: xml.Element, body: BodyBlocks, count: ListCount, levels: Levels, depth: int) -> None:
        levels = self._styles.lists.get(attribute(listed, "style-name"), levels)
        for item in listed.iterchildren("{*}list-item", "{*}list-header"):
            self._read_item(item, body, count, self._styles.lists.get(attribute(item, "style-override"), levels), depth)

    def _read_item(self, item: xml.Element, body: BodyBlocks, count: ListCount, levels: Levels, depth: int) -> None:
        """Only its first paragraph has a number, and none if a list comes before that."""
        is_due, has_list = xml.local_name(item) != "list-header", False
        for child in item.iterchildren("{*}p", "{*}h", "{*}list"):
            if xml.local_name(child) == "list":
                if has_list and attribute(child, "continue-numbering") != "true":
                    count.restart(depth + 1)
                self._read_list(child, body, count, levels, depth + 1)
                has_list = True
            else:
                own = levels or self._styles.lists.get(self._styles.of("paragraph", child).list_style or "", {})
                marker = count.next_marker(own, depth, attribute(item, "start-value")) if is_due else ""
                self._read_paragraph(child, body, marker, depth - 1)
            is_due = False

    def _read_table(self, table: xml.Element, body: BodyBlocks) -> None:
        rows: list[list[Cell[list[TextBlock]]]] = []
        for row in rows_of(table):
            line: list[Cell[list[TextBlock]]] = []
            for cell in row.iterchildren("{*}table-cell"):
                spans = (integer(attribute(cell, f"number-{name}-spanned")) for name in ("columns", "rows"))
                self._draft.budget.spend(8 * (times := repeats(cell, "columns")))
                line += [Cell(self.blocks(cell), *spans)] * times
            self._draft.budget.spend(8 * (times := repeats(row, "rows")))
            rows += [line] * times
        has_header = table.find("{*}table-header-rows") is not None
        body.add_table(rows, has_header=has_header or attribute(table, "use-first-row-styles") == "true")

    def _read_object(self, embedded: xml.Element, body: BodyBlocks) -> str | None:
        """A formula is given back. Of a chart, the titles and values are added to the body."""
        name = posixpath.normpath(posixpath.join(unquote(attribute(embedded, "href")), "content.xml"))
        root = embedded if name == "content.xml" else self._package.optional_part(name)
        if (chart := root.find("{*}body/{*}chart")) is not None and not self._is_in_object:
            self._is_in_object = True
            for each in chart.iter("{*}title", "{*}subtitle"):
                body.add_blocks(self.blocks(each))
            for each in chart.iterfind("{*}chart/{*}table"):
                for gap in each.xpath(".//*[@*[local-name()='value']='NaN']"):
                    gap.clear()
                self._read_table(each, body)
            self._is_in_object = False
            return None
        tex = None if (math := root if xml.local_name(root) == "math" else root.find("{*}math")) is None else _tex(math)
        if tex is None:
            self._draft.doubt()
        return tex


def rows_of(table: xml.Element) -> list[xml.Element]:
    found = table.iterchildren("{*}table-row", *_ROW_GROUPS)
    return [row for each in found for row in ([each] if each.tag.endswith("}table-row") else rows_of(each))]


def repeats(element: xml.Element, direction: str) -> int:
    return max(integer(attribute(element, f"number-{direction}-repeated")), 1)


def _tex(math: xml.Element) -> str | None:
    for each in math.iter("{*}*"):
        each.tag = xml.local_name(each)
    etree.cleanup_namespaces(math)
    node = LexborHTMLParser(etree.tostring(math, encoding="unicode", with_tail=False)).css_first("math")
    try:
        return mathml.tex_of(node) if node else None
    except mathml.UnknownMath:
        return None
