"""`dcrawl works` over several runs: ids last, and so do decisions."""

import json

from support import damage
from support.literature import KELP, SILT, TERNS, collect, grouped, ris

from dcrawl.demo.files import pdf


def id_with(project, key):
    [work_id] = (work_id for work_id, keys in grouped(project).items() if key in keys)
    return work_id


def test_an_id_outlasts_new_members_a_renumbered_export_and_the_loss_of_its_first_record(project):
    collect(project, {"b.ris": ris(TERNS | {"ID": 1}, SILT | {"ID": 2})})
    terns, silt = id_with(project, "1"), id_with(project, "2")
    collect(
        project,
        {"a.ris": ris(TERNS | {"ID": "x"}), "b.ris": ris(SILT | {"ID": 1}, KELP | {"ID": 2}, TERNS | {"ID": 3})},
    )
    works = grouped(project)
    assert (works.pop(terns), works.pop(silt), list(works.values())) == (["3", "x"], ["1"], [["2"]])
    collect(project, {"b.ris": ris(SILT | {"ID": 1, "PY": 2020})})
    assert grouped(project) == {terns: ["x"], silt: ["1"]}


def test_a_renamed_pdf_keeps_its_id(project):
    paper = pdf("Tides", "doi:10.5555/tides", "The tide was high.")
    collect(project, {"a.pdf": paper})
    [work_id] = grouped(project)
    collect(project, {"a.pdf": None, "b.pdf": paper})
    assert grouped(project) == {work_id: ["file:in/b.pdf"]}


def test_a_work_keeps_its_id_when_the_pdf_that_it_began_with_is_deleted(project):
    others = {"a.ris": ris(KELP | {"ID": "k"}), "notes.pdf": pdf("Notes", "The tide was high.")}
    collect(project, others | {"a.pdf": pdf("draft", TERNS["TI"], "Franca De Luca", "Sixty pairs nested.")})
    collect(project, {"b.ris": ris(TERNS | {"ID": "t"})})
    terns, kelp = id_with(project, "file:in/a.pdf"), id_with(project, "k")
    collect(project, {"a.pdf": None, "notes.pdf": None})
    assert grouped(project) == {terns: ["t"], kelp: ["k"]}


def test_decisions_merge_and_split_works_and_survive_the_loss_of_the_state(project):
    collect(project, {"a.ris": ris(TERNS | {"ID": "a"}, TERNS | {"ID": "b"})})
    collect(project, {"b.ris": ris(TERNS | {"ID": "c", "SP": "S27"})})
    old, young = id_with(project, "a"), id_with(project, "c")
    [pair] = project.ask("works", "--doubtful")
    assert [work["work_id"] for work in pair["works"]] == [old, young] and "other pages" in pair["reason"]
    assert [work["work_id"] for work in project.ask("works", "--same", young, old, "--by", "you")] == [old]
    runs = damage.runs(project)
    project.ask("works", "--same", young, old)
    assert damage.runs(project) == runs and project.ask("works", young)[0]["work_id"] == old
    project.ask("works", "--different", "s0:c", old)
    assert grouped(project) == {old: ["a", "b"], young: ["c"]} and project.ask("works", "--doubtful") == []
    project.ask("works", "--different", "s0:a", "s0:b")
    split = grouped(project)
    assert sorted(split.values()) == [["a"], ["b"], ["c"]] and {old, young} < split.keys()
    project.verify()
    for path in (project.out / "state", damage.parts(project, "ledger")[-1]):
        damage.remove(path)
    damage.recover(project, expect=None)
    assert grouped(project) == split
    assert "no work" in project.dcrawl("works", project.out, "--same", old, "w0", expect=2).stderr
    assert (
        "name one or two of its members"
        in project.dcrawl("works", project.out, "--different", old, old, expect=2).stderr
    )


def test_a_pdf_is_one_source_with_its_paper_and_is_cited_as_that_with_its_retraction(project):
    own = pdf("draft3.doc", TERNS["TI"], "Franca De Luca", "Sixty pairs nested on the spit.")
    entry = TERNS | {
        "ID": "t",
        "DO": "10.5555/t",
        "AB": "Sixty pairs nested on the spit.",
        "M3": "Retracted Publication",
    }
    collect(project, {"a.ris": ris(entry), "own.pdf": own, "other.pdf": pdf("Tides", "The tide was high.")})
    [work] = project.ask("works")
    assert [each["key"] for each in work["members"]] == ["t", "file:in/own.pdf"] and work["retracted"]
    for each in work["members"][::-1]:
        project.ask("claim", "Sixty pairs nested.", "--doc", each["doc_id"], "--quote", entry["AB"], "--question", "q")
        project.ask("report", expect=None)
        [source] = json.loads((project.folder / "out-report/sources.json").read_text())["sources"]
        cited = source["title"], source["url"], source["authors"][0], source["published"], source["warnings"]
        assert cited == (TERNS["TI"], "https://doi.org/10.5555/t", "Franca De Luca", "2010", ["Retracted"])
    assert "Its source is retracted" in (project.folder / "out-report/report.md").read_text()
    written = project.ask("cite", "--claimed", "--style", "apa")
    assert written["warnings"] == [f"Retracted: {TERNS['TI']} (deluca2010nesting)"]
    assert written["styled"] == [
        f"De Luca, F., & Ødegård, P. (2010). {TERNS['TI']}. Journal of Coastal Ecology, 7(2), 73–80. https://doi.org/10.5555/t [Retracted]"
    ]
    assert project.ask("cite")["references"] == 2
    [work] = project.ask("works", "--same", "in/other.pdf", "https://doi.org/10.5555/t")
    assert len(work["members"]) == 3
