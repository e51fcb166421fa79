"""Mailboxes and single messages."""

import re
from collections.abc import Iterator
from email import policy
from email.message import EmailMessage, MIMEPart
from email.parser import BytesParser
from email.utils import parseaddr
from typing import cast

from dcrawl.enums import Flag
from dcrawl.extract.files.reading import Content, FileRules, damage_named
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.html import html_blocks
from dcrawl.protocols.decoding import decode

# A line of a letter may start with "From " too, but then it has no sender and time.
SEPARATOR = re.compile(rb"(?m)^From \S+(?: at \S+)? +\w{3},? [^\n]{5,20}\d:\d\d[^\n]{0,40}\n")


@damage_named("the message")
def read_mail(body: bytes, rules: FileRules) -> Content:
    pieces = [piece for piece in SEPARATOR.split(body) if piece.strip()] if SEPARATOR.match(body) else [body]
    messages = [
        BytesParser(policy=policy.default).parsebytes(re.sub(rb"(?m)^>(>*From )", rb"\1", piece)) for piece in pieces
    ]
    content = Content(is_paged=True)
    for message in messages:
        bodies = list(_bodies(message))
        content.pages.append(line_blocks(_heading(message)) + [block for blocks, _ in bodies for block in blocks])
        content.flags += [Flag.BAD_ENCODING for _, is_doubtful in bodies if is_doubtful]
    if messages:
        content.title, content.published = _header(messages[0], "Subject"), _header(messages[0], "Date")
        content.authors = [parseaddr(_header(messages[0], "From") or "")[0]] if len(messages) == 1 else []
    return content


def _heading(message: EmailMessage) -> str:
    lines = [f"{name}: {value}" for name in ("From", "Date", "Subject") if (value := _header(message, name))]
    return "\n".join(lines)


def _bodies(part: MIMEPart) -> Iterator[tuple[list[TextBlock], bool]]:
    """Each text that is shown in line, and whether its encoding is in doubt. Of alternatives, one."""
    if part.is_attachment():
        return
    if part.get_content_type() == "multipart/alternative" and (chosen := part.get_body(("plain", "html"))) is not None:
        part = chosen
    for child in part.get_payload() if part.is_multipart() else ():
        yield from _bodies(cast(MIMEPart, child))
    kind = part.get_content_type()
    if kind in ("text/plain", "text/html") and isinstance(payload := part.get_payload(decode=True), bytes):
        text, is_doubtful = decode(payload, f"charset={part.get_content_charset() or ''}", markup=False)
        yield html_blocks(text)[0] if kind == "text/html" else line_blocks(text), is_doubtful


def _header(message: EmailMessage, name: str) -> str | None:
    try:
        return str(message[name] or "") or None
    except (ValueError, IndexError, AttributeError, TypeError):  # The parser fails on some real addresses.
        return next(str(value) for raw_name, value in message.raw_items() if raw_name.lower() == name.lower())
