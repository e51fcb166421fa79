"""A word processor's paragraph is runs of text, each in one font. This makes them a block's pieces."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import CODE, EMPHASIS, END, LINE_BREAK, STRONG, Mark, Style, Verbatim

_MONOSPACED = re.compile(r"courier|consol|\bmono\b|monospace|menlo|monaco|\bcode\b|typewriter", re.IGNORECASE)
_PRIVATE = re.compile(r"[\ue000-\uf8ff]")
_STRIKE = Verbatim("~~")
_BOXES = dict(zip("\x6f\x71\x72\xa8\x78\xfd\xfe\xfb\xfc", "☐☐☐☐☒☒☑✗✓", strict=True))  # in the font Wingdings
_LONGEST_NUMBER = 100


class Font(NamedTuple):
    """What a run's formatting means."""

    is_bold: bool = False
    is_italic: bool = False
    is_code: bool = False
    is_struck: bool = False
    is_hidden: bool = False
    shift: int = 0  # above 0 if raised, below if lowered
    link: str = ""


class TextRun(NamedTuple):
    """Some text in one font."""

    text: str
    font: Font = Font()


def is_monospaced(typeface: str) -> bool:
    return bool(_MONOSPACED.search(typeface))


def note_reference(number: str) -> TextRun:
    return TextRun(f"[{number}]")


def field_link(instruction: str) -> str:
    """The address in a field of Word's, if it is a link."""
    found = re.match(r'\s*HYPERLINK\s+"([^"]+)"', instruction)
    return found[1] if found else ""


def from_symbol_font(text: str, typeface: str) -> str:
    """Such a font draws μ for `m`, or for U+F06D. A sign that is not known becomes U+FFFD."""
    typeface = typeface.lower()
    if typeface != "symbol" and not typeface.startswith(("wingdings", "webdings")):
        return text
    known = _symbols() if typeface == "symbol" else _BOXES if typeface == "wingdings" else {}
    plain = _PRIVATE.sub(lambda sign: chr(ord(sign[0]) & 0xFF) if "\uf020" <= sign[0] <= "\uf0ff" else sign[0], text)
    return re.sub(r"[!-\xff]", lambda sign: known.get(sign[0], "\ufffd"), plain)


def _symbols() -> dict[str, str]:
    low = "!∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
    high = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
    signs = [*enumerate(low, 0x21), *enumerate(high, 0xA0), (0xF1, "⟩"), (0xF2, "∫")]
    return {chr(code): sign for code, sign in signs}


def pieces_from(runs: Sequence[TextRun]) -> list[str]:
    shown = [run for run in runs if run.text and not run.font.is_hidden]
    pieces: list[str] = []
    for link, linked in groupby(_with_notation(shown), lambda run: run.font.link):
        pieces += [Mark(Style.LINK, link)] if link else []
        for font, alike in groupby(linked, lambda run: run.font):
            texts = [run.text for run in alike]
            if font.is_struck and (inner := (whole := "".join(texts)).strip()):
                before, _, after = whole.partition(inner)
                texts = [before, _STRIKE, inner, _STRIKE, after]
            marks = [STRONG] * font.is_bold + [EMPHASIS] * font.is_italic + [CODE] * font.is_code
            pieces += [*marks, *texts, *[END] * len(marks)]
        pieces += [END] if link else []
    return pieces


def _with_notation(runs: list[TextRun]) -> Iterator[TextRun]:
    """An editor may cut an exponent into several runs."""
    groups = [list(alike) for _, alike in groupby(runs, lambda run: run.font.shift)]
    for place, group in enumerate(groups):
        font, text = group[0].font, "".join(run.text for run in group)
        before = groups[place - 1][-1].text if place else ""
        after = groups[place + 1][0].text if place + 1 < len(groups) else ""
        if font.shift and (before.strip() or len(text) <= 20) and LINE_BREAK not in text:  # Else it is small print.
            written = notation.raised(text, before, after) if font.shift > 0 else notation.lowered(text, after)
            yield TextRun(written, font._replace(shift=0))
        else:
            yield from group


def list_number(number: int, kind: str, *, repeats_letters: bool = False) -> str:
    """After `z`, some programs go on with `aa`, `bb`."""
    if repeats_letters and kind in ("a", "A") and 0 < number < 26 * _LONGEST_NUMBER:
        return notation.list_number((number - 1) % 26 + 1, kind) * ((number - 1) // 26 + 1)
    return notation.list_number(number, kind)
