"""Mastodon, Bluesky and Lemmy, whose newest posts come first."""

import pytest
from support.project import preset
from support.web import as_json

SIZE = 4


def older(posts, than):
    return sorted((number for number in posts if not than or number < int(than)), reverse=True)[:SIZE]


def mastodon(posts):
    def timeline(visit):
        page = older(posts, visit.query.get("max_id"))
        link = {"Link": f'<?max_id={page[-1]}>; rel="next"'} if page else {}
        return as_json([{"id": str(number)} for number in page], **link)

    return timeline


def bluesky(posts, labelled=()):
    def view(number):
        labels = [{"val": "!no-unauthenticated" if number in labelled else "bot"}]
        return {"post": {"uri": str(number), "author": {"handle": "a", "labels": labels}, "tags": ["x"]}}

    def feed(visit):
        page = older(posts, visit.query.get("cursor"))
        return as_json({"feed": list(map(view, page)), **({"cursor": str(page[-1])} if page else {})})

    return feed


def lemmy(posts, pinned=()):
    def listing(visit):
        cursor = visit.query.get("page_cursor")
        page = [*(() if cursor else pinned), *older(posts, cursor)]
        return as_json({"posts": [{"post": {"id": n}} for n in page], "next_page": str(page[-1]) if page else None})

    return listing


def lemmy_1(posts):
    def listing(visit):
        start = (min(int(visit.query.get("page", 1)), 10) - 1) * SIZE
        return as_json({"posts": [{"post": {"id": n}} for n in sorted(posts, reverse=True)[start : start + SIZE]]})

    return listing


def source(name, server, **keys):
    return preset(name, server, **({"params": {"actor": "a"}} if name == "bluesky" else {}) | keys)


def numbers(project):
    return sorted(int(key) for key, row in project.by_key().items() if row["change"] != "deleted")


@pytest.mark.parametrize("service", [mastodon, bluesky, lemmy])
def test_each_run_takes_the_new_posts_while_the_pass_goes_on_backwards_and_so_does_a_replay(serve, project, service):
    posts = list(range(1, 31))
    server = serve({"*": service(posts)})
    project.write(source(service.__name__, server, max_pages=2)).run(expect=3)
    assert numbers(project) == list(range(23, 31))
    posts += range(31, 36)
    project.run(expect=3)
    assert numbers(project) == list(range(15, 36))
    posts += range(36, 50)  # more than one run's pages
    server.visits.clear()
    project.run(expect=3)
    assert numbers(project) == [*range(7, 36), *range(42, 50)] and len(server.pages) == 4
    project.run(expect=None)
    posts.append(50)
    project.run()
    assert project.keys() == sorted(map(str, posts)) and project.rows("blockers") == []
    project.dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    assert project.keys() == sorted(map(str, posts))


def test_a_catch_up_that_breaks_off_leaves_no_gap_and_passes_a_pinned_post(serve, project):
    posts, down = list(range(100, 200)), set()
    listing = lemmy(posts, pinned=[7])
    server = serve({"*": lambda visit: as_json({}, 500) if visit.query.get("page_cursor") in down else listing(visit)})
    project.write(source("lemmy", server, max_pages=5)).run(expect=3)
    posts += range(200, 210)
    down.add("206")
    project.run(expect=3)
    assert 205 not in numbers(project)
    down.clear()
    project.run(expect=3)
    assert numbers(project) == [7, *range(140, 210)]


def test_new_posts_come_before_old_ones_under_max_records_and_for_a_finished_input(serve, project):
    tags = {"busy": list(range(100, 200)), "quiet": [1]}
    server = serve({f"/{tag}": mastodon(posts) for tag, posts in tags.items()})
    keys = {"url": "/{{value}}", "each": list(tags), "max_pages": 2}
    project.write(source("mastodon", server, **keys), politeness={"concurrency": 1}).run(expect=3)
    tags["busy"].append(200)
    tags["quiet"].append(2)
    project.write(source("mastodon", server, **keys, max_records=6), politeness={"concurrency": 1}).run(expect=3)
    assert numbers(project) == [1, 2, *range(192, 201)]


def test_a_walk_from_before_there_were_marks_catches_up_too(serve, project):
    posts = list(range(1, 31))
    server = serve({"*": mastodon(posts)})
    project.write(source("mastodon", server, max_pages=3, newest_first=False)).run(expect=3)
    posts += range(31, 36)
    server.visits.clear()
    project.write(source("mastodon", server, max_pages=3)).run(expect=3)
    assert project.keys() == sorted(map(str, range(7, 36))) and len(server.pages) == 5


@pytest.mark.parametrize(
    ("count", "last_page", "blockers"), [(14, "5", []), (12, "4", []), (38, "11", []), (45, "11", ["stalled"])]
)
def test_a_lemmy_that_becomes_version_1_is_paged_by_number_and_loses_no_post(
    serve, project, count, last_page, blockers
):
    posts = list(range(1, count + 1))
    server = serve({"*": lemmy(posts)})
    project.write(source("lemmy", server)).run()
    server.routes["*"] = lemmy_1(posts)
    project.run(expect=3 if blockers else 0)
    assert project.keys() == sorted(map(str, posts)) and server.pages[-1].query["page"] == last_page
    assert [row["type"] for row in project.rows("blockers")] == blockers


def test_blueskys_label_is_an_opt_out(serve, project):
    server = serve({"*": bluesky(range(1, 7), labelled={2, 5})})
    project.write(source("bluesky", server)).run()
    noted = [row["notes"] for row in project.rows("ledger") if "opt_outs=!no-unauthenticated" in row["notes"]]
    assert len(noted) == 2 and "access.opt_outs" in project.run_json["sources"]["s0"]["warnings"][0]
    with_tags = source("bluesky", server, children={"tags": {"records": "post.tags"}})
    project.write(with_tags, output="skipping", access={"opt_outs": "skip"}).run()
    project.out = project.folder / "skipping"
    assert numbers(project) == [1, 3, 4, 6]
    assert sorted(row["parent_key"] for row in project.rows("records/s0__tags")) == ["1", "3", "4", "6"]


def test_a_post_that_is_left_out_for_its_label_is_not_deleted(serve, project):
    labelled = set()
    project.write(source("bluesky", serve({"*": bluesky(range(1, 7), labelled)})), access={"opt_outs": "skip"}).run()
    labelled.add(2)
    project.run()
    assert [row["change"] for row in project.rows("records/s0")] == ["new"] * 6


def test_a_lemmy_that_becomes_version_1_in_the_middle_of_a_pass_loses_no_post(serve, project):
    posts = list(range(1, 15))
    server = serve({"*": lemmy(posts)})
    project.write(source("lemmy", server)).run()
    project.write(source("lemmy", server, max_pages=2)).run(expect=3)
    server.routes["*"] = lemmy_1(posts)
    project.write(source("lemmy", server)).run(expect=None)
    assert project.keys() == sorted(map(str, posts)) and server.pages[-1].query["page"] == "5"
