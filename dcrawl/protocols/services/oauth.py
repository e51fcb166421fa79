"""OAuth 2's client credentials grant (RFC 6749, section 4.4): its requests and replies."""

import base64
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from dcrawl.protocols.urls import with_params

_TOKEN = re.compile(r"[!-~]{4,16384}")  # It goes into a header.
_HEADERS = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
_NOT_ABOUT_THE_CLIENT = ("invalid_scope", "unsupported_grant_type", "invalid_target")


class TokenRequest(NamedTuple):
    """One way to ask for a token."""

    headers: dict[str, str]
    body: bytes
    basic: str | None  # the credentials, as its header has them


class Grant(NamedTuple):
    """An access token, and the seconds for which it is good."""

    token: str
    lifetime: float


class TokenRefusal(NamedTuple):
    """What a token endpoint said in place of a grant."""

    message: str | None
    may_be_about_client: bool = True  # Then the credentials may be taken if they are sent another way.


def token_requests(client_id: str, secret: str, params: Mapping[str, Any], client_auth: str) -> list[TokenRequest]:
    """In the order to try them. The standard has Basic credentials form-encoded, which many servers do not undo."""
    form = {"grant_type": "client_credentials", **params}
    pairs = dict.fromkeys([f"{quote_plus(client_id)}:{quote_plus(secret)}", f"{client_id}:{secret}"])
    encoded = [base64.b64encode(pair.encode()).decode() for pair in pairs]
    basic = [TokenRequest(_HEADERS | {"Authorization": f"Basic {each}"}, _body(form), each) for each in encoded]
    in_body = [TokenRequest(_HEADERS, _body(form | {"client_id": client_id, "client_secret": secret}), None)]
    return {"basic": basic, "body": in_body}.get(client_auth, [*basic[:1], *in_body, *basic[1:]])


def read_grant(body: bytes) -> Grant | TokenRefusal:
    """A refusal has only what the server gave as its reason, since the rest may hold some token."""
    reply: Any = None
    with suppress(ValueError, RecursionError):
        reply = json.loads(body)
    if not isinstance(reply, dict):
        return TokenRefusal(None)
    token, kind = reply.get("access_token"), str(reply.get("token_type") or "bearer")
    if token and not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        return TokenRefusal("its access_token cannot be sent in a header", False)
    if token and kind.lower() in ("mac", "dpop"):
        return TokenRefusal(f"its token is of the type {kind}, not a bearer token", False)
    if token:
        return Grant(token, _seconds(reply.get("expires_in")))
    said = [str(reply[name]) for name in ("error", "error_description", "message", "detail") if reply.get(name)]
    message = (
        ": ".join(said)[:400] or f"it has no access_token, only {', '.join(list(reply)[:10]) or 'an empty object'}"
    )
    return TokenRefusal(message, reply.get("error") not in _NOT_ABOUT_THE_CLIENT)


def _body(form: Mapping[str, Any]) -> bytes:
    return with_params("", form).removeprefix("?").encode()


def _seconds(stated: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if (seconds := float(stated)) > 0:
            return seconds
    return math.inf
