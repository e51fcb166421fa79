"""Reading the files that databases and reference managers write. Each sample follows one program's layout."""

import json

import pytest
from support.literature import KELP, SILT, TERNS, imported, ris

from dcrawl.literature.imports.formats import FORMATS

PAPER = {"title": "Nesting of terns & gulls", "year": 2010, "volume": "7", "pages": "244-255", "doi": "10.5555/a_1"}
SCOPUS = """\ufeffTY  - JOUR
AU  - De Luca, F.
AU  - Müller, J.-P., Jr.
TI  - Nesting of terns & gulls
PY  - 2010
T2  - Journal of Coastal Ecology
VL  - 7
SP  - 244
EP  - 255
DO  - 10.5555/A_1
UR  - https://www.scopus.com/inward/record.uri?eid=2-s2.0-77&doi=10.5555%2fA_1&partnerID=40
C2  - 1234567
M3  - Article
DB  - Scopus
N1  - Export Date: 1 May 2026; Cited By: 3
ER  -
"""
OVID = """1.
TY  - JOUR
ID  - 1234567
T1  - Nesting of terns & gulls.
A1  - De Luca, Franca
Y1  - 2010//
N2  - Terns nest on shingle in the
UK - and elsewhere.
JF  - Journal of coastal ecology
VL  - 7
SP  - 244
EP  - 55
DO  - https://dx.doi.org/10.5555/a_1
DB  - Ovid MEDLINE(R)
ER  -

Link to the Ovid Full Text or citation: https://ovid.example/x

"""
EMBASE = """TY  - JOUR
M3  - Conference Abstract
Y1  - 2010
VL  - 7
SP  - 244
EP  - 255
JF  - Journal of Coastal Ecology
T1  - Nesting of terns &amp; gulls
A1  - De Luca F.
A1  - Müller J.-P.
DB  - Embase
C5  - 1234567
L2  - http://dx.doi.org/10.5555/a_1
DO  - 10.5555/a_1
ER  -
"""
EBSCO = """TY  - JOUR
AU  - De Luca, Franca
T1  - Nesting of terns & gulls.
JO  - Journal of Coastal Ecology
Y1  - 2010/03//
VL  - 7
SP  - 244
EP  - 255
L3  - 10.5555/a_1
AN  - 4711
DP  - EBSCOhost
DB  - ccm
ER  -
"""
COCHRANE = """Record #1 of 1
Provider: John Wiley & Sons, Ltd.
Content: text/plain; charset="UTF-8"

TY  -  JOUR
AN  -  CN-00001
AU  -  De Luca, FA
TI  -  Nesting of terns & gulls
JA  -  Journal of coastal ecology
PY  -  2010
VL  -  7
SP  -  244‐255
C3  -  PUBMED 1234567,EMBASE 99
DO  -  10.5555/a_1
UR  -  https://www.cochranelibrary.com/central/doi/10.1002/central/CN-00001/full
ER  -
"""
IEEE = ris({"TY": "CONF", "TI": "Nesting of terns & gulls", "T2": "Coasts", "SP": 244, "EP": 255, "AU": ["F. De Luca", "J. -P. Müller"], "PY": 2010, "DO": "10.5555/a_1", "IS": "", "VO": 7, "VL": ""})  # fmt: skip
ENDNOTE = """TY  - JOUR
AU  - Tern Watch,
AU  - De Luca, F.
KW  - terns
gulls
TI  - Nesting of terns
& gulls
PY  - 2010
VL  - 7
SP  - 244-55
DO  - doi:10.5555/a_1
AN  - 1234567
DP  - NLM
ID  - 12
ER  -
"""
PUBMED = """
PMID- 1234567
OWN - NLM
DP  - 2010 Mar-Apr
TI  - Nesting of terns &
      gulls.
PG  - 244-55
LID - 10.5555/a_1 [doi]
CN  - Tern Watch
FAU - De Luca, Franca A
AU  - De Luca FA
FAU - Müller, Jan Jr
AU  - Müller J Jr
VI  - 7
JT  - Journal of coastal ecology
AID - S0001 [pii]
SO  - J Coast Ecol. 2010;7:244-55.
"""
SCOPUS_BIB = r"""Scopus
EXPORT DATE: 01 May 2026

@ARTICLE{De Luca2010244,
	author = {De Luca, Franca and Müller, Jan},
	title = {Nesting of terns & gulls},
	year = {2010}, volume = {7}, pages = {244 – 255}, doi = {10.5555/a_1},
	abstract = {Some 50% of nests cost $5 or $6, \emph{in situ}.},
	funding_text 1 = {None}, pmid = {1234567}, source = {Scopus}
}"""
WOS_BIB = r"""
@article{ WOS:000001,
Author = {De Luca, Franca and Mueller,
   Jan},
Title = {{Nesting of terns \& gulls}},
Year = {{2010}}, Volume = {{7}}, Pages = {{244-255}},
DOI = {{10.5555/a\_1}},
}"""
JABREF = r"""% Encoding: UTF-8
@String{jce = "Journal of Coastal"}
@Article{deluca,
  author  = {Franca {De Luca} and M{\"u}ller, Jr., Jan and {Terns and Gulls Trust} and \v{S}t\'{e}pan van der Berg and others},
  title   = "Nesting of {T}erns \& " # {gulls},
  journal = jce # " Ecology", month = mar, date = {2010-03-01},
  volume  = 7, pages = {244--255}, url = {https://doi.org/10.5555/a{\_}1},
}
% @Article{old, title = {Taken out}}
@Comment{jabref-meta: databaseType:bibtex;}
"""


