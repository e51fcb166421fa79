"""Reading a parsed HTML page into text blocks, in one walk."""

from collections.abc import Iterable
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.extract.cleaning import visible
from dcrawl.extract.tables import FoundTable
from dcrawl.extract.text import elements, notation
from dcrawl.extract.text.blocks import LINE_BREAK, QUOTATION, BlockKind, Indent, TextBlock, paragraph
from dcrawl.extract.text.code import code_language, code_text, stands_for_pre
from dcrawl.extract.text.elements import BLOCK_TAGS, UNREAD_TAGS, Attributes, Purpose, Visibility, whole_number
from dcrawl.extract.text.grids import table_block
from dcrawl.extract.text.html_formulas import MATHML_TAGS, Formula, formula_in
from dcrawl.extract.text.html_lists import OpenList
from dcrawl.extract.text.html_tables import OpenCell, OpenTable, is_long_code
from dcrawl.extract.text.icons import checkbox_sign, icon_meaning
from dcrawl.extract.text.layout import Container, PageLayout, Placement
from dcrawl.extract.text.lines import Closer, Line

_BLOCKS = "div, p, li, h1, h2, h3, h4, h5, h6, table, pre, section, article"
_FORMULA_TAGS = MATHML_TAGS | {"script", "mjx-container"}
_CELL_ROLES = {"cell": "td", "gridcell": "td", "columnheader": "th", "rowheader": "th"}
_CODE_TAGS = frozenset({"pre", "xmp", "listing", "plaintext"})
_STRUCTURES = frozenset(
    {*elements.HEADING_LEVELS, *"li blockquote ul ol menu table thead tbody tfoot tr td th caption".split()}
)
# An element that has none of these, and no purpose, is simply a block or a part of a line.
_UNUSUAL_TAGS, _UNUSUAL_ATTRIBUTES = _FORMULA_TAGS | {"br"}, frozenset({"role", "style", "hidden"})
_MOST_INDENTS, _MOST_COLUMNS = 16, 1000
_DEEPEST_SEARCHED = 512  # Searching inside each of a run of unclosed elements takes quadratic time.
# These are asked for at each element, and Python 3.11 is slow to look up an enum's member.
_CONTROL, _FORMULA, _CODE = Purpose.CONTROL, Purpose.FORMULA, Purpose.CODE
_STRUCK, _WRAPPED = Purpose.STRUCK, Purpose.WRAPPED
_SHOWN, _HIDDEN = Visibility.SHOWN, Visibility.HIDDEN


def read_layout(
    roots: Iterable[LexborNode], dropped: frozenset[int] = frozenset(), *, tables: bool = False
) -> PageLayout:
    """The blocks in some elements, less those whose `mem_id` is in `dropped`. Raises TooManyCells."""
    reader = _Reader(dropped, tables)
    for root in roots:
        reader.read(root)
    return reader.finish()


def html_blocks(html: str, *, tables: bool = False) -> tuple[list[TextBlock], list[FoundTable]]:
    """All that is shown of a chapter or a letter, which has no margins to leave out."""
    layout = read_layout(filter(None, [LexborHTMLParser(html).body]), tables=tables)
    return [layout.blocks[place] for place in layout.shown()], layout.tables


