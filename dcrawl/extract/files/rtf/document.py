"""Reading an RTF document's groups into text blocks."""

import re
from dataclasses import dataclass, field, replace

from striprtf.striprtf import destinations, specialchars

from dcrawl.extract.files.bodies import BodyBlocks, Draft, ParagraphRole
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.extract.files.rtf.formulas import formulas_in
from dcrawl.extract.files.rtf.header import RtfHeader, Typeface
from dcrawl.extract.files.rtf.stories import Edge, RowLayout, RtfParagraph, Story
from dcrawl.extract.files.rtf.syntax import Characters, Group, Word, parse, text_in
from dcrawl.extract.files.runs import (
    Font,
    TextRun,
    field_link,
    from_symbol_font,
    is_monospaced,
    list_number,
    note_reference,
)
from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import BULLET, LINE_BREAK, TextBlock

_PARAGRAPH_ENDS = ("par", "sect", "page", "\n", "\r")
_TABLE_ENDS = ("cell", "nestcell", "row", "nestrow")
_SIGNS = {name: sign for name, sign in specialchars.items() if name not in _PARAGRAPH_ENDS + _TABLE_ENDS}
_SIGNS |= {"line": LINE_BREAK, "_": "-", "zwj": "\u200d", "zwnj": "\u200c"}
_SWITCHES = {"b": "is_bold", "i": "is_italic", "strike": "is_struck", "striked": "is_struck"}
_SWITCHES |= {"v": "is_hidden", "deleted": "is_hidden"}
_SHIFTS = {"super": 1, "sub": -1, "nosupersub": 0}
_HOLDERS = ("field", "fldrslt", "ud", "shp", "shpgrp", "shpinst", "nesttableprops", "do", "result", "rtf")
_MARGINS = re.compile(r"(?:header|footer)[lrf]?")
_DEEPEST_TABLE, _LEAST_SHIFT = 16, 6  # The second is in half-points.


def read_rtf(body: bytes, rules: FileRules) -> Content:
    (document, goes_on), draft = parse(body, rules.most_bytes), Draft(rules)
    header = RtfHeader(document)
    header.read_properties(draft.content)
    draft.content.pages = [_RtfReader(header, draft).read(document)]
    if goes_on:
        draft.doubt()
    return draft.content


@dataclass(slots=True)
class _State:
    """What a group inherits, and what ends with it."""

    story: Story
    typeface: Typeface
    font: Font = field(default_factory=Font)
    paragraph: RtfParagraph = field(default_factory=RtfParagraph)
    stand_ins: int = 1
    is_nested_row: bool = False


