"""CSV that a spreadsheet opens as text: a line at a time, or the same bytes for a whole batch of rows."""

import csv
import io
import sys
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_ESCAPED_SPACES = "".join(f"\\x{{{ord(space):x}}}" for space in _SPACES)
_HARMLESS_STARTS = bytes(byte for byte in range(0x21, 0x80) if byte not in b"=+@-")
_FORMULA = f"^(?:[{_ESCAPED_SPACES}]*[=+@-]|[\\t\\r])"


def inert(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def csv_line(cells: Iterable[str], ending: str = "\r\n") -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator=ending).writerow(cells)
    return line.getvalue().encode()


def inert_lines(batch: Any, ending: str = "\r\n", *, stripped: bool = False) -> bytes:
    """`csv_line` of the `inert` cells of each row. The batch has several columns, all of text."""
    import pyarrow.compute as pc

    join = pc.binary_join_element_wise
    quote, apostrophe, comma, end, nothing = map(_scalar, ('"', "'", ",", ending, ""))
    # Whether a return needs quotes where lines end without one depends on Python's version.
    need_quotes = "".join(sign for sign in '",\r\n' if csv_line([sign], ending).startswith(b'"'))
    columns = []
    for cells in batch.columns:
        if _may_have_formula(cells) and (is_formula := pc.match_substring_regex(cells, _FORMULA)).true_count:
            cells = pc.if_else(is_formula, join(apostrophe, cells, nothing), cells)
        if stripped:
            cells = pc.utf8_trim(cells, _SPACES)
        all_text = bytes(cells.buffers()[2] or b"")
        if any(sign in all_text for sign in need_quotes.encode()):
            quoted = join(quote, pc.replace_substring(cells, '"', '""'), quote, nothing)
            cells = pc.if_else(pc.match_substring_regex(cells, f"[{need_quotes}]"), quoted, cells)
        columns.append(cells)
    lines = join(join(*columns, comma, null_handling="replace"), nothing, end)
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _may_have_formula(cells: Any) -> bool:
    """By each cell's first byte, which spares most columns a search."""
    import numpy as np

    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells), 4 * cells.offset)
    firsts = np.frombuffer(text, np.uint8).take(starts, mode="clip") if text and text.size else starts[:0]
    return bool(firsts.tobytes().translate(None, _HARMLESS_STARTS))


def _scalar(text: str) -> Any:
    """`pa.scalar` would load pandas, which takes longer than all the rest of a short run's closing."""
    offsets = bytes(4) + len(text).to_bytes(4, sys.byteorder)
    return pa.StringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(text.encode()))[0]
