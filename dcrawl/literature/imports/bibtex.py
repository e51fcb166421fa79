"""BibTeX and biblatex."""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise

from dcrawl.literature.imports.entries import BrokenEntry, Fields, FileEntry
from dcrawl.literature.imports.latex import plain
from dcrawl.literature.references.names import AuthorName, name_of, names_in, person
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.references.values import identifiers_in, pages_of, with_subtitle, without_full_stop, year_in

START = re.compile(r"\s*@[A-Za-z]+\s*[{(].*")
_TYPE, _ID = "ENTRYTYPE", "ID"  # The names of fields are in lower case.
_KEYLESS = re.compile(r"(?i)(@(?!string|comment|preamble)[a-z]+[ \t]*\{)(?=\s*[a-z]+\s*=\s*[{\"\w])")
_COMMENTED_OUT = re.compile(r"\s*%+\s*(?:@|[\w-]+\s*=|\}\s*$)")
_LEFT_OVER = re.compile(r"(?m)^[ \t,]*[\w-]+\s*=\s*[{\"\d]")
_UNOPENED = re.compile(r"(?m)^[ \t]*@[A-Za-z]+\b")
_BRACE_OR_QUOTE = re.compile(r"\\.|[{}\"]")
_WORD = re.compile(r"[^\s#{}\"=]+")
_INHERITED = ("booktitle", "editor", "publisher", "year", "date", "volume")
_KINDS = {
    "article-journal": "article",
    "book": "book mvbook collection proceedings",
    "chapter": "incollection inbook",
    "paper-conference": "inproceedings conference",
    "thesis": "phdthesis mastersthesis thesis",
    "report": "techreport report",
    "dataset": "dataset",
    "software": "software",
    "webpage": "online electronic www",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}


def entries_in(lines: list[str]) -> Iterator[FileEntry | BrokenEntry]:
    """With its strings and its `crossref` filled in, so that an entry stands by itself."""
    found = list(_entries_in("\n".join("" if _COMMENTED_OUT.match(line) else line for line in lines)))
    by_id = {own_id(each.fields): each.fields for each in found if isinstance(each, FileEntry)}
    for each in found:
        if isinstance(each, FileEntry) and (parent := by_id.get(each.fields.get("crossref", [""])[0])):
            given = {"booktitle": parent.get("title", [])} | parent
            each.fields = {name: given[name] for name in _INHERITED if given.get(name)} | each.fields
        yield each


def _entries_in(text: str) -> Iterator[FileEntry | BrokenEntry]:
    from bibtexparser import model
    from bibtexparser.entrypoint import parse_string

    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)
    blocks, strings = parse_string(_KEYLESS.sub(r"\1,", text), parse_stack=[]).blocks, dict[str, str]()
    was_entry = False
    for block, following in pairwise([*blocks, None]):
        assert block
        line, own = (block.start_line or 0) + 1, getattr(block, "ignore_error_block", None) or block
        try:
            if isinstance(own, model.String):
                strings[own.key.lower()] = _value(own.value, strings)
            elif isinstance(own, model.Entry):
                rest = following.comment if isinstance(following, model.ImplicitComment) else ""
                if _LEFT_OVER.search(_UNOPENED.split(rest)[0]):
                    raise ValueError("it ends before its last fields, so it has a } too many")
                entry = FileEntry(line, {_TYPE: [own.entry_type.lower()], _ID: [own.key.strip()]})
                for each in own.fields:
                    name = _name_of_field(each.key)
                    entry.fields.setdefault(name, []).append(_value(each.value, strings, name, entry))
                yield entry
            elif isinstance(own, model.ParsingFailedBlock):
                raise ValueError("a brace, a quotation mark or a comma is missing")
            elif isinstance(own, model.ImplicitComment):
                yield from _strays(own.comment, line, is_after_entry=was_entry)
        except ValueError as error:
            yield BrokenEntry(line, str(error))
        was_entry = isinstance(own, model.Entry | model.ParsingFailedBlock)


def _name_of_field(written: str) -> str:
    """The library takes all that lies before the = for it. Scopus has names with a space. Raises ValueError."""
    name = re.sub(r"(?m)^[ \t]*%.*$", "", written).strip(", \t\n").lower()
    if not re.fullmatch(r"[\w:.+/() \xa0-]+", name):
        raise ValueError("it has stray text before a field")
    return name


def _strays(comment: str, line: int, *, is_after_entry: bool) -> Iterator[BrokenEntry]:
    """BibTeX takes whatever it does not understand for a comment."""
    starts = [found.start() for found in _UNOPENED.finditer(comment)]
    if not (starts or is_after_entry) and (fields := _LEFT_OVER.search(comment)):
        starts = [fields.end()]
    return (BrokenEntry(line + comment.count("\n", 0, start), "it does not start with @TYPE{") for start in starts)


def _value(written: str, strings: dict[str, str], name: str = "", entry: FileEntry | None = None) -> str:
    """Its parts, which # joins. Raises ValueError."""
    parts, rest = [], written.strip()
    while rest:
        if rest[0] in '{"':
            end = _end_of(rest)
            parts.append(rest[1 : end - 1])
        elif word := _WORD.match(rest):
            end = word.end()
            parts.append(strings.get(word[0].lower(), word[0]))
            if entry and word[0].lower() not in strings and word[0][0].isalpha() and name != "month":
                entry.oddity = f'uses the string "{word[0][:40]}", which the file does not define'
        else:
            end = 0
        rest = re.sub(r"\A\s*(?:%.*\s*)*", "", rest[end:])
        if not end or rest[:1] not in ("", "#"):
            raise ValueError(f"a comma or a brace is missing after its {name or 'value'}")
        rest = rest[1:].lstrip()
    return " ".join("".join(parts).split())


