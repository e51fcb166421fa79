"""`kind: database` through a kill between two pages of a result."""

import pytest
from support import crash_points
from support.databases import current, database, numbers


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_killed_result_goes_on_if_it_is_the_same_and_starts_again_if_not(project, sqlite_file, is_edited):
    sqlite_file.query(f"INSERT OR IGNORE INTO boats SELECT id, 'Boat' FROM ({numbers(3500)})")
    project.write(database(), checkpoint={"items": 1}, ledger_csv=False)
    code, _ = crash_points.until(project, "archiving early-write * 2", "run", project.file)
    assert code == -9
    if is_edited:  # This moves every later row onto an earlier page.
        sqlite_file.query("DELETE FROM boats WHERE id BETWEEN 2001 AND 2010")
        sqlite_file.query("UPDATE boats SET name = 'Auk' WHERE id = 1")
    project.run()
    expected = {str(id_): {"id": id_, "name": name} for id_, name in sqlite_file.query("SELECT * FROM boats")}
    pages, rows = len(project.rows("urls")), len(project.rows("records/s0"))
    assert current(project) == expected and (pages > 4, rows) == (is_edited, len(expected) + is_edited)
    project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    assert current(project) == expected
