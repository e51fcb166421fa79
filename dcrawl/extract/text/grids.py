"""A table as a text block."""

from collections.abc import Sequence

from dcrawl.extract.tables import Cell, resolve_spans
from dcrawl.extract.text.blocks import (
    CODE,
    END,
    LINE_BREAK,
    QUOTATION,
    BlockKind,
    Indent,
    Mark,
    Style,
    TextBlock,
    paragraph,
)
from dcrawl.extract.text.notation import formula

_LONGEST_REPEATED = 200  # characters
_EMPTY, _DITTO = paragraph(()), paragraph(("〃",))


def cell_of(blocks: Sequence[TextBlock]) -> TextBlock:
    """What is in a cell, on one line."""
    if len(blocks) == 1 and blocks[0].kind is BlockKind.PARAGRAPH and not (blocks[0].indents or "\n" in blocks[0].text):
        return blocks[0]
    pieces: list[str] = []
    marked: set[Indent] = set()
    for block in blocks:
        pieces += [
            f"{indent.marker} " for indent in block.indents if indent not in marked and indent.marker != QUOTATION
        ]
        marked.update(block.indents)
        pieces += [" " if piece == LINE_BREAK else piece for piece in _closed(block)]
        pieces.append(" ")
    return paragraph(pieces)


def _closed(block: TextBlock) -> list[str]:
    if block.kind is BlockKind.FORMULA:
        return [formula(block.text)]
    if block.kind is BlockKind.CODE:
        return [CODE, block.text, END]
    if block.kind is BlockKind.TABLE:
        return [block.text.replace("\t", " | ").replace("\n", " ; ")]
    if not block.pieces:
        return [block.text]
    styles = [piece.style for piece in block.pieces if isinstance(piece, Mark) and piece.style is not Style.IMAGE]
    return [*block.pieces, *[END] * (len(styles) - 2 * styles.count(Style.END))]


def table_block(
    rows: Sequence[Sequence[Cell[TextBlock]]], *, has_header: bool, indents: tuple[Indent, ...] = ()
) -> TextBlock:
    """A cell that spans several places is repeated in each, unless it is alone in its row; a long one by a ditto mark.

    Raises TooManyCells.
    """
    grid = [row for row in resolve_spans(rows, _EMPTY) if any(cell.text for cell in row)]
    written: set[int] = set()
    for row in grid:
        if len(row) > 1 and row[0] is row[-1]:
            row[1:] = [_EMPTY] * (len(row) - 1)
        for column, cell in enumerate(row):
            if len(cell.text) > _LONGEST_REPEATED:
                row[column] = _DITTO if id(cell) in written else cell
                written.add(id(cell))
    text = "\n".join("\t".join([cell.text for cell in row]).rstrip("\t") for row in grid)
    return TextBlock(BlockKind.TABLE, text, indents=indents, rows=grid, has_header=has_header)
