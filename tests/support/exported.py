"""What holds for every database that is exported to. Each check is given a way to query it."""

import json

from .boats import SKUA, TERN, TYPES, write_job


def export(project, address, *more, **options):
    return project.dcrawl("export", project.out, "--format", "database", "-o", address, *more, **options)


def check_updating(project, address, query):
    """`project` has made its first pass."""
    counts = json.loads(export(project, address, "--json").stdout)["rows"]
    assert counts == {"documents": 4, "blockers": 1, "ledger": 8, "records/s1": 3}
    [(name, crew, draught, tags, built, afloat)] = query(f"SELECT {', '.join(TYPES)} FROM s1 WHERE key = '1'")
    tags = json.loads(tags) if isinstance(tags, str) else tags
    assert [name, crew, draught, tags, str(built), afloat] == [TERN[name] for name in TYPES]
    query("ALTER TABLE s1 ADD COLUMN mine TEXT")
    query("UPDATE s1 SET mine = 'note ' || key")
    query("CREATE VIEW crews AS SELECT key, name, crew, mine FROM s1")

    project.run()
    for _ in range(2):
        export(project, address)
        assert query("SELECT * FROM crews ORDER BY key") == [
            ("1", TERN["name"], TERN["crew"], "note 1"),
            ("2", SKUA["name"], None, "note 2"),
            ("4", "New", None, None),
        ]
        assert query("SELECT title FROM documents ORDER BY title") == [("Edited",), ("Home",), ("Same",)]
        for table in ("blockers", "ledger"):
            assert query(f"SELECT count(*) FROM {table}") == [(len(project.rows(table)),)]
    [(data,)] = query("SELECT CAST(data AS TEXT) FROM s1 WHERE key = '2'")
    assert json.loads(data) == SKUA

    write_job(project, {"name": "string", "crew": "int", "draught": "string", "id": "int"}).run()
    export(project, address)
    assert query("SELECT draught, id, mine FROM s1 WHERE key = '1'") == [("1.5", 1, "note 1")]
    assert len(query("SELECT * FROM s1")[0]) == len(project.rows("records/s1")[0]) + 1

    assert "would be lost" in export(project, address, "--columns", "name", expect=2).stderr
    for column in ("name", "id", "id,key"):
        export(project, address, "--columns", column, "--prefix", "few_")
    assert query("SELECT * FROM few_s1 ORDER BY id") == [(1, "1"), (2, "2"), (4, "4")]
    export(project, address, "--table", "s1", "--history", "--prefix", "few_")
    assert query("SELECT count(*) FROM few_s1") == [(len(project.rows("records/s1")),)]

    query("CREATE TABLE my_s1 (precious TEXT)")
    assert "was not made by dcrawl" in export(project, address, "--prefix", "my_", expect=2).stderr
    assert query("SELECT name FROM dcrawl_exports WHERE name = 'my_documents'") == []
    project.file.write_text(
        project.file.read_text().replace("name: test", "name: other").replace("output: out", "output: new")
    )
    project.out = project.folder / "new"
    project.run()
    assert 'of the job "test"' in export(project, address, expect=2).stderr