class _RtfReader:
    def __init__(self, header: RtfHeader, draft: Draft) -> None:
        self._header, self._draft = header, draft
        self._characters = Characters()
        self._notes, self._margins = BodyBlocks(draft), list[TextBlock]()
        self._note_counts = {False: 0, True: 0}  # by whether they are endnotes

    def read(self, document: Group) -> list[TextBlock]:
        stated, whole = document.numbers(), BodyBlocks(self._draft)
        self._note_counts = {False: stated.get("ftnstart", 1) - 1, True: stated.get("aftnstart", 1) - 1}
        whole.add_blocks(self._story(document, 1))
        whole.add_blocks(self._notes.finish())
        whole.add_margins(self._margins)
        if any(self._note_counts.values()) and stated.keys() & {"ftnrstpg", "ftnrestart"}:
            self._draft.doubt()
        return whole.finish()

    def _story(self, group: Group, stand_ins: int) -> list[TextBlock]:
        state = _State(Story(self._draft), self._typeface(self._header.default_font), stand_ins=stand_ins)
        state.font = Font(is_code=is_monospaced(state.typeface.name))
        self._read_group(group, state)
        return state.story.finish(state.paragraph)

    def _typeface(self, number: int) -> Typeface:
        return self._header.fonts.get(number) or Typeface("", self._header.codec)

    def _read_group(self, group: Group, state: _State) -> None:
        characters = self._characters
        for each in group:
            characters.codec = state.typeface.codec
            if isinstance(each, bytes):
                characters.add_bytes(each)
            elif isinstance(each, Group):
                self._end_run(state)
                self._enter(each, replace(state))
            elif each.name == "u":
                characters.add_unicode(each.number or 0, state.stand_ins)
            elif characters.to_skip and each.name in _SIGNS:
                characters.to_skip -= 1
            elif each.name in _SIGNS:
                characters.add(_SIGNS[each.name])
            elif each.name == "uc":
                state.stand_ins = max(each.number or 0, 0)
            else:
                self._end_run(state)
                self._obey(each, state)
        self._end_run(state)

    def _end_run(self, state: _State) -> None:
        self._characters.to_skip = 0
        if self._characters:
            state.story.runs.append(TextRun(from_symbol_font(self._characters.take(), state.typeface.name), state.font))

    def _enter(self, group: Group, state: _State) -> None:
        name, story = group.name, state.story
        if name in ("listtext", "pntext"):
            state.story = Story(self._draft)
            self._read_group(group, state)
            shown = "".join(run.text for run in state.story.runs).strip()
            story.marker = BULLET if shown and (shown == "o" or not any(map(str.isalnum, shown))) else shown
        elif name == "footnote":
            self._read_note(group, state)
        elif name in ("shptxt", "dptxbxtext"):
            story.beside += self._story(group, state.stand_ins)
        elif _MARGINS.fullmatch(name):
            self._margins += self._story(group, state.stand_ins)
        elif name == "mmath":
            for tex in formulas_in(group, state.typeface.codec, state.stand_ins, self._draft.doubt):
                story.formulas.append(tex)
                story.runs.append(TextRun(notation.formula(tex)))
        elif name in ("object", "upr"):  # Each has its content twice.
            if name == "object":
                self._draft.doubt()
            self._read_group(Group(group.groups("result", "ud")), state)
        elif name in _HOLDERS or not (group.is_optional or name in destinations or name == "nonesttables"):
            if name == "field":
                self._read_instruction(group, state)
            state.is_nested_row |= name == "nesttableprops"
            self._read_group(group, state)

    def _read_instruction(self, group: Group, state: _State) -> None:
        given = "".join(text_in(each, self._header.codec) for each in group.groups("fldinst"))
        state.font = state.font._replace(link=field_link(given))
        is_shown = any(text_in(each, self._header.codec).strip() for each in group.groups("fldrslt"))
        if is_shown:
            return
        if sign := re.match(r'\s*symbol (\d{2,3}) \\f "([^"]+)"', given, re.IGNORECASE):
            state.story.runs.append(TextRun(from_symbol_font(chr(max(int(sign[1]), 32)), sign[2]), state.font))
        elif re.match(r"\s*(EQ|SYMBOL|LISTNUM|AUTONUM\w*|FORMCHECKBOX|FORMDROPDOWN)\b", given, re.IGNORECASE):
            self._draft.doubt()  # Word works these out as it draws them.

    def _read_note(self, group: Group, state: _State) -> None:
        """A note whose mark is not counted has that mark in its own text, and in the text that refers to it."""
        blocks = self._story(group, state.stand_ins)
        if _has_word(group, "chftn"):
            is_endnote = Word("ftnalt") in group
            self._note_counts[is_endnote] += 1
            number = list_number(self._note_counts[is_endnote], "i" if is_endnote else "1")
            state.story.runs.append(note_reference(number))
            self._notes.add_note(number, blocks)
        else:
            self._notes.add_blocks(blocks)

    def _obey(self, word: Word, state: _State) -> None:
        name, number, story = word.name, word.number or 0, state.story
        if name in _SWITCHES:
            state.font = state.font._replace(**{_SWITCHES[name]: word.number != 0})  # type: ignore[arg-type]
        elif name in _SHIFTS:
            state.font = state.font._replace(shift=_SHIFTS[name] if word.number != 0 else 0)
        elif name in ("up", "dn"):
            is_shifted = word.number is None or number >= _LEAST_SHIFT
            state.font = state.font._replace(shift=is_shifted * (1 if name == "up" else -1))
        elif name in ("f", "plain"):
            state.typeface = self._typeface(number if name == "f" else self._header.default_font)
            font = state.font if name == "f" else Font(link=state.font.link)
            state.font = font._replace(is_code=is_monospaced(state.typeface.name))
        elif name in _PARAGRAPH_ENDS:
            story.end_paragraph(state.paragraph)
        elif name in ("cell", "nestcell"):
            story.end_cell(state.paragraph, is_nested=name == "nestcell")
        elif name in ("row", "nestrow"):
            story.end_row(is_nested=name == "nestrow")
        else:
            state.paragraph = self._with_setting(state.paragraph, name, number)
            _lay_out_row(state, name, number)

    def _with_setting(self, settings: RtfParagraph, name: str, number: int) -> RtfParagraph:
        match name:
            case "pard":
                return RtfParagraph()
            case "s":
                role, level = self._header.styles.get(number, (ParagraphRole.PLAIN, 0))
                return settings._replace(role=role, level=level)
            case "outlinelevel":
                return settings._replace(level=number + 1 if 0 <= number < 9 else 0)
            case "ilvl":
                return settings._replace(depth=max(number, 0))
            case "ls":
                return settings._replace(is_listed=number > 0)
            case "intbl":
                return settings._replace(tables=settings.tables or 1)
            case "itap":
                return settings._replace(tables=min(max(number, 0), _DEEPEST_TABLE))
        return settings


def _lay_out_row(state: _State, name: str, number: int) -> None:
    layout = state.story.layouts[state.is_nested_row]
    match name:
        case "trowd":
            state.story.layouts[state.is_nested_row] = RowLayout()
        case "trleft":
            layout.left = number
        case "trhdr":
            layout.is_header = True
        case "clmrg" | "clvmrg":
            layout.joins.add(name)
        case "cellx":
            layout.edges.append(Edge(number, "clmrg" in layout.joins, "clvmrg" in layout.joins))
            layout.joins.clear()


def _has_word(group: Group, name: str) -> bool:
    return Word(name) in group or any(_has_word(each, name) for each in group.groups())
