"""The requests that an `api` source stands for."""

import copy
import json
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

from dcrawl import masking
from dcrawl.job.services import ApiSource
from dcrawl.protocols.paging import Position
from dcrawl.protocols.templates import Variables, fill_data
from dcrawl.protocols.urls import origin_of, resolve, with_params

ACCEPT = "application/json, application/xml;q=0.9, */*;q=0.8"


class Message(NamedTuple):
    method: str
    headers: dict[str, str]
    body: bytes = b""


def first_position(source: ApiSource) -> Position:
    paginate = source.paginate
    if paginate is None or paginate.type not in ("page", "offset"):
        return paginate.start if paginate else None
    given = source.params.get(paginate.name) if paginate.start is None else paginate.start
    return int(str(given)) if str(given).isdecimal() else int(paginate.type == "page")


def position_from(source: ApiSource, pointer: Position, url: str) -> Position:
    """Where a reply's cursor or link leads. `url` is that reply's."""
    paginate = source.paginate
    if paginate is None or pointer is None:
        return None
    try:
        if paginate.from_url:
            return dict(parse_qsl(urlsplit(str(pointer)).query)).get(paginate.name)
        return urljoin(url, str(pointer)) if paginate.follows_links else pointer
    except ValueError:
        return pointer


def page_url(source: ApiSource, variables: Variables, position: Position) -> str:
    paginate, params = source.paginate, fill_data(source.params, variables)
    url = source.address(source.url, variables)
    if paginate and position is not None and paginate.follows_links:
        # A service leaves the key out of the links that it gives.
        link = str(position)
        return with_params(link, _secret_params(source, link)) if _same_origin(link, url) else link
    if paginate and position is not None and paginate.place == "query":
        params[paginate.name] = position
    return with_params(url, params)


def then_url(source: ApiSource, variables: Variables) -> str:
    assert source.then is not None
    url = source.address(source.then.url, variables)
    inherited = _secret_params(source, url) if _same_origin(url, source.address(source.url, variables)) else {}
    return with_params(url, inherited | fill_data(source.then.params, variables))


def message(source: ApiSource, variables: Variables, position: Position, url: str, *, plain: bool) -> Message:
    """What goes with a URL. `plain` asks for a GET with no body. Another origin gets nothing of the source's."""
    headers = {"Accept": ACCEPT}
    if not _same_origin(url, source.address(source.url, variables)):
        return Message("GET", headers)
    headers |= {name.title(): value for name, value in source.headers.items() if value is not None}
    if plain or source.body is None:
        headers.pop("Content-Type", None)
        return Message("GET" if plain else source.method, headers)
    body = fill_data(source.body, variables)
    if source.paginate and source.paginate.place == "body" and position is not None:
        body = _with_member(body, source.paginate.name, position)
    is_form = "urlencoded" in headers.setdefault("Content-Type", "application/json").lower()
    if not isinstance(body, str):
        body = with_params("", body).removeprefix("?") if is_form and isinstance(body, dict) else json.dumps(body)
    return Message(source.method, headers, body.encode(errors="replace"))


def _secret_params(source: ApiSource, url: str) -> dict[str, Any]:
    present = dict(parse_qsl(url.partition("?")[2]))
    written = dict(parse_qsl(source.url.partition("?")[2])) | source.params
    return {name: value for name, value in written.items() if masking.TOKEN.search(str(value)) and name not in present}


def _same_origin(one: str, other: str) -> bool:
    first, second = (resolve(origin_of(url.partition("?")[0])) for url in (one, other))
    return first is not None and first == second


def _with_member(body: dict[str, Any], dotted: str, value: Position) -> dict[str, Any]:
    holder = body = copy.deepcopy(body)
    *parents, name = dotted.split(".")
    for parent in parents:
        if not isinstance(holder.get(parent), dict):
            holder[parent] = {}
        holder = holder[parent]
    holder[name] = value
    return body
