"""`dcrawl ask` as a process: its time limit, and signals."""

import signal
import threading
import time

import pytest
from support.asking import QUESTION, AskServices
from support.project import BIN


@pytest.fixture
def services(project, serve, demo_site):
    return AskServices(project, serve, demo_site[0].origin)


def test_when_the_time_is_up_it_reports_what_it_has(services):
    services.search.routes["/search"] = lambda visit: time.sleep(10)
    result = services.ask("--seconds", "1", "--depth", "deep", expect=1)
    assert "the time ran out" in result["reason"] and len(result["searches"]) == 1


def test_a_signal_ends_it_with_a_report_and_a_claim_can_follow(services):
    services.finds(services.results("/notices/ferry"), services.results("/pilot"))
    answer = services.search.routes["/search"]
    services.search.routes["/search"] = lambda visit: (
        time.sleep(10) if len(services.search.pages) > 1 else answer(visit)
    )
    command = (BIN / "dcrawl", "ask", QUESTION, "--depth", "quick", "--seconds", "3000", "-o", "out")
    assert services.project.stop_when(lambda: len(services.search.pages) > 1, signal.SIGTERM, *command) == 3
    report = (services.project.folder / "out-report" / "report.md").read_text()
    assert "a signal stopped it" in report and "every forty minutes" in report
    [document] = services.project.rows("documents")
    services.project.ask("claim", "Often", "--doc", document["doc_id"], "--quote", "every forty minutes")
    assert services.project.verify()["not_checked"] == []


def test_a_signal_does_not_wait_for_the_model_and_what_it_had_proposed_is_kept(services):
    ended = threading.Event()
    services.finds(services.results("/notices/ferry"))
    services.has_model(reviews=lambda data: ended.wait(600) and [])
    command = (BIN / "dcrawl", "ask", QUESTION, "--seconds", "3000", "-o", "out")
    try:
        assert services.project.stop_when(lambda: services.sent("reviews"), signal.SIGTERM, *command) == 3
    finally:
        ended.set()
    assert "a signal stopped it" in (services.project.folder / "out-report" / "report.md").read_text()
    assert [claim["standing"] for claim in services.project.ask("claims")] == ["unreviewed"]
