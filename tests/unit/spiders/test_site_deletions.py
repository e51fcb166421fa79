"""`deletions` in a site source."""

import pytest
from support.listings import alerts, current, listing, listings, prices, redesign, shop
from support.over_time import history
from support.pages import page
from support.web import Answer


def test_what_a_whole_pass_lacks_is_deleted_and_what_moved_or_was_not_read_again_is_not(project, serve):
    server = serve(listings(range(31)))
    project.write(shop(server, deletions=True)).run()
    left = [n for n in range(30) if n != 15]
    redesign(server, listings(left))
    project.run()
    assert current(project) == prices(left) and "unchanged" in {row["outcome"] for row in project.rows("urls")}
    gone = {row["key"]: row["fetched_from"] for row in project.rows("records/s0") if row["change"] == "deleted"}
    assert gone == {"15": f"{server.url}/2", "30": f"{server.url}/4"}
    project.run()
    assert current(project) == prices(left)
    project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    assert history(project.folder / "again", "records/s0") == history(project.out, "records/s0")


def test_a_record_on_two_pages_stays_while_either_has_it(project, serve):
    server = serve(listings([*range(10), 0, 11]))
    project.write(shop(server, deletions=True)).run()
    server.routes["/2"] = listing([11])
    project.run()
    assert "0" in current(project)


@pytest.mark.parametrize("answer", [Answer("Down", 503), Answer("No", 403), page("Back soon")])
def test_a_page_that_cannot_be_read_stops_all_deletion(project, serve, answer):
    server = serve(listings(range(40)))
    project.write(shop(server, deletions=True), politeness={"retries": 0}).run()
    server.routes |= listings(range(1, 40)) | {"/3": answer}
    project.run(expect=None)
    assert current(project) == prices(range(40))
    redesign(server, listings(range(1, 40)))
    project.run()
    assert current(project) == prices(range(1, 40))


def test_a_refused_page_stops_it_only_if_it_had_rows(project, serve):
    routes = {"/1": listing(range(5), "/more", "/account"), "/more": listing([5]), "/account": Answer("No", 403)}
    server = serve(routes)
    project.write(shop(server, deletions=True, max_depth=1)).run()
    routes["/1"] = listing(range(1, 5), "/more", "/account")
    project.run()
    assert current(project) == prices(range(1, 6))
    routes |= {"/1": listing(range(2, 5), "/more", "/account"), "/more": Answer("No", 403)}
    assert "nothing was deleted" in project.run().stderr and current(project) == prices(range(1, 6))


def test_a_pass_that_is_cut_short_deletes_only_when_it_ends(project, serve):
    server = serve(listings(range(30)))
    project.write(shop(server, deletions=True)).run()
    redesign(server, listings(range(1, 30)))
    project.write(shop(server, deletions=True, max_pages=2)).run(expect=3)
    assert "0" in current(project)
    project.run()
    assert current(project) == prices(range(1, 30))


def test_pages_that_lose_their_link_keep_their_records_in_every_pass(project, serve):
    server = serve(listings(range(30)))
    project.write(shop(server, deletions=True)).run()
    redesign(server, listings(range(30), link="onward"))
    for _ in range(3):
        project.run()
        assert current(project) == prices(range(30))


def test_turning_it_on_clears_what_went_before(project, serve):
    server = serve(listings(range(10)))
    project.write(shop(server)).run()
    redesign(server, listings(range(1, 10)))
    project.run()
    assert "0" in current(project)
    project.write(shop(server, deletions=True)).run()
    assert current(project) == prices(range(1, 10))
    project.verify()


@pytest.mark.parametrize(("left", "alert"), [(0, ("drift", "rows")), (3, ("max_deleted", None))])
def test_most_of_a_table_goes_only_when_that_is_accepted(project, serve, left, alert):
    server = serve(listings(range(20)))
    project.write(shop(server, deletions=True)).run()
    redesign(server, listings(range(left)))
    for _ in range(2):
        project.run(expect=3)
        assert alerts(project) == [alert] and len(current(project)) == 20
    project.run("--accept")
    project.run()
    assert current(project) == prices(range(left))


def test_turning_it_on_within_a_pass_deletes_nothing_that_the_pass_has_read(project, serve):
    server = serve(listings(range(30)))
    project.write(shop(server)).run()
    project.write(shop(server, max_pages=1)).run(expect=3)
    redesign(server, listings(range(29)) | {"/2": listing(range(10, 20), '<a class="next" href="/3">on</a>')})
    project.write(shop(server, urls=[f"{server.url}/1", f"{server.url}/2?all"], deletions=True)).run()
    assert current(project) == prices(range(30))
    project.run()
    assert current(project) == prices(range(29))
