"""The PRISMA 2020 flow diagram as SVG, laid out like the statement's template for new reviews.

It has only shapes and text with attributes of their own, which word processors and strict pages both show.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.sax.saxutils import escape

from dcrawl.extract.cleaning import clean_line
from dcrawl.literature.prisma.flow import Flow, FlowColumn
from dcrawl.literature.screening.protocol import Method

_SIZE, _LEADING, _PAD, _INDENT = 13, 17, 10, 14
_BOX, _ACROSS, _DOWN = 250, 40, 30  # a box's width, and the gaps between boxes
_MARGIN, _BAND, _HEAD = 16, 30, 30
_NBSP = "\N{NO-BREAK SPACE}"
_CREDIT = "After the PRISMA 2020 template (CC BY 4.0): Page MJ et al., BMJ 2021;372:n71, doi:10.1136/bmj.n71."
_METHODS = {
    Method.DATABASE: "Databases",
    Method.REGISTER: "Registers",
    Method.WEBSITE: "Websites",
    Method.ORGANISATION: "Organisations",
    Method.CITATION_SEARCHING: "Citation searching",
    Method.OTHER: "Other sources",
}


class _BoxLine(NamedTuple):
    text: str
    depth: int = 0


_Box = list[_BoxLine]


@dataclass(frozen=True)
class _Step:
    """A box of the flow, and what leaves the flow beside it."""

    main: _Box
    aside: _Box


def diagram(flow: Flow, remarks: Sequence[str] = ()) -> str:
    """`remarks` say where the numbers fall short, so that the picture cannot be passed on without them."""
    sides = [("databases and registers", _database_steps(flow.databases))]
    if flow.other_methods.sources:
        sides.append(("other methods", _other_steps(flow.other_methods)))
    left, pair = _MARGIN + _BAND + 14, 2 * _BOX + _ACROSS
    lefts = [left + place * (pair + _ACROSS) for place in range(len(sides))]
    width = lefts[-1] + pair + _MARGIN
    rows = zip(*(steps for _, steps in sides), strict=True)
    heights = [max(_height(box) for step in row if step for box in (step.main, step.aside)) for row in rows]
    heights[0] = max(heights[0], 110)  # room for the band's word
    tops = [_MARGIN + _HEAD + 14 + sum(heights[:row]) + row * _DOWN for row in range(5)]
    included = [_count("Studies included in review", flow.studies), _count("Reports of included studies", flow.reports)]
    end = _height(included) + 20
    shapes = [
        *_band("Identification", tops[0], heights[0]),
        *_band("Screening", tops[1], tops[4] - _DOWN - tops[1]),
        *_band("Included", tops[4], end),
    ]
    for x, (title, steps), fill in zip(lefts, sides, ("#ffc000", "#d9d9d9"), strict=False):
        shapes += _heading(f"Identification of studies via {title}", x, pair, fill)
        bottom = None
        for step, top, height in zip(steps, tops, heights, strict=False):
            if step is None:
                continue
            shapes += [] if bottom is None else _arrow((x + _BOX // 2, bottom), (x + _BOX // 2, top))
            shapes += _box(step.main, x, top, height)
            if step.aside:
                shapes += _arrow((x + _BOX, top + height // 2), (x + _BOX + _ACROSS, top + height // 2))
                shapes += _box(step.aside, x + _BOX + _ACROSS, top, height)
            bottom = top + height
        middle, level = x + _BOX // 2, tops[4] + end // 2
        way = [(middle, tops[4])] if x == left else [(middle, level), (left + _BOX, level)]
        shapes += _arrow((middle, tops[4] - _DOWN), *way)
    shapes += _box(included, left, tops[4], end)
    y = tops[4] + end + 12
    for note in (*(f"Not final: {remark}" for remark in remarks), _CREDIT):
        colour = "#555555" if note is _CREDIT else "#a01810"
        for text in _wrapped(note, (width - 2 * _MARGIN) * _SIZE / 11):
            shapes.append(_text(text, _MARGIN, y := y + 15, f' font-size="11" fill="{colour}"'))
    height = y + _MARGIN
    boxes = [box for _, steps in sides for step in steps if step for box in (step.main, step.aside)] + [included]
    words = " ".join(line.text + "." * (not line.text.endswith(":")) for box in boxes for line in box)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'role="img" font-family="Arial, Helvetica, \'Liberation Sans\', sans-serif" font-size="{_SIZE}">',
            f"<title>PRISMA 2020 flow diagram</title><desc>{escape(_printable(words))}</desc>",
            f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _database_steps(column: FlowColumn) -> list[_Step | None]:
    removed = [
        _BoxLine("Records removed before screening:"),
        _count("Duplicate records removed", column.duplicates, 1),
        _count("Records marked as ineligible by automation tools", 0, 1),
        _count("Records removed for other reasons", 0, 1),
    ]
    found = _found(column, (Method.DATABASE, Method.REGISTER))
    return [_Step(found, removed), _screening(column), *_reports(column)]


def _other_steps(column: FlowColumn) -> list[_Step | None]:
    """The template seeks every record that these methods find. Where some were not, boxes are added that say why."""
    removed = [_BoxLine("Records removed before screening:"), _count("Duplicate records removed", column.duplicates, 1)]
    found = _found(column, (Method.WEBSITE, Method.ORGANISATION, Method.CITATION_SEARCHING))
    first = _Step(found, removed if column.duplicates else [])
    return [first, _screening(column) if column.screened > column.sought else None, *_reports(column)]


def _found(column: FlowColumn, always: tuple[Method, ...]) -> _Box:
    lines = [_BoxLine("Records identified from:")]
    for method, label in _METHODS.items():
        sources = [each for each in column.sources if each.method is method]
        if sources or method in always:
            lines.append(_count(label, sum(each.records for each in sources), 1))
            if len(sources) > 1 or method is not Method.CITATION_SEARCHING:
                lines += [_count(each.source, each.records, 2) for each in sources]
    return lines


def _screening(column: FlowColumn) -> _Step:
    aside = [_count("Records excluded", column.excluded)]
    aside += [_count("Records awaiting a decision", column.awaiting_screening)] * bool(column.awaiting_screening)
    return _Step([_count("Records screened", column.screened)], aside)


def _reports(column: FlowColumn) -> list[_Step]:
    reasons = [_count(reason, count, 1) for reason, count in column.reasons.items()]
    aside = [_BoxLine("Reports excluded:"), *reasons] if reasons else [_count("Reports excluded", 0)]
    aside += [_count("Reports awaiting a decision", column.awaiting_assessment)] * bool(column.awaiting_assessment)
    return [
        _Step(
            [_count("Reports sought for retrieval", column.sought)],
            [_count("Reports not retrieved", column.not_retrieved)],
        ),
        _Step([_count("Reports assessed for eligibility", column.assessed)], aside),
    ]


def _count(label: str, count: int, depth: int = 0) -> _BoxLine:
    return _BoxLine(f"{clean_line(label)} (n{_NBSP}={_NBSP}{count:,})", depth)


def _laid_out(box: _Box) -> Iterator[tuple[str, int]]:
    """Each line of print, and how far it is set in. In a list, one that goes on is set in further."""
    for text, depth in box:
        indent, hanging = depth * _INDENT, 8 * bool(depth)
        for place, part in enumerate(_wrapped(text, _BOX - 2 * _PAD - indent - hanging)):
            yield part, indent + hanging * bool(place)


def _height(box: _Box) -> int:
    return max(len(list(_laid_out(box))), 2) * _LEADING + 2 * _PAD


def _wrapped(text: str, room: float) -> Iterator[str]:
    line = ""
    for word in text.split(" "):
        if line and _width(f"{line} {word}") > room:
            yield line
            line = ""
        line += " " * bool(line)
        for character in word:  # One that is wider than the box, as in Chinese, breaks anywhere.
            if _width(line + character) > room:
                yield line
                line = ""
            line += character
    yield line


def _width(text: str) -> float:
    """No less than in Arial, since SVG cannot wrap text itself."""
    return _SIZE * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in f" {_NBSP}.,:;!'|()[]/-fijlrtI":
        return 0.33
    if character in "@%MWmw" or ord(character) > 0x52F:
        return 1.25 if unicodedata.category(character) == "So" else 1.02
    return (0.78 if character.isupper() else 0.58) + 0.12 * (ord(character) > 0x24F)


def _printable(text: str) -> str:
    """XML cannot hold the others."""
    return "".join(each for each in text if each.isprintable() or each == _NBSP).replace(_NBSP, " ")


def _text(text: str, x: float, y: float, more: str = "") -> str:
    return f'<text x="{x}" y="{y}"{more}>{escape(_printable(text))}</text>'


def _box(box: _Box, x: int, y: int, height: int) -> list[str]:
    lines = list(_laid_out(box))
    first = y + (height - len(lines) * _LEADING) // 2 + _SIZE
    return [
        f'<g><rect x="{x}" y="{y}" width="{_BOX}" height="{height}" fill="#ffffff" stroke="#000000"/>',
        *(_text(text, x + _PAD + indent, first + place * _LEADING) for place, (text, indent) in enumerate(lines)),
        "</g>",
    ]


def _heading(title: str, x: int, width: int, fill: str) -> list[str]:
    return [
        f'<rect x="{x}" y="{_MARGIN}" width="{width}" height="{_HEAD}" rx="8" fill="{fill}" stroke="#7f7f7f"/>',
        _text(title, x + width // 2, _MARGIN + 20, ' text-anchor="middle" font-weight="bold"'),
    ]


def _band(title: str, y: int, height: int) -> list[str]:
    x, middle = _MARGIN + 20, y + height // 2
    return [
        f'<rect x="{_MARGIN}" y="{y}" width="{_BAND}" height="{height}" rx="8" fill="#9dc3e6" stroke="#000000"/>',
        _text(title, x, middle, f' text-anchor="middle" font-weight="bold" transform="rotate(-90 {x} {middle})"'),
    ]


def _arrow(*points: tuple[int, int]) -> list[str]:
    """Its head is a shape of its own, as some programs draw no markers."""
    (from_x, from_y), (x, y) = points[-2:]
    across, down = (x > from_x) - (x < from_x), (y > from_y) - (y < from_y)
    base = x - 9 * across, y - 9 * down
    head = [(x, y), (base[0] + 4 * down, base[1] + 4 * across), (base[0] - 4 * down, base[1] - 4 * across)]
    line, tip = (" ".join(f"{x},{y}" for x, y in each) for each in ([*points[:-1], base], head))
    return [f'<polyline points="{line}" fill="none" stroke="#000000"/>', f'<polygon points="{tip}"/>']
