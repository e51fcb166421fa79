"""What a Word file's styles say about its paragraphs and runs."""

from functools import cache
from typing import NamedTuple

from dcrawl.extract.files.bodies import ParagraphRole, role_of
from dcrawl.extract.files.ooxml.parts import children
from dcrawl.extract.files.packages import attribute, integer
from dcrawl.extract.files.runs import Font, is_monospaced
from dcrawl.protocols import xml

_MOST_ANCESTORS = 20
_SWITCHES = {"b": "is_bold", "i": "is_italic", "strike": "is_struck", "dstrike": "is_struck", "vanish": "is_hidden"}
_SHIFTS = {"superscript": 1, "subscript": -1}
_LEAST_SHIFT = 6  # half-points; a smaller one only lines text up


class ParagraphStyle(NamedTuple):
    """A paragraph's meaning, and the list that it is in."""

    role: ParagraphRole = ParagraphRole.PLAIN
    level: int = 0  # of a heading
    list_id: str = ""
    depth: int | None = None
    numbered_by: str = ""  # the style that names the list


class RunStyle(NamedTuple):
    """A run's font, with its name."""

    font: Font = Font()
    typeface: str = ""


def value(parent: xml.Element | None, name: str, default: str = "") -> str:
    return default if parent is None else attribute(parent.find(f"{{*}}{name}"), "val", default)


def is_on(switch: xml.Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


class WordStyles:
    """The styles by their ids, each with what it inherits."""

    def __init__(self, root: xml.Element) -> None:
        self._styles = {attribute(style, "styleId"): style for style in root.iterchildren("{*}style")}
        self.of_paragraph, self._of_run = cache(self._paragraph_style), cache(self._run_style)

    def paragraph(self, properties: xml.Element | None) -> ParagraphStyle:
        return _with_paragraph_properties(self.of_paragraph(value(properties, "pStyle")), properties)

    def run(self, paragraph_style: str, properties: xml.Element | None) -> RunStyle:
        return _with_run_properties(self._of_run(paragraph_style, value(properties, "rStyle")), properties)

    def _lineage(self, style_id: str) -> list[xml.Element]:
        """From the furthest ancestor."""
        found: list[xml.Element] = []
        while style_id in self._styles and len(found) < _MOST_ANCESTORS:
            found.append(self._styles[style_id])
            style_id = value(found[-1], "basedOn")
        return found[::-1]

    def _paragraph_style(self, style_id: str) -> ParagraphStyle:
        style = ParagraphStyle(*role_of(style_id))
        for each in self._lineage(style_id):
            role, level = role_of(value(each, "name"))
            style = style._replace(role=style.role if role is ParagraphRole.PLAIN else role, level=level or style.level)
            if each.find("{*}pPr/{*}numPr") is not None:
                style = style._replace(numbered_by=attribute(each, "styleId"))
            style = _with_paragraph_properties(style, each.find("{*}pPr"))
        return style

    def _run_style(self, paragraph_style: str, run_style: str) -> RunStyle:
        style = RunStyle()
        for each in self._lineage(paragraph_style):
            style = _with_run_properties(style, each.find("{*}rPr"))
        style = style._replace(font=style.font._replace(is_bold=False, is_italic=False))  # These stress nothing.
        for each in self._lineage(run_style):
            style = _with_run_properties(style, each.find("{*}rPr"))
        return style


def _with_paragraph_properties(style: ParagraphStyle, properties: xml.Element | None) -> ParagraphStyle:
    for name, each in () if properties is None else children(properties):
        if name == "outlineLvl":
            level = integer(attribute(each, "val"), 9) + 1
            style = style._replace(level=level if 0 < level < 10 else 0)
        elif name == "numPr":
            depth = integer(given) if (given := value(each, "ilvl")) else style.depth
            style = style._replace(list_id=value(each, "numId", style.list_id), depth=depth)
    return style


def _with_run_properties(style: RunStyle, properties: xml.Element | None) -> RunStyle:
    if properties is None:
        return style
    font, typeface = style
    for name, each in children(properties):
        if name in _SWITCHES and (name != "dstrike" or is_on(each)):
            font = font._replace(**{_SWITCHES[name]: is_on(each)})  # type: ignore[arg-type]
        elif name == "vertAlign":
            font = font._replace(shift=_SHIFTS.get(attribute(each, "val"), 0))
        elif name == "position" and abs(height := integer(attribute(each, "val"))) >= _LEAST_SHIFT:
            font = font._replace(shift=1 if height > 0 else -1)
        elif name == "rFonts" and (named := attribute(each, "asciiTheme") or attribute(each, "ascii")):
            font, typeface = font._replace(is_code=is_monospaced(named)), named
    return RunStyle(font, typeface)
