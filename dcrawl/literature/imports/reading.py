"""From a file's bytes to its records. It runs in an extraction process."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Row, canonical_json
from dcrawl.literature.imports.entries import BrokenEntry, FileEntry, lines_in
from dcrawl.literature.imports.formats import ExportFormat, format_of, is_other_export
from dcrawl.literature.references.reference import Reference
from dcrawl.protocols.decoding import decode
from dcrawl.spooling.body import Body
from dcrawl.spooling.lists import SpooledList
from dcrawl.wording import plural

OTHER_EXPORT = "is an export in a format that dcrawl does not read; export RIS, BibTeX or MEDLINE instead"
_LONGEST_ID = 150
_MOST_NAMED = 10  # lines in a warning
_OPENING = 1 << 14  # bytes


@dataclass
class ImportedFile:
    """What came of one file."""

    records: Sequence[ReadRecord] = ()  # Their keys are unique within the file.
    broken: list[BrokenEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refusal: str | None = None  # why it is no file of references at all


def read_references(body: Body, url: str, _shared: None = None) -> ImportedFile:
    name, may_be_prose = unquote(url).removeprefix("file:"), url.lower().endswith(".txt")
    decoded = decode(body.read(0, _OPENING) if may_be_prose else bytes(body), markup=False)
    lines = lines_in(decoded.text)
    form = format_of(lines, may_be_prose=may_be_prose)
    if form is None:
        if is_other_export(lines):
            return ImportedFile(refusal=f"it {OTHER_EXPORT}", warnings=[f"{name} {OTHER_EXPORT}"])
        start = next((f"it starts {line.strip()[:60]!r}" for line in lines if line.strip()), "it is empty")
        return ImportedFile(refusal=f"it has no entry of RIS, BibTeX or MEDLINE; {start}")
    if may_be_prose and len(body) > _OPENING:
        decoded = decode(bytes(body), markup=False)
        lines = lines_in(decoded.text)
    is_garbled, read = decoded.doubt_test(), ImportedFile()
    entries, oddities = [], defaultdict[str, list[int]](list)
    for entry, reference in _references(form, lines, read.broken):
        record = ReadRecord.of(None, {"format": form.name, "fields": entry.fields}, _cells(form, entry, reference), {})
        if is_garbled(record.data_json):
            entry.oddity = "may have wrong letters, as the file's encoding is unsure; save it as UTF-8"
        if entry.oddity:
            oddities[entry.oddity].append(entry.line)
        record.was_repaired, mark = bool(entry.oddity), _mark(reference)
        record.key = clean_line(form.own_id(entry.fields), _LONGEST_ID) or reference.identifiers.get("doi") or mark
        entries.append((record, mark))
    if repeated := _make_keys_unique(entries):
        read.warnings.append(f"{name} repeats {plural(len(repeated), 'id')}, such as {repeated[0]}; all are kept")
    read.warnings += (f"{name}: the entry at {_places(numbers)} {what}" for what, numbers in oddities.items())
    if read.broken:
        places = _places([each.line for each in read.broken])
        read.warnings.append(f"{name}: {plural(len(read.broken), 'entry', 'entries')} could not be read, at {places}")
    read.records = SpooledList(record for record, _ in entries)
    return read


def _references(
    form: ExportFormat, lines: list[str], broken: list[BrokenEntry]
) -> Iterator[tuple[FileEntry, Reference]]:
    for entry in form.entries_in(lines):
        if isinstance(entry, BrokenEntry):
            broken.append(entry)
        elif (found := form.reference_of(entry.fields)).title or found.authors or found.identifiers or found.venue:
            yield entry, found
        else:
            broken.append(BrokenEntry(entry.line, "it has no title, author, journal or identifier"))


def _cells(form: ExportFormat, entry: FileEntry, reference: Reference) -> Row:
    return {
        "title": reference.title,
        "authors": list(map(str, reference.authors)) or None,
        "year": reference.year,
        **{name: getattr(reference, name) for name in ("venue", "volume", "issue", "pages", "abstract", "database")},
        **{name: reference.identifiers.get(name) for name in ("doi", "pmid")},
        "link": reference.url,
        "type": reference.kind,
        "keywords": form.keywords(entry.fields) or None,
    }


def _mark(reference: Reference) -> str:
    """It outlasts what differs between two exports of one entry, such as a count of citations."""
    parts = [reference.title, reference.year, reference.venue, reference.volume, reference.pages]
    return text_hash(canonical_json([*parts, *map(str, reference.authors[:1])]))[:16]


def _make_keys_unique(entries: list[tuple[ReadRecord, str]]) -> list[str]:
    """By their content and not by their order, which the next export may change. Returns the repeated ids."""
    taken = Counter(record.key or "" for record, _ in entries)
    repeated, met = [key for key, count in taken.items() if count > 1], set[str]()
    sharing = [(record.key or "", mark, record) for record, mark in entries if taken[record.key or ""] > 1]
    for key, mark, record in sorted(sharing, key=lambda each: (each[0], each[1], each[2].data_json)):
        if key in met:
            taken[own := f"{key}~{mark[:6]}"] += 1
            record.key = own if taken[own] == 1 else f"{own}-{taken[own]}"
        met.add(key)
    return repeated


def _places(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"
