"""The parts of `ask` that need no run: a model's endpoint, its queries, and what must be set up."""

import time
from pathlib import Path

import pytest
from support.web import Answer, as_json, in_turn, moved

from dcrawl.cli.main import main
from dcrawl.evidence.ask.job import as_query
from dcrawl.evidence.llm.client import LlmClient, ModelFailed


def completion(content):
    return as_json({"choices": [{"message": {"content": content}}]})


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
    server.routes["*"], client, before = (
        Answer(status=429, headers={"Retry-After": 600}),
        LlmClient("m"),
        len(server.visits),
    )
    for cause in ("HTTP 429", "longer wait"):
        with pytest.raises(ModelFailed, match=cause):
            client.ask("", {}, time.monotonic() + 60)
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
    for name in ("SEARXNG_URL", "TAVILY_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_MODEL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    assert main(["ask", *arguments]) == 2 and message in capsys.readouterr().err and not list(Path().iterdir())
