import asyncio
from types import SimpleNamespace
from unittest import mock

from support.project import site
from support.web import Answer, in_turn

from dcrawl.crawl.download import connection as connections
from dcrawl.crawl.download.connection import Allowance, Connection
from dcrawl.crawl.run import byte_budget
from dcrawl.crawl.run.byte_budget import ByteBudget, Share
from dcrawl.protocols.http import ReplyReader

FILE = "application/octet-stream"


def test_the_largest_body_never_waits_and_holds_up_no_other():
    budget, went_on = ByteBudget(100), []
    huge, small, other = Share(budget), Share(budget), Share(budget)
    huge.grow_to(10_000)
    small.grow_to(100)
    assert not budget.is_spent and not small.waits(None)
    other.grow_to(1)
    assert budget.is_spent and not huge.waits(None)
    assert small.waits(lambda: went_on.append("small")) and other.waits(lambda: went_on.append("other"))
    huge.release()
    assert went_on == ["small", "other"] and not budget.is_spent


def test_while_the_limit_is_passed_the_next_largest_takes_over():
    budget, went_on = ByteBudget(1), []
    shares = {size: Share(budget) for size in (10, 30, 20, 40)}
    for size, share in shares.items():
        share.grow_to(size)
    for size, share in shares.items():
        share.waits(lambda size=size: went_on.append(size))
    for size in (40, 30, 20):
        shares[size].release()
    assert went_on == [30, 20, 10]


def test_when_nothing_moves_one_reply_is_let_through_so_that_none_waits_for_ever(monkeypatch):
    clock, went_on = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(byte_budget, "time", SimpleNamespace(monotonic=lambda: clock.now))
    budget = ByteBudget(1)
    shares = {size: Share(budget) for size in (30, 20, 10)}
    for size, share in shares.items():
        share.grow_to(size)
        share.waits(lambda size=size: went_on.append(size))
    for clock.now, expected in ((19, []), (21, [20]), (22, [20]), (42, [20, 10])):
        budget.tend()
        assert went_on == expected
    assert not shares[20].waits(None)


def test_the_time_for_which_a_reply_is_held_back_does_not_count_against_it(monkeypatch):
    clock, budget = SimpleNamespace(now=0.0), ByteBudget(1)
    monkeypatch.setattr(connections, "time", SimpleNamespace(monotonic=lambda: clock.now))
    (larger := Share(budget)).grow_to(1000)

    async def exchange():
        connection = Connection()
        connection.connection_made(transport := mock.Mock())
        connection.send(b"", ReplyReader(), Allowance(30, 1000, share=Share(budget)))
        connection.data_received(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbody")
        clock.now = 500.0
        assert (
            transport.pause_reading.called and not transport.resume_reading.called and connection.quiet_since() == 500
        )
        larger.release()
        clock.now = 510.0
        assert transport.resume_reading.called and connection.quiet_since() == 500

    asyncio.run(exchange())


def test_bodies_that_are_all_past_the_limit_all_arrive(serve, project):
    server = serve({"*": lambda visit: Answer(visit.path * 400_000, content_type=FILE)})
    urls, limits = [f"{server.url}/{number:03}" for number in range(6)], {"max_bytes_in_flight": 1}
    project.write(site(*urls), politeness={"concurrency_per_host": 6}, limits=limits).run()
    assert len(server.paths) == len(set(project.by_path("documents", "body_hash").values())) == 6


def test_a_server_that_gave_up_on_a_held_reply_is_not_blamed_but_one_that_always_breaks_off_is(
    serve, project, monkeypatch
):
    whole = Answer(bytes(1000), content_type=FILE)
    server = serve({"/tired": in_turn(bytes(whole)[:-1], whole), "/broken": bytes(whole)[:-1]})
    monkeypatch.setattr(Share, "waits", lambda share, go_on: setattr(share, "has_waited", True))
    project.write(site(f"{server.url}/tired", f"{server.url}/broken"), politeness={"retries": 0}).run(expect=None)
    assert project.fates() == {"/tired": "fetched", "/broken": "truncated"} and len(server.paths) == 4
