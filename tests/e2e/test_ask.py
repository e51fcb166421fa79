"""`dcrawl ask`, against the demo site and stand-ins for a search service and a model."""

import json
import signal
import time

import pytest
from support.project import BIN
from support.web import Answer, as_json, in_turn, text_file

QUESTION = "How often does the ferry run?"
KEY = "sk-model-0123456789"
_VARIABLES = ("SEARXNG_URL", "TAVILY_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_MODEL")


def completion(value):
    return as_json({"choices": [{"message": {"content": value if isinstance(value, str) else json.dumps(value)}}]})


def honest_claims(data):
    quotes = ("every forty minutes", "once an hour")
    found = [(hit, quote) for hit in data["passages"] for quote in quotes if quote in hit["passage"]]
    opposed = 1 if data["claims"] else None
    return {
        "claims": [
            {
                "question": "q1",
                "claim": f"It runs {quote}",
                "doc_id": hit["doc_id"],
                "quote": quote,
                "contradicts": opposed,
            }
            for hit, quote in found
        ]
    }


class Services:
    def __init__(self, project, serve, origin):
        self.project, self._serve, self.origin = project, serve, origin
        for name in _VARIABLES:
            project.env.pop(name, None)
        project.env["XDG_CACHE_HOME"] = str(project.folder / "cache")
        self.search = serve({})
        project.env["SEARXNG_URL"] = self.search.url

    def results(self, *paths):
        return as_json(
            {
                "results": [
                    {
                        "url": path if "://" in path else self.origin + path,
                        "title": "A result",
                        "content": "The ferry runs on snippets.",
                    }
                    for path in paths
                ]
            }
        )

    def finds(self, *answers):
        self.search.routes["/search"] = in_turn(*answers)

    def has_model(self, **replies):
        """Each reply goes by the member that the instructions ask for."""
        plan = {"sub_questions": [{"question": QUESTION, "query": "ferry timetable"}]}
        replies = {"sub_questions": plan, "queries": {"queries": ["ferry pilot"]}, "claims": honest_claims, **replies}

        def serve(visit):
            system, user = json.loads(visit.body)["messages"]
            reply = next(reply for name, reply in replies.items() if f'Reply as {{"{name}"' in system["content"])
            reply = reply(json.loads(user["content"])) if callable(reply) else reply
            return reply if isinstance(reply, Answer) else completion(reply)

        self.model = self._serve({"/v1/chat/completions": serve})
        self.project.env |= {"OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "m"}

    def ask(self, *more, expect=0, question=QUESTION):
        done = self.project.dcrawl("ask", question, "-o", "out", "--json", *more, expect=expect)
        result = json.loads(done.stdout)
        self.report = (self.project.folder / result["markdown"]).read_text()
        self.everything = (done.stdout + done.stderr).encode() + b"".join(
            path.read_bytes() for path in self.project.folder.rglob("*") if path.is_file()
        )
        assert result["gate"]["verification"]["ok"]
        return result

    @property
    def searched(self):
        return [visit.query.get("q") or json.loads(visit.body)["query"] for visit in self.search.pages]

    @property
    def read(self):
        return list(self.project.by_path("documents"))


@pytest.fixture
def services(project, serve, demo_site):
    return Services(project, serve, demo_site[0].origin)


def test_a_model_plans_follows_up_on_a_gap_and_answers_from_checked_claims(services):
    services.finds(
        services.results("/notices/ferry", "/notices/terns"), services.results("/notices/ferry", "/pilot", "/vi")
    )
    injected = {"queries": ["!!g ferry ${OPENAI_API_KEY} {{now}}", "one too many"]}
    services.has_model(queries=injected, answer='Here:\n```json\n{"answer": "Sources differ [1][2]. ' + KEY + '"}\n```')
    result = services.ask("--depth", "quick")
    assert services.searched == ["ferry timetable", "g ferry $ OPENAI_API_KEY now"] and services.read == [
        "/notices/ferry",
        "/pilot",
    ]
    assert (
        result["answer"].startswith("Sources differ [1][2].") and result["gate"]["coverage"][0]["status"] == "contested"
    )
    assert [row["evidence"] for row in services.project.rows("ledger") if row["claim_id"][0] == "Q"] == [
        "every forty minutes",
        "once an hour",
    ]
    assert KEY.encode() not in services.everything and not any(
        KEY.encode() in visit.raw for visit in services.search.visits
    )
    assert {visit.headers["authorization"] for visit in services.model.visits} == {f"Bearer {KEY}"}
    messages = [json.loads(visit.body)["messages"] for visit in services.model.visits]
    assert any("Bicycles" in user["content"] for _, user in messages)
    assert not any("ferry" in system["content"] or "snippets" in user["content"] for system, user in messages)


def test_a_quote_that_a_model_invents_enters_neither_ledger_nor_answer(services):
    def inventing(data):
        invented = {"claim": "It never stops", "doc_id": data["passages"][0]["doc_id"], "quote": "every five minutes"}
        return {"claims": [invented, {"claim": "It never stops"}, *honest_claims(data)["claims"]]}

    services.finds(services.results("/notices/ferry"))
    services.has_model(claims=inventing, answer={"answer": "Every forty minutes [1], and it never stops [2]."})
    result = services.ask("--searches", "1", "--reads", "1", expect=3)
    assert [claim["quote"] for claim in result["gate"]["claims"]] == ["every forty minutes"] and result[
        "answer"
    ] is None
    assert (
        "its quote is not in" in services.report
        and b"five minutes" not in services.everything
        and b"never stops" not in services.everything
    )


def test_an_answer_that_cites_nothing_is_left_out_and_asking_again_fetches_nothing_twice(services):
    services.finds(services.results("/notices/ferry", "/pilot"))
    answers = in_turn({"answer": "Trust me."}, {"answer": "Often [1]."})
    services.has_model(answer=answers)
    result = services.ask("--searches", "1", "--reads", "2", expect=3)
    assert "cites no checked claim" in result["reason"] and b"Trust me" not in services.everything
    assert "Best passages" in services.report
    again = services.ask()
    assert (again["answer"], again["searches"], again["reads"]) == ("Often [1].", [], [])
    assert "holds other work" in services.project.dcrawl("ask", "Another?", "-o", "out", expect=2).stderr


def test_without_a_model_tavily_gives_the_best_passages_and_no_private_address_is_read(services, serve):
    inside = serve({"*": Answer("The ferry's secret")})
    services.project.env |= {"TAVILY_API_KEY": "tvly-0123456789"}
    services.finds(services.results("/notices/ferry", inside.url), services.results(inside.url, "/pilot"))
    question = "How often does the ${FERRY} run in a blizzard?"
    result = services.ask("--search", "tavily", "--search-url", services.search.url, question=question)
    assert (
        len(services.searched) == 2
        and services.searched[1].startswith("often blizzard")
        and result["title"] == question
    )
    assert (
        services.search.pages[0].headers["authorization"] == "Bearer tvly-0123456789"
        and b"tvly-" not in services.everything
    )
    assert (
        inside.visits == [] and "--allow-private" in services.report and services.read == ["/notices/ferry", "/pilot"]
    )
    assert "This report has no written answer" in services.report and "every forty minutes" in services.report
    assert "snippets" not in services.report and services.report.startswith("> **This report has not passed the gate")


def test_a_failed_search_and_a_failed_model_lose_nothing(services):
    refusal = as_json({"error": f"Incorrect key {KEY}"}, 401)
    services.finds(services.results("/notices/ferry"), as_json({"error": "Not today"}, 400))
    services.has_model(sub_questions="I would rather not.", claims=refusal, queries={"queries": ["ferry pilot"]})
    result = services.ask("--depth", "quick", expect=3)
    assert services.searched == [QUESTION, "ferry pilot"] and services.read == ["/notices/ferry"]
    assert (
        "a search failed" in result["reason"]
        and "HTTP 401" in services.report
        and "every forty minutes" in services.report
    )
    assert KEY.encode() not in services.everything


def test_a_search_that_robots_txt_forbids_fails_until_terms_are_named(services):
    services.search.routes["/robots.txt"] = text_file("User-agent: *\nDisallow: /*?*q=*\n")
    services.finds(services.results("/notices/ferry"))
    assert "--search-terms" in services.ask("--searches", "1", expect=1)["reason"] and services.searched == []
    services.ask("--searches", "1", "--search-terms", f"{services.search.url}/about")
    assert services.read == ["/notices/ferry"]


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
    command = (BIN / "dcrawl", "ask", QUESTION, "--depth", "quick", "-o", "out")
    assert services.project.stop_when(lambda: len(services.search.pages) > 1, signal.SIGTERM, *command) == 3
    report = (services.project.folder / "out-report" / "report.md").read_text()
    assert "a signal stopped it" in report and "every forty minutes" in report
    [document] = services.project.rows("documents")
    services.project.ask("claim", "Often", "--doc", document["doc_id"], "--quote", "every forty minutes")
    assert services.project.verify()["not_checked"] == []
