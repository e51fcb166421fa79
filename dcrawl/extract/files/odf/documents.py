"""ODT and ODP, and what every OpenDocument file has."""

from dcrawl.enums import BlockerType
from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.odf.styles import OdfStyles
from dcrawl.extract.files.odf.text import OdfReader
from dcrawl.extract.files.packages import Package, attribute
from dcrawl.extract.files.reading import Content, FileRules, Unreadable, authors_in
from dcrawl.protocols import xml

_MARGINS = ("{*}header", "{*}footer", "{*}header-first", "{*}footer-first", "{*}header-left", "{*}footer-left")


class OdfFile:
    """An opened file: its content, its styles, and a reader for them."""

    def __init__(self, body: bytes, rules: FileRules, kind: str) -> None:
        package, self.draft = Package(body, rules.most_bytes), Draft(rules)
        if package.optional_part("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise Unreadable(BlockerType.ENCRYPTED, "the OpenDocument file cannot be opened without a password")
        content, self.shared = package.part("content.xml"), package.optional_part("styles.xml")
        self.root: xml.Element = content.find(f"{{*}}body/{{*}}{kind}")
        if self.root is None:
            raise Unreadable(BlockerType.MALFORMED, f"its part content.xml has no {kind}")
        self.styles = OdfStyles(self.shared, content)
        self.reader = OdfReader(package, self.styles, self.draft)
        _read_properties(package.optional_part("meta.xml"), self.draft.content)
        if package.was_repaired:
            self.draft.doubt()


def read_odt(body: bytes, rules: FileRules) -> Content:
    file = OdfFile(body, rules, "text")
    whole = BodyBlocks(file.draft)
    file.reader.read(file.root, whole)
    whole.add_blocks(file.reader.notes.finish())
    pages = file.shared.iterfind("{*}master-styles/{*}master-page")
    margins = [each for page in pages for each in page.iterchildren(*_MARGINS) if attribute(each, "display") != "false"]
    whole.add_margins([block for margin in margins for block in file.reader.blocks(margin)])
    file.draft.content.pages = [whole.finish()]
    return file.draft.content


def read_odp(body: bytes, rules: FileRules) -> Content:
    file = OdfFile(body, rules, "presentation")
    draft = file.draft
    draft.content.is_paged = True
    for draft.page, slide in enumerate(file.root.iterchildren("{*}page"), 1):
        shown = BodyBlocks(draft)
        for shape in sorted(slide.iterchildren("{*}*"), key=lambda shape: attribute(shape, "class") != "title"):
            if (kind := attribute(shape, "class")) != "page-number":
                file.reader.read(shape, shown, level=2 if kind == "title" else 0)
        frames = (each for each in slide.iterfind("{*}notes/{*}*") if attribute(each, "class") in ("notes", ""))
        shown.add_speaker_notes([block for frame in frames for block in file.reader.blocks(frame)])
        draft.content.pages.append(shown.finish())
    return draft.content


def _read_properties(about: xml.Element, content: Content) -> None:
    """Its `creator` is whoever saved it last."""
    names = ("title", "creation-date", "date", "description", "initial-creator")
    stated = (about.findtext(f"{{*}}meta/{{*}}{name}") for name in names)
    content.title, content.published, content.modified, content.description, authors = stated
    content.authors = authors_in(authors)
