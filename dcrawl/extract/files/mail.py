"""Mailboxes and single messages."""

import re
from collections.abc import Iterator
from email import policy
from email.message import EmailMessage, MIMEPart
from email.parser import BytesParser
from typing import cast

from dcrawl.enums import Flag
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.extract.text import whole_text
from dcrawl.protocols.decoding import Decoded, decode

# A line of a letter may start with "From " too, but then it has no sender and time.
SEPARATOR = re.compile(rb"(?m)^From \S+(?: at \S+)? +\w{3},? [^\n]{5,20}\d:\d\d[^\n]{0,40}\n")


def read_mail(body: bytes, rules: FileRules) -> Content:
    pieces = [piece for piece in SEPARATOR.split(body) if piece.strip()] if SEPARATOR.match(body) else [body]
    messages = [
        BytesParser(policy=policy.default).parsebytes(re.sub(rb"(?m)^>(>*From )", rb"\1", piece)) for piece in pieces
    ]
    content = Content(is_paged=True)
    for message in messages:
        bodies = list(_bodies(message))
        content.pages.append("\n\n".join([_heading(message), *(each.text for each in bodies)]))
        content.flags += [Flag.BAD_ENCODING for each in bodies if each.is_doubtful]
    if messages:
        content.title, content.published = _header(messages[0], "Subject"), _header(messages[0], "Date")
    return content


def _heading(message: EmailMessage) -> str:
    lines = [f"{name}: {value}" for name in ("From", "Date", "Subject") if (value := _header(message, name))]
    return "\n".join(lines)


def _bodies(part: MIMEPart) -> Iterator[Decoded]:
    """Each text that is shown in line. Of alternatives, one."""
    if part.is_attachment():
        return
    if part.get_content_type() == "multipart/alternative" and (chosen := part.get_body(("plain", "html"))) is not None:
        part = chosen
    for child in part.get_payload() if part.is_multipart() else ():
        yield from _bodies(cast(MIMEPart, child))
    kind = part.get_content_type()
    if kind in ("text/plain", "text/html") and isinstance(payload := part.get_payload(decode=True), bytes):
        text, is_doubtful = decode(payload, f"charset={part.get_content_charset() or ''}", markup=False)
        yield Decoded(whole_text(text) if kind == "text/html" else text, is_doubtful)


def _header(message: EmailMessage, name: str) -> str | None:
    try:
        return str(message[name] or "") or None
    except (ValueError, IndexError, AttributeError, TypeError):  # The parser fails on some real addresses.
        return next(str(value) for raw_name, value in message.raw_items() if raw_name.lower() == name.lower())
