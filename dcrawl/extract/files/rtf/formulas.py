"""RTF's formulas are OMML, with a group for each element."""

from collections.abc import Callable

from lxml import etree

from dcrawl.extract.files.ooxml import omml
from dcrawl.extract.files.rtf.syntax import Group, text_in
from dcrawl.protocols import xml


def formulas_in(group: Group, codec: str, stand_ins: int, doubt: Callable[[], None]) -> list[str]:
    def build(source: Group, parent: xml.Element) -> None:
        for each in source.groups():
            name = each.name[1:] if each.name.startswith("m") and each.name.isalpha() else ""
            if not name:
                build(Group() if each.is_optional else each, parent)
            elif name != "mathPict":
                element = etree.SubElement(parent, name)
                text = "".join(filter(str.isprintable, text_in(each, codec, stand_ins)))
                if name == "r":
                    etree.SubElement(element, "t").text = text
                elif parent.tag.endswith("Pr"):
                    element.set("val", text.strip() or ("" if name.endswith("Chr") else "on"))
                else:
                    build(each, element)

    build(group, root := etree.Element("math"))
    found = [tex for math in root.iter("oMath") if (tex := omml.tex_of(math, doubt))]
    if not found:
        doubt()
    return found
