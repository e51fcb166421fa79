"""A PDF's XMP metadata, which PDFium does not give."""

import io
import re

from dcrawl.protocols import xml

_RESERVATION = re.compile(r"\{https?://www\.w3\.org/ns/tdmrep[/#]?\}reservation")
_PACKET = re.compile(rb"<(x:xmpmeta|rdf:RDF)\b")
_MOST_PACKED_BYTES = 100_000  # which can unpack to a thousand times as many


def reserves_tdm(pdf: bytes) -> bool:
    """RDF has a property as an element or as an attribute."""
    packet = _packet(pdf)
    start = _PACKET.search(packet) if b"tdmrep" in packet else None
    if start is None:
        return False
    root = xml.parse_repaired(packet[start.start() :].decode(errors="replace"))
    elements = () if root is None else root.iter("{*}*")
    properties = (pair for each in elements for pair in ((each.tag, each.text or ""), *each.items()))
    return any(_RESERVATION.fullmatch(name) and value.strip() == "1" for name, value in properties)


def _packet(pdf: bytes) -> bytes:
    """That of the document. A picture in it, or an earlier revision, may have another."""
    if b"/Metadata" not in pdf and b"/ObjStm" not in pdf:
        return b""
    from pdfminer.pdfdocument import PDFDocument
    from pdfminer.pdfparser import PDFParser
    from pdfminer.pdftypes import PDFStream, resolve1

    try:
        stream = resolve1(PDFDocument(PDFParser(io.BytesIO(pdf))).catalog.get("Metadata"))
        if not isinstance(stream, PDFStream):
            return b""
        return b"" if stream.get_filters() and len(stream.rawdata or b"") > _MOST_PACKED_BYTES else stream.get_data()
    except Exception:  # pdfminer gives up on damage that PDFium repairs. The packet is seldom compressed.
        return pdf[max(pdf.rfind(b"<x:xmpmeta"), 0) :][: 10 * _MOST_PACKED_BYTES]
