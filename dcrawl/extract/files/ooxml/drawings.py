"""DrawingML: the text of shapes, and the tables, charts and diagrams that slides and Word files share."""

import re
from collections.abc import Sequence

from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.cell_values import serial_as_displayed
from dcrawl.extract.files.ooxml import omml
from dcrawl.extract.files.ooxml.parts import Relations, children
from dcrawl.extract.files.packages import Package, integer
from dcrawl.extract.files.runs import Font, TextRun, from_symbol_font, is_monospaced, list_number
from dcrawl.extract.tables import Cell
from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import BULLET, LINE_BREAK, TextBlock, paragraph
from dcrawl.protocols import xml

_SCHEME = re.compile(r"(arabic|alphaLc|alphaUc|romanLc|romanUc)(ParenBoth|ParenR|Period|Plain)")
_KINDS = {"arabic": "1", "alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "Plain": "{}"}
_BULLETS = ("{*}buNone", "{*}buAutoNum", "{*}buChar", "{*}buBlip")
_ON = ("1", "true")
_LEAST_SHIFT = 5000  # thousandths of a percent of the font's size


class Drawings:
    """Reads those of one part."""

    def __init__(self, package: Package, relations: Relations, draft: Draft) -> None:
        self._package, self._relations, self._draft = package, relations, draft

    def read_text(
        self, text: xml.Element, body: BodyBlocks, inherited: Sequence[xml.Element] = (), level: int = 0
    ) -> None:
        """`inherited` has the list styles of the placeholders that the shape fills, from the nearest."""
        styles = [*text.iterchildren("{*}lstStyle"), *inherited]
        counts: dict[int, tuple[tuple[str, int], int]] = {}
        for each in text.iterchildren("{*}p"):
            own = each.find("{*}pPr")
            depth = 0 if own is None else min(max(integer(own.get("lvl")), 0), 8)
            runs = self._runs(each)
            if not any(run.text.strip() for run in runs):
                body.add_paragraph(runs)
            elif len(runs) == 1 and (shown := each.find(".//{*}oMathPara")) is not None and not level:
                for math in shown.iterchildren("{*}oMath"):
                    body.add_formula(omml.tex_of(math, self._draft.doubt))
            else:
                settings = [own, *(style.find(f"{{*}}lvl{depth + 1}pPr") for style in styles)]
                bullets = (found for one in settings if one is not None for found in one.iterchildren(*_BULLETS))
                marker = self._marker(next(bullets, None), depth, counts)
                body.add_paragraph(runs, level=level, marker=marker, depth=depth)

    def read_graphic(self, graphic: xml.Element, body: BodyBlocks) -> None:
        """What is in a `graphicData`."""
        for name, child in children(graphic):
            if name == "tbl":
                self._read_table(child, body)
            elif name == "chart" and (part := self._relations.target(child)) in self._package:
                self._read_chart(self._package.part(part), body)
            elif name == "relIds" and (part := self._relations.target(child, "dm")) in self._package:
                for text in self._package.part(part).iterfind("{*}ptLst/{*}pt/{*}t"):
                    self.read_text(text, body)
            elif name in ("chart", "relIds", "oleObj"):
                self._draft.doubt()

    def _marker(
        self, bullet: xml.Element | None, depth: int, counts: dict[int, tuple[tuple[str, int], int]]
    ) -> str | None:
        """A count goes on while the paragraphs of its depth have one scheme and start."""
        previous = counts.get(depth)
        for deeper in range(depth, 9):
            counts.pop(deeper, None)
        if bullet is None or xml.local_name(bullet) == "buNone":
            return None
        if xml.local_name(bullet) != "buAutoNum":
            return BULLET
        scheme = (bullet.get("type", ""), integer(bullet.get("startAt"), 1))
        number = previous[1] + 1 if previous and previous[0] == scheme else scheme[1]
        counts[depth] = scheme, number
        if not (known := _SCHEME.fullmatch(scheme[0])):
            self._draft.doubt()
            return f"{number}."
        return _PATTERNS[known[2]].format(list_number(number, _KINDS[known[1]], repeats_letters=True))

    def _runs(self, parent: xml.Element) -> list[TextRun]:
        runs = []
        for name, child in children(parent):
            if name in ("r", "fld"):
                runs.append(self._run(child.findtext("{*}t") or "", child.find("{*}rPr")))
            elif name == "br":
                runs.append(TextRun(LINE_BREAK))
            elif name == "m":
                texs = [omml.tex_of(math, self._draft.doubt) for math in child.iter("{*}oMath")]
                runs.append(TextRun(notation.formula(r" \\ ".join(texs or [omml.tex_of(child, self._draft.doubt)]))))
        return runs

    def _run(self, text: str, given: xml.Element | None) -> TextRun:
        text = re.sub(r"\r\n|[\n\r\v]|_x000B_", LINE_BREAK, text)
        if given is None:
            return TextRun(text)
        latin, symbols = ("" if (f := given.find(n)) is None else f.get("typeface", "") for n in ("{*}latin", "{*}sym"))
        text = re.sub("[\uf020-\uf0ff]+", lambda signs: from_symbol_font(signs[0], symbols), text)
        written, link = given.get("baseline", ""), self._relations.target(given.find("{*}hlinkClick"))
        height = integer(written[:-1].partition(".")[0]) * 1000 if written.endswith("%") else integer(written)
        font = Font(
            is_bold=given.get("b") in _ON,
            is_italic=given.get("i") in _ON,
            is_code=is_monospaced(latin),
            is_struck=given.get("strike", "noStrike") != "noStrike",
            shift=(height >= _LEAST_SHIFT) - (height <= -_LEAST_SHIFT),
            link="" if link in self._package else link,
        )
        return TextRun(from_symbol_font(text, latin), font)

    def _read_table(self, table: xml.Element, body: BodyBlocks) -> None:
        rows = [
            [
                Cell(self._blocks(cell.find("{*}txBody")), integer(cell.get("gridSpan")), integer(cell.get("rowSpan")))
                for cell in row.iterchildren("{*}tc")
                if cell.get("hMerge") not in _ON and cell.get("vMerge") not in _ON
            ]
            for row in table.iterchildren("{*}tr")
        ]
        body.add_table(rows, has_header=any(each.get("firstRow") in _ON for each in table.iterchildren("{*}tblPr")))

    def _blocks(self, text: xml.Element | None) -> list[TextBlock]:
        body = BodyBlocks(self._draft)
        if text is not None:
            self.read_text(text, body)
        return body.finish()

    def _read_chart(self, chart: xml.Element, body: BodyBlocks) -> None:
        """Its titles, and the values that it was last drawn from: a row for each category, a column for each series."""
        for title in chart.iterfind(".//{*}title/{*}tx/{*}rich"):
            self.read_text(title, body)
        tables: dict[tuple[tuple[int, str], ...], list[dict[int, str]]] = {}
        for series in chart.iter("{*}ser"):
            labels = _points(next(series.iterchildren("{*}cat", "{*}xVal"), None))
            values = _points(next(series.iterchildren("{*}val", "{*}yVal"), None))
            name = series.findtext("{*}tx//{*}v") or ""
            tables.setdefault(tuple(labels.items()), [labels]).append({-1: name} | values)
            if series.find("{*}cat//{*}lvl") is not None or series.find("{*}bubbleSize") is not None:
                self._draft.doubt()
        if not tables:
            self._draft.doubt()
        for columns in tables.values():
            places = sorted({place for column in columns for place in column})
            self._draft.budget.spend(100 * len(places) * len(columns))
            rows = [[Cell([paragraph([column.get(place, "")])]) for column in columns] for place in places]
            body.add_table(rows, has_header=True)


def _points(values: xml.Element | None) -> dict[int, str]:
    if values is None:
        return {}
    form = values.findtext(".//{*}formatCode")
    texts = {integer(point.get("idx")): point.findtext("{*}v") or "" for point in values.iter("{*}pt")}
    return {place: serial_as_displayed(text, form) for place, text in texts.items()} if form else texts
