"""`kind: files` through a kill."""

from support import crash_points


def test_a_killed_pass_goes_on_and_deletes_only_what_is_gone(project):
    (papers := project.folder / "papers").mkdir()
    for number in range(40):
        (papers / f"{number}.txt").write_text(f"Berth {number}")
    project.write({"kind": "files", "paths": ["papers"]}, checkpoint={"items": 1}, ledger_csv=False).run()
    for number in range(20):
        (papers / f"{number}.txt").write_text(f"Berth {number} is free")
    (papers / "39.txt").unlink()
    code, _ = crash_points.until(project, "checkpoint commit * 10", "run", project.file)
    assert code == -9
    project.run()
    later = sorted((row["url"], row["change"]) for row in project.rows("documents") if row["version"] > 1)
    assert later == sorted((f"file:papers/{n}.txt", "deleted" if n == 39 else "changed") for n in (*range(20), 39))
    assert len(project.rows("urls")) == 2 * 41
    project.verify()
