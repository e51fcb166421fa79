"""How the parts of an Office file refer to each other, and its properties."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from dcrawl.extract.files.packages import Package
from dcrawl.extract.files.reading import Content, authors_in
from dcrawl.protocols import xml


class Relation(NamedTuple):
    """What a part refers to: another part by its name, or an address."""

    kind: str  # the last word of its type, such as `hyperlink`
    target: str


class Relations(dict[str, Relation]):
    """Those of one part, by their ids."""

    def __init__(self, package: Package, part: str) -> None:
        folder, name = posixpath.split(part)
        for each in package.optional_part(posixpath.join(folder, "_rels", f"{name}.rels")).iterchildren("{*}*"):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
                target = target if target in package else unquote(target)
            self[each.get("Id", "")] = Relation(each.get("Type", "").rpartition("/")[2], target)

    def of_kind(self, *kinds: str) -> list[str]:
        return [each.target for each in self.values() if each.kind in kinds]

    def target(self, element: xml.Element | None, name: str = "id") -> str:
        """Of the element's `r:id`, which may stand beside a plain `id`."""
        ids = (value for key, value in (() if element is None else element.items()) if key.endswith(f"}}{name}"))
        return next((self[each].target for each in ids if each in self), "")


def children(element: xml.Element) -> Iterator[tuple[str, xml.Element]]:
    """With their local names. Of content that is given twice, for new and for old readers, the first."""
    for child in element.iterchildren("{*}*"):
        name = child.tag.rpartition("}")[2]
        if name != "AlternateContent":
            yield name, child
        elif (chosen := child.find("{*}*")) is not None:
            yield from children(chosen)


def read_properties(package: Package, content: Content) -> None:
    about = package.optional_part("docProps/core.xml")
    content.title, content.published = about.findtext("{*}title"), about.findtext("{*}created")
    content.modified, content.authors = about.findtext("{*}modified"), authors_in(about.findtext("{*}creator"))
    content.description, content.doi = about.findtext("{*}description"), about.findtext("{*}identifier")
