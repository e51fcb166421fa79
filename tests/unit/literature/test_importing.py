"""References through a `files` source, as whole runs in this process."""

from support import damage
from support.in_process import InProcessProject
from support.literature import KELP, SILT, TERNS, collect, ris

import dcrawl


def current(project):
    rows = (row for row in project.by_key().values() if row["change"] != "deleted")
    return {row["key"]: (row["fetched_from"].removeprefix("file:in/"), row["title"].split()[0]) for row in rows}


def test_files_that_share_ids_overwrite_nothing_and_a_broken_entry_is_a_blocker(project):
    long = ris(TERNS | {"ID": 1}, *(SILT | {"ID": number} for number in range(2, 40)))
    files = {"a.ris": long, "b.txt": "PMID- 1\nTI  - Growth of kelp\n", "notes.txt": "Only notes."}
    printed = collect(project, files | {"c.bib": "@misc{1, title={Waves}}\n\n@misc{2, title={Open"})
    rows = current(project)
    assert len(rows) == 41 and rows["1"] == ("a.ris", "Nesting")
    assert sorted(place for key, place in rows.items() if key.startswith("1@")) == [
        ("b.txt", "Growth"),
        ("c.bib", "Waves"),
    ]
    assert (project.blocker["url"], project.blocker["type"]) == ("file:in/c.bib#line=3", "malformed")
    assert "in/c.bib: 1 entry could not be read, at line 3" in printed.stdout + printed.stderr
    assert [row["url"] for row in project.rows("documents")] == ["file:in/notes.txt"]
    collect(project, {})
    assert len(project.rows("records/s0")) == 41 and [row["pass"] for row in project.rows("blockers")] == [1, 2]
    project.verify()


def test_a_folder_of_documents_does_not_count_as_a_table_of_records(project):
    (project.folder / "a.ris").write_text(ris(KELP))
    collect(project, {"notes.txt": "Only notes."}, {"kind": "files", "paths": ["a.ris"]})
    assert list(dcrawl.open(project.out).records().title) == [KELP["TI"]]


def test_a_later_export_changes_only_what_differs_and_replay_gives_the_same(project):
    one, two, three = TERNS | {"ID": "t"}, SILT, KELP | {"ID": "k"}
    collect(project, {"b.ris": ris(one, two, three)})
    before = current(project)
    collect(project, {"b.ris": ris(three, two, one), "a.ris": ris(KELP | {"ID": "t"})})
    assert len(project.rows("records/s0")) == 4 and current(project).items() > before.items()
    collect(project, {"b.ris": None, "renamed.ris": ris(one, two | {"AB": "More."})})
    changes = [(row["key"] == "k", row["change"]) for row in project.rows("records/s0")[4:]]
    assert changes == [(False, "changed"), (True, "deleted")] and len(current(project)) == 3
    project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    again = InProcessProject(project.folder)
    again.out = project.folder / "again"
    assert current(again) == current(project)


def test_a_file_that_can_no_longer_be_read_keeps_its_records(project):
    collect(project, {"a.ris": ris(TERNS), "b.ris": ris(SILT)})
    collect(project, {"a.ris": "<html>Sign in</html>"})
    assert len(current(project)) == 2 and "no entry of RIS" in project.blocker["evidence"]


def test_recover_rebuilds_the_rows_and_each_file_keeps_its_keys(project):
    collect(project, {"a.ris": ris(TERNS | {"ID": 1}), "b.bib": "@misc{1, title={Waves}, year=2001}"})
    before = damage.rows(project, "records/s0", "fetched_at")
    for path in (*damage.parts(project, "records/s0"), project.out / "state"):
        damage.remove(path)
    damage.recover(project, expect=None)
    assert damage.rows(project, "records/s0", "fetched_at") == before
    collect(project, {"0.ris": ris(KELP | {"ID": 1})})
    assert len(project.rows("records/s0")) == 3 and current(project)["1"] == ("a.ris", "Nesting")
    project.verify()
