"""What was filled into a PDF's form, or typed onto its pages. It is no part of a page's own text."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pypdfium2 import raw

from dcrawl.extract.files.pdf.characters import PageCharacters

_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD = 1 << 13
_NEXT_TO, _TALLEST_LINE = 25, 24  # points
TICKED, UNTICKED = "☒", "☐"


class FormField(NamedTuple):
    """A field as it is shown, and its box."""

    name: str
    value: str
    left: float
    bottom: float
    right: float
    top: float


@contextmanager
def opened(document: Any) -> Iterator[Any]:
    """PDFium's handle for a document's form. It runs no scripts."""
    callbacks = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, callbacks)
    try:
        yield form
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def fields_of(page: Any, form: Any) -> list[FormField]:
    """From the top. `form` is None if the document has no form."""
    fields = []
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, number), raw.FS_RECTF()
        try:
            for name, value in _shown(annotation, form):
                raw.FPDFAnnot_GetRect(annotation, box)
                (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
                fields.append(FormField(name, value.strip(), left, bottom, right, top))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return sorted(fields, key=lambda field: (-round(field.top / 5), field.left))


def _shown(annotation: Any, form: Any) -> Iterator[tuple[str, str]]:
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype not in (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_WIDGET) or raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
        return
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        yield "", _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        return
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    state = _string(raw.FPDFAnnot_GetStringValue, annotation, b"AS")
    if kind < 0:  # Merging files often keeps a form's fields, but not the form.
        name, value = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"V"))
        yield name, (UNTICKED if state == "Off" else TICKED) if state else value
        return
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    if kind in _TICKS:
        yield name, UNTICKED if (state or value) in ("", "Off") else TICKED
    elif kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = (each for each in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, each))
        yield name, ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, each) for each in chosen) or value
    elif kind == raw.FPDF_FORMFIELD_TEXTFIELD and not raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & _PASSWORD:
        yield name, value


def _string(ask: Any, *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(size := ask(*arguments, None, 0))
    ask(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def fill_in(page: PageCharacters, fields: list[FormField]) -> list[FormField]:
    """Puts each value after the text to its left, and a tick before its label. Gives back those that have neither."""
    by_height = defaultdict(list)
    for index, (x, y) in page.origins.items():
        by_height[y // _TALLEST_LINE].append((x, y, index))
    after: dict[int, list[FormField]] = defaultdict(list)
    left_over = []
    for field in fields:
        low = max(field.bottom - 2, field.top - _TALLEST_LINE)
        near = (each for band in {low // _TALLEST_LINE, field.top // _TALLEST_LINE} for each in by_height[band])
        beside = [(x, index) for x, y, index in near if low <= y < field.top - 2 and page.texts[index]]
        label = min((each for each in beside if field.right - 2 <= each[0] < field.right + _NEXT_TO), default=None)
        before = max((each for each in beside if each[0] < field.left), default=None)
        is_nearer = label and (not before or label[0] - field.right <= field.left - page.box(before[1])[2])
        if field.value in (TICKED, UNTICKED) and label and is_nearer:
            page.texts[label[1]] = f"{field.value} {page.texts[label[1]]}"
        elif before:
            after[before[1]].append(field)
        else:
            left_over.append(field)
    for index, row in after.items():  # An empty field keeps the next one in its column.
        if values := "\t".join(" ".join(field.value.split()) for field in sorted(row, key=lambda f: f.left)).rstrip():
            is_closed = "".join(page.texts[index + 1 : index + 2]).strip()
            page.texts[index] += ("\t" if len(row) > 1 else " ") + values + " " * bool(is_closed)
    return left_over


def as_lines(fields: list[FormField]) -> str:
    return "".join(f"\n{each.name}: {each.value}" if each.name else f"\n{each.value}" for each in fields if each.value)
