"""Asking a model for a list of objects, each time in a new conversation that fits its context."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

from dcrawl.evidence.llm.dialect import ServerDialect, is_overflow, stated_context
from dcrawl.evidence.llm.endpoint import REASONING_TOKENS, Endpoint, ModelFailed, ModelSettings
from dcrawl.evidence.llm.replies import Completion, list_in, read_completion
from dcrawl.extract.cleaning import clean_line

USUAL_CONTEXT = 4096  # Ollama's default. It cuts a longer prompt without saying so.
_MOST_LEVELS = 32  # of nesting in a reply. How many Python could follow differs between its versions.
_MOST_REQUESTS = 10  # for one prompt, while a server's limits are learned
_FRAMING_TOKENS = 40  # that a chat template adds
# What chat templates mark a turn with. A server would read these in a page as the end of the data.
_TEMPLATE_MARK = re.compile(r"<(?=[|｜]|/?s>|/?\w*(?:_of_|think|tool_)\w*>|</?SYS>>)|\[(?=/?[A-Z_]{4,}\])")


@dataclass(frozen=True)
class Prompt:
    """A task, and the data for it. The reply is an object with one list, `reply_name`."""

    instructions: str
    data: Callable[[int], dict[str, Any]]  # with so many of its items; fewer are sent where all do not fit
    reply_name: str
    item_schema: dict[str, Any]
    most: int  # items in the reply
    reply_tokens: int
    items: int = 0
    least_items: int = 0


class ModelReply(NamedTuple):
    """What a model replied to a prompt."""

    items: Sequence[Any]
    shown: int  # how many of the prompt's items it was sent
    is_cut: bool


class LlmClient:
    """One model. It may be asked from several threads, and remembers what its server has refused."""

    def __init__(self, model: ModelSettings, is_stopped: Callable[[], bool] = lambda: False) -> None:
        self.model, self._endpoint = model, Endpoint(model, is_stopped)
        self.dialect = ServerDialect(model.effort)
        self._context = model.context  # None until the user or the server has said
        self._reasoning_tokens = REASONING_TOKENS[model.effort or "none"]
        self._scale = 1.0  # the most that its tokens have outnumbered the estimate

    @property
    def context(self) -> int:
        return self._context or USUAL_CONTEXT

    @property
    def notes(self) -> list[str]:
        """What the user asked for and did not get."""
        is_refused = self.model.effort and not self.dialect.effort
        return ["The model's server refused the reasoning effort, so it was left out."] if is_refused else []

    def ask(self, prompt: Prompt, deadline: float) -> ModelReply:
        """The data goes as JSON in a message of its own, so no text in it can pass for a part of the instructions."""
        dialect, may_repeat, message = self.dialect, True, ""
        for _ in range(_MOST_REQUESTS):
            shown, data, estimate, tokens = self._fitted(prompt)
            body = {"model": self.model.name, **dialect.request(prompt.instructions, data, _schema(prompt), tokens)}
            status, message = self._endpoint.send("chat/completions", body, deadline)
            if status == 200 and (completion := read_completion(message)):
                self.dialect, self._scale = dialect, max(self._scale, min(completion.prompt_tokens / estimate, 3))
                if (items := list_in(completion, prompt.reply_name)) is not None:
                    return ModelReply(self._masked(items[: prompt.most]), shown, completion.is_cut)
                if not (self._allow_more_reasoning(completion, tokens) or may_repeat):
                    raise ModelFailed(_unusable(completion, tokens))
                may_repeat = False
            elif status not in (401, 403, 429) and is_overflow(message):
                self._shrink(stated_context(message), ceil(estimate * self._scale) + tokens)
            elif plainer := dialect.after_refusal(status, message, tokens):
                dialect = plainer
            else:
                break
        raise ModelFailed(f"its endpoint answered HTTP {status}: {_reason_in(message)}")

    def _masked(self, items: list[Any]) -> Any:
        """Again, since an escape may have hidden the key."""
        if not _is_within(items, _MOST_LEVELS):
            raise ModelFailed("its reply was nested too deeply")
        return self._endpoint.secrets.mask_data(items)

    def _fitted(self, prompt: Prompt) -> tuple[int, str, int, int]:
        """The number of items that fit, the data with those, an estimate of the prompt, and the reply's limit."""
        reply_tokens = min(prompt.reply_tokens, self.context // 4)
        kept_free = min(reply_tokens + self._reasoning_tokens, self.context // 2) if self._context else reply_tokens
        for shown in range(prompt.items, prompt.least_items - 1, -1):
            data = json.dumps(prompt.data(shown), ensure_ascii=False)
            data = _TEMPLATE_MARK.sub(lambda mark: f"\\u{ord(mark[0]):04x}", data)
            estimate = estimated_tokens(prompt.instructions + data) + _FRAMING_TOKENS
            room = self.context - ceil(estimate * self._scale)
            if room >= (kept_free if shown > prompt.least_items else reply_tokens):
                wanted = prompt.reply_tokens + self._reasoning_tokens
                # Reasoning may pass a context that is only assumed: a server that has no more says so.
                return shown, data, estimate, min(wanted, room + (0 if self._context else self._reasoning_tokens))
        raise ModelFailed(
            f"the task does not fit its context of {self.context:,} tokens; --context gives its real size"
        )

    def _shrink(self, stated: int | None, estimate: int) -> None:
        if stated and (stated < estimate or stated != self._context):
            self._context = stated
        elif stated:
            self._scale *= 1.4
        else:
            self._context = min(self.context, estimate) * 2 // 3

    def _allow_more_reasoning(self, completion: Completion, tokens: int) -> bool:
        """Many models reason unasked, and are cut off before they say anything."""
        more = max(4 * self._reasoning_tokens, REASONING_TOKENS["low"])
        has_room = self._context is None or tokens < self._context // 2
        if completion.is_cut and not completion.content.strip() and has_room and more <= self.dialect.most_tokens:
            self._reasoning_tokens = more
            return True
        return False


def model_names(model: ModelSettings, deadline: float) -> list[str]:
    """Those that the endpoint lists, if it does."""
    try:
        listed = json.loads(Endpoint(model).send("models", None, deadline).text)["data"]
        return [name for each in listed if (name := clean_line(each["id"], 200))]
    except (ModelFailed, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def estimated_tokens(text: str) -> int:
    """On the high side, as no tokenizer is at hand: digits, marks and other scripts take more than English words do."""
    letters, in_ascii = len(re.findall("[A-Za-z ]", text)), len(text.encode("ascii", "ignore"))
    return ceil(letters / 3.5 + (in_ascii - letters) + 0.7 * (len(text.encode(errors="replace")) - in_ascii))


def _is_within(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return True
    members = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_within(member, levels - 1) for member in members)


def _schema(prompt: Prompt) -> dict[str, Any]:
    return strict_object({prompt.reply_name: {"type": "array", "items": prompt.item_schema, "maxItems": prompt.most}})


def strict_object(members: dict[str, Any]) -> dict[str, Any]:
    """In the form that OpenAI's strict mode takes."""
    return {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}


def _unusable(completion: Completion, tokens: int) -> str:
    if completion.is_cut:
        return f"its reply was cut off at {tokens:,} tokens, before any of it could be used"
    return "its reply was not the JSON object that was asked for"


def _reason_in(text: str) -> str:
    try:
        error = json.loads(text)["error"]
        text = str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    return clean_line(text, 200) or "no message"
