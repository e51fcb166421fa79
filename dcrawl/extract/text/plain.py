"""Text blocks as the plain text of the column `text`."""

from collections.abc import Iterable, Iterator

from dcrawl.extract.text.blocks import QUOTATION, BlockKind, Indent, TextBlock

_DEEPEST = 8  # levels of a list that are shown by indentation
_FORMULA, _NEVER_INDENTED = BlockKind.FORMULA, (BlockKind.CODE, BlockKind.TABLE)


def plain_text(blocks: Iterable[TextBlock]) -> str:
    return "".join([gap + text for _, gap, text in plain_parts(blocks)])


def plain_parts(blocks: Iterable[TextBlock]) -> Iterator[tuple[TextBlock, str, str]]:
    """Each block that has text, the line ends before it, and how it is written. Code and tables are never indented."""
    marked: set[Indent] = set()
    is_first, after_item = True, False
    for block in blocks:
        if not block.text:
            continue
        text = f"$${block.text}$$" if block.kind is _FORMULA else block.text
        starts_item = False
        if block.indents and (items := [indent for indent in block.indents if indent.marker != QUOTATION]):
            new = [item.marker for item in items if item not in marked]
            marked.update(items)
            margin = "  " * min(len(items) - len(new), _DEEPEST)
            if block.kind in _NEVER_INDENTED:
                text = f"{margin}{' '.join(new)}\n{text}" if new else text
            else:
                starts_item, text = bool(new), margin + " ".join([*new, text])
        yield block, "" if is_first else "\n" if starts_item and after_item else "\n\n", text
        is_first, after_item = False, starts_item
