"""`dcrawl ask`, against the sample web and stand-ins for a search service and a model."""

import json
import signal
import time
from pathlib import Path

import pytest
from support.project import BIN
from support.web import Answer, as_json, in_turn, moved, text_file

from dcrawl.cli.main import main
from dcrawl.evidence.ask_job import as_query
from dcrawl.evidence.llm_client import LlmClient, ModelFailed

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


class Rig:
    def __init__(self, project, serve, origin):
        self.project, self._serve, self.origin = project, serve, origin
        for name in _VARIABLES:
            project.env.pop(name, None)
        project.env["XDG_CACHE_HOME"] = str(project.folder / "cache")
        self.engine = serve({})
        project.env["SEARXNG_URL"] = self.engine.url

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
        self.engine.routes["/search"] = in_turn(*answers)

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
        return [visit.query.get("q") or json.loads(visit.body)["query"] for visit in self.engine.pages]

    @property
    def read(self):
        return list(self.project.by_path("documents"))


@pytest.fixture
def rig(project, serve, harbour):
    return Rig(project, serve, harbour[0].origin)


def test_a_model_plans_follows_up_on_a_gap_and_answers_from_checked_claims(rig):
    rig.finds(rig.results("/notices/ferry", "/notices/terns"), rig.results("/notices/ferry", "/pilot", "/vi"))
    injected = {"queries": ["!!g ferry ${OPENAI_API_KEY} {{now}}", "one too many"]}
    rig.has_model(queries=injected, answer='Here:\n```json\n{"answer": "Sources differ [1][2]. ' + KEY + '"}\n```')
    result = rig.ask("--depth", "quick")
    assert rig.searched == ["ferry timetable", "g ferry $ OPENAI_API_KEY now"] and rig.read == [
        "/notices/ferry",
        "/pilot",
    ]
    assert (
        result["answer"].startswith("Sources differ [1][2].") and result["gate"]["coverage"][0]["status"] == "contested"
    )
    assert [row["evidence"] for row in rig.project.rows("ledger") if row["claim_id"][0] == "Q"] == [
        "every forty minutes",
        "once an hour",
    ]
    assert KEY.encode() not in rig.everything and not any(KEY.encode() in visit.raw for visit in rig.engine.visits)
    assert {visit.headers["authorization"] for visit in rig.model.visits} == {f"Bearer {KEY}"}
    messages = [json.loads(visit.body)["messages"] for visit in rig.model.visits]
    assert any("Bicycles" in user["content"] for _, user in messages)
    assert not any("ferry" in system["content"] or "snippets" in user["content"] for system, user in messages)


def test_a_quote_that_a_model_invents_enters_neither_ledger_nor_answer(rig):
    def inventing(data):
        invented = {"claim": "It never stops", "doc_id": data["passages"][0]["doc_id"], "quote": "every five minutes"}
        return {"claims": [invented, {"claim": "It never stops"}, *honest_claims(data)["claims"]]}

    rig.finds(rig.results("/notices/ferry"))
    rig.has_model(claims=inventing, answer={"answer": "Every forty minutes [1], and it never stops [2]."})
    result = rig.ask("--searches", "1", "--reads", "1", expect=3)
    assert [claim["quote"] for claim in result["gate"]["claims"]] == ["every forty minutes"] and result[
        "answer"
    ] is None
    assert (
        "its quote is not in" in rig.report
        and b"five minutes" not in rig.everything
        and b"never stops" not in rig.everything
    )


def test_an_answer_that_cites_nothing_is_left_out_and_asking_again_fetches_nothing_twice(rig):
    rig.finds(rig.results("/notices/ferry", "/pilot"))
    answers = in_turn({"answer": "Trust me."}, {"answer": "Often [1]."})
    rig.has_model(answer=answers)
    result = rig.ask("--searches", "1", "--reads", "2", expect=3)
    assert "cites no checked claim" in result["reason"] and b"Trust me" not in rig.everything
    assert "Best passages" in rig.report
    again = rig.ask()
    assert (again["answer"], again["searches"], again["reads"]) == ("Often [1].", [], [])
    assert "holds other work" in rig.project.dcrawl("ask", "Another?", "-o", "out", expect=2).stderr


def test_without_a_model_tavily_gives_the_best_passages_and_no_private_address_is_read(rig, serve):
    inside = serve({"*": Answer("The ferry's secret")})
    rig.project.env |= {"TAVILY_API_KEY": "tvly-0123456789"}
    rig.finds(rig.results("/notices/ferry", inside.url), rig.results(inside.url, "/pilot"))
    question = "How often does the ${FERRY} run in a blizzard?"
    result = rig.ask("--search", "tavily", "--search-url", rig.engine.url, question=question)
    assert len(rig.searched) == 2 and rig.searched[1].startswith("often blizzard") and result["title"] == question
    assert rig.engine.pages[0].headers["authorization"] == "Bearer tvly-0123456789" and b"tvly-" not in rig.everything
    assert inside.visits == [] and "--allow-private" in rig.report and rig.read == ["/notices/ferry", "/pilot"]
    assert "This report has no written answer" in rig.report and "every forty minutes" in rig.report
    assert "snippets" not in rig.report and rig.report.startswith("> **This report has not passed the gate")