@pytest.mark.parametrize(
    ("text", "key", "cells"),
    [
        (SCOPUS, "2-s2.0-77", {"authors": ["De Luca, F.", "Müller, J.-P., Jr."], "pmid": "1234567", "database": "Scopus"}),
        (OVID, "1234567", {"pmid": "1234567", "abstract": "Terns nest on shingle in the UK - and elsewhere."}),
        (EMBASE, "10.5555/a_1", {"authors": ["De Luca, F.", "Müller, J.-P."], "pmid": "1234567"}),
        (EBSCO, "4711", {"pmid": None, "venue": "Journal of Coastal Ecology"}),
        (COCHRANE, "CN-00001", {"authors": ["De Luca, F A"], "pmid": "1234567"}),
        (IEEE, "10.5555/a_1", {"authors": ["De Luca, F.", "Müller, J. -P."], "type": "paper-conference"}),
        (ENDNOTE, "12", {"authors": ["Tern Watch", "De Luca, F."], "keywords": ["terns", "gulls"], "pmid": "1234567"}),
        (PUBMED, "1234567", {"authors": ["Tern Watch", "De Luca, Franca A", "Müller, Jan, Jr"], "database": "PubMed"}),
        (SCOPUS_BIB, "De Luca2010244", {"abstract": "Some 50% of nests cost $5 or $6, in situ.", "pmid": "1234567"}),
        (WOS_BIB, "WOS:000001", {"authors": ["De Luca, Franca", "Mueller, Jan"], "database": "Web of Science"}),
        (JABREF, "deluca", {"title": "Nesting of Terns & gulls", "venue": "Journal of Coastal Ecology", "authors": ["De Luca, Franca", "Müller, Jan, Jr.", "Terns and Gulls Trust", "van der Berg, Štépan"]}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("name", ["a.ris", "saved.txt"])
def test_each_programs_export_is_read_whatever_the_file_is_called(text, key, cells, name):
    records, read = imported(text, name)
    assert (list(records), read.broken, read.warnings) == ([key], [], [])
    assert {name: records[key][name] for name in PAPER | cells} == PAPER | cells


@pytest.mark.parametrize("text", [SCOPUS.lstrip("\ufeff"), PUBMED, SCOPUS_BIB])
@pytest.mark.parametrize(
    ("ending", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\r\n", "utf-16"), ("\r\n", "cp1252")]
)
def test_line_endings_and_encodings_change_nothing(text, ending, encoding):
    assert imported(text.replace("\n", ending).encode(encoding))[0] == imported(text)[0]


def test_exports_that_were_joined_or_lack_er_lose_no_entry():
    second = OVID.replace("1.", "2.", 1).replace("1234567", "7654321")
    records, read = imported((OVID + second).replace("ER  -\n", "") + SCOPUS)
    assert list(records) == ["1234567", "7654321", "2-s2.0-77"] and records["1234567"]["database"] == "Ovid MEDLINE(R)"
    assert read.warnings == ["a.ris: the entry at lines 2, 19 has no ER, so it may be cut short"]


GOOD = "@article{%s, title={Silt}}\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (GOOD % "a" + "@article{x,\n title={Open {brace},\n year=2001}\n" + GOOD % "b", 2),
        (GOOD % "a" + "@article{x,\n title={No comma}\n year={2001}}\n" + GOOD % "b", 2),
        (GOOD % "a" + "@article{x,\n title={Too many}},\n year={2001}}\n" + GOOD % "b", 2),
        (GOOD % "a" + "\n@article x,\n title={No brace}}\n" + GOOD % "b", 3),
        (GOOD % "a" + "@article{x,\n year=2001, stray\n title={Silt}}\n" + GOOD % "b", 2),
        (GOOD % "a" + GOOD % "b" + "@article{x, title={Cut sh", 3),
        (ris(SILT | {"ID": "a"}) + "TY  - JOUR\nER  - \n" + ris(KELP | {"ID": "b"}), 11),
        (ris(SILT | {"ID": "a"}) + "<html>Session\nover\n" + ris(KELP | {"ID": "b"}), 11),
        (ris(SILT | {"ID": "a"}) + ris(TERNS, KELP).replace("ER  - \n\nTY  - JOUR\n", "") + ris(KELP | {"ID": "b"}), 11),
        ("PMID- 1\nTI  - Silt\n\nWhat is this?\n\nPMID- 2\nTI  - Kelp\n", 4),
    ],
)  # fmt: skip
def test_a_broken_entry_costs_only_itself_and_is_reported_with_its_line(text, line):
    records, read = imported(text)
    assert len(records) == 2 and [each.line for each in read.broken] == [line]
    assert read.warnings == [f"a.ris: 1 entry could not be read, at line {line}"]


@pytest.mark.parametrize(
    ("tags", "cells"),
    [
        ({"DB": "APA PsycInfo <2021>", "M1": "Other, O. (1999). Kelp. https://pubmed.ncbi.nlm.nih.gov/7 https://dx.doi.org/10.5555/k"}, {"doi": None, "pmid": None, "database": "APA PsycInfo"}),
        ({"DB": "Medline", "U2": "L644", "C5": 1234567}, {"pmid": "1234567", "database": "Embase"}),
        ({"PMID": 1234567}, {"pmid": "1234567", "type": "article-journal"}),
        ({"UR": "https://example.org/a https://doi.org/10.5555/a"}, {"link": "https://example.org/a", "doi": "10.5555/a"}),
        ({"AB": ["Silt settles.", "Copyright of Harbour Studies is the property of its publisher."]}, {"abstract": "Silt settles."}),
        ({"SP": None, "EP": "e123", "AU": ["van Dam, Jan,P.", "de Wit, null"]}, {"pages": "e123", "authors": ["van Dam, Jan P.", "de Wit"]}),
        ({"DB": "ERIC <1992 to 2024>", "L1": "https://dx.doi.org/10.5555/a", "AU": "Writer, Ann, Ed"}, {"doi": "10.5555/a", "authors": ["Writer, Ann"]}),
        ({"AN": "WOS:1", "JO": None, "C3": "University of the Coast"}, {"venue": None}),
        ({"SP": "pp 37-64"}, {"pages": "37-64"}),
        ({"TY": "RPRT", "SP": "146p"}, {"pages": None}),
        ({"TY": "THES", "SP": 150}, {"pages": None}),
    ],
)  # fmt: skip
def test_a_tag_is_read_as_its_database_means_it(tags, cells):
    [record] = imported(ris(SILT | tags))[0].values()
    assert {name: record[name] for name in cells} == cells


def test_missing_and_repeated_ids_give_keys_that_do_not_depend_on_the_order():
    entries = [TERNS | {"ID": "x"}, SILT | {"ID": "x"}, KELP, KELP, SILT | {"DO": "10.5555/b"}]
    records, read = imported(ris(*entries))
    assert len(records) == 5 and {"x", "10.5555/b"} < records.keys() and "repeats 2 ids" in read.warnings[0]
    assert imported(ris(*entries[::-1]))[0] == records
    keyless = "@article{title={Silt}}@article{, title={Kelp}}@misc{k, title={One}}@misc{k, title={Two}, title={2}}"
    assert sorted(cells["title"] for cells in imported(keyless)[0].values()) == ["Kelp", "One", "Silt", "Two"]


def test_a_bibtex_entry_takes_from_its_crossref_and_an_unknown_string_is_named():
    text = "@inproceedings{a, title={Silt}, crossref={p}, publisher=acm}\n@proceedings{p, title={Coasts}, year=2001}"
    records, read = imported(text)
    assert (records["a"]["venue"], records["a"]["year"]) == ("Coasts", 2001)
    assert read.warnings == ['a.ris: the entry at line 1 uses the string "acm", which the file does not define']


def test_a_doi_is_taken_from_a_publishers_address_without_what_follows_it():
    assert list(imported(ris(SILT | {"UR": "https://example.org/doi/10.5555/b/abstract?from=x"}))[0]) == ["10.5555/b"]


def test_data_has_every_tag_as_it_was_written():
    [record] = imported(SCOPUS)[1].records
    data = json.loads(record.data_json)
    assert data["format"] in FORMATS and data["fields"]["N1"] == ["Export Date: 1 May 2026; Cited By: 3"]


@pytest.mark.parametrize(
    ("text", "name", "refusal"),
    [
        ("My notes on RIS, which looks so:\nTY  - JOUR\nTI  - x\n", "notes.txt", "no entry"),
        ("", "a.bib", "it is empty"),
        ("<html>Please sign in</html>", "a.ris", "it starts '<html>Please sign in"),
        ("FN Clarivate Analytics Web of Science\nVR 1.0\nPT J\n", "savedrecs.txt", "export RIS, BibTeX or MEDLINE"),
    ],
)
def test_what_is_no_export_is_not_taken_for_one(text, name, refusal):
    assert refusal in imported(text, name)[1].refusal
