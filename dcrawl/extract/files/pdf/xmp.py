"""A PDF's XMP metadata, which PDFium does not give."""

import io
import re

from dcrawl.extract.files.reading import Content, authors_in
from dcrawl.extract.metadata.identifiers import doi_in
from dcrawl.protocols import xml

_RESERVATION = re.compile(r"\{https?://www\.w3\.org/ns/tdmrep[/#]?\}reservation")
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_PACKET = re.compile(rb"<(x:xmpmeta|rdf:RDF)\b")
_MOST_PACKED_BYTES = 100_000  # which can unpack to a thousand times as many


def read_properties(pdf: bytes, content: Content) -> None:
    """RDF has a property as an element or as an attribute. Its authors are apart, so they come before the PDF's."""
    packet = _packet(pdf)
    start = _PACKET.search(packet)
    root = xml.parse_repaired(packet[start.start() :].decode(errors="replace")) if start else None
    if root is None:
        return
    properties = [pair for each in root.iter("{*}*") for pair in ((each.tag, each.text or ""), *each.items())]
    content.reserves_tdm = any(_RESERVATION.fullmatch(name) and value.strip() == "1" for name, value in properties)
    stated = (value for name, value in properties if name.lower().endswith(("}doi", "/1.1/}identifier")))
    content.doi = content.doi or next(filter(doi_in, stated), None)
    authors = [name for each in root.iterfind(f".//{_DUBLIN_CORE}creator//{{*}}li") for name in authors_in(each.text)]
    content.authors = authors or content.authors
    content.description = content.description or root.findtext(f".//{_DUBLIN_CORE}description//{{*}}li")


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
