"""A `files` source on a real Ray."""


def test_a_cluster_shares_files_out(project, cluster):
    (papers := project.folder / "papers").mkdir()
    for number in range(60):
        (papers / f"{number}.txt").write_text(f"Berth {number}")
    project.write({"kind": "files", "paths": ["papers"]}, cluster=cluster).run()
    (papers / "1.txt").write_text("Berth 1 is free")
    (papers / "2.txt").unlink()
    project.run()
    counts = project.run_json["counts"]
    assert (counts["changed"], counts["deleted"], counts["unchanged"], len(project.rows("documents"))) == (1, 1, 58, 62)
    project.verify()
