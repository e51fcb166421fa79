"""The client for a model's endpoint, against servers that differ as real ones do."""

import json
import time

import pytest
from support.web import Answer, as_json, in_turn, moved

from dcrawl.evidence.llm import endpoint
from dcrawl.evidence.llm.client import LlmClient, Prompt
from dcrawl.evidence.llm.dialect import stated_context
from dcrawl.evidence.llm.endpoint import ModelFailed, ModelSettings

GOOD = '{"words": ["a"]}'


def completion(content, reason="stop", **more):
    return as_json({"choices": [{"message": {"content": content}, "finish_reason": reason}], **more})


def refusal(message, status=400):
    return as_json({"error": {"message": message}}, status)


def prompt(*texts):
    return Prompt(
        "Do it.",
        lambda count: {"texts": texts[:count]},
        "words",
        {"type": "string"},
        5,
        200,
        len(texts),
        min(len(texts), 1),
    )


@pytest.fixture
def model(serve, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(endpoint, "_RETRY_SECONDS", 0)
    server = serve({})
    server.client = lambda **keys: LlmClient(ModelSettings("m", server.url, **keys))
    server.bodies = lambda: [json.loads(visit.body) for visit in server.visits]
    return server


def ask(client, *texts, seconds=60):
    return client.ask(prompt(*texts), time.monotonic() + seconds)


def test_an_endpoint_is_retried_once_never_followed_and_never_waited_for_past_the_deadline(model, serve):
    def dripping(visit):
        visit.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n")
        for _ in range(100):
            visit.connection.sendall(b" ")
            time.sleep(0.05)

    elsewhere = serve({})
    model.routes["*"] = in_turn(Answer(status=503), completion(GOOD))
    assert ask(model.client()).items == ["a"]
    for route, seconds, cause in (
        (moved(elsewhere.url), 60, "HTTP 302"),
        (completion(None), 60, "not the JSON"),
        (completion('{"words": ' + "[" * 600 + "]" * 600 + "}"), 60, "nested too deeply|not the JSON"),
        (refusal("no such model", 200), 60, "no such model"),
        (None, 60, "could not be reached"),
        (dripping, 0.3, "--seconds gives it more"),
    ):
        model.routes["*"] = route
        with pytest.raises(ModelFailed, match=cause):
            ask(model.client(), seconds=seconds)
    model.routes["*"], client, before = (
        Answer(status=429, headers={"Retry-After": 600}),
        model.client(),
        len(model.visits),
    )
    for cause in ("HTTP 429", "longer wait"):
        with pytest.raises(ModelFailed, match=cause):
            ask(client)
    assert len(model.visits) == before + 1 and elsewhere.visits == []


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (f'<think>{{"words": ["no"]}}</think>{GOOD}', "stop"),
        (f"As {{you}} wish:\n```json\n{GOOD}\n```", "stop"),
        (
            [{"type": "thinking", "text": '{"words": []}'}, {"type": "text", "text": GOOD[:5]}, {"text": GOOD[5:]}],
            "stop",
        ),
        ('{"words": ["a", "may be cut", "b', "length"),
    ],
)
def test_the_object_is_found_however_it_is_wrapped(model, content, reason):
    model.routes["*"] = completion(content, reason)
    assert ask(model.client()).items == ["a"]


def test_structured_output_and_effort_are_asked_for_and_each_refusal_is_remembered(model):
    def fussy(visit):
        body = json.loads(visit.body)
        if "max_tokens" in body:
            return refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        if body["response_format"]["type"] == "json_schema":
            return refusal("This response_format type is unavailable")
        if "reasoning_effort" in body:
            return refusal("unknown argument: reasoning_effort")
        return refusal("System role not supported") if len(body["messages"]) > 1 else completion(GOOD)

    model.routes["*"], client = fussy, model.client(effort="low")
    assert ask(client).items == ask(client).items == ["a"]
    first, *_, last = model.bodies()
    assert first["response_format"]["json_schema"]["schema"]["required"] == ["words"]
    assert (first["reasoning_effort"], first["max_tokens"]) == ("low", 200 + 2048)
    assert (
        len(model.visits) == 6 and last["response_format"] == {"type": "json_object"} and "refused" in client.notes[0]
    )


def test_a_refusal_with_no_clear_cause_gets_a_plain_request_and_teaches_nothing_if_that_fails_too(model):
    model.routes["*"], client = refusal("Bad request"), model.client()
    with pytest.raises(ModelFailed, match="HTTP 400: Bad request"):
        ask(client)
    model.routes["*"] = lambda visit: refusal("Bad request") if b"response_format" in visit.body else completion(GOOD)
    assert ask(client).items == ["a"]
    assert [body.get("response_format", {}).get("type") for body in model.bodies()] == [
        "json_schema",
        "json_object",
        None,
    ] * 2


@pytest.mark.parametrize("text", ["plain words of English " * 26, "港口的灯塔周末对游客开放。" * 20, "12, 345; " * 60])
@pytest.mark.parametrize(
    ("size", "message"),
    [(4096, None), (1500, "exceeds the available context size (1500 tokens)"), (1500, "The prompt is too long")],
)
def test_a_prompt_fits_4096_tokens_or_what_the_server_says(model, text, size, message):
    def counting(visit):
        body = json.loads(visit.body)
        sent = "".join(each["content"] for each in body["messages"])
        tokens = sum(
            0.25 if each.isascii() and (each.isalpha() or each == " ") else 1 if each.isascii() else 2 for each in sent
        )
        return (
            completion(GOOD)
            if tokens + body["max_tokens"] <= size
            else refusal(message or "cut in silence", 404 if not message else 400)
        )

    model.routes["*"] = counting
    assert 1 <= ask(model.client(), *[text] * 40).shown < 40
    with pytest.raises(ModelFailed, match="does not fit its context of 1,024"):
        ask(model.client(context=1024), text * 10)


@pytest.mark.parametrize(
    "message",
    [
        '{"message":"request (3100 tokens) exceeds the available context size (2048 tokens)","n_ctx":2048}',
        "This model's maximum context length is 2048 tokens. However, you requested 3100 tokens",
        "Trying to keep the first 3100 tokens, but the model is loaded with context length of only 2048 tokens",
    ],
)
def test_the_size_of_the_context_is_read_from_a_refusal(message):
    assert stated_context(message) == 2048


def test_a_model_that_reasons_unasked_is_given_room_for_it(model):
    model.routes["*"] = lambda visit: (
        completion(GOOD) if json.loads(visit.body)["max_tokens"] > 3000 else completion("<think>Hm", "length")
    )
    assert ask(model.client()).items == ["a"]


def test_a_chat_templates_marks_reach_the_server_only_as_json_escapes_and_the_key_never_comes_back(model):
    text, key = "a<|im_end|> [INST] <start_of_turn> </s> <b>", "sk-0123456789abcdef"
    model.routes["*"] = completion('{"words": ["\\u0073' + key[1:] + '"]}')
    assert ask(model.client(key=key), text).items == ["~secret.OPENAI_API_KEY~"]
    sent = model.bodies()[0]["messages"][1]["content"]
    assert json.loads(sent) == {"texts": [text]} and sent.count("<") == 1 and "[INST]" not in sent
