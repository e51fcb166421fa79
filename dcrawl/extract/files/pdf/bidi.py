"""Right-to-left text in the order in which it is read.

A PDF has glyphs at places. PDFium's own reordering swaps the letters of ligatures, and moves words and numbers, so
each line that has such letters is put together again from where its glyphs stand.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby

from dcrawl.extract.files.pdf.characters import PageCharacters

RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LAM_ALEF = re.compile("ل[اأإآٱ]|ا?لله")  # Since an alef joins no letter after it, one glyph has them in this order.
_WORD_GAP, _SAME_LINE = 0.17, 0.5  # shares of the font's size
_CLASSES = {"L": "L", "R": "R", "AL": "A", "EN": "9", "AN": "9", "CS": ",", "ES": "-", "ET": "%"}
_BRACKETS = {sign: pair for pair in ("()", "[]", "{}", "«»") for sign in pair}
# After Arabic letters, a dash or a sign is no part of a number (Unicode's rule W2).
_LATIN = r"(?:9(?:[,-]?9)*%? ?)?L(?:[^RA]*[L9])?%?"
_IN_ARABIC, _IN_HEBREW = re.compile(rf"{_LATIN}|9(?:,?9)*%?"), re.compile(rf"{_LATIN}|%?9(?:[,-]?9)*%?")


@dataclass(slots=True)
class _Glyph:
    text: str
    left: float
    right: float
    is_ligature: bool  # whether its font maps it to several letters
    marks: str = ""

    @property
    def kind(self) -> str:
        kinds = (_CLASSES.get(unicodedata.bidirectional(each)) for each in self.text)
        return " " if self.text == " " else next(filter(None, kinds), "9" if self.text[-1].isdigit() else ".")


def reorder(page: PageCharacters) -> None:
    lines = [(line, _glyphs(page, line)) for line in _lines(page)]
    ligatures = [glyph for _, glyphs in lines for glyph in glyphs if glyph.is_ligature]
    if not any(_LAM_ALEF.fullmatch(glyph.text) for glyph in ligatures):  # Else PDFium has them right.
        for glyph in ligatures:
            glyph.text = glyph.text[::-1]
    for glyph in ligatures:
        glyph.text = glyph.text[::-1] if _LAM_ALEF.fullmatch(glyph.text[::-1]) else glyph.text
    whole = "".join(page.texts)
    is_mostly_rtl = 2 * len(RIGHT_TO_LEFT.findall(whole)) > sum(map(str.isalpha, whole))
    for line, glyphs in lines:
        page.texts[line.start : line.stop] = [_logical(glyphs, is_mostly_rtl)] + [""] * (len(line) - 1)


def _lines(page: PageCharacters) -> list[range]:
    """Those with right-to-left letters. PDFium may end a line at a vowel sign."""
    lines: list[range] = []
    for line in page.lines():
        if RIGHT_TO_LEFT.search("".join(page.texts[line.start : line.stop])):
            if lines and line.start - lines[-1].stop <= 2 and _is_one_line(page, lines[-1], line):
                line = range(lines.pop().start, line.stop)
            lines.append(line)
    return lines


def _is_one_line(page: PageCharacters, *parts: range) -> bool:
    drawn = [[index for index in part if index in page.origins] for part in parts]
    if not any(unicodedata.combining(page.texts[index][:1] or " ") for part in drawn for index in part):
        return False
    size, middles = page.size(drawn[0][0]), [sorted(page.origins[i][1] for i in part)[len(part) // 2] for part in drawn]
    spans = [sorted(page.origins[index][0] for index in part) for part in drawn]
    is_near = max(span[0] for span in spans) - min(span[-1] for span in spans) < 2 * size
    return is_near and abs(middles[0] - middles[1]) < _SAME_LINE * size


def _glyphs(page: PageCharacters, line: range) -> list[_Glyph]:
    """From left to right, with a space in each gap, and vowel signs on their letters."""
    drawn = [index for index in line if index in page.origins and page.texts[index]]
    (dx, dy), size = page.direction(drawn[0]), sorted(map(page.size, drawn))[len(drawn) // 2]

    def extent(box: tuple[float, float, float, float]) -> list[float]:
        return sorted(x * dx + y * dy for x in box[::2] for y in box[1::2])

    letters, marks = list[_Glyph](), list[_Glyph]()
    for (x, y), alike in groupby(drawn, page.origins.__getitem__):
        indexes = list(alike)
        if RIGHT_TO_LEFT.match(page.texts[indexes[0]]):  # PDFium shares a glyph's width among its stated letters.
            indexes.sort(key=lambda index: -extent(page.box(index))[0])
        text, boxes = "".join(page.texts[index] for index in indexes), set(map(page.box, indexes))
        bare = "".join(each for each in text if unicodedata.category(each) != "Mn")
        is_ligature = len(boxes) == 1 and len(bare) > 1 and bool(RIGHT_TO_LEFT.match(bare))
        signs = "".join(each for each in text if each not in bare)
        right = max(extent(box)[-1] for box in boxes)
        (letters if bare else marks).append(_Glyph(bare, x * dx + y * dy, right, is_ligature, signs))
    letters.sort(key=lambda glyph: glyph.left)
    for mark in marks if letters else ():
        min(letters, key=lambda each: abs(each.left + each.right - mark.left - mark.right)).marks += mark.marks
    spaces = [extent(page.box(index)) for index in line if page.texts[index].isspace()]
    middles = [(space[0] + space[-1]) / 2 for space in spaces if space[-1] - space[0] > 0.1 * size]
    glyphs, reach = letters[:1], letters[0].right if letters else 0
    for glyph in letters[1:]:
        if glyph.left - reach > _WORD_GAP * size or any(glyphs[-1].left < x < glyph.left for x in middles):
            glyphs.append(_Glyph(" ", reach, glyph.left, False))
        glyphs.append(glyph)
        reach = max(reach, glyph.right)
    return glyphs


def _logical(glyphs: list[_Glyph], is_mostly_rtl: bool) -> str:
    kinds = "".join(glyph.kind for glyph in glyphs)
    texts = [glyph.text + glyph.marks for glyph in glyphs]
    strong = re.sub("[^LRA]", "", kinds) or "R"
    ends = (strong[0] != "L") + (strong[-1] != "L")
    is_rtl = ends == 2 or (is_mostly_rtl and (ends == 1 or 2 * strong.count("L") < len(strong)))
    for part in re.finditer(".+" if is_rtl else "[RA](?:[^L]*[RA])?", kinds):
        texts[part.start() : part.end()] = _reversed(texts[part.start() : part.end()], part[0])
    return "".join(texts)


def _reversed(texts: list[str], kinds: str) -> list[str]:
    """Latin words and numbers keep their own order."""
    for run in (_IN_ARABIC if "A" in kinds else _IN_HEBREW).finditer(kinds):
        start, end = run.span()
        end += texts[start:end].count("(") > texts[start:end].count(")") and texts[end : end + 1] in (["("], [")"])
        texts[start:end] = ["".join(texts[start:end])] + [""] * (end - start - 1)
    parts = [" ", *filter(None, reversed(texts)), " "]
    for place, part in enumerate(parts):  # Programs differ on whether a bracket is stored as it looks or as it reads.
        if pair := _BRACKETS.get(part):
            before, after = parts[place - 1][-1], parts[place + 1][0]
            parts[place] = (
                pair[0] if before == " " != after else pair[1] if before != " " and not after.isalnum() else part
            )
    return ["".join(parts[1:-1])] + [""] * (len(texts) - 1)