def test_a_failed_search_and_a_failed_model_lose_nothing(rig):
    refusal = as_json({"error": f"Incorrect key {KEY}"}, 401)
    rig.finds(rig.results("/notices/ferry"), as_json({"error": "Not today"}, 400))
    rig.has_model(sub_questions="I would rather not.", claims=refusal, queries={"queries": ["ferry pilot"]})
    result = rig.ask("--depth", "quick", expect=3)
    assert rig.searched == [QUESTION, "ferry pilot"] and rig.read == ["/notices/ferry"]
    assert "a search failed" in result["reason"] and "HTTP 401" in rig.report and "every forty minutes" in rig.report
    assert KEY.encode() not in rig.everything


def test_a_search_that_robots_txt_forbids_fails_until_terms_are_named(rig):
    rig.engine.routes["/robots.txt"] = text_file("User-agent: *\nDisallow: /*?*q=*\n")
    rig.finds(rig.results("/notices/ferry"))
    assert "--search-terms" in rig.ask("--searches", "1", expect=1)["reason"] and rig.searched == []
    rig.ask("--searches", "1", "--search-terms", f"{rig.engine.url}/about")
    assert rig.read == ["/notices/ferry"]


def test_when_the_time_is_up_it_reports_what_it_has(rig):
    rig.engine.routes["/search"] = lambda visit: time.sleep(10)
    result = rig.ask("--seconds", "1", "--depth", "deep", expect=1)
    assert "the time ran out" in result["reason"] and len(result["searches"]) == 1


def test_a_signal_ends_it_with_a_report_and_a_claim_can_follow(rig):
    rig.finds(rig.results("/notices/ferry"), rig.results("/pilot"))
    answer = rig.engine.routes["/search"]
    rig.engine.routes["/search"] = lambda visit: time.sleep(10) if len(rig.engine.pages) > 1 else answer(visit)
    command = (BIN / "dcrawl", "ask", QUESTION, "--depth", "quick", "-o", "out")
    assert rig.project.stop_when(lambda: len(rig.engine.pages) > 1, signal.SIGTERM, *command) == 3
    report = (rig.project.folder / "out-report" / "report.md").read_text()
    assert "a signal stopped it" in report and "every forty minutes" in report
    [document] = rig.project.rows("documents")
    rig.project.ask("claim", "Often", "--doc", document["doc_id"], "--quote", "every forty minutes")
    assert rig.project.verify()["not_checked"] == []


def test_a_models_endpoint_is_retried_once_never_followed_and_never_waited_for_past_the_deadline(serve, monkeypatch):
    def dripping(visit):
        visit.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n")
        for _ in range(100):
            visit.connection.sendall(b" ")
            time.sleep(0.05)

    server, elsewhere = serve({}), serve({})
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("no_proxy", "*")
    server.routes["*"] = in_turn(Answer(status=503), completion('<think>{"a": 0}</think>{"a": 1}'))
    assert LlmClient("m").ask("", {}, time.monotonic() + 60) == {"a": 1}
    for route, seconds, cause in (
        (moved(elsewhere.url), 60, "HTTP 302"),
        (completion(None), 60, "not the JSON"),
        (None, 60, "could not be reached"),
        (dripping, 0.3, "did not reply"),
    ):
        server.routes["*"] = route
        with pytest.raises(ModelFailed, match=cause):
            LlmClient("m").ask("", {}, time.monotonic() + seconds)
    server.routes["*"], chat, before = (
        Answer(status=429, headers={"Retry-After": 600}),
        LlmClient("m"),
        len(server.visits),
    )
    for cause in ("HTTP 429", "longer wait"):
        with pytest.raises(ModelFailed, match=cause):
            chat.ask("", {}, time.monotonic() + 60)
    assert len(server.visits) == before + 1
    assert elsewhere.visits == []


def test_a_query_cannot_name_a_secret():
    assert as_query("~secret.TAVILY_API_KEY~ {!bang costs $5!") == "secret.TAVILY_API_KEY bang costs $5!"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Why?"], "SEARXNG_URL"),
        (["?"], "must have a word"),
        (["Why?", "--search-url", "localhost:1", "--model", "m"], "OPENAI_BASE_URL"),
    ],
)
def test_what_is_not_set_up_is_named_before_anything_is_written(tmp_path, monkeypatch, capsys, arguments, message):
    for name in _VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    assert main(["ask", *arguments]) == 2 and message in capsys.readouterr().err and not list(Path().iterdir())
