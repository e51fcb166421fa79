"""Items of CSL-JSON as BibTeX and as RIS."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from dcrawl.literature.references.csl import CslItem

_KINDS = {  # in BibTeX and in RIS
    "article-journal": ("article", "JOUR"),
    "book": ("book", "BOOK"),
    "chapter": ("incollection", "CHAP"),
    "paper-conference": ("inproceedings", "CPAPER"),
    "thesis": ("phdthesis", "THES"),
    "report": ("techreport", "RPRT"),
    "dataset": ("misc", "DATA"),
    "software": ("misc", "COMP"),
    "webpage": ("misc", "ELEC"),
}
_OTHER_KIND = ("misc", "GEN")
_CONTAINERS = {"article": "journal", "incollection": "booktitle", "inproceedings": "booktitle"}
_PUBLISHERS = {"phdthesis": "school", "techreport": "institution"}
# BibTeX counts a brace even after a backslash, so one that has no partner must be spelled out.
_TEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_"},
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)
_VERBATIM = str.maketrans({sign: f"%{ord(sign):02X}" for sign in "{}\\^ "})


def bibtex(items: Iterable[CslItem]) -> Iterator[str]:
    for item in items:
        kind = _KINDS.get(item["type"], _OTHER_KIND)[0]
        text = {
            _CONTAINERS.get(kind, "howpublished"): item.get("container-title"),
            "year": _date(item.get("issued"), "-")[:4],
            "volume": item.get("volume"),
            "number": item.get("issue"),
            "pages": "--".join(_pages(item)),
            _PUBLISHERS.get(kind, "publisher"): item.get("publisher"),
            "edition": item.get("edition"),
            "isbn": item.get("ISBN"),
            "pmid": item.get("PMID"),
            "eprint": (arxiv := item.get("custom", {}).get("arxiv")),
            "archiveprefix": arxiv and "arXiv",
            "note": item.get("note"),
            "urldate": _date(item.get("accessed"), "-"),
        }
        fields = {
            **{role: " and ".join(map(_tex_name, item.get(role, ()))) for role in ("author", "editor")},
            "title": f"{{{item['title'].translate(_TEX)}}}",  # The inner braces keep its capitals.
            **{name: value.translate(_TEX) for name, value in text.items() if value},
            **{name.lower(): item.get(name, "").translate(_VERBATIM) for name in ("DOI", "URL")},
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        yield f"@{kind}{{{item['id']},\n{lines}}}\n\n"


def ris(items: Iterable[CslItem]) -> Iterator[str]:
    for item in items:
        arxiv = item.get("custom", {}).get("arxiv")
        tags = [
            ("TY", _KINDS.get(item["type"], _OTHER_KIND)[1]),
            ("ID", item["id"]),
            *(("AU", _ris_name(name)) for name in item.get("author", ())),
            *(("A2", _ris_name(name)) for name in item.get("editor", ())),
            ("TI", item["title"]),
            ("T2", item.get("container-title")),
            ("PY", _date(item.get("issued"), "/")[:4]),
            ("VL", item.get("volume")),
            ("IS", item.get("issue")),
            *zip(("SP", "EP"), _pages(item), strict=False),
            ("PB", item.get("publisher")),
            ("ET", item.get("edition")),
            ("SN", item.get("ISBN")),
            ("AN", item.get("PMID")),
            ("DO", item.get("DOI")),
            ("UR", item.get("URL")),
            ("M1", arxiv and f"arXiv:{arxiv}"),
            ("N1", item.get("note")),
            ("Y2", _date(item.get("accessed"), "/")),
        ]
        yield "".join(f"{tag}  - {' '.join(value.split())}\r\n" for tag, value in tags if value) + "ER  - \r\n\r\n"


def _ris_name(name: CslItem) -> str:
    """A last comma tells a body whose name has one from a person."""
    if "literal" in name:
        return str(name["literal"]) + "," * ("," in name["literal"])
    return ", ".join(name[part] for part in ("family", "given", "suffix") if part in name)


def _tex_name(name: CslItem) -> str:
    if "literal" in name:
        return f"{{{name['literal'].translate(_TEX)}}}"
    if name.keys() == {"family"} and " " in name["family"]:  # BibTeX would make a given name of its first word.
        return f"{{{name['family'].translate(_TEX)}}}"
    parts = (name[part].translate(_TEX) for part in ("family", "suffix", "given") if part in name)
    return ", ".join(f"{{{part}}}" if re.search(r"(?i),|\band\b", part) else part for part in parts)


def _pages(item: CslItem) -> list[str]:
    return re.split(r"\s*[-–]+\s*", item.get("page", ""), maxsplit=1)


def _date(value: Any, separator: str) -> str:
    return separator.join(f"{part:02}" for part in value["date-parts"][0]) if value else ""
