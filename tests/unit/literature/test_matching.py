"""Which references are one work. The works and their authors are made up."""

import gzip
import json
from itertools import permutations

import pytest
from support.literature import KELP, TERNS, imported, ris
from support.project import public_data

from dcrawl.literature.imports.formats import FORMATS
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.works.members import Copy, Holdings
from dcrawl.literature.works.model import Arrival, WorkMember
from dcrawl.literature.works.reading import works_of

TITLE, DOI = TERNS["TI"], {"DO": "10.5555/a"}
UNPLACED = {"VL": None, "IS": None, "SP": None}
ABSTRACT = {"IS": "Suppl 1", "SP": "S27"}
PREPRINT = UNPLACED | {"JO": "bioRxiv", "PY": 2009, "DO": "10.1101/1"}


def member(number, reference, *, is_document=False):
    return WorkMember(Arrival("1", is_document, f"m{number:012}"), "s", str(number), [""], "", reference)


def members(*entries):
    records = imported(ris(*(entry | {"ID": number} for number, entry in enumerate(entries))))[1].records
    fields = (json.loads(record.data_json)["fields"] for record in records)
    return [member(number, FORMATS["ris"].reference_of(each)) for number, each in enumerate(fields)]


def outcome(holdings):
    works = works_of(holdings, {})
    return "doubtful" if works.doubtful else "same" if max(len(work.members) for work in works) > 1 else "apart"


