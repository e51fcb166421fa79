"""The numbers that Word shows before list items and clauses. The file has only the rules for counting them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from dcrawl.extract.files.ooxml.word_styles import ParagraphStyle, WordStyles, is_on, value
from dcrawl.extract.files.packages import attribute, integer
from dcrawl.extract.files.runs import list_number
from dcrawl.extract.text.blocks import BULLET
from dcrawl.protocols import xml

_LEVELS = 9
_KINDS = {"decimal": "1", "lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_KINDS |= {"decimalHalfWidth": "1", "decimalFullWidth": "1"}
_ALPHABETS = {
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "chicago": "*†‡§",
}
_COUNTED = ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand")


def written_number(number: int, form: str, doubt: Callable[[], None]) -> str:
    """In digits, and in doubt, if its format is not known."""
    if form in _KINDS:
        return list_number(number, _KINDS[form], repeats_letters=True)
    if 0 < number <= len(alphabet := _ALPHABETS.get(form, "")):
        return alphabet[number - 1]
    if form in _COUNTED and 0 < number < 100:
        tens, ones = (" 一二三四五六七八九"[digit].strip() for digit in divmod(number, 10))
        return f"{tens.strip('一')}{'十' * bool(tens)}{ones}"
    match form:
        case "none" | "bullet":
            return ""
        case "decimalZero":
            return f"{number:02}"
        case "ordinal":
            endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
            return f"{number}{endings.get(number % 10, 'th')}"
    doubt()
    return str(number)


class _Level(NamedTuple):
    start: int = 0
    form: str = "decimal"
    pattern: str = ""  # such as `%1.%2`
    restarts_after: int = _LEVELS  # Items of this many of the outermost levels start its count again.
    is_legal: bool = False  # whether all its numbers are in digits
    style: str = ""


class _WordList(NamedTuple):
    counter: str  # Lists of one definition count on from each other.
    levels: dict[int, _Level]
    restarts: dict[int, int]  # the numbers with which its levels begin, until they have


class WordNumbering:
    """Counts a document's numbered paragraphs, in their order."""

    def __init__(self, root: xml.Element, styles: WordStyles, doubt: Callable[[], None]) -> None:
        self._doubt = doubt
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        definitions = {attribute(each, "abstractNumId"): each for each in root.iterchildren("{*}abstractNum")}
        levels = {key: _levels(each) for key, each in definitions.items()}
        uses = {attribute(each, "numId"): each for each in root.iterchildren("{*}num")}
        self._lists: dict[str, _WordList] = {}
        for list_id, use in uses.items():
            key = value(use, "abstractNumId")
            if linked := value(definitions.get(key), "numStyleLink"):
                key = value(uses.get(styles.of_paragraph(linked).list_id), "abstractNumId", key)
            self._lists[list_id] = listed = _WordList(key, dict(levels.get(key, {})), {})
            for override in use.iterchildren("{*}lvlOverride"):
                listed.levels.update(_levels(override))
                if start := value(override, "startOverride"):
                    listed.restarts[integer(attribute(override, "ilvl"))] = integer(start)

    def next_marker(self, style: ParagraphStyle) -> tuple[str | None, int]:
        """What stands before the next paragraph of this style, and its depth."""
        if (listed := self._lists.get(style.list_id)) is None:
            if style.list_id not in ("", "0"):
                self._doubt()
            return None, 0
        by_style = (depth for depth, each in listed.levels.items() if each.style and each.style == style.numbered_by)
        depth = next(by_style, 0) if style.depth is None else style.depth
        if (level := listed.levels.get(depth)) is None:
            return None, 0
        counts = self._counts[listed.counter]
        for outer in range(depth):  # A level that was skipped counts as begun.
            if outer not in counts:
                counts[outer] = listed.restarts.pop(outer, listed.levels.get(outer, _Level()).start)
        counts[depth] = listed.restarts.pop(depth, counts.get(depth, level.start - 1) + 1)
        for inner, each in listed.levels.items():
            if inner > depth and depth < each.restarts_after:
                counts.pop(inner, None)
        if level.form == "bullet":
            return BULLET if level.pattern.strip() else "", depth

        def number(place: re.Match[str]) -> str:
            shown = listed.levels.get(index := int(place[1]) - 1, _Level())
            form = "decimal" if level.is_legal and shown.form != "decimalZero" else shown.form
            return written_number(counts.get(index, shown.start), form, self._doubt)

        return re.sub(r"%([1-9])", number, level.pattern).strip(), depth


def _levels(parent: xml.Element) -> dict[int, _Level]:
    levels = {
        integer(attribute(each, "ilvl")): _Level(
            integer(value(each, "start")),
            attribute(each.find(".//{*}numFmt"), "val", "decimal"),
            value(each, "lvlText")[:200],
            integer(value(each, "lvlRestart"), _LEVELS),
            is_on(each.find("{*}isLgl")),
            value(each, "pStyle"),
        )
        for each in parent.iterchildren("{*}lvl")
    }
    return {depth: level for depth, level in levels.items() if 0 <= depth < _LEVELS}
