"""MEDLINE, which PubMed saves as .nbib or .txt."""

import re
from collections.abc import Iterator

from dcrawl.literature.imports.entries import BrokenEntry, Fields, FileEntry, every, first, is_preamble
from dcrawl.literature.references.names import AuthorName, name_of, names_in, person
from dcrawl.literature.references.reference import CONCERN, RETRACTION, Describer, Reference
from dcrawl.literature.references.values import identifiers_in, pages_of, without_full_stop, year_in

START = re.compile(r"PMID[-–]\s*\d+\s*|OWN\s[-–]\s\w+\s*")
_TAG = re.compile(r"([A-Z][A-Z0-9]{1,3})\s{0,3}[-–](?:\s(.*))?")
_PLACES = "CN_PLACES"  # no tag: how many people come before each body among the authors
_NOTICES = {"RIN": RETRACTION, "RRI": RETRACTION, "ECI": CONCERN}
_SUBJECTS = {"ROF": RETRACTION, "RRF": RETRACTION, "ECF": CONCERN}


def entries_in(lines: list[str]) -> Iterator[FileEntry | BrokenEntry]:
    entry, tag, is_after_gap, is_stray = None, "", False, False
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            is_after_gap = True
            continue
        found = _TAG.fullmatch(line.rstrip())
        has_ended = is_after_gap and not line.startswith(" ") and not (found and entry and _goes_on(entry, found[1]))
        if entry and (has_ended or (found and found[1] == "PMID" and "PMID" in entry.fields)):
            yield _checked(entry)
            entry = None
        if found:
            entry, tag, is_stray = entry or FileEntry(number), found[1], False
            entry.fields.setdefault(tag, []).append((found[2] or "").strip())
            if tag == "CN":
                entry.fields.setdefault(_PLACES, []).append(str(len(entry.fields.get("AU", ()))))
        elif entry:
            entry.fields[tag][-1] += f" {text}"
            entry.oddity = entry.oddity if line[0].isspace() else "has a line with no tag, which was joined to the last"
        elif not (is_stray or is_preamble(text)):
            yield BrokenEntry(number, "it is text that belongs to no entry")
            is_stray = True
        is_after_gap = False
    if entry:
        yield _checked(entry)


def _goes_on(entry: FileEntry, tag: str) -> bool:
    """After an empty line, which an editor may have put inside an entry."""
    return tag != "PMID" and not (tag in ("OWN", "TI") and tag in entry.fields) and "SO" not in entry.fields


def _checked(entry: FileEntry) -> FileEntry | BrokenEntry:
    if len(entry.fields.get("TI", ())) > 1:
        return BrokenEntry(entry.line, "two entries run together, with no PMID between them")
    entry.oddity = entry.oddity if own_id(entry.fields) else "has no PMID"
    return entry


def own_id(fields: Fields) -> str | None:
    return first(fields, "PMID", "OID")


def keywords(fields: Fields) -> list[str]:
    return every(fields, "MH", "OT")


def reference_of(fields: Fields) -> Reference:
    def labelled(label: str) -> str | None:
        ids = every(fields, "LID", "AID")
        return next((each.removesuffix(f"[{label}]").strip() for each in ids if each.endswith(f"[{label}]")), None)

    pmid, title = first(fields, "PMID"), first(fields, "TI")
    identifiers = identifiers_in([labelled("doi"), *every(fields, "AID")], pmid=pmid, pmcid=first(fields, "PMC"))
    subjects = ((warning, each) for tag, warning in _SUBJECTS.items() for each in every(fields, tag))
    return Reference(
        Describer.PUBMED,
        kind="article-journal" if "BTI" not in fields else "chapter" if title else "book",
        title=without_full_stop(title or first(fields, "BTI", "TT")),
        authors=_authors(fields),
        editors=names_in(every(fields, "FED") or every(fields, "ED")),
        issued=year_in(*every(fields, "DP", "DEP")),
        venue=first(fields, "JT", "TA", *["BTI"] * bool(title)),
        volume=first(fields, "VI"),
        issue=first(fields, "IP"),
        pages=pages_of(first(fields, "PG")),
        publisher=first(fields, "PB"),
        abstract=first(fields, "AB", "OAB"),
        url=f"https://pubmed.ncbi.nlm.nih.gov/{identifiers['pmid']}/" if "pmid" in identifiers else None,
        identifiers=identifiers,
        genre="; ".join(every(fields, "PT")).lower(),
        warnings=tuple(warning for tag, warning in _NOTICES.items() if tag in fields),
        warns_of=tuple((warning, "pmid", pmid) for warning, each in subjects for pmid in _pmids(each)),
        database="PubMed" if pmid else first(fields, "OWN"),
    )


def _pmids(citation: str) -> list[str]:
    return re.findall(r"PMID: ?(\d+)", citation)


def _authors(fields: Fields) -> tuple[AuthorName, ...]:
    names = list(map(_person, every(fields, "FAU") or every(fields, "AU")))
    for place, body in reversed(list(zip(fields.get(_PLACES, ()), every(fields, "CN"), strict=False))):
        names.insert(int(place), AuthorName(literal=body))
    return tuple(names)


def _person(written: str) -> AuthorName:
    family, _, given = written.partition(", ")
    return person(family, given) if given else name_of(written)
