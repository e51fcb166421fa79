"""The manual's recipe for a systematic review."""

import csv
import json
import re
import shlex

import openpyxl
import yaml
from support.literature import ris
from support.project import ROOT
from support.reviews import doi, title_of
from support.web import Answer, as_json

PAGE = (ROOT / "docs" / "reviews.md").read_text()
ARTICLE = """<PubmedArticle><MedlineCitation><PMID>{0}</PMID><Article><ArticleTitle>{1}.</ArticleTitle>
<Journal><Title>Seabirds</Title><JournalIssue><PubDate><Year>2020</Year></PubDate></JournalIssue></Journal>
<AuthorList><Author><LastName>De Luca</LastName><ForeName>Franca</ForeName></Author></AuthorList></Article></MedlineCitation>
<PubmedData><ArticleIdList><ArticleId IdType="doi">{2}</ArticleId></ArticleIdList></PubmedData></PubmedArticle>"""


def xml(root, inner):
    return Answer(f"<{root}>{inner}</{root}>", content_type="text/xml")


def test_it_goes_from_three_sources_to_a_diagram_and_a_bibliography(project, serve):
    listed = [{"id": f"https://openalex.org/W{n}", "doi": f"https://doi.org/{doi(n)}", "title": title_of(n), "publication_year": 2020} for n in (2, 3, 4)]  # fmt: skip
    server = serve(
        {
            "/entrez/eutils/esearch.fcgi": xml("eSearchResult", "<Count>3</Count><IdList><Id>1</Id><Id>2</Id><Id>3</Id></IdList>"),
            "/entrez/eutils/efetch.fcgi": xml("PubmedArticleSet", "".join(ARTICLE.format(n, title_of(n), doi(n)) for n in (1, 2, 3))),
            "/works": as_json({"meta": {"count": 3, "next_cursor": None}, "results": listed}),
        }
    )  # fmt: skip
    job = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1])
    for source in job["sources"][:2]:
        source |= {"base_url": server.url, "min_delay": 0}
    project.file.write_text(yaml.safe_dump(job | {"politeness": {"delay": 0}}))
    export = ris(*({"TI": title_of(n), "AU": "De Luca, F.", "JO": "Seabirds", "PY": 2020} for n in (1, 5)))
    (project.folder / "scopus.ris").write_text(export)

    def follow(script):
        return "".join(project.dcrawl(*shlex.split(line, comments=True)[1:]).stdout for line in script.splitlines())

    def fill(name, said):
        book = openpyxl.load_workbook(project.folder / name)
        for _, decision, reason, *rest in book.active.iter_rows(min_row=2):
            [number] = (n for n in said if any(title_of(n) in (cell.value or "") for cell in rest))
            decision.value, _, reason.value = said[number].partition(": ")
        book.save(project.folder / name)

    collect, abstracts, full_texts = re.findall(r"(?s)```sh\n(.*?)```", PAGE)
    follow(collect)
    fill("abstracts.xlsx", {1: "include", 2: "include", 3: "unsure", 4: "exclude", 5: "include"})
    follow(abstracts)
    fill("full-texts.xlsx", {1: "include", 2: "include", 3: "exclude: Gulls", 5: "not retrieved"})
    printed, report = follow(full_texts), project.folder / "out" / "terns-report"

    picture = re.search("<desc>(.*)</desc>", (report / "prisma.svg").read_text())[1]
    assert re.findall(r"n = (\d+)", picture) == "8 3 3 2 0 3 0 0 5 1 4 1 3 1 2 2".split()
    assert sorted(each["DOI"] for each in json.loads((report / "references.json").read_text())) == [doi(1), doi(2)]
    assert printed.count("De Luca F") == 2 and "term = terns[tiab] AND nest*[tiab]" in printed
    log = list(csv.DictReader((report / "searches.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["total"], row["retrieved"]) for row in log] == [("3", "3"), ("3", "3"), ("", "2")]
    assert (log[2]["date"], log[2]["query"]) == ("2025-03-14", "TITLE-ABS(terns AND nest*)")
    assert "example.org" not in f"{log}{printed}"

    (project.folder / "scopus.ris").write_text(f"{export}TY  - JOUR\nER  - \n" + ris({"TI": title_of(6), "PY": 2021}))
    project.out = project.folder / "out" / "terns"
    project.run()
    later = project.ask("prisma", expect=3)
    assert "line 15" in later["searches"][-1]["faults"][0] and later["searches"][1]["retrieved"] == 3
    assert [gap[:18] for gap in later["gaps"]] == ["scopus.ris is not ", "1 work awaits a de"]
    assert "scopus.ris had 2 records when its search was logged" in later["warnings"][0]
    assert "has scopus.ris" in project.dcrawl("screen", project.out, "log-search", "pubmed", expect=2).stderr
    assert "1 work is not finally decided" in project.dcrawl("cite", project.out, "--included").stderr
