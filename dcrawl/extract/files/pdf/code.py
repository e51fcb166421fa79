"""The spaces of code in a PDF, which PDFium shortens to one."""

from itertools import groupby, pairwise

from dcrawl.extract.files.pdf.characters import PageCharacters

_OFF_GRID, _MOST_SPACES = 0.2, 120  # in characters' widths
_SIGNS = frozenset("{}[]()=;<>_|")


def restore_spaces(page: PageCharacters) -> None:
    """In lines of a fixed-width font. A page that is nearly all such lines may also be typewritten prose."""
    lines = [[index for index in line if index in page.origins] for line in page.lines()]
    groups = [(width, list(alike)) for width, alike in groupby(filter(None, lines), lambda line: _width(page, line))]
    typed = [page.texts[index] for width, group in groups if width for line in group for index in line]
    if len(typed) > 0.8 * len(page.origins) and sum(map(_SIGNS.__contains__, typed)) < 0.03 * len(typed):
        return
    for width, group in groups:
        if width:
            margin = min(page.origins[line[0]][0] for line in group)
            for line in group:
                _space(page, line, [(page.origins[index][0] - margin) / width for index in line])


def _width(page: PageCharacters, line: list[int]) -> float:
    """Of each character, if the line's font has only one."""
    ends = (line[0], line[len(line) // 2], line[-1])
    if not all(page.is_monospaced(index) and page.direction(index)[0] > 0.999 for index in ends):
        return 0
    return round(min(box[2] - box[0] for box in map(page.box, ends)), 2)


def _space(page: PageCharacters, line: list[int], places: list[float]) -> None:
    steps = [after - before for before, after in pairwise([-1, *places])]
    if any(abs(step - round(step)) > _OFF_GRID or not 0 < round(step) < _MOST_SPACES for step in steps):
        return
    for index, step in zip(line, steps, strict=True):
        if round(step) > (1 if index == line[0] else 2):
            before = index - 1
            while before >= 0 and page.texts[before] == " ":
                page.texts[before], before = "", before - 1
            page.texts[index] = " " * (round(step) - 1) + page.texts[index]
