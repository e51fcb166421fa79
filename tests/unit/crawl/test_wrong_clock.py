"""One run on a wrong clock does the later ones no harm."""

import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from unittest import mock

import pytest
import time_machine
from support.pages import page, urlset
from support.project import api, site
from support.services import oai_list, repository
from support.web import Answer, as_json, as_xml, in_turn, text_file

from dcrawl.api.collecting import RunRequest
from dcrawl.api.scheduling import Schedule
from dcrawl.store import remote_lock
from dcrawl.store.folder import Folder

DAY = timedelta(days=1)
TODAY = datetime(2026, 5, 10, 12, tzinfo=UTC)
FAST, SLOW = 400 * DAY, -400 * DAY


class World:
    """The true time, which servers go by, and runs on a machine whose clock may be off."""

    def __init__(self, project):
        self.project, self.now = project, TODAY

    @property
    def date(self):
        return {"Date": format_datetime(self.now, usegmt=True)}

    def run(self, off_by=timedelta(), expect=0):
        with time_machine.travel(self.now + off_by):
            done = self.project.run(expect=expect)
        self.now += DAY
        return done


@pytest.fixture
def world(project):
    return World(project)


def test_robots_txt_is_read_again(serve, project, world):
    server = serve({"/": page("Home")})
    project.write(site(server.url + "/"))
    world.run(FAST)
    server.routes["/robots.txt"] = text_file("User-agent: *\nDisallow: /")
    world.run(expect=1)
    assert server.paths == ["/"] and project.blocker["type"] == "robots"


def test_a_robots_txt_that_stays_unreadable_is_a_blocker(serve, project, world):
    server = serve({"/": page("Home")})
    project.write(site(server.url + "/"), politeness={"retries": 0})
    world.run(FAST)
    server.routes["/robots.txt"] = text_file("", 503)
    world.run(expect=1)
    assert project.blocker["type"] == "robots_unreachable"


def test_a_pause_lasts_as_long_as_was_asked(serve, project, world):
    server = serve({"/": in_turn(Answer("Later", 429, {"Retry-After": 3600}), page("Home"))})
    project.write(site(server.url + "/"))
    world.run(FAST, expect=1)
    world.run(expect=1)  # How much of the hour is left cannot be known, so all of it is kept.
    assert len(server.pages) == 1
    world.run()
    assert len(project.rows("documents")) == 1


def test_runs_keep_their_order_and_their_true_start(serve, project, world):
    server = serve({"/api": lambda visit: as_json({"items": [{"id": 1, "n": len(server.pages)}]})})
    project.write(api(server.url + "/api", fields={"n": {"path": "n", "type": "int"}}))
    for off_by in (FAST, SLOW, timedelta()):
        world.run(off_by)
    rows = sorted(project.rows("records/s0"), key=lambda row: row["run_id"])
    assert [(row["version"], row["n"]) for row in rows] == [(1, 1), (2, 2), (3, 3)]
    assert project.run_json["started_at"].startswith("2026-05-12")
    project.verify()


def changes(serve, project, world, *, says_date, **incremental):
    """A service with a record for each day so far, and one that is wrongly dated in the future."""

    def listing(visit):
        days = [TODAY + n * DAY - timedelta(hours=1) for n in range(-3, (world.now - TODAY).days + 1)] + [TODAY + FAST]
        since = datetime.fromisoformat(visit.query["since"])
        found = [{"id": f"{day:%Y-%m-%d}", "at": day.isoformat()} for day in days if day >= since]
        return as_json({"items": found}, **(world.date if says_date else {}))

    server = serve({"/api": listing})
    incremental |= {"start": "2026-01-01T00:00:00Z"}
    project.write(api(server.url + "/api", params={"since": "{{since}}"}, incremental=incremental))
    return lambda: [visit.query["since"][5:10] for visit in server.pages]


@pytest.mark.parametrize(
    ("off_by", "says_date", "path", "asked"),
    [
        (FAST, True, "at", ["01-01", "05-10", "05-11", "05-12"]),
        (timedelta(hours=23, minutes=30), True, None, ["01-01", "05-10", "05-11", "05-12"]),
        (FAST, False, None, ["01-01", "05-10", "01-01", "05-12"]),
        (SLOW, True, None, ["01-01", "05-10", "05-10", "05-12"]),
    ],
)
def test_incremental_skips_no_record(serve, project, world, off_by, says_date, path, asked):
    since = changes(serve, project, world, says_date=says_date, path=path)
    for error in (timedelta(), off_by, timedelta(), timedelta()):
        world.run(error)
    assert project.keys()[:-1] == [f"2026-05-{day:02}" for day in range(7, 14)] and since() == asked


