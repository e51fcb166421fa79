"""Which model is used, where it is, and how its endpoint is reached."""

import json
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError

from dcrawl.crawl.posting import post
from dcrawl.errors import UsageError
from dcrawl.evidence.service_settings import BASE_URL, CONTEXT, EFFORT, MODEL_KEY, ServiceSettings, checked_address
from dcrawl.masking import MIN_LENGTH, Secrets
from dcrawl.protocols.ratelimit import asked_wait
from dcrawl.version import VERSION

# For each effort, the tokens that a reply may spend on reasoning, besides those of the reply itself.
REASONING_TOKENS = {"none": 0, "minimal": 512, "low": 2048, "medium": 4096, "high": 8192, "xhigh": 16384}
LEAST_CONTEXT = 1024
_MAX_BYTES = 2_000_000
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 0.1


class ModelFailed(Exception):
    """The model gave no usable reply in time."""


@dataclass(frozen=True)
class ModelSettings:
    """A model at an OpenAI-compatible endpoint."""

    name: str
    base_url: str
    key: str = field(default="", repr=False)
    effort: str | None = None
    context: int | None = None  # in tokens, if the user knows it

    @classmethod
    def of(
        cls, name: str, settings: ServiceSettings, effort: str | None = None, context: int | None = None
    ) -> "ModelSettings":
        if not (typed := settings.get(BASE_URL)):
            raise UsageError(
                f"a model needs {BASE_URL}, the address of its endpoint, which usually ends in /v1; "
                "`dcrawl ask --setup` saves it"
            )
        base_url = checked_address(BASE_URL, typed).rstrip("/").removesuffix("/chat/completions")
        key = settings.get_for(MODEL_KEY, BASE_URL, base_url) or ""
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{MODEL_KEY} must be one line of ASCII characters")
        effort = (effort or settings.get(EFFORT) or "").lower() or None
        if effort and effort not in REASONING_TOKENS:
            raise UsageError(f"--reasoning-effort and {EFFORT} take one of {', '.join(REASONING_TOKENS)}")
        tokens = str(context or settings.get(CONTEXT) or "")
        if tokens and not (tokens.isdecimal() and len(tokens) < 10 and int(tokens) >= LEAST_CONTEXT):
            raise UsageError(f"--context and {CONTEXT} take a whole number of tokens, at least {LEAST_CONTEXT}")
        return cls(name, base_url, key, effort, int(tokens) if tokens else None)


class HttpReply(NamedTuple):
    """What an endpoint answered, with the key masked."""

    status: int
    text: str


class Endpoint:
    """Sends requests, from any thread. It follows no redirect, and waits as long as it is asked to, or gives up."""

    def __init__(self, model: ModelSettings, is_stopped: Callable[[], bool] = lambda: False) -> None:
        self._base_url, self._is_stopped, key = model.base_url, is_stopped, model.key
        self._not_before = 0.0
        self._headers = {"Content-Type": "application/json", "User-Agent": f"dcrawl/{VERSION}"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        # Local servers take any key, so people set a word such as "none", which must not be masked in quotes.
        is_word = key.isalpha() and len(key) <= 2 * MIN_LENGTH
        self.secrets = Secrets({MODEL_KEY: key} if len(key) >= MIN_LENGTH and not is_word else {})

    def send(self, path: str, body: dict[str, Any] | None, deadline: float) -> HttpReply:
        """A GET if there is no body. A server that is busy or failing is tried once more."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._base_url}/{path}", data, self._headers)
        reply = self._exchange(request, deadline)
        if reply.status == 429 or reply.status >= 500:
            self._not_before = max(self._not_before, time.monotonic() + _RETRY_SECONDS)
            if self._not_before + _RETRY_SECONDS < deadline:
                reply = self._exchange(request, deadline)
        return reply

    def _exchange(self, request: urllib.request.Request, deadline: float) -> HttpReply:
        """In a thread, as a socket's timeout never ends a reply that comes a byte at a time."""
        result = Future[HttpReply]()

        def exchange() -> None:
            try:
                try:
                    reply = post(request, max(deadline - time.monotonic(), 0) + 1)
                except HTTPError as refusal:
                    reply = refusal
                headers = {name.lower(): value for name, value in reply.headers.items()}
                asked = time.monotonic() + (asked_wait(reply.status, headers, time.time()) or 0)
                self._not_before = max(self._not_before, asked)
                with reply:
                    text = self.secrets.mask_bytes(reply.read(_MAX_BYTES)).decode(errors="replace")
                result.set_result(HttpReply(reply.status, text))
            except (OSError, ValueError, HTTPException) as error:
                cause = getattr(error, "reason", error)
                result.set_exception(ModelFailed(self.secrets.mask(f"{self._base_url} could not be reached: {cause}")))

        if self._not_before > max(deadline, time.monotonic()):
            raise ModelFailed("its endpoint asked for a longer wait than there was time for")
        while time.monotonic() < self._not_before and not self._is_stopped():
            time.sleep(_POLL_SECONDS)
        self._require_time(deadline, "the time was up")
        threading.Thread(target=exchange, daemon=True).start()
        while not wait([result], _POLL_SECONDS).done:
            self._require_time(deadline, "it did not reply in the time that was left")
        return result.result()

    def _require_time(self, deadline: float, cause: str) -> None:
        if self._is_stopped():
            raise ModelFailed("a signal stopped it")
        if time.monotonic() >= deadline:
            raise ModelFailed(f"{cause}; --seconds gives it more")