class _Reader:
    def __init__(self, dropped: frozenset[int], wants_tables: bool) -> None:
        self._dropped, self._wants_tables = dropped, wants_tables
        self._layout = PageLayout(containers=[Container("html", "", 0, Visibility.SHOWN, 0)])
        self._line = Line()
        self._container = self._level = 0
        self._indents: tuple[Indent, ...] = ()
        self._lists: list[OpenList] = []
        self._tables: list[OpenTable] = []
        self._is_uncertain = False

    def read(self, root: LexborNode) -> None:
        """Without recursion, since pages that never close their elements nest by the thousand."""
        add, node = self._line.add, root
        open_elements: list[tuple[LexborNode, Closer]] = []
        while True:
            if (text := node.text_content) is not None:
                add(text)
            elif (tag := node.tag) and tag not in UNREAD_TAGS and (close := self._open(node, tag, len(open_elements))):
                if (child := node.first_child) is not None:
                    open_elements.append((node, close))
                    node = child
                    continue
                close()
            elif tag in ("svg", "input", "textarea"):
                self._pass_over(node, tag)
            while open_elements:
                if (following := node.next) is not None:
                    node = following
                    break
                node, close = open_elements.pop()
                close()
            else:
                self._end_block()
                return

    def finish(self) -> PageLayout:
        self._layout.containers[0].end = len(self._layout.blocks)
        return self._layout

    def _open(self, node: LexborNode, tag: str, depth: int) -> Closer | None:
        """What is to be done at the element's end; None if its content is not to be read."""
        if self._dropped and node.mem_id in self._dropped:
            if tag in BLOCK_TAGS:
                self._end_block()
            return None
        attributes = node.attributes
        purpose = elements.purpose_of(attributes) if attributes and tag != "body" else None
        if purpose or not depth or tag in _UNUSUAL_TAGS or "-" in tag or not _UNUSUAL_ATTRIBUTES.isdisjoint(attributes):
            return self._open_unusual(node, tag, attributes, purpose, depth)
        if tag in BLOCK_TAGS:
            return self._open_block(node, tag, attributes, None, False)
        return self._open_inline(node, tag, attributes, None)

    def _open_unusual(
        self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None, depth: int
    ) -> Closer | None:
        is_root, is_searched = not depth, depth < _DEEPEST_SEARCHED
        if "role" in attributes and tag in ("div", "span"):
            tag = self._part_of_table(attributes["role"]) or tag
        if tag in ("td", "th"):
            return self._open_cell(node, tag, attributes, purpose, is_root)
        if purpose is _CONTROL and tag not in ("pre", "code") and not is_root:
            self._add_sign(node, tag)
            return None
        if ((purpose is _FORMULA and is_searched) or tag in _FORMULA_TAGS) and (formula := formula_in(node)):
            self._add_formula(formula)
            return None
        if tag == "script":
            return None
        if tag in BLOCK_TAGS or is_root:
            return self._open_block(node, tag, attributes, purpose, is_root)
        if tag == "br":
            return self._break_line
        is_undisplayed = attributes and elements.is_undisplayed(attributes)
        if (is_undisplayed or ("-" in tag and is_searched)) and node.css_first(_BLOCKS):
            return self._open_block(node, tag, attributes, purpose, is_root)
        return None if is_undisplayed else self._open_inline(node, tag, attributes, purpose)

    def _open_inline(
        self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None
    ) -> Closer | None:
        if not self._line.last and tag == "code" and stands_for_pre(node):
            return self._open_block(node, tag, attributes, _CODE, False)
        if purpose is _WRAPPED:
            self._note_line_ends(node)
        return self._line.open(node, tag, attributes, purpose)

    def _pass_over(self, node: LexborNode, tag: str) -> None:
        """Text that is lost between two blocks counts against both, as either may be the one that is kept."""
        if tag != "textarea":
            self._add_sign(node, tag)
        if node.mem_id not in self._dropped and elements.has_unread_text(node):
            self._is_uncertain = True
            if not self._line.last and (placements := self._layout.placements):
                placements[-1].is_uncertain = True

    def _note_line_ends(self, node: LexborNode) -> None:
        self._is_uncertain |= "\n" in node.text(deep=False).strip()

    def _add_sign(self, node: LexborNode, tag: str) -> None:
        line = self._line
        if line.last or not (line.in_cell or self._indents) or node.mem_id in self._dropped:
            return
        if sign := checkbox_sign(node, line.in_cell) if tag == "input" else line.in_cell and icon_meaning(node):
            line.add(sign)

    def _part_of_table(self, role: str | None) -> str | None:
        """The tag that a role stands for."""
        if role in ("table", "grid"):
            return "table"
        if not self._tables or (table := self._tables[-1]).is_native or table.in_cell:
            return None
        return "tr" if role == "row" else _CELL_ROLES.get(role or "")

    def _open_cell(
        self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None, is_root: bool
    ) -> Closer | None:
        """A cell holds its place whatever it has, unless a browser gives it none."""
        if attributes and not is_root and elements.is_undisplayed(attributes) and not node.css_first(_BLOCKS):
            return None
        close = self._open_block(node, tag, attributes, purpose if purpose is _STRUCK else None, is_root)
        formula = formula_in(node) if purpose is _FORMULA else None
        if close is None or is_root or not (formula or purpose is _CONTROL):
            return close
        if formula:
            self._add_formula(formula)
        close()
        return None

    def _open_block(
        self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None, is_root: bool
    ) -> Closer | None:
        self._end_block()
        containers = self._layout.containers
        opened = Container(tag, "", self._container, containers[self._container].visibility, len(self._layout.blocks))
        if attributes:
            opened.names = elements.names_of(attributes)
            opened.is_anchor = "id" in attributes and elements.is_only_anchor(attributes)
            if not is_root and (own := elements.visibility_of(node, attributes, opened.names)) is not _SHOWN:
                if self._line.in_cell and own is _HIDDEN and tag not in ("tr", "tbody", "td", "th"):
                    return None  # such as a key to sort by
                opened.visibility = max(opened.visibility, own)
        self._container = len(containers)
        containers.append(opened)
        if tag in _CODE_TAGS or purpose is _CODE:
            if text := code_text(node, self._dropped):
                block = TextBlock(BlockKind.CODE, text, indents=self._indents, language=code_language(node))
                self._add(block, is_uncertain=node.css_first("del, s, strike") is not None)  # Code has no mark for it.
            self._close_block()
            return None
        if purpose is _WRAPPED:
            self._note_line_ends(node)
        close = self._open_structure(node, tag, attributes) if tag in _STRUCTURES else self._close_block
        return partial(_close_both, close, self._line.strike()) if purpose is _STRUCK else close

    def _open_structure(self, node: LexborNode, tag: str, attributes: Attributes) -> Closer:
        start = len(self._layout.blocks)
        if level := elements.HEADING_LEVELS.get(tag):
            close = partial(self._close_part, self._indents, self._level)
            self._level = level
            return close
        match tag:
            case "li" | "blockquote":
                close = partial(self._close_part, self._indents, self._level)
                listed = self._lists[-1] if self._lists else OpenList(None)
                marker = QUOTATION if tag == "blockquote" else listed.next_marker(attributes)
                if marker and len(self._indents) < _MOST_INDENTS:
                    self._indents += (Indent(marker),)
                    if tag == "li":
                        listed.item = self._indents[-1]
                return close
            case "ul" | "ol" | "menu":
                close_list = partial(self._close_list, self._indents)
                if self._lists and (item := self._lists[-1].item) and node.parent and node.parent.tag in ("ul", "ol"):
                    self._indents += (item,)  # Editors put a list after the item that it belongs to.
                self._lists.append(OpenList.of(node, tag, attributes))
                return close_list
            case "table":
                for outer in self._tables[-1:]:
                    outer.has_table = True
                self._tables.append(OpenTable(attributes.get("role") in ("presentation", "none"), node.tag == tag))
                if node.tag != tag:
                    self._tables[-1].groups.append(("tbody", []))
                return partial(self._close_table, self._indents, len(self._layout.tables))
            case "thead" | "tbody" | "tfoot" if self._tables:
                self._tables[-1].groups.append((tag, []))
            case "tr" if self._tables and self._tables[-1].groups:
                self._tables[-1].groups[-1][1].append([])
            case "td" | "th" if self._tables and self._tables[-1].groups and self._tables[-1].groups[-1][1]:
                close_cell = partial(self._close_cell, start, tag, attributes, self._indents, self._line.in_cell)
                self._tables[-1].in_cell = True
                self._indents, self._line.in_cell = (), not self._tables[-1].is_presentation
                return close_cell
            case "caption" if self._tables:
                return partial(self._close_caption, start)
        return self._close_block

    def _close_block(self) -> None:
        self._end_block()
        containers, end = self._layout.containers, len(self._layout.blocks)
        closed = containers[self._container]
        closed.end = end
        if closed.start == end:
            del containers[self._container :]
        self._container = closed.parent

    def _close_part(self, indents: tuple[Indent, ...], level: int) -> None:
        self._close_block()
        self._indents, self._level = indents, level

    def _close_list(self, indents: tuple[Indent, ...]) -> None:
        self._close_block()
        self._indents = indents
        self._lists.pop()

    def _close_caption(self, start: int) -> None:
        self._close_block()
        self._tables[-1].caption = range(start, len(self._layout.blocks))

    def _close_cell(self, start: int, tag: str, given: Attributes, indents: tuple[Indent, ...], in_cell: bool) -> None:
        self._close_block()
        self._indents, self._line.in_cell = indents, in_cell
        self._tables[-1].in_cell = False
        columns = rows = 1
        if given:
            columns = min(max(whole_number(given.get("colspan") or given.get("aria-colspan"), 1), 1), _MOST_COLUMNS)
            rows = max(whole_number(given.get("rowspan") or given.get("aria-rowspan"), 1), 0)
        cell = OpenCell(start, len(self._layout.blocks), columns, rows, tag == "th")
        self._tables[-1].groups[-1][1][-1].append(cell)

    def _close_table(self, indents: tuple[Indent, ...], tables_before: int) -> None:
        self._end_block()
        table, layout = self._tables.pop(), self._layout
        if self._wants_tables:
            layout.tables[tables_before:tables_before] = table.as_found(layout.blocks)
        count = len(layout.blocks) - layout.containers[self._container].start
        if table.holds_values(layout.blocks) and table.holds_all(count):
            self._fold(table, indents)
        self._close_block()

    def _fold(self, table: OpenTable, indents: tuple[Indent, ...]) -> None:
        """Its cells' blocks give way to one. Code that needs its lines follows the table once more, whole."""
        layout = self._layout
        start = layout.containers[self._container].start
        inner, placements = layout.blocks[start:], layout.placements[start:]
        grid = table_block(table.cells(layout.blocks), has_header=table.has_header, indents=indents)
        caption = [layout.blocks[place] for place in table.caption]
        del layout.blocks[start:], layout.placements[start:], layout.containers[self._container + 1 :]
        for block in caption:
            self._add(block)
        links, linked = sum(each.links for each in placements), sum(each.linked for each in placements)
        layout.blocks.append(grid)
        layout.placements.append(
            Placement(self._container, links, linked, "", any(each.is_uncertain for each in placements))
        )
        for block in filter(is_long_code, inner):
            self._add(TextBlock(BlockKind.CODE, block.text, indents=indents, language=block.language))

    def _add_formula(self, formula: Formula) -> None:
        tex = visible(formula.tex)
        if tex and formula.is_displayed and not self._level:
            self._end_block()
            lines = "\n".join(filter(None, map(str.strip, tex.splitlines())))
            self._add(TextBlock(BlockKind.FORMULA, lines, indents=self._indents), not formula.is_faithful)
        elif tex or not formula.is_faithful:
            self._line.add(notation.formula(tex or "?"))
            self._is_uncertain |= not formula.is_faithful

    def _break_line(self) -> None:
        if self._line.ends_in_break and not self._level:
            self._end_block()
        elif self._line.last:
            self._line.add(LINE_BREAK)

    def _add(self, block: TextBlock, is_uncertain: bool = False) -> None:
        self._layout.blocks.append(block)
        self._layout.placements.append(Placement(self._container, is_uncertain=is_uncertain))

    def _end_block(self) -> None:
        line = self._line
        if not (line.last or line.has_image):
            if line.names or len(line.pieces) > 1:
                line.restart()
            return
        block = paragraph(line.finish(), self._indents, self._level)
        if block.text or line.has_image:
            self._layout.blocks.append(block)
            names = " ".join(line.names)
            self._layout.placements.append(
                Placement(self._container, line.links, line.linked, names, self._is_uncertain)
            )
        self._is_uncertain = False
        line.restart()


def _close_both(first: Closer, second: Closer) -> None:
    first()
    second()
