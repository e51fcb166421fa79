"""A `database` source on a real Ray."""

from support.databases import current, database, numbers, stocked, traces_of
from support.servers import PASSWORD


def test_a_cluster_reads_a_server_and_a_file(project, postgres, sqlite_file, cluster):
    stocked(postgres, project).query(f"INSERT INTO boats SELECT id, 'Boat' FROM ({numbers(1500)}) n WHERE id > 3")
    project.write(database(), database(url=sqlite_file.url), cluster=cluster).run()
    postgres.query("DELETE FROM boats WHERE id = 1200")
    done = project.run()
    assert len(current(project)) == 1499 and project.keys("s1") == ["1", "2", "3"]
    assert project.run_json["counts"]["requests"] == 2 and traces_of(PASSWORD, project, done) == []
    project.verify()