def _end_of(text: str) -> int:
    """Of the group or quotation with which it starts; 0 if that does not end."""
    depth = 0
    for mark in _BRACE_OR_QUOTE.finditer(text):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if not depth and mark.start() and mark[0] == ("}" if text[0] == "{" else '"'):
            return mark.end()
    return 0


def own_id(fields: Fields) -> str | None:
    return fields[_ID][0] or None


def keywords(fields: Fields) -> list[str]:
    written = "; ".join(filter(None, (_text(fields, name) for name in ("author_keywords", "keywords"))))
    return [word for each in written.split(";" if ";" in written else ",") if (word := each.strip())]


def _text(fields: Fields, *names: str) -> str | None:
    return next((text for name in names for value in fields.get(name, ()) if (text := plain(value))), None)


def _verbatim(fields: Fields, *names: str) -> list[str]:
    """An address or a DOI is no LaTeX, though some programs escape it."""
    return [re.sub(r"\\url|\\textunderscore ?|[\\{}]", _unescaped, each) for n in names for each in fields.get(n, ())]


def _unescaped(found: re.Match[str]) -> str:
    return "_" * found[0].startswith("\\textunderscore")


def reference_of(fields: Fields) -> Reference:
    kind, links = _KIND_OF.get(fields[_TYPE][0]), _verbatim(fields, "url", "howpublished")
    archive = (_text(fields, "archiveprefix", "eprinttype") or "").lower()
    eprint, venue = _text(fields, "eprint"), _text(fields, "journal", "journaltitle", "booktitle")
    stated = {
        "pmid": _text(fields, "pmid", "pubmed_id", "pubmed-id") or (eprint if archive in ("pubmed", "pmid") else None),
        "pmcid": _text(fields, "pmcid"),
        "arxiv": _text(fields, "arxivid") or (eprint if archive == "arxiv" else None),
        "isbn": _text(fields, "isbn") if kind in ("book", "chapter") else None,
    }
    in_key = re.findall(r"\APMID:\d+\Z", fields[_ID][0])  # Europe PMC has it nowhere else.
    identifiers = identifiers_in([*_verbatim(fields, "doi"), *links, venue, *in_key], **stated)
    is_from_wos = fields[_ID][0].startswith(("WOS:", "ISI:"))
    return Reference(
        Describer.IMPORT,
        kind=kind,
        title=with_subtitle(without_full_stop(_text(fields, "title")), _text(fields, "subtitle")),
        authors=_names(fields, "author"),
        editors=_names(fields, "editor"),
        issued=year_in(_text(fields, "year"), _text(fields, "date"), _text(fields, "earlyaccessdate")),
        venue=venue,
        volume=_text(fields, "volume"),
        issue=_text(fields, "number", "issue"),
        pages=pages_of(_text(fields, "pages", "eid", "article-number", "art_number")),
        edition=_text(fields, "edition"),
        publisher=_text(fields, "publisher", "school", "institution", "organization"),
        abstract=_text(fields, "abstract"),
        url=next((link for link in links if link.startswith("http")), None),
        identifiers=identifiers,
        genre="; ".join(filter(None, (_text(fields, "type", "document_type"), _retraction(fields)))).lower(),
        is_preprint="arxiv" in identifiers and not venue,
        database=_text(fields, "source") or ("Web of Science" if is_from_wos else None),
    )


def _retraction(fields: Fields) -> str | None:
    found = re.search(r"(?i)\Aretracted\b|retracted publication|retraction in\b", _text(fields, "note") or "")
    return found[0] if found else None


def _names(fields: Fields, field: str) -> tuple[AuthorName, ...]:
    written = " and ".join(fields.get(field, ()))
    if written.startswith("{") and _end_of(written) == len(written) and re.search(r",.* and .*,", written):
        written = written[1:-1]  # Web of Science has put every field in double braces.
    return tuple(name for each in _split(written, r"\s+(?:and|AND)\s+|;\s") for name in _name(each.strip()))


def _name(written: str) -> tuple[AuthorName, ...]:
    text = plain(written) or ""
    if "{" not in written or not text:
        parts = [part.strip() for part in text.split(",")]
        return (person(parts[0], parts[2], parts[1]),) if _has_suffix(parts) else names_in([text])
    if written.startswith("{") and _end_of(written) == len(written):
        return (AuthorName(literal=text),)
    parts, words = ([plain(part) or "" for part in _split(written, at)] for at in (",", r"\s+"))
    if _has_suffix(parts):
        return (person(parts[0], parts[2], parts[1]),)
    if len(parts) == 2 and all(parts):
        return (person(*parts),)
    return (person(words[-1], " ".join(words[:-1])) if len(parts) == 1 and " " in words[-1] else name_of(text),)


def _has_suffix(parts: list[str]) -> bool:
    """BibTeX has it in the middle."""
    return len(parts) == 3 and bool(name_of(", ".join(parts)).suffix == parts[1] != "")


def _split(text: str, separator: str) -> list[str]:
    """Not inside braces."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(rf"\\.|[{{}}]|({separator})", text):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if mark[1] and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]
