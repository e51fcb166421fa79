"""Text from pictures, by the Tesseract program."""

import os
import shutil
import signal
import subprocess

from dcrawl.enums import Flag
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.protocols.media_types import PICTURE_TYPES, sniff

SECONDS_A_PAGE = 120


def read_picture(body: bytes, rules: FileRules) -> Content:
    content = Content()
    # Tesseract takes anything that is no picture for a list of files or URLs to read.
    text = recognise(body, rules, content) if sniff(body) in PICTURE_TYPES else None
    content.pages = [line_blocks(page) for page in (text or "").removesuffix("\f").split("\f")]
    content.is_paged = len(content.pages) > 1
    content.flags.append(Flag.NO_TEXT_LAYER if text is None else Flag.OCR)
    return content


def is_available(rules: FileRules, content: Content) -> bool:
    if rules.ocr and not shutil.which("tesseract"):
        content.warning = "`extract.ocr` needs Tesseract, which is not on PATH; Debian's package is tesseract-ocr"
        return False
    return bool(rules.ocr)


def recognise(picture: bytes, rules: FileRules, content: Content) -> str | None:
    """None if OCR is off or failed; then `content` has a warning that says why."""
    if not is_available(rules, content):
        return None
    # A book has many pages, so each gets its own time, and the document's clock stands still meanwhile.
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        done = _tesseract(picture, str(rules.ocr))
    except subprocess.TimeoutExpired:
        content.warning = f"Tesseract took more than {SECONDS_A_PAGE} s for a page"
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)
    if done.returncode:
        lacks_language = b"Failed loading language" in done.stderr
        content.warning = (
            f"Tesseract has no data for the language {rules.ocr}"
            if lacks_language
            else "Tesseract could not read a picture"
        )
        return None
    return done.stdout.decode(errors="replace")


def _tesseract(picture: bytes, language: str, tries: int = 2) -> subprocess.CompletedProcess[bytes]:
    command, environment = ["tesseract", "stdin", "stdout", "-l", language], {**os.environ, "OMP_THREAD_LIMIT": "1"}
    try:
        return subprocess.run(command, input=picture, capture_output=True, timeout=SECONDS_A_PAGE, env=environment)
    except subprocess.TimeoutExpired:  # The run may have been paused meanwhile.
        if tries == 1:
            raise
        return _tesseract(picture, language, tries - 1)
