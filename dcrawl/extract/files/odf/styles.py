"""What an OpenDocument file's styles say about its text, and the numbers that its lists show."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from dcrawl.extract.files.bodies import ParagraphRole, role_of
from dcrawl.extract.files.packages import attribute, integer
from dcrawl.extract.files.runs import Font, is_monospaced, list_number
from dcrawl.extract.text.blocks import BULLET
from dcrawl.protocols import xml

_MOST_ANCESTORS, _LEAST_SHIFT = 20, 10  # The second is in percent of the font's height.
_LONGEST_AFFIX = 100

Levels = dict[int, xml.Element]  # of a list's style, from 1


class OdfStyle(NamedTuple):
    """A style, with what it inherits."""

    font: dict[str, bool | int]  # the fields of Font that it sets
    typeface: str = ""
    role: ParagraphRole = ParagraphRole.PLAIN
    level: int = 0
    list_style: str | None = None
    is_shown: bool = True  # of a sheet

    def over(self, font: Font) -> Font:
        return font._replace(**self.font) if self.font else font  # type: ignore[arg-type]


class OdfStyles:
    """The styles of some parts, by their families and names."""

    def __init__(self, *roots: xml.Element) -> None:
        groups = [group for root in roots for group in root.iterchildren("{*}styles", "{*}automatic-styles")]
        self._styles = {
            (attribute(each, "family"), attribute(each, "name")): each
            for group in groups
            for each in group.iterchildren("{*}style")
        }
        faces = (each for root in roots for each in root.iterfind("{*}font-face-decls/{*}font-face"))
        self._typefaces = {attribute(each, "name"): attribute(each, "font-family") for each in faces}
        lists = [each for group in groups for each in group.iterchildren("{*}list-style", "{*}outline-style")]
        self.lists = {attribute(each, "name"): _levels(each) for each in lists}
        self.outline = next((_levels(each) for each in lists if xml.local_name(each) == "outline-style"), Levels())
        self.named = cache(self._named)

    def of(self, family: str, element: xml.Element) -> OdfStyle:
        return self.named(family, attribute(element, "style-name"))

    def _named(self, family: str, name: str) -> OdfStyle:
        lineage: list[xml.Element] = []
        while (family, name) in self._styles and len(lineage) < _MOST_ANCESTORS:
            lineage.append(self._styles[family, name])
            name = attribute(lineage[-1], "parent-style-name")
        style = OdfStyle({}, "", *role_of(name))
        for each in reversed(lineage):
            role, level = role_of(attribute(each, "name"))
            given = each.find("{*}text-properties")
            declared = attribute(given, "font-name")
            typeface = (self._typefaces.get(declared) or attribute(given, "font-family") or declared).strip("'")
            lists = attribute(each, "list-style-name", "\0")
            style = OdfStyle(
                style.font | _font(given) | ({"is_code": is_monospaced(typeface)} if typeface else {}),
                typeface or style.typeface,
                style.role if role is ParagraphRole.PLAIN else role,
                level or style.level,
                style.list_style if lists == "\0" else lists,
                attribute(each.find("{*}table-properties"), "display") != "false",
            )
        if family != "text":  # A whole paragraph in bold stresses nothing.
            style.font.update(is_bold=False, is_italic=False)
        return style


def _levels(style: xml.Element) -> Levels:
    return {integer(attribute(each, "level"), 1): each for each in style.iterchildren("{*}*")}


def _font(given: xml.Element | None) -> dict[str, bool | int]:
    font: dict[str, bool | int] = {}
    if weight := attribute(given, "font-weight"):
        font["is_bold"] = weight == "bold" or integer(weight) >= 600
    if slant := attribute(given, "font-style"):
        font["is_italic"] = slant != "normal"
    if line := attribute(given, "text-line-through-style"):
        font["is_struck"] = line != "none"
    if display := attribute(given, "display"):
        font["is_hidden"] = display == "none"
    if position := re.match(r"super|sub|-?\d+", attribute(given, "text-position")):
        height = {"super": 33, "sub": -33}.get(position[0]) or integer(position[0])
        font["shift"] = (height >= _LEAST_SHIFT) - (height <= -_LEAST_SHIFT)
    return font


class ListCount:
    """Counts the items of one list, or the headings, on all levels."""

    def __init__(self, doubt: Callable[[], None], *, restarts_with_style: bool = False) -> None:
        self._counts: dict[int, int] = {}
        self._styles: dict[int, object] | None = {} if restarts_with_style else None
        self._doubt = doubt

    def restart(self, level: int) -> None:
        self._counts = {outer: count for outer, count in self._counts.items() if outer < level}

    def next_marker(self, levels: Levels, level: int, start: str) -> str:
        """`start` is the number that the item states for itself, if any."""
        style = levels.get(level)
        if self._styles is not None:
            look = [attribute(style, name) for name in ("num-format", "num-prefix", "num-suffix", "start-value")]
            if self._styles.get(level) != look:
                self.restart(level)
            self._styles[level] = look
        for outer in range(1, level):  # A level that was skipped counts as begun.
            self._counts.setdefault(outer, _first(levels.get(outer)))
        following = self._counts[level] + 1 if level in self._counts else _first(levels.get(level))
        self.restart(level)
        self._counts[level] = integer(start, following)
        if style is None or xml.local_name(style) not in ("list-level-style-number", "outline-level-style"):
            return BULLET
        if pattern := attribute(style, "num-list-format")[:_LONGEST_AFFIX]:  # LibreOffice's, such as `%1%-%2%)`
            return re.sub(r"%(\d\d?)%", lambda place: self._number(levels, int(place[1])), pattern).strip()
        shown = range(max(level - integer(attribute(style, "display-levels"), 1), 0) + 1, level + 1)
        numbers = ".".join(filter(None, (self._number(levels, each) for each in shown)))
        prefix, suffix = (attribute(style, name)[:_LONGEST_AFFIX] for name in ("num-prefix", "num-suffix"))
        return f"{prefix}{numbers}{suffix}".strip()

    def _number(self, levels: Levels, level: int) -> str:
        style = levels.get(level)
        form, count = attribute(style, "num-format"), self._counts.get(level, _first(style))
        if form.startswith("01,"):
            return f"{count:02}"
        if form not in ("", "1", "a", "A", "i", "I"):
            self._doubt()
        return form and list_number(count, form, repeats_letters=attribute(style, "num-letter-sync") == "true")


def _first(style: xml.Element | None) -> int:
    return integer(attribute(style, "start-value"), 1)
