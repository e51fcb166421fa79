"""Lists of many hosts: silent ones, page limits, names and their addresses."""

import math
import resource
import socket
import threading
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from scrapy.settings import Settings
from support.pages import page
from support.project import site
from support.silent import KINDS, SilentHosts
from support.web import Answer, after, gaps, moved, text_file

from dcrawl.crawl.run.progress import ProgressReporter
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.scheduling import capacity, host_queue, reservations, robots_cache, shared_addresses, slot
from dcrawl.crawl.scheduling.dispatcher import Dispatcher
from dcrawl.crawl.scheduling.host import Host
from dcrawl.job.addon import addon_job
from dcrawl.job.model import Politeness

NEVER = 1000  # seconds


@pytest.fixture
def silent(monkeypatch):
    for module in (reservations, robots_cache, shared_addresses, slot):
        monkeypatch.setattr(module, "SILENT_SECONDS", 0.1)
    with SilentHosts() as hosts:
        yield hosts


@pytest.fixture
def names(monkeypatch):
    """Stands in for the system's resolver. A name leads to an address, or to a function that gives one."""

    class Names(dict):
        pass

    def look_up(host, port, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        known.asked[name] += 1
        assert threading.current_thread() is not threading.main_thread()
        if name not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        address = known[name]() if callable(known[name]) else known[name]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

    known = Names()
    known.asked = Counter()
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture
def time_is_up(monkeypatch):
    """Has `max_seconds` be reached when a condition holds, whatever the machine's speed."""
    return lambda condition: monkeypatch.setattr(Run, "is_out_of_time", property(lambda run: condition(run)))


def fetched(run):
    return run.store.tally.total("fetched")


def of_each_kind(silent, times=1):
    return [silent.start(f"127.0.1.{n + 1}", kind) + f"/silent{n}" for n, kind in enumerate(KINDS * times)]


def test_silent_hosts_of_every_kind_hold_up_no_other(serve, project, silent, names, time_is_up):
    names["hangs.test"] = silent.hang
    names |= {f"h{n}.test": "127.0.0.1" for n in range(3)}
    server = serve({"/": page("Home", "/1"), "/1": page("One")})
    urls = [*of_each_kind(silent, 2), "http://hangs.test:9/", *(f"http://h{n}.test:{server.port}/" for n in range(3))]
    # Four requests reach each healthy host, three each that answers for robots.txt, and one each other that accepts.
    time_is_up(lambda run: fetched(run) == 6 and run.store.tally.total("requests") == 12 + 6 + 4)
    project.write(site(*urls), politeness={"concurrency": 1, "timeout": NEVER}, limits={"max_seconds": NEVER})
    assert "max_seconds (1000) was reached and 11 hosts were put off" in project.run(expect=3).stderr
    assert project.run_json["counts"]["pending"] == 11 and project.rows("blockers") == []
    assert "had not answered" in project.ask("why", urls[0])["meaning"]


def test_they_do_not_freeze_the_others_schedule(serve, project, silent, time_is_up):
    healthy, hanging = serve({"/": page("Home")}), serve({"/robots.txt": silent.hang})
    urls = (hanging.url + "/", healthy.url + "/")
    project.write(site(*urls), politeness={"timeout": NEVER}, limits={"max_seconds": NEVER})
    time_is_up(lambda run: run.store.tally.total("fetched", "unchanged") and hanging.visits)
    project.run(expect=3)
    project.run(expect=3)
    assert len(healthy.pages) == 2 and list(project.run_json["sources"]["s0"]["put_off"]) == [hanging.host]


def test_timeouts_add_up_over_runs_that_are_too_short_for_all_the_attempts(serve, project, silent, time_is_up):
    hanging = serve({"/robots.txt": silent.hang})
    keys = {"timeout": 0.2, "retries": 1, "backoff": NEVER, "max_wait": NEVER}
    project.write(site(hanging.url + "/"), politeness=keys, limits={"max_seconds": NEVER}, checkpoint={"seconds": 0.01})
    time_is_up(lambda run: run.store.state.hosts.clock(hanging.host).timeouts)
    project.run(expect=1)
    time_is_up(lambda run: False)
    with time_machine.travel(timedelta(days=1)):
        project.run(expect=1)
    assert len(hanging.visits) <= 2 and "in 2 attempts: timed out" in project.blocker["evidence"]


def test_a_silent_host_gets_all_its_attempts_and_a_blocker(project, silent, names):
    names["hangs.test"] = silent.hang
    project.write(site(*of_each_kind(silent), "http://hangs.test:9/name"), politeness={"timeout": 0.4, "retries": 1})
    project.run(expect=1)
    evidence = [row["evidence"] for row in project.rows("blockers")]
    assert len(evidence) == 6 and all("timed out" in each for each in evidence)
    assert sum("robots.txt could not be read in 2 attempts" in each for each in evidence) >= 5


def test_silent_hosts_give_their_sockets_to_the_others(serve, project, silent, time_is_up, monkeypatch):
    monkeypatch.setattr(capacity.Capacity, "for_job", lambda job: capacity.Capacity(2, 4))
    time_is_up(fetched)
    urls = [*(silent.start(f"127.0.1.{n + 1}", "never answers") for n in range(9)), serve({"/": page("Home")}).url]
    project.write(site(*urls), politeness={"timeout": NEVER, "retries": 0}, limits={"max_seconds": NEVER}).run(expect=3)
    assert len(project.rows("documents")) == 1 and project.rows("blockers") == []


def test_concurrency_holds_for_hosts_that_answer(serve, project, monkeypatch):
    monkeypatch.setattr(slot, "SILENT_SECONDS", NEVER)
    servers, open_at_once = [], []

    def slowly(visit):
        open_at_once.append(sum(len(server.pages) for server in servers) - len(answered))
        answer = after(0.05, page("Page"))(visit)
        answered.append(visit)
        return answer

    answered = []
    servers += [serve({"/": slowly}) for _ in range(8)]
    project.write(site(*(server.url + "/" for server in servers)), politeness={"concurrency": 2}).run()
    assert len(answered) == 8 and max(open_at_once) <= 2


def test_a_page_limit_bounds_the_hosts_asked_in_each_run(serve, project, monkeypatch):
    monkeypatch.setattr(reservations, "SILENT_SECONDS", NEVER)
    servers = [serve({"/": page(f"Host {n}")}) for n in range(12)]
    servers[1].routes["/robots.txt"] = Answer("User-agent: *\nDisallow: /")
    project.write(site(*(server.url + "/" for server in servers), max_pages=3))
    for asked in (4, 7):
        project.run(expect=3)
        assert [bool(server.visits) for server in servers] == [n < asked for n in range(12)]


def test_a_page_limit_is_neither_used_up_nor_waited_out_by_silent_hosts(serve, project, silent):
    healthy = [serve({"/": page(f"Host {n}")}) for n in range(3)]
    urls = [*of_each_kind(silent)[:4], *(server.url + "/" for server in healthy)]
    project.write(site(*urls, max_pages=2), politeness={"timeout": NEVER}).run(expect=3)
    assert len(project.rows("documents")) == 2 and project.run_json["counts"]["pending"] == 5


def test_answers_are_kept_and_so_is_that_there_is_no_such_name(serve, project, names):
    names["one.test"] = "127.0.0.1"
    server = serve({"*": bytes(page("Closes", "/1", "/2"))})
    project.write(site(f"http://one.test:{server.port}/", "http://none.test:9/gone")).run()
    assert len(server.pages) == 3 and names.asked == {"one.test": 1, "none.test": 1}
    assert "none.test cannot be resolved" in project.blocker["evidence"]


def test_a_retry_asks_again_after_a_look_up_that_got_no_answer(serve, project, names):
    def flaky():
        names["one.test"] = "127.0.0.1"
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    names["one.test"] = flaky
    project.write(site(f"http://one.test:{serve({'/': page('Home')}).port}/")).run()
    assert len(project.rows("documents")) == 1


def test_the_guard_judges_a_kept_answer_too(serve, project, names):
    inner = serve({"*": page("Intranet")})
    names["inner.test"] = inner.host
    links = [f"http://inner.test:{inner.port}/", f"https://inner.test:{inner.port}/"]
    server = serve({"/": page("Home", *links, "/hop"), "/hop": moved(links[0] + "again")})
    project.write(site(server.url + "/", follow_external=True)).run()
    assert inner.visits == [] and names.asked == {"inner.test": 1}
    assert [row["reason"] for row in project.rows("urls")].count("private_address") == 3


def shared(server, names, count):
    names |= {f"h{n}.test": server.host for n in range(count)}
    return site(*(f"http://h{n}.test:{server.port}/" for n in range(count)))


@pytest.mark.parametrize(("keys", "most"), [({}, 4), ({"concurrency_per_address": 1}, 1)])
def test_names_that_share_an_address_share_its_limit(serve, project, names, monkeypatch, keys, most):
    monkeypatch.setattr(shared_addresses, "SILENT_SECONDS", NEVER)
    server = serve({"/robots.txt": after(0.01, Answer(status=404)), "/": after(0.01, page("Home"))})
    project.write(shared(server, names, 24), politeness=keys).run()
    assert len(server.visits) == 3 * 24 and server.most_open <= most


@pytest.mark.parametrize(
    "keys", [{"concurrency_per_address": None}, {"concurrency_per_address": 6}, {"concurrency_per_host": 6}]
)
def test_that_limit_can_be_raised(serve, project, names, monkeypatch, keys):
    monkeypatch.setattr(shared_addresses, "SILENT_SECONDS", NEVER)
    together = threading.Barrier(6)
    server = serve({"/": lambda visit: (together.wait(60), page("Home"))[1]})
    project.write(shared(server, names, 6), politeness=keys | {"retries": 0}).run()
    assert server.most_open == 6


def test_the_webs_ports_are_one_server_and_another_port_is_another_server():
    addresses = shared_addresses.SharedAddresses(Politeness())
    web = addresses.of(["127.0.0.2", "127.0.0.3"], 80)
    assert addresses.of(["127.0.0.3", "127.0.0.2"], 443) is web and addresses.of(["127.0.0.2"], 8080) is not web


@pytest.mark.parametrize(("given", "most"), [(None, 4), ("16", 16), (0, None)])
def test_the_add_on_has_a_setting_for_it(given, most):
    settings = {**Settings(), "DCRAWL_OUTPUT": "out", "DCRAWL_CONCURRENCY_PER_ADDRESS": given}
    assert addon_job("shop", settings, retries=True, allow_private=False).politeness.concurrency_per_address == most


def test_a_delay_for_the_address_is_a_floor(serve, project, names):
    server = serve({"/": page("Home")})
    project.write(shared(server, names, 4), politeness={"delay_per_address": 0.05}).run()
    assert len(server.pages) == 4 and min(gaps(server.visits)) >= 0.05


def test_concurrency_past_the_limit_on_open_files_is_lowered_with_a_warning(serve, project, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (64, 64))
    servers = [serve({"/": page(f"Host {n}")}) for n in range(10)]
    said = project.write(site(*(server.url + "/" for server in servers)), politeness={"concurrency": 500}).run().stderr
    assert "politeness.concurrency is 500, but `ulimit -n` allows 64 open files" in said
    assert len(project.rows("documents")) == 10


def test_a_redirect_to_a_new_host_goes_before_the_rest_of_the_list(serve, project, monkeypatch):
    monkeypatch.setattr(reservations, "SILENT_SECONDS", NEVER)
    target, rest = serve({"/": page("Moved")}), [serve({"/": page(f"Host {n}")}) for n in range(3)]
    first = serve({"/": moved(target.url + "/")})
    urls = [server.url + "/" for server in (first, *rest, target)]
    project.write(site(*urls, max_pages=1)).run(expect=3)
    assert [row["title"] for row in project.rows("documents")] == ["Moved"] and not rest[0].visits


def test_a_busy_run_gives_known_hosts_their_turn_before_it_tries_new_ones(monkeypatch):
    monkeypatch.setattr(host_queue, "time", SimpleNamespace(monotonic=lambda: 100.0))
    queue = host_queue.HostQueue(capacity.Capacity(32, 1024))
    queue.push("redirected", 0.0, host_queue.HostLine.NEW)
    queue.push("new", 1.0, host_queue.HostLine.NEW)
    queue.push("overdue", 90.0)
    queue.push("just due", 99.5)
    turns = [(turn.host, turn.is_ahead) for turn in iter(queue.pop, None)]
    assert turns == [("redirected", False), ("overdue", True), ("new", False), ("just due", False)]


def test_a_busy_run_puts_listed_pages_before_a_new_host_but_not_found_ones(serve, project, monkeypatch):
    def opens_at(queue, line):
        """The second host may be tried once the first has begun on its pages."""
        return math.inf if line is host_queue.HostLine.NEW and len(asked) == 1 else 0.0

    def ask(dispatcher, entry, host, policy, turn, ask=Dispatcher._ask):
        asked.append(entry.url)
        return ask(dispatcher, entry, host, policy, turn)

    asked = []
    monkeypatch.setattr(host_queue, "_MOST_OVERDUE", -NEVER)
    monkeypatch.setattr(slot, "SILENT_SECONDS", NEVER)
    monkeypatch.setattr(host_queue.HostQueue, "_opens_at", opens_at)
    monkeypatch.setattr(Dispatcher, "_ask", ask)
    monkeypatch.setattr(Host, "_delay_for_latency", lambda host: 0.0)
    first, second = (serve({"*": lambda visit: page(visit.path, "/found")}) for _ in range(2))
    listed = [*(f"{first.url}/{n}" for n in range(4)), f"{second.url}/0"]
    project.write(site(*listed), politeness={"concurrency": 1}).run()
    order = list(dict.fromkeys(asked))
    assert order[:5] == listed and set(order[5:]) == {f"{first.url}/found", f"{second.url}/found"}


def test_a_host_is_shown_as_waiting_from_its_robots_txt_on(serve, project, monkeypatch):
    server, shown = serve({"/robots.txt": text_file("User-agent: *\nCrawl-delay: 100")}), []

    def report(reporter, waiting_hosts, put_off):
        shown.extend(host for host, _ in waiting_hosts())
        if shown and not reporter._run.shutdown.has_begun:
            reporter._run.shutdown.interrupt()

    monkeypatch.setattr(ProgressReporter, "report", report)
    project.write(site(server.url + "/")).run(expect=None)
    assert set(shown) == {"127.0.0.1"} and [visit.path for visit in server.visits] == ["/robots.txt"]
