"""A ZIP package of XML parts, as Office, OpenDocument and EPUB files are, read within limits."""

import io
import zipfile
from typing import Any

from dcrawl.enums import BlockerType
from dcrawl.extract.files.reading import DEEPEST, Budget, Unreadable, too_deep
from dcrawl.protocols import xml

_BYTES_A_NODE = 20  # Real parts have more for each element or attribute, which takes about 200 in memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # With any other, `zipfile` unpacks a member without bound.


class Package(zipfile.ZipFile):
    """No member gives more than its stated size. One that is parsed again and again counts each time."""

    def __init__(self, body: bytes, most_bytes: int) -> None:
        super().__init__(io.BytesIO(body))
        members = self.infolist()
        if (size := sum(member.file_size for member in members)) > most_bytes:
            raise Unreadable(
                BlockerType.TOO_LARGE, f"the file unpacks to {size:,} bytes, past the limit of {most_bytes:,}"
            )
        if any(member.flag_bits & 1 for member in members):
            raise Unreadable(BlockerType.ENCRYPTED, "the file is a ZIP archive with a password")
        if any(member.compress_type not in _METHODS for member in members):
            raise Unreadable(BlockerType.MALFORMED, "the file is a ZIP archive that is not compressed by Deflate")
        self.was_repaired = False
        self._parsed, self._nodes_left = Budget(most_bytes), most_bytes // _BYTES_A_NODE

    def __contains__(self, name: str | None) -> bool:
        return name in self.NameToInfo

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        if name not in self:
            raise Unreadable(BlockerType.MALFORMED, f"its part {name} is missing")
        with self.open(name) as member:  # Without a size, all would be unpacked before it is cut to the stated one.
            return member.read(self.getinfo(name).file_size + 1)

    def part(self, name: str) -> xml.Element:
        """The root element of a member."""
        return self.parsed(self.read(name), name)

    def parsed(self, source: bytes, name: str) -> xml.Element:
        self._parsed.spend(len(source))
        self._nodes_left -= source.count(b"<") - source.count(b"</") + source.count(b'="') + source.count(b"='")
        if self._nodes_left < 0:
            raise Unreadable(BlockerType.TOO_LARGE, f"its part {name} has too many XML elements to hold in memory")
        root, was_repaired = xml.parse_xml(source)
        if root is None:
            raise Unreadable(BlockerType.MALFORMED, f"its part {name} is not XML")
        if root.xpath(f"boolean({'/'.join('*' * DEEPEST)})"):
            raise too_deep()
        self.was_repaired |= was_repaired
        return root

    def optional_part(self, name: str | None) -> xml.Element:
        """An empty element if there is no such member."""
        return self.part(name) if name and name in self else xml.parse_strictly(b"<none/>")


def attribute(element: xml.Element | None, name: str, default: str = "") -> str:
    """By its local name, since the namespaces differ between versions of a format."""
    for key, value in () if element is None else element.items():
        if key.endswith(name) and (key == name or key[-len(name) - 1] == "}"):
            return str(value)
    return default


def integer(written: str | None, default: int = 0) -> int:
    digits = (written or "").removeprefix("-")
    return int(written or "") if digits.isdecimal() and len(digits) < 19 else default
