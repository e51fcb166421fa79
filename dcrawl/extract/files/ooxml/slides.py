"""PPTX: each slide's title, shapes and notes."""

from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.ooxml.drawings import Drawings
from dcrawl.extract.files.ooxml.parts import Relations, children, read_properties
from dcrawl.extract.files.packages import Package
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.protocols import xml

MAIN_PART = "ppt/presentation.xml"
_TITLES = ("title", "ctrTitle")
_UNREAD = ("sldNum", "sldImg", "hdr")
_BODIES = ("body", "obj", "subTitle")


def read_pptx(body: bytes, rules: FileRules) -> Content:
    package, draft = Package(body, rules.most_bytes), Draft(rules, Content(is_paged=True))
    reader, relations = _SlideReader(package, draft), Relations(package, MAIN_PART)
    for draft.page, slide in enumerate(package.part(MAIN_PART).iterfind("{*}sldIdLst/{*}sldId"), 1):
        reader.read_slide(relations.target(slide) or f"for slide {draft.page}")
    read_properties(package, draft.content)
    if package.was_repaired:
        draft.doubt()
    return draft.content


class _SlideReader:
    def __init__(self, package: Package, draft: Draft) -> None:
        self._package, self._draft = package, draft
        self._templates: dict[str, xml.Element] = {}

    def read_slide(self, name: str) -> None:
        relations, body = Relations(self._package, name), BodyBlocks(self._draft)
        layouts = relations.of_kind("slideLayout")[:1]
        masters = [each for layout in layouts for each in Relations(self._package, layout).of_kind("slideMaster")[:1]]
        for template in {*layouts, *masters} - self._templates.keys():
            self._templates[template] = self._package.optional_part(template)
        self._read_part(name, relations, body, [self._templates[each] for each in layouts + masters])
        for notes in relations.of_kind("notesSlide")[:1]:
            spoken = BodyBlocks(self._draft)
            self._read_part(notes, Relations(self._package, notes), spoken, [])
            body.add_speaker_notes(spoken.finish())
        self._draft.content.pages.append(body.finish())

    def _read_part(self, name: str, relations: Relations, body: BodyBlocks, templates: list[xml.Element]) -> None:
        """The title first, and then the shapes in the order in which a screen reader has them."""
        drawings = Drawings(self._package, relations, self._draft)
        shapes = [each for tree in self._package.part(name).iterfind("{*}cSld/{*}spTree") for each in _shapes(tree)]
        for shape in sorted(shapes, key=lambda shape: _placeholder(shape)[0] not in _TITLES):
            kind, index = _placeholder(shape)
            for text in () if kind in _UNREAD else shape.iterchildren("{*}txBody"):
                inherited = [style for each in templates for style in _list_styles(each, kind, index)] if kind else []
                drawings.read_text(text, body, inherited, level=2 if kind in _TITLES else 0)
            for graphic in shape.iterfind("{*}graphic/{*}graphicData"):
                drawings.read_graphic(graphic, body)


def _shapes(group: xml.Element) -> list[xml.Element]:
    return [each for name, child in children(group) for each in (_shapes(child) if name == "grpSp" else [child])]


def _placeholder(shape: xml.Element) -> tuple[str, str]:
    """Its type and index; both are empty for a shape that fills none."""
    found = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return ("", "") if found is None else (found.get("type", "obj"), found.get("idx", "0"))


def _list_styles(template: xml.Element, kind: str, index: str) -> list[xml.Element]:
    """A layout's placeholder is found by its index, and a master's by its type."""
    shapes = template.iterfind("{*}cSld/{*}spTree/{*}sp")
    if xml.local_name(template) == "sldLayout":
        filled, general = [shape for shape in shapes if _placeholder(shape)[1] == index], []
    elif kind in _BODIES:
        filled = [shape for shape in shapes if _placeholder(shape)[0] == "body"]
        general = template.findall("{*}txStyles/{*}bodyStyle")
    else:
        return []
    return [style for shape in filled for style in shape.iterfind("{*}txBody/{*}lstStyle")] + general
