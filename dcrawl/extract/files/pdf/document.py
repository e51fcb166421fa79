"""A PDF's pages, properties and tables."""

import io
import re
from contextlib import closing, nullcontext, suppress
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.files import ocr
from dcrawl.extract.files.pdf import bidi, code, exponents, forms, xmp
from dcrawl.extract.files.pdf.characters import PageCharacters
from dcrawl.extract.files.reading import Content, FileRules, Unreadable, authors_in
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.extract.metadata.identifiers import doi_in
from dcrawl.extract.tables import FoundTable, TooManyCells, table

_OCR_DPI, _OCR_LONGEST_SIDE = 300, 6000
_FEW_CHARACTERS = 20  # as in a page number
_STAMP_CHARACTERS = 200  # as in a library's notice on a scan
_NO_CHARACTER = re.compile(r"[\x00-\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_LOST_LETTER = re.compile(rf"{_NO_CHARACTER.pattern}(?<=\w.)\w")
_LINE_END_HYPHEN = re.compile(r"(\w+)[\x02\ufffe](\w+)")


def read_pdf(body: bytes, rules: FileRules) -> Content:
    try:
        with closing(pdfium.PdfDocument(body)) as document:
            content, texts = _with_properties(document), []
            if (form := document.get_formtype()) == raw.FORMTYPE_XFA_FULL:
                content.flags.append(Flag.TEXT_UNCERTAIN)  # Its pages only stand in for a form that is not read.
            with nullcontext() if form == raw.FORMTYPE_NONE else forms.opened(document) as filled:
                for page in document:
                    with closing(page):
                        texts.append(_page_text(page, forms.fields_of(page, filled), rules, content))
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(BlockerType.ENCRYPTED, "the PDF cannot be opened without a password") from None
        raise Unreadable(BlockerType.MALFORMED, f"the PDF is damaged: {error}") from None
    content.pages = list(map(line_blocks, _dehyphenated(texts)))
    xmp.read_properties(body, content)
    if rules.tables:
        try:
            content.tables = _tables(body)
        except TooManyCells:
            raise
        except Exception:  # pdfminer gives up on damage that PDFium repairs, and in many ways.
            content.warning = "a PDF's text was read, but it is too damaged for its tables to be"
    return content


def _with_properties(document: Any) -> Content:
    about = {}
    for key in ("Title", "Author", "Subject", "CreationDate", "ModDate", "doi"):
        with suppress(UnicodeError):
            about[key] = document.get_metadata_value(key)
    content = Content(is_paged=True, title=about.get("Title"), description=about.get("Subject"))
    content.published, content.modified = _date(about.get("CreationDate", "")), _date(about.get("ModDate", ""))
    content.authors, content.doi = authors_in(about.get("Author")), doi_in(about.get("doi"))
    return content


def _page_text(page: Any, fields: list[forms.FormField], rules: FileRules, content: Content) -> str:
    with closing(page.get_textpage()) as characters:
        text: str = characters.get_text_range(errors="replace")
        is_garbled = _is_garbled(characters, text)
        if not is_garbled and not _is_scan(page, len(text.strip())):
            return _as_read(PageCharacters(characters, text), fields, content)
    recognised = ocr.recognise(_picture(page), rules, content) if ocr.is_available(rules, content) else None
    if recognised is not None:
        content.flags.append(Flag.OCR)
        return recognised + forms.as_lines(fields)
    content.flags.append(Flag.UNUSABLE_TEXT if is_garbled else Flag.NO_TEXT_LAYER)
    return ("" if is_garbled else text) + forms.as_lines(fields)


def _as_read(page: PageCharacters, fields: list[forms.FormField], content: Content) -> str:
    given = page.text()
    if not exponents.mark_scripts(page) or _LOST_LETTER.search(given):
        content.flags.append(Flag.TEXT_UNCERTAIN)
    if bidi.RIGHT_TO_LEFT.search(given):
        bidi.reorder(page)
    else:
        code.restore_spaces(page)
        fields = fields and forms.fill_in(page, fields)
    return page.text() + forms.as_lines(fields)


def _is_scan(page: Any, characters: int) -> bool:
    if characters >= _STAMP_CHARACTERS:
        return False
    boxes = [picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(boxes) and (characters < _FEW_CHARACTERS or 2 * covered > page.get_width() * page.get_height())


def _is_garbled(characters: Any, text: str) -> bool:
    """Whether most of a page is in fonts that do not say which letters their shapes are."""
    count = characters.count_chars()
    sample = [
        index for index in range(0, count, max(count // 100, 1)) if raw.FPDFText_IsGenerated(characters, index) != 1
    ]
    unmapped = sum(raw.FPDFText_HasUnicodeMapError(characters, index) == 1 for index in sample)
    return 2 * unmapped > len(sample) or 2 * len(_NO_CHARACTER.findall(text)) > len("".join(text.split()))


def _picture(page: Any) -> bytes:
    scale = min(_OCR_DPI / 72, _OCR_LONGEST_SIDE / max(*page.get_size(), 1))
    saved = io.BytesIO()
    page.render(scale=scale, grayscale=True).to_pil().save(saved, "PNG", compress_level=1, dpi=(72 * scale, 72 * scale))
    return saved.getvalue()


def _dehyphenated(pages: list[str]) -> list[str]:
    """A hyphen at the end of a line stays only if the document has the same word with it elsewhere."""
    compounds = set(re.findall(r"(?=\b(\w+-\w+))", " ".join(pages).lower()))

    def joined(match: re.Match[str]) -> str:
        hyphenated = f"{match[1]}-{match[2]}"
        return hyphenated if hyphenated.lower() in compounds or not match[2][0].islower() else match[1] + match[2]

    return [_LINE_END_HYPHEN.sub(joined, page) for page in pages]


def _tables(body: bytes) -> list[FoundTable]:
    import pdfplumber

    found = []
    with pdfplumber.open(io.BytesIO(body)) as document:
        for page in document.pages:
            for each in page.find_tables():
                found += table(_with_spans_filled(each), page=page.page_number)
            page.close()
    return found


def _with_spans_filled(found: Any) -> list[list[str | None]]:
    """pdfplumber leaves None in each place that another cell covers."""
    texts = found.extract()
    boxes = [
        (box, text)
        for row, line in zip(found.rows, texts, strict=True)
        for box, text in zip(row.cells, line, strict=True)
        if box
    ]
    lefts, tops = (sorted({box[side] for box, _ in boxes}) for side in (0, 1))

    def covering(x: float, y: float) -> str | None:
        return next((text for box, text in boxes if box[0] <= x < box[2] and box[1] <= y < box[3]), None)

    return [
        [covering(x, y) if text is None else text for x, text in zip(lefts, line, strict=True)]
        for y, line in zip(tops, texts, strict=True)
    ]


def _date(written: str) -> str | None:
    """From `D:20240131120000+01'00'`, of which any end may be missing."""
    parts = re.match(
        r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)(\d\d)?(?:([+-]\d\d)'?(\d\d)?)?)?(?![\d/.-])", written
    )
    if parts is None:
        return written or None
    *day, hour, minute, second, zone, zone_minutes = parts.groups()
    offset = f"{zone}:{zone_minutes or '00'}" if zone else ""
    return "-".join(filter(None, day)) + (f"T{hour}:{minute}:{second or '00'}{offset}" if hour else "")