@pytest.mark.parametrize(
    ("one", "other", "wanted"),
    [
        ({}, {"TI": f"[{TITLE.upper()}]. [Review] [12 refs] [Italian]", "AU": ["Luca FD", "Odegard P"], "JO": "J Coast Ecol"}, "same"),
        ({}, {"TI": TITLE.replace("shingle", "shingel"), "SP": None}, "same"),
        ({}, {"TI": f"{TITLE}: a survey of ten years"}, "same"),
        ({}, {"TI": "Nidificazione del fraticello sui ciottoli"}, "same"),
        ({}, UNPLACED | {"PY": 2009}, "same"),
        ({"SP": "1-8"}, {"SP": "01-Aug"}, "same"),
        (DOI, UNPLACED | {"DO": "https://doi.org/10.5555/A", "AU": ["Tern Study Group"], "PY": 2008}, "same"),
        ({}, {"TI": f"Erratum: {TITLE}", "SP": "200"}, "doubtful"),
        ({}, {"TI": f"Erratum: {TITLE}", "SP": "200", "AU": ["Other, O."]}, "apart"),
        ({}, UNPLACED | {"M3": "Retraction of Publication"}, "apart"),
        (ABSTRACT | {"TI": f"{TITLE} in Iceland"}, ABSTRACT | {"TI": f"{TITLE} in Ireland"}, "doubtful"),
        (ABSTRACT | DOI | {"TI": f"{TITLE} with ethanol"}, ABSTRACT | DOI | {"TI": f"{TITLE} with methanol"}, "doubtful"),
        ({"TI": f"{TITLE} in Austria"}, UNPLACED | {"TI": f"{TITLE} in Australia"}, "doubtful"),
        (ABSTRACT | {"TI": f"{TITLE}: colour and anaemia"}, ABSTRACT | {"TI": f"{TITLE}: color and anemia"}, "same"),
        (ABSTRACT, ABSTRACT | {"TI": f"{TITLE}: follow-up at two years"}, "doubtful"),
        (ABSTRACT | DOI, ABSTRACT | DOI | {"TI": f"{TITLE} II"}, "doubtful"),
        (ABSTRACT, ABSTRACT | {"TI": f"{TITLE}: a survey"}, "same"),
        ({"TI": f"{TITLE} with HER2+ cells"}, UNPLACED | {"TI": f"{TITLE} with HER2− cells"}, "doubtful"),
        ({"TI": f"{TITLE} with HER2(+) cells"}, UNPLACED | {"TI": f"{TITLE} with HER2 cells"}, "same"),
        ({}, UNPLACED | {"TI": f"Berichtigung zu: {TITLE}"}, "doubtful"),
        ({}, UNPLACED | {"TI": f"Fe de errores de «{TITLE}»"}, "doubtful"),
        ({}, UNPLACED | {"TI": f"[{TITLE}] TO: Nidificazione del fraticello"}, "same"),
        ({}, UNPLACED | {"TI": f"[{TITLE}] LA: Ita"}, "same"),
        ({}, UNPLACED | {"TI": f"Short report: {TITLE}"}, "same"),
        ({}, UNPLACED | {"TI": f"Data from: {TITLE}", "JO": None}, "doubtful"),
        ({"SP": "1-12"}, {"SP": "1-12", "TI": KELP["TI"]}, "doubtful"),
        (DOI | {"SP": "100-350"}, DOI | {"SP": "100-350", "TI": KELP["TI"]}, "doubtful"),
        ({"SP": None, "AU": ["王伟"]}, {"SP": None, "AU": ["李明"]}, "apart"),
        ({"SP": None, "AU": ["Zhang, L."]}, {"SP": None, "AU": ["Chang, X."]}, "apart"),
        ({"AU": ["Иванов, А."]}, {"AU": ["Ivanov, A."]}, "same"),
        ({}, UNPLACED | {"TY": "CONF", "JO": None}, "doubtful"),
        ({}, UNPLACED | {"TY": "CONF", "JO": "JCE", "PY": 2009}, "doubtful"),
        (UNPLACED, UNPLACED | {"PY": 2011}, "doubtful"),
        (UNPLACED | {"TI": "Notes from seabird colonies"}, UNPLACED | {"TI": "Notes from seabird colonies"}, "doubtful"),
        ({"JO": "IEEE Sensors Journal"}, UNPLACED | {"JO": "Sensors Journal"}, "same"),
        ({}, UNPLACED | {"TI": f"{TITLE} (panel)", "JO": "Seabirds"}, "doubtful"),
        (UNPLACED | {"SP": "CD000001"}, UNPLACED | {"SP": "CD000001", "PY": 2016}, "doubtful"),
        (DOI | {"TI": "Editorial", "SP": "71"}, {"TI": f"Guest editorial: {TITLE} in the far north", "DO": "10.5555/b"}, "doubtful"),
        (DOI, DOI | {"TI": f"Correction to: {TITLE}", "SP": None}, "doubtful"),
        ({"SP": "73"}, {"TI": f"{TITLE}: authors' reply", "SP": "73"}, "doubtful"),
        ({}, UNPLACED | {"TI": f'Comment on "{TITLE}"'}, "apart"),
        ({"SP": "73-75"}, {"AU": ["Other, O."], "SP": "73-75"}, "doubtful"),
        (DOI | {"SP": "73-75"}, DOI | {"AU": ["Other, O."], "SP": "73-75"}, "doubtful"),
        ({"TI": f"{TITLE}. Part I"}, UNPLACED | {"TI": f"{TITLE}. Part II"}, "apart"),
        ({"TI": f"{TITLE}. Part II"}, UNPLACED | {"TI": f"{TITLE}: part 2"}, "same"),
        ({"TI": f"{TITLE} watched by men"}, UNPLACED | {"TI": f"{TITLE} watched by women"}, "doubtful"),
        (ABSTRACT | DOI | {"TI": f"{TITLE} in May"}, ABSTRACT | DOI | {"TI": f"{TITLE} in June"}, "doubtful"),
        ({}, ABSTRACT, "doubtful"),
        ({}, UNPLACED | {"M3": "Conference Abstract"}, "doubtful"),
        ({}, UNPLACED | {"TY": "CONF", "JO": "Proceedings of the Seabird Meeting"}, "doubtful"),
        (DOI, PREPRINT, "doubtful"),
        (DOI, {"DO": "10.5555/b"}, "doubtful"),
        (DOI, KELP | DOI, "doubtful"),
        ({"TI": "Editorial", "SP": "1-2"}, {"TI": "Editorial", "SP": "1-2", "IS": 3}, "apart"),
        ({"TI": "Editorial", "SP": "5-6"}, UNPLACED | {"TI": "Editorial", "SP": "5-10"}, "doubtful"),
        ({}, {"PY": 1998}, "same"),
        (UNPLACED | {"TI": "Introduction"}, UNPLACED | {"TI": "Introduction"}, "doubtful"),
        ({"SP": None}, {"SP": None, "IS": 3}, "doubtful"),
        ({"TY": "BOOK", "ET": "2nd", **UNPLACED}, {"TY": "BOOK", "ET": "3", **UNPLACED}, "doubtful"),
    ],
)  # fmt: skip
def test_two_references(one, other, wanted):
    pair = TERNS | one, TERNS | other
    assert [outcome(Holdings(members(*each))) for each in (pair, pair[::-1])] == [wanted] * 2


