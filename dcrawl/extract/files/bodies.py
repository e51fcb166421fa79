"""The blocks of a document's body, slide, cell or note, gathered from its paragraphs and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from dcrawl.enums import Flag
from dcrawl.extract.cleaning import clean_file_text, clean_line, visible
from dcrawl.extract.files.reading import Budget, Content, FileRules
from dcrawl.extract.files.runs import TextRun, pieces_from
from dcrawl.extract.tables import Cell, resolve_spans, table
from dcrawl.extract.text.blocks import BULLET, LINE_BREAK, QUOTATION, BlockKind, Indent, Mark, TextBlock, paragraph
from dcrawl.extract.text.grids import cell_of, table_block
from dcrawl.extract.text.html_tables import is_long_code

_MOST_COLUMNS, _LONGEST_MARKER, _DEEPEST_LIST = 1000, 100, 16
_BYTES_A_CELL, _BYTES_A_PLACE = 80, 20  # of the limit, for a cell and for each place in a table's rectangle


class ParagraphRole(Enum):
    """What a paragraph's style says that it is."""

    PLAIN = auto()
    CODE = auto()
    QUOTATION = auto()


def role_of(style_name: str) -> tuple[ParagraphRole, int]:
    """With the level of a heading. Word processors keep their own styles' names in English."""
    name = style_name.lower().replace("_20_", " ")
    if name == "title" or (name[:-1].strip() == "heading" and name[-1] in "123456789"):
        return ParagraphRole.PLAIN, 1 if name == "title" else int(name[-1])
    if name in ("source code", "code", "code block", "html preformatted", "preformatted text"):
        return ParagraphRole.CODE, 0
    is_quotation = name in ("quote", "intense quote", "block text", "quotations", "block quotation")
    return ParagraphRole.QUOTATION if is_quotation else ParagraphRole.PLAIN, 0


@dataclass
class Draft:
    """What all the bodies of one file share while it is read."""

    rules: FileRules
    content: Content = field(default_factory=Content)
    page: int | None = None
    after_tables: set[int] = field(default_factory=set)  # the ids of blocks that follow the table that they were in

    def __post_init__(self) -> None:
        self.budget = Budget(self.rules.most_bytes)

    def doubt(self) -> None:
        if Flag.TEXT_UNCERTAIN not in self.content.flags:
            self.content.flags.append(Flag.TEXT_UNCERTAIN)


