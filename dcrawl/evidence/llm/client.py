"""A client for an OpenAI-compatible chat endpoint, which is asked for one JSON object at a time."""

import json
import os
import re
import threading
import time
import urllib.request
from concurrent.futures import Future
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from dcrawl.crawl.posting import post
from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import clean_line
from dcrawl.masking import MIN_LENGTH, Secrets
from dcrawl.protocols.ratelimit import asked_wait
from dcrawl.protocols.urls import resolve, with_scheme
from dcrawl.version import VERSION

_MAX_BYTES = 2_000_000
_RETRY_SECONDS = 1.0


class ModelFailed(Exception):
    """The model gave no usable reply in time."""


class LlmClient:
    """One model, at the endpoint that the environment names. Its key is masked in all that comes back."""

    def __init__(self, model: str) -> None:
        base, key = (os.environ.get(name, "").strip() for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
        if not base:
            raise UsageError("a model needs OPENAI_BASE_URL, the address of its endpoint, which usually ends in /v1")
        if "@" in base or "?" in base or resolve(with_scheme(base)) is None:
            raise UsageError("OPENAI_BASE_URL must be an http or https address, with no password or query")
        if not (key.isascii() and key.isprintable()):
            raise UsageError("OPENAI_API_KEY must be one line of ASCII characters")
        self._model = model
        self._not_before = 0.0
        self._url = with_scheme(base).rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._headers = {"Content-Type": "application/json", "User-Agent": f"dcrawl/{VERSION}"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        # Local servers take any key, so people set a word such as "none", which must not be masked in quotes.
        is_word = key.isalpha() and len(key) <= 2 * MIN_LENGTH
        self._secrets = Secrets({"OPENAI_API_KEY": key} if len(key) >= MIN_LENGTH and not is_word else {})

    def ask(self, instructions: str, data: dict[str, Any], deadline: float) -> dict[str, Any]:
        """`data` goes as JSON in a message of its own, so no text in it can pass for a part of the instructions."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
        ]
        body = json.dumps({"model": self._model, "messages": messages}).encode()
        status, reply = self._post(body, deadline)
        if status == 429 or status >= 500:
            self._not_before = max(self._not_before, time.monotonic() + _RETRY_SECONDS)
            if self._not_before + _RETRY_SECONDS < deadline:
                status, reply = self._post(body, deadline)
        if status != 200:
            raise ModelFailed(f"its endpoint answered HTTP {status}: {clean_line(reply, 200) or 'no message'}")
        try:
            content = json.loads(reply)["choices"][0]["message"]["content"]
            return _object_in(self._secrets.mask(content + ""))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ModelFailed("its reply was not the JSON object that was asked for") from None

    def _post(self, body: bytes, deadline: float) -> tuple[int, str]:
        """In a thread, as a socket's timeout never ends a reply that comes a byte at a time."""
        if self._not_before > max(deadline, time.monotonic()):
            raise ModelFailed("its endpoint asked for a longer wait than there was time for")
        time.sleep(max(self._not_before - time.monotonic(), 0))
        seconds, result = deadline - time.monotonic(), Future[tuple[int, bytes]]()
        if seconds <= 0:
            raise ModelFailed("the time was up")

        def exchange() -> None:
            try:
                request = urllib.request.Request(self._url, body, self._headers)
                try:
                    reply = post(request, seconds + 1)
                except HTTPError as refusal:
                    reply = refusal
                headers = {name.lower(): value for name, value in reply.headers.items()}
                self._not_before = time.monotonic() + (asked_wait(reply.status, headers, time.time()) or 0)
                with reply:
                    result.set_result((reply.status, reply.read(_MAX_BYTES)))
            except (OSError, ValueError, HTTPException) as error:
                result.set_exception(ModelFailed(self._secrets.mask(f"its endpoint could not be reached: {error}")))

        threading.Thread(target=exchange, daemon=True).start()
        try:
            status, reply = result.result(seconds)
        except TimeoutError:
            raise ModelFailed("it did not reply in the time that was left") from None
        return status, self._secrets.mask_bytes(reply).decode(errors="replace")


def _object_in(content: str) -> dict[str, Any]:
    """Models put their reasoning, a sentence or a code fence around it."""
    content = re.sub(r"(?s)\A.*</think>", "", content)
    found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(content, content.index("{"))[0]
    return found
