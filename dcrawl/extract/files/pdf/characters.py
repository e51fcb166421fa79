"""The characters of a page as PDFium gives them, each with its place."""

import ctypes
import math
import re
from functools import cached_property
from itertools import pairwise
from typing import Any

from pypdfium2 import raw

_MONOSPACED = re.compile(rb"courier|consol|mono(?!type)|NimbusMon|menlo|monaco|(?:CM|SF)TT|CodePro", re.IGNORECASE)


class PageCharacters:
    """`texts` has what is written for each character, and may be changed; places stay as they are."""

    def __init__(self, textpage: Any, text: str) -> None:
        self._page, self._handle, self._text = textpage, textpage.raw, text
        count = textpage.count_chars()
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        self.texts = list(text) if len(text) == count else [chr(c) if 0 < c < 0x110000 else "" for c in codes]
        self._given = list(self.texts)

    def text(self) -> str:
        if self.texts == self._given:
            return self._text
        return "".join(self.texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    @cached_property
    def origins(self) -> dict[int, tuple[float, float]]:
        """Of the characters that are no white space."""
        x, y, origins = ctypes.c_double(), ctypes.c_double(), {}
        ask, handle, to_x, to_y = raw.FPDFText_GetCharOrigin, self._handle, ctypes.byref(x), ctypes.byref(y)
        for index, text in enumerate(self._given):
            if text.strip():
                ask(handle, index, to_x, to_y)
                origins[index] = x.value, y.value
        return origins

    def lines(self) -> list[range]:
        ends = [index for index, text in enumerate(self.texts) if text in ("\r", "\n")]
        return [range(start + 1, end) for start, end in pairwise([-1, *ends, len(self.texts)]) if end > start + 1]

    def box(self, index: int) -> tuple[float, float, float, float]:
        """Left, bottom, right and top."""
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(self._handle, index, box)
        return box.left, box.bottom, box.right, box.top

    def size(self, index: int) -> float:
        """Of its font, as it is on the page."""
        matrix = self._matrix(index)
        return float(abs(raw.FPDFText_GetFontSize(self._handle, index)) * math.hypot(matrix.c, matrix.d))

    def direction(self, index: int) -> tuple[float, float]:
        """Of its baseline, as a vector of length 1."""
        matrix = self._matrix(index)
        length = math.hypot(matrix.a, matrix.b)
        return (matrix.a / length, matrix.b / length) if length else (1, 0)

    def font(self, index: int) -> bytes:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
        return name.value

    def is_monospaced(self, index: int) -> bool:
        return bool(_MONOSPACED.search(self.font(index)))

    def is_generated(self, index: int) -> bool:
        """Whether it is a space or a line's end that PDFium put in."""
        return bool(raw.FPDFText_IsGenerated(self._handle, index) == 1)

    def _matrix(self, index: int) -> Any:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        return matrix
