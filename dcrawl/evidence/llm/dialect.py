"""The ways in which OpenAI-compatible servers differ, and learning them from a refusal."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

_OVERFLOW = re.compile(
    r"(?i)context[ _](?:length|size|window)|\bn_ctx\b|max_model_len|(?:prompt|input) is too long|too many tokens"
)
_CONTEXT_SIZE = re.compile(
    r"(?i)(?:n_ctx|context[ _](?:length|size|window)|max_model_len)\W{0,3}(?:[a-z]+ ){0,2}\(?(\d{3,8})\b"
)
_PLAINER: dict[str | None, Literal["json_object"] | None] = {"json_schema": "json_object"}


@dataclass(frozen=True)
class ServerDialect:
    """What a server is thought to accept."""

    effort: str | None = None
    format: Literal["json_schema", "json_object"] | None = "json_schema"
    limit_name: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    most_tokens: int = 32_768  # of one reply, with its reasoning
    has_system_role: bool = True

    def request(self, instructions: str, data: str, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
        body: dict[str, Any] = {
            "messages": messages
            if self.has_system_role
            else [{"role": "user", "content": f"{instructions}\n\n{data}"}],
            self.limit_name: min(tokens, self.most_tokens),
        }
        if self.format:
            described = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {
                "type": self.format,
                **({self.format: described} if self.format == "json_schema" else {}),
            }
        return body | ({"reasoning_effort": self.effort} if self.effort else {})

    def after_refusal(self, status: int, message: str, tokens: int) -> "ServerDialect | None":
        """Without what the message objects to. A bad request with no clear cause is tried in ever plainer forms."""
        message, plainer = message.lower(), replace(self, format=_PLAINER.get(self.format))
        if status not in (200, 400, 422, 500, 501):
            return None
        if self.format and re.search("response.format|json.schema|json.object|json mode|grammar|structured", message):
            return plainer
        if self.limit_name == "max_tokens" and re.search(r"(?s)use .?max_completion_tokens", message):
            return replace(self, limit_name="max_completion_tokens")
        if self.effort and re.search("reasoning|thinking", message):
            return replace(self, effort=None)
        if re.search("max_(?:completion_)?tokens", message) and min(tokens, self.most_tokens) > 1024:
            return replace(self, most_tokens=min(tokens, self.most_tokens) // 2)
        if self.has_system_role and re.search(r"system.{0,20}(?:role|message|prompt)|roles must alternate", message):
            return replace(self, has_system_role=False)
        if status in (400, 422) and (self.format or self.effort):
            return plainer if self.format else replace(self, effort=None)
        return None


def is_overflow(message: str) -> bool:
    return bool(_OVERFLOW.search(message))


def stated_context(message: str) -> int | None:
    """The size of the context, as llama.cpp, vLLM, LM Studio and OpenAI word it."""
    found = _CONTEXT_SIZE.search(message)
    return int(found[1]) if found else None
