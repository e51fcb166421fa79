"""RIS."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from dcrawl.literature.imports.entries import BrokenEntry, Fields, FileEntry, every, first, is_preamble
from dcrawl.literature.references.names import AuthorName, names_in
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.references.values import identifiers_in, pages_of, without_full_stop, year_in

START = re.compile(r"\s*TY {0,3}\t?-[A-Za-z ]*\s*")
_TAG = re.compile(r"\s*([A-Z][A-Z0-9]|[A-Z]{3,5}(?=  - ))([ \t\xa0]{1,3})[-–](?:\s(.*)|(?<=[ \t\xa0]{2}-)(.*)|$)")
_PROSE = ("AB", "N1", "N2")
_ONE_A_LINE = ("KW", "UR", "L1", "L2", "L4")  # EndNote gives the tag only once.
_KINDS = {
    "article-journal": "JOUR EJOUR JFULL ABST INPR MGZN",
    "book": "BOOK EBOOK EDBOOK",
    "chapter": "CHAP ECHAP",
    "paper-conference": "CONF CPAPER",
    "thesis": "THES",
    "report": "RPRT GOVDOC",
    "dataset": "DATA",
    "software": "COMP",
    "webpage": "ELEC WEB BLOG",
}
_KIND_OF = {tag: kind for kind, tags in _KINDS.items() for tag in tags.split()}
_LINK = re.compile(r"https?://\S*[^\s;]")
_COPYRIGHT = re.compile(r"Copyright of .{1,300} is the property of ")  # EBSCO's second abstract
_MEDLINE = re.compile(r"(?i)medline|pubmed|\b(?:nlm|cmedm|mdc|mnh)\b")


def entries_in(lines: list[str]) -> Iterator[FileEntry | BrokenEntry]:
    entry, tag, is_exact, is_stray = None, "", True, False
    untagged: list[str] = []  # They continue the last tag's value, unless the entry turns out to have ended.
    for number, line in enumerate(lines, 1):
        found = _TAG.fullmatch(line.rstrip())
        # A wrapped abstract may have a line such as "UK - based".
        if found and len(found[2]) == 1 and is_exact and entry and tag in _PROSE and found[1] not in ("TY", "ER"):
            found = None
        if not found:
            if entry and line.strip():
                untagged.append(line.strip())
            elif line.strip() and not (is_stray or is_preamble(line)):
                yield BrokenEntry(number, "it is text that belongs to no entry")
                is_stray = True
            continue
        if entry and found[1] == "TY" and not entry.fields.keys().isdisjoint(("TY", "TI", "T1")):
            yield _unended(entry, tag, untagged)
            entry = None
        elif entry:
            _continue(entry.fields, tag, untagged)
        tag, untagged, is_stray = found[1], [], False
        if tag == "ER":
            yield from [_checked(entry)] if entry else ()
            entry = None
        else:
            entry, is_exact = entry or FileEntry(number), len(found[2]) > 1 if tag == "TY" else is_exact
            entry.fields.setdefault(tag, []).append((found[3] or found[4] or "").strip())
    if entry:
        yield _unended(entry, tag, untagged)


def _continue(fields: Fields, tag: str, lines: list[str]) -> None:
    if tag in _ONE_A_LINE:
        fields[tag] += lines
    elif lines:
        fields[tag][-1] = " ".join([fields[tag][-1], *lines]).strip()


def _unended(entry: FileEntry, tag: str, untagged: list[str]) -> FileEntry | BrokenEntry:
    while untagged and is_preamble(untagged[-1]):
        untagged.pop()
    _continue(entry.fields, tag, untagged)
    entry.oddity = "has no ER, so it may be cut short"
    return _checked(entry)


def _checked(entry: FileEntry) -> FileEntry | BrokenEntry:
    repeated = {tag for tag, values in entry.fields.items() if len(values) > 1}
    if repeated & {"TI", "T1"} and repeated & {"ID", "PY", "Y1", "VL", "SP"}:
        return BrokenEntry(entry.line, "two entries run together, with no ER and TY between them")
    entry.oddity = entry.oddity if "TY" in entry.fields else "has no TY"
    return entry


def own_id(fields: Fields) -> str | None:
    in_scopus = re.search(r"eid=(2-s2\.0-\d+)", " ".join(fields.get("UR", ())))
    return first(fields, "ID", "AN") or (in_scopus[1] if in_scopus else _in_embase(fields))


def _in_embase(fields: Fields) -> str | None:
    """Its number at Embase.com, which names MEDLINE as the database of the records that it has from there."""
    return next((each for each in every(fields, "U2") if re.fullmatch(r"L\d+", each)), None)


def keywords(fields: Fields) -> list[str]:
    return every(fields, "KW")


def reference_of(fields: Fields) -> Reference:
    code = (first(fields, "TY") or "").upper()
    kind, links = _KIND_OF.get(code), _LINK.findall(" ".join(every(fields, "UR")))
    notes = " ".join(every(fields, "N1"))
    database = _database(fields)
    stated = every(fields, "DO", "DOI", "DI", "L3", "M3", *["L1"] * (database == "ERIC"))
    # Cochrane gives each trial's record a DOI of its own, which is not the paper's.
    dois = [each for each in (*stated, *links) if "10.1002/central/" not in each]
    dois += re.findall(r"(?i)\Adoi: ?\S+", notes)
    # Ovid's PsycInfo has the works that a paper cites in M1, with their identifiers, and their authors in one A2.
    arxiv = [each for each in every(fields, "M1") if re.fullmatch(r"(?i)arxiv: ?\S+", each)]
    editors = _names(each for each in every(fields, "ED", "A2") if ";" in each or each.count(",") < 3)
    pmcid = next((each for each in every(fields, "C2", "C6") if each.startswith("PMC")), None)
    isbn = first(fields, "SN") if kind in ("book", "chapter") else None
    venues = ["JF", "T2", "JO", "BT", "JA", "J2", "J1", "JI"] if kind != "book" else []
    venues += ["C3"] * (kind == "paper-conference" and database != "Web of Science")  # which has affiliations there
    genre = [*every(fields, "M3", "PT"), *re.findall(r"(?i)\Aretracted\b|retracted publication|retraction in\b", notes)]
    return Reference(
        Describer.IMPORT,
        kind=kind,
        title=without_full_stop(first(fields, "TI", "T1", "CT", *["BT"] * (kind == "book"), "TT", "ST")),
        authors=_names(every(fields, "AU")) or _names(every(fields, "A1")),
        editors=editors if kind in ("book", "chapter", "paper-conference") else (),
        issued=year_in(*every(fields, "PY", "Y1", "DA")),
        venue=first(fields, *venues),
        volume=first(fields, "VL", "VO"),
        issue=first(fields, "IS", "CP"),
        pages=None if kind in ("book", "thesis") else _pages(fields),
        edition=first(fields, "ET") if kind == "book" else None,
        publisher=_publisher(fields, database),
        abstract=" ".join(filterfalse(_COPYRIGHT.match, every(fields, "AB") or every(fields, "N2"))) or None,
        url=next(iter(links), None),
        identifiers=identifiers_in([*dois, *arxiv], pmid=_pmid(fields, notes), pmcid=pmcid, isbn=isbn),
        files=tuple(each for each in every(fields, "L1") if each.startswith("http")),
        genre="; ".join([*genre, *["conference abstract"] * (code == "ABST")]).lower(),
        database=database,
    )


def _names(lines: Iterable[str]) -> tuple[AuthorName, ...]:
    return names_in(name.strip() for each in lines for name in each.split(";"))


def _pages(fields: Fields) -> str | None:
    """RefWorks puts a single page in EP."""
    return pages_of(first(fields, "SP", "EP"), first(fields, "EP")) or first(fields, "C7")


def _publisher(fields: Fields, database: str | None) -> str | None:
    """ERIC adds the address and the prices."""
    name = first(fields, "PB", "PU")
    return re.split(r"[.,;] (?=\d|Available from)", name)[0] if name and database == "ERIC" else name


def _database(fields: Fields) -> str | None:
    """Without the years of the segment, which Ovid adds."""
    if _in_embase(fields):
        return "Embase"
    if stated := first(fields, "DB", "DP"):
        return re.sub(r"(?<=\S) <[^<>]*>$", "", stated)
    return "Web of Science" if "WOS:" in (first(fields, "AN") or "") else None


def _pmid(fields: Fields, notes: str) -> str | None:
    """Each database has its own tag for it, which in another holds another number."""
    database = " ".join([*every(fields, "DB", "DP"), _database(fields) or ""])
    tags = ["PM", "PMID", *["C2"] * ("Scopus" in database), *["C5"] * ("embase" in database.lower())]
    if _MEDLINE.search(database) and "embase" not in database.lower():
        tags += ["AN"] if "AN" in fields else ["ID"] * (len(first(fields, "ID") or "") > 6)
    stated = re.findall(r"\bPUBMED (\d+)", " ".join(every(fields, "AN", "C3", "XR")))
    stated += re.findall(r"\APMID: ?(\d+)", notes) + re.findall(r"PMID: NLM(\d+)", notes)  # Others are of comments.
    return next((each for each in (*every(fields, *tags), *stated) if each.isdecimal()), None)