def test_incremental_recovers_when_the_services_clock_was_fast_too(serve, project, world):
    since = changes(serve, project, world, says_date=True)
    with mock.patch.object(World, "date", {"Date": format_datetime(TODAY + FAST, usegmt=True)}):
        world.run(FAST)
    assert "in the service's future" in world.run().stderr
    world.run()
    assert since()[-1] == "01-01" and "2026-05-11" in project.by_key()


def test_a_pass_that_began_on_a_fast_clock_goes_on_with_the_true_time(serve, project, world):
    server = serve({"/api": lambda visit: as_json({"items": [{"id": visit.query["q"]}]})})
    source = api(server.url + "/api", params={"q": "{{value}}", "to": "{{now}}"}, each=["a", "b"], max_records=1)
    project.write(source)
    world.run(FAST, expect=3)
    project.write(source | {"each": ["a", "b", "c"], "max_records": None})
    world.run()
    assert server.pages[-1].query["q"] == "c" and server.pages[-1].query["to"].startswith("2026-05-11")


def test_refresh_by_age_goes_on(serve, project, world):
    server = serve({"/list": as_json({"items": [{"id": 1}]}), "/1": as_json({"items": [{"id": 1}]})})
    details = api(server.url + "/{{value}}", each={"source": "s0", "field": "key", "refresh": "7d"})
    project.write(api(server.url + "/list"), details)
    world.run(FAST)
    world.run()
    world.run()
    assert server.paths == ["/list", "/1", "/list", "/1", "/list"]


def test_a_sitemaps_day_is_not_taken_for_past_on_a_fast_clock(serve, project, world):
    server = serve({"/a": in_turn(page("Morning", headers=world.date), page("Evening"))})
    listed = urlset(server.url + "/a").replace("</loc>", "</loc><lastmod>2026-05-10</lastmod>")
    server.routes["/map.xml"] = as_xml(listed)
    project.write({"kind": "site", "sitemaps": [server.url + "/map.xml"]})
    world.run(FAST)
    world.run()
    assert sorted(row["title"] for row in project.rows("documents")) == ["Evening", "Morning"]


def harvest(serve, project, dates, **keys):
    server = serve({"/oai": repository(lambda visit: oai_list(["a"], date=dates.pop(0)))})
    project.write({"kind": "oai", "url": server.url + "/oai", **keys})
    return lambda: [visit.query.get("from") for visit in server.pages if visit.query["verb"] == "ListRecords"]


def test_oai_lists_everything_again_after_the_repositorys_clock_was_fast(serve, project, world):
    starts = harvest(serve, project, ["2027-06-14T12:00:00Z", "2026-05-11T12:00:00Z", "2026-05-12T12:00:00Z"])
    assert ["clock was fast" in world.run().stderr for _ in range(3)] == [False, True, False]
    assert starts() == [None, "2027-06-14", None]


def test_oai_goes_on_from_where_a_slow_clock_ended_the_list(serve, project, world):
    starts = harvest(serve, project, [f"2026-05-{day}T12:00:00Z" for day in (10, 11, 12)], until="{{now}}")
    for off_by in (timedelta(), -5 * DAY, timedelta()):
        world.run(off_by)
    assert starts() == [None, "2026-05-06", "2026-05-06"]


@pytest.mark.parametrize("is_renewed", [False, True])
def test_a_lock_from_the_future_holds_only_while_it_is_renewed(tmp_path, monkeypatch, is_renewed):
    folder = Folder(tmp_path)

    def renew(seconds=0):
        folder.lock.parent.mkdir(exist_ok=True)
        folder.lock.write_text(json.dumps({"id": "other", "holder": "another", "until": time.time() + 1e7 + seconds}))

    renew()
    holder = remote_lock.holder_of(folder)
    monkeypatch.setattr(remote_lock, "LOCK_SECONDS", 1000 if is_renewed else 0.01)
    monkeypatch.setattr(remote_lock.time, "sleep", renew if is_renewed else time.sleep)
    assert remote_lock._is_kept(folder, holder) is is_renewed


def test_a_schedule_does_not_wait_for_a_time_that_a_fast_clock_gave(project, monkeypatch):
    project.write(site("http://localhost/"))
    observer = mock.Mock(wants_to_stop=False)
    with time_machine.travel(TODAY + FAST, tick=False) as clock:
        naps = iter([lambda: clock.move_to(TODAY), lambda: None, lambda: setattr(observer, "wants_to_stop", True)])
        monkeypatch.setattr(time, "sleep", lambda seconds: next(naps)())
        Schedule(RunRequest(project.file), "* * * * *").follow(None, observer)
    assert observer.waiting.call_args.args == (TODAY + timedelta(minutes=1),)
