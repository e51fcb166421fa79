"""Making and reading files of the formats that dcrawl knows."""

import io
import zipfile

import pypdf
import pypdfium2

from dcrawl.demo.files import pdf
from dcrawl.extract.files.formats import format_of, read_file
from dcrawl.extract.files.reading import FileRules
from dcrawl.extract.files.writing import file_blocks
from dcrawl.extract.page import PageRules, read_page
from dcrawl.extract.text.markdown import markdown

LINE = "The quick brown fox jumps over the lazy dog"


def read(body, content_type="application/octet-stream", url="http://localhost/file", ocr=None, structured=False):
    rules = PageRules(None, structured=structured, files=FileRules(tables=True, ocr=ocr, most_bytes=5_000_000))
    return read_page(body, url, {"content-type": content_type}, rules)


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return saved.getvalue()


def picture(kind):
    pypdfium2.PdfDocument(pdf("", LINE))[0].render(scale=3, crop=(0, 700, 0, 0)).to_pil().save(
        saved := io.BytesIO(), kind, resolution=216
    )
    return saved.getvalue()


def locked(password):
    writer = pypdf.PdfWriter(io.BytesIO(pdf("Locked", LINE)))
    writer.encrypt(password, "owner")
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def unmapped():
    """Its font draws the letters, but under names that mean nothing."""
    glyphs = "/".join(f"uniE{code:03X}" for code in range(32, 127))
    return pdf("", LINE).replace(b"/Helvetica", f"/Helvetica/Encoding<</Differences[32/{glyphs}]>>".encode())


def markdown_of(body):
    content = read_file(body, format_of(body, "", ""), FileRules())
    return markdown(file_blocks(content), "http://localhost/file")