class BodyBlocks:
    """Knows which list items are open, and joins the paragraphs that are lines of one piece of code."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._blocks: list[TextBlock] = []
        self._items: list[tuple[int, Indent]] = []
        self._code: list[str] = []
        self._quotation = Indent(QUOTATION)

    def finish(self) -> list[TextBlock]:
        self._end_code()
        return self._blocks

    def add_paragraph(
        self,
        runs: Sequence[TextRun],
        *,
        level: int = 0,
        role: ParagraphRole = ParagraphRole.PLAIN,
        marker: str | None = None,
        depth: int = 0,
    ) -> None:
        """`marker` starts a list item at `depth`; an empty one goes on with the item there."""
        pieces = pieces_from(runs)
        text = "".join(pieces)
        self._draft.budget.spend(len(text) + len(marker or ""))
        if "\ufffd" in text:
            self._draft.doubt()
        is_code = role is ParagraphRole.CODE or _is_all_code(runs) or (bool(self._code) and not text.strip())
        if is_code and not (level or marker):
            self._code.append(text.replace(LINE_BREAK, "\n"))
            return
        self._end_code()
        marker = marker and (clean_line(marker, _LONGEST_MARKER) or "")
        if level and marker and marker != BULLET:
            pieces.insert(0, f"{marker} ")
        block = paragraph(pieces, level=level)
        if not block.text and marker in (None, "", BULLET):
            return
        if not block.text:  # A clause that is only its number is still counted and cited.
            block, marker = paragraph([marker or ""]), None
        elif "\t" in text.strip() and not level:
            block.text = _with_tabs(text)
        block.indents = self._indents(None if level else marker, depth)
        if role is ParagraphRole.QUOTATION and not level:
            block.indents += (self._quotation,)
        else:
            self._quotation = Indent(QUOTATION)
        self._blocks.append(block)

    def add_formula(self, tex: str) -> None:
        self._draft.budget.spend(len(tex))
        self.add_blocks([TextBlock(BlockKind.FORMULA, tex)] if (tex := " ".join(visible(tex).split())) else [])

    def add_blocks(self, blocks: Sequence[TextBlock]) -> None:
        if blocks:
            self._end_code()
            self._blocks += blocks

    def add_note(self, number: str, blocks: Sequence[TextBlock]) -> None:
        """Its first paragraph starts with its number, as that stands in the text."""
        if blocks and blocks[0].kind is BlockKind.PARAGRAPH and not blocks[0].indents:
            self.add_blocks([paragraph([f"[{number}] ", *(blocks[0].pieces or [blocks[0].text])]), *blocks[1:]])
        elif blocks:
            self.add_blocks([paragraph([f"[{number}]"]), *blocks])

    def add_speaker_notes(self, blocks: Sequence[TextBlock]) -> None:
        """They are set apart, since the audience does not see them."""
        self.add_blocks([paragraph(["Notes:"]), *blocks] if blocks else [])

    def add_margins(self, blocks: Sequence[TextBlock]) -> None:
        """Of headers and footers, each text once, and no bare page number."""
        distinct = {block.text: block for block in blocks if any(map(str.isalpha, block.text))}
        self.add_blocks(list(distinct.values()))

    def add_table(self, rows: Sequence[Sequence[Cell[list[TextBlock]]]], *, has_header: bool = False) -> None:
        """One column only frames its content. Code and tables that a cell's line would spoil follow once more."""
        draft, lines = self._draft, []
        draft.budget.spend(_BYTES_A_CELL * sum(len(row) or 1 for row in rows))
        for left, row in zip(range(len(rows), 0, -1), rows, strict=True):
            line = [
                Cell(self._on_one_line(blocks), min(max(columns, 1), _MOST_COLUMNS), min(max(down, 1), left))
                for blocks, columns, down in row
            ]
            draft.budget.spend(sum(each.columns * each.rows * (len(each.content.text) + 1) for each in line))
            lines.append(line)
        draft.budget.spend(_BYTES_A_PLACE * len(lines) * max((sum(c.columns for c in row) for row in lines), default=0))
        if draft.rules.tables:
            texts = [[Cell(cell.content.text, cell.columns, cell.rows) for cell in line] for line in lines]
            draft.content.tables += table(resolve_spans(texts, ""), page=draft.page)
        inner = [block for row in rows for cell in row for block in cell.content]
        if all(len(row) < 2 for row in rows):
            self.add_blocks(inner)
            return
        spoiled = [block for block in inner if block.kind is BlockKind.TABLE or is_long_code(block)]
        draft.after_tables.update(map(id, spoiled))
        grid = table_block(lines, has_header=has_header)
        self.add_blocks([grid, *spoiled] if grid.text else [])

    def _on_one_line(self, blocks: list[TextBlock]) -> TextBlock:
        own = [block for block in blocks if id(block) not in self._draft.after_tables]
        cell = cell_of(own)
        return replace(cell, text=" ".join(cell.text.split())) if "\t" in cell.text else cell

    def _indents(self, marker: str | None, depth: int) -> tuple[Indent, ...]:
        depth = min(depth, _DEEPEST_LIST)
        kept = -1 if marker is None else depth - 1 if marker else depth
        self._items = [item for item in self._items if item[0] <= kept]
        if marker:
            self._items.append((depth, Indent(BULLET if marker == QUOTATION else marker)))
        return tuple(indent for _, indent in self._items)

    def _end_code(self) -> None:
        if self._code:
            lines = (clean_file_text(line) for line in "\n".join(self._code).split("\n"))
            if text := "\n".join(lines).strip("\n"):
                self._blocks.append(TextBlock(BlockKind.CODE, text))
            self._code = []


def _is_all_code(runs: Sequence[TextRun]) -> bool:
    fonts = [run.font for run in runs if run.text.strip(f" \t{LINE_BREAK}") and not isinstance(run.text, Mark)]
    return bool(fonts) and all(font.is_code for font in fonts)


def _with_tabs(text: str) -> str:
    """People set columns with tabs."""
    lines = ("\t".join(clean_line(part) or "" for part in line.split("\t")) for line in text.split(LINE_BREAK))
    return "\n".join(line.rstrip("\t") for line in lines if line.strip("\t"))