def test_a_record_that_fits_two_works_joins_neither_whatever_their_order():
    for entries in permutations([TERNS, TERNS | {"SP": "200-210"}, TERNS | UNPLACED]):
        works = works_of(Holdings(members(*entries)), {})
        assert (len(works), len(works.doubtful)) == (3, 3)


def test_the_doi_of_a_supplement_joins_nothing_and_draws_no_doubt():
    titles = ["Terns at sea", "Kelp in winter storms", "Silt in harbours", "Terns at sea"]
    works = works_of(Holdings(members(*(TERNS | ABSTRACT | DOI | {"TI": title} for title in titles))), {})
    assert sorted(len(work.members) for work in works) == [1, 1, 2] and not works.doubtful
    assert works.find("10.5555/a") is None and works.is_shared("10.5555/a")


@pytest.mark.parametrize(
    ("opening", "wanted"),
    [
        ("J Coast Ecol 7 (2010)\nNesting of little terns on\nshingle beaches\nFranca De Luca and Per Ødegård", "same"),
        (f"{TITLE}\nReceived in May. https://doi.org/10.5555/A.", "same"),
        ("A picture of the title\nDOI: 10.5555/a", "same"),
        ("Notes on the beach\nTerns are rare here (see doi:10.5555/a).", "apart"),
        ("Notes on the beach\nDe Luca F. Nesting. J Coast Ecol 2010;7:73.\ndoi:10.5555/a", "doubtful"),
        (f"Comment on\n{TITLE}\nby Franca De Luca\ndoi:10.5555/a", "apart"),
        (f"{TITLE}: a second look\nFranca De Luca", "apart"),
        (f"{TITLE}\nFranca De Luca\ndoi:10.5555/another", "doubtful"),
        (f"arXiv:0901.00001v2 [q-bio]\n{TITLE}\nFranca De Luca", "doubtful"),
    ],
)
def test_a_pdf_belongs_to_the_paper_that_it_is_and_not_to_one_that_it_cites(opening, wanted):
    pdf = Copy(member(1, Reference(Describer.FILE), is_document=True), frozenset({"file:a.pdf"}), opening, "hash")
    assert outcome(Holdings(members(TERNS | DOI), copies=[pdf])) == wanted


def test_real_searches_lose_no_study():
    tags = {"title": "TI", "year": "PY", "journal": "JO", "volume": "VL", "number": "IS", "pages": "SP"}
    with gzip.open(public_data("references") / "respiratory.jsonl.gz", "rt") as lines:
        records = list(map(json.loads, lines))
    entries = [{tag: each.get(name) for name, tag in tags.items()} for each in records]
    for entry, record in zip(entries, records, strict=True):
        entry["AU"] = record.get("author", "").split(" and ")
    works = works_of(Holdings(members(*entries)), {})
    assert all(len({records[int(each.key)]["work"] for each in work.members}) == 1 for work in works)
    assert len(works) - len({record["work"] for record in records}) <= 6
