"""A `files` source on a real Ray."""


def test_a_cluster_shares_files_out(project, cluster):
    (papers := project.folder / "papers").mkdir()
    for number in range(60):
        (papers / f"{number}.md").write_text(f"Berth {number}")
    for name in "abc":
        (papers / f"{name}.bib").write_text(f"@misc{{1, title={{{name}}}}}")
    project.write({"kind": "files", "paths": ["papers"]}, cluster=cluster).run()
    (papers / "1.md").write_text("Berth 1 is free")
    (papers / "2.md").unlink()
    project.run()
    counts = project.run_json["counts"]
    assert (counts["changed"], counts["deleted"], counts["unchanged"], len(project.rows("documents"))) == (1, 1, 61, 62)
    assert len(project.keys()) == len(project.by_key()) == 3 and project.by_key()["1"]["title"] == "a"
    project.verify()
