"""A long list is queued while its first pages are fetched, and comes to the same as a short one."""

import pytest
from support.pages import page
from support.project import api
from support.web import as_json

from dcrawl.crawl.run import seeding
from dcrawl.crawl.run.seeding import Seeder
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.errors import StoreError
from dcrawl.job.each import Input, by_origin
from dcrawl.spooling.sets import distinct


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(seeding, "BATCH", 2)


@pytest.fixture
def queued(monkeypatch):
    inputs, queue = [], SourceRun.queue

    def spy(source_run, links, parent=None):
        queue(source_run, links := list(links), parent)
        inputs.extend(link.input for link in links if parent is None)

    monkeypatch.setattr(SourceRun, "queue", spy)
    return inputs


def listed(project, urls, **keys):
    (project.folder / "urls.txt").write_text("\n".join(urls))
    return project.write({"kind": "site", "each": {"file": "urls.txt"}, **keys})


def test_a_seed_keeps_its_input_though_a_link_finds_it_first(serve, project, monkeypatch):
    late = serve({"*": lambda visit: page(visit.path)})
    early = serve({"/0": page("First", f"{late.url}/2"), "/1": page("Second")})
    go_on = Seeder.go_on

    def once_both_are_settled(seeder, **options):
        if seeder._source_run.frontier.find(f"{late.url}/2") and len(early.paths) == 2:
            go_on(seeder)

    monkeypatch.setattr(Seeder, "go_on", once_both_are_settled)
    urls = [f"{early.url}/0", f"{early.url}/1", *(f"{late.url}/{number}" for number in range(2, 7))]
    listed(project, urls, max_depth=1).run()
    rows = {(row["url"], row["input"], row["depth"], row["found_on"]) for row in project.rows("urls")}
    assert rows == {(url, url, 0, None) for url in urls}


def test_a_run_that_ends_early_accounts_for_the_whole_list(serve, project, monkeypatch):
    monkeypatch.setattr(Seeder, "go_on", lambda seeder, **options: None)
    server = serve({"*": lambda visit: page(visit.path)})
    urls = [f"{server.url}/{number}" for number in range(7)]
    project.write({"kind": "site", "each": urls}, limits={"max_seconds": 0.01}).run(expect=None)
    assert len(project.rows("urls")) + project.run_json["counts"]["pending"] == 7


def test_a_run_that_dies_with_part_of_the_list_queued_goes_on_with_the_rest(serve, project, monkeypatch):
    def die_once_idle(seeder, **options):
        if not seeder._source_run.frontier.pending:
            raise StoreError("the disk is full")

    server = serve({"*": lambda visit: page(visit.path)})
    project.write({"kind": "site", "each": [f"{server.url}/{number}" for number in range(5)]}, checkpoint={"items": 1})
    with monkeypatch.context() as patch:
        patch.setattr(Seeder, "go_on", die_once_idle)
        project.run(expect=1)
    assert len(server.paths) == 2
    project.run()
    assert sorted(server.paths) == sorted(project.by_path("documents")) == [f"/{number}" for number in range(5)]


def test_no_input_is_lost_if_such_a_run_is_sealed_with_nothing_queued(serve, project, monkeypatch):
    def die_once_idle(seeder, **options):
        if seeder._source_run.is_seeding and not seeder._source_run.frontier.pending:
            raise StoreError("the disk is full")

    server = serve({"/all": as_json({"items": [{"id": number} for number in range(5)]})})
    server.routes["*"] = lambda visit: as_json({"items": [{"id": visit.path}]})
    details = api(server.url + "/{{value}}", each={"source": "s0"})
    project.write(api(server.url + "/all"), details, checkpoint={"items": 1})
    with monkeypatch.context() as patch:
        patch.setattr(Seeder, "go_on", die_once_idle)
        project.run(expect=1)
    project.dcrawl("compact", project.out)
    assert project.ask("status")["outcome"] == "partial"
    project.run()
    assert project.keys("s1") == sorted(set(server.paths) - {"/all"}) == [f"/{number}" for number in range(5)]
    assert len(server.paths) == 7


def test_a_later_run_of_the_pass_queues_the_list_again_only_if_it_has_changed(serve, project, queued):
    server = serve({"*": lambda visit: page(visit.path)})
    urls = [f"{server.url}/{number}" for number in range(6)]
    listed(project, urls[:5], max_pages=1).run(expect=3)
    listed(project, urls[:5], max_pages=2).run(expect=3)
    assert queued == urls[:5]
    listed(project, urls).run()
    assert sorted(server.paths) == [f"/{number}" for number in range(6)]
    project.run()
    assert queued == [*urls[:5], *urls, *urls] and len(server.paths) == 12


def test_an_input_that_has_left_the_list_is_not_asked_for(serve, project):
    server = serve({"*": lambda visit: as_json({"items": [{"id": visit.path}]})})
    project.write(api(server.url + "/{{value}}", each=list("abcde"), max_records=1), politeness={"concurrency": 1})
    project.run(expect=3)
    project.write(api(server.url + "/{{value}}", each=list("abe"))).run()
    assert project.keys() == ["/a", "/b", "/e"]


def test_the_urls_of_an_origin_give_way_to_it_and_other_inputs_stay():
    values = ["https://a.example/1", "https://a.example/2", "https://a.example:8/1", "http:///b.example/", "c.example/"]
    found = [given.label for given in by_origin(Input.of([value]) for value in values)]
    assert found == ["https://a.example", "https://a.example:8", "http:///b.example/", "c.example/"]


def test_two_values_with_one_hash_are_both_kept():
    class Colliding(str):
        def __hash__(self):
            return 1

    assert list(distinct([*map(Colliding, "abab"), "c", "d", "c"])) == list("abcd")
