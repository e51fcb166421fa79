"""Rows laid out in columns, for a terminal."""

import json
import shutil
from datetime import date
from typing import Any

NARROWEST = 16  # characters to which a column may be cut before the rows are shown one below another
GAP = "  "


def terminal_width() -> int:
    return max(shutil.get_terminal_size((120, 0)).columns, 40)


def cell(value: Any) -> str:
    if value is None:
        return "-"
    text = value.isoformat() if isinstance(value, date) else value
    return " ".join((text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)).split())


def table(names: list[str], rows: list[list[str]], width: int | None) -> list[str]:
    """Without a `width`, no cell is cut."""
    if width is None:
        return aligned([names, *rows], widths_of([names, *rows]))
    rows = [[text[: 4 * width] for text in row] for row in rows]
    widths, room = widths_of([names, *rows]), width - len(GAP) * len(names)
    fitting = (most for most in range(room, NARROWEST - 1, -1) if sum(min(each, most) for each in widths) <= room)
    if most := next(fitting, None):
        return aligned([names, *rows], [min(each, most) for each in widths])
    pairs = [pair for row in rows for pair in (["", ""], *map(list, zip(names, row, strict=True)))][1:]
    first = min(widths_of(pairs)[0], width // 3)
    return aligned(pairs, [first, width - first - 2 * len(GAP)])


def widths_of(lines: list[list[str]]) -> list[int]:
    from rich.cells import cell_len

    return [max(map(cell_len, column)) for column in zip(*lines, strict=True)]


def aligned(lines: list[list[str]], widths: list[int]) -> list[str]:
    return ["".join(GAP + _fitted(*each) for each in zip(line, widths, strict=True)).rstrip() for line in lines]


def _fitted(text: str, width: int) -> str:
    """An address loses its start, since it is at their ends that addresses differ."""
    from rich.cells import cell_len, set_cell_size

    if cell_len(text) <= width:
        return set_cell_size(text, width)
    if text.startswith(("http://", "https://")) and text.isascii():
        return "…" + text[1 - width :]
    return set_cell_size(text, width - 1) + "…"
