"""The requests that an `api` source stands for."""

import copy
import json
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

from dcrawl import masking
from dcrawl.job.sources.api import ApiSource
from dcrawl.protocols.services.paging import Paging, Position
from dcrawl.protocols.templates import Variables, fill_data, fill_form
from dcrawl.protocols.urls import origin_of, resolve, with_params

ACCEPT = "application/json, application/xml;q=0.9, */*;q=0.8"
_PAGE_SIZE = re.compile(r"(?i)per_?page|page_?size|limit")


class Message(NamedTuple):
    """The method, headers and body of a request."""

    method: str
    headers: dict[str, str]
    body: bytes = b""


def paging_of(source: ApiSource) -> Paging:
    paginate, cap = source.paginate, source.split.at if source.split else None
    if paginate is None:
        return Paging(None, source.total_is_estimate, most_reachable=cap)
    sizes = (str(value) for name, value in _written_params(source).items() if _PAGE_SIZE.fullmatch(name))
    first = first_position(source)
    starts_late = paginate.type in ("page", "offset") and isinstance(first, int) and first > 1  # `total` counts more.
    size = next((int(size) for size in sizes if size.isdecimal()), 0)
    cap, is_estimate = min(filter(None, (cap, paginate.cap)), default=None), source.total_is_estimate or starts_late
    return Paging(paginate.type, is_estimate, paginate.ends_on_repeat, cap, size, total_may_move=source.total_may_move)


def first_position(source: ApiSource) -> Position:
    """`paginate.start`, else what the request itself has for the parameter, else the usual first."""
    paginate = source.paginate
    if paginate is None or paginate.type not in ("page", "offset"):
        return paginate.start if paginate else None
    given: Any = source.body if paginate.place == "body" else _written_params(source)
    for name in paginate.name.split(".") if paginate.place == "body" else [paginate.name]:
        given = given.get(name) if isinstance(given, dict) else None
    first = str(given if paginate.start is None else paginate.start)
    return int(first) if first.isdecimal() else int(paginate.type == "page")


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


def numbered_page_after(source: ApiSource, position: Position) -> Position:
    """Where a page that has records but no cursor leads, if `page_param` takes over."""
    name = source.paginate and source.paginate.page_param
    if not name:
        return None
    # A server that gives no cursor has ignored any that it was sent, so that was its first page.
    return {name: position[name] + 1 if isinstance(position, dict) and name in position else 2}


def page_url(source: ApiSource, variables: Variables, position: Position) -> str:
    paginate, params = source.paginate, fill_data(source.params, variables)
    url = source.address(source.url, variables)
    if paginate and position is not None and paginate.follows_links:
        # A service leaves the key out of the links that it gives.
        link = str(position)
        return with_params(link, _secret_params(source, link)) if _same_origin(link, url) else link
    if paginate and position is not None and paginate.place == "query":
        sent = {paginate.name: position}
        if isinstance(position, dict) and (paginate.type == "params" or paginate.page_param in position):
            sent = position
        params |= {name: json.dumps(value) if isinstance(value, list | dict) else value for name, value in sent.items()}
    return with_params(url, params)


def then_url(source: ApiSource, variables: Variables) -> str:
    assert source.then is not None
    url = source.address(source.then.url, variables)
    named = {name: value for name, value in _written_params(source).items() if name in source.then.inherit}
    is_home = _same_origin(url, source.address(source.url, variables))
    inherited = _secret_params(source, url) | fill_data(named, variables) if is_home else {}
    return with_params(url, inherited | fill_data(source.then.params, variables))


def message(source: ApiSource, variables: Variables, position: Position, url: str, *, plain: bool) -> Message:
    """What goes with a URL. `plain` asks for a GET with no body. Another origin gets the query, but no headers."""
    own = {name.title(): value for name, value in source.headers.items() if value is not None}
    is_home = _same_origin(url, source.address(source.url, variables))
    headers = {"Accept": ACCEPT} | {
        name: value for name, value in own.items() if is_home or name in ("Accept", "Content-Type")
    }
    if plain or source.body is None:
        headers.pop("Content-Type", None)
        return Message("GET" if plain else source.method, headers)
    is_form = "urlencoded" in headers.setdefault("Content-Type", "application/json").lower()
    body: Any = (
        fill_form(source.body, variables)
        if is_form and isinstance(source.body, str)
        else fill_data(source.body, variables)
    )
    if source.paginate and source.paginate.place == "body" and position is not None:
        is_object = source.paginate.type == "params"
        body = body | position if is_object else _with_member(body, source.paginate.name, position)
    if not isinstance(body, str):
        body = with_params("", body).removeprefix("?") if is_form and isinstance(body, dict) else json.dumps(body)
    return Message(source.method, headers, body.encode(errors="replace"))


def _written_params(source: ApiSource) -> dict[str, Any]:
    return dict(parse_qsl(source.url.partition("?")[2])) | source.params


def _secret_params(source: ApiSource, url: str) -> dict[str, Any]:
    present = dict(parse_qsl(url.partition("?")[2]))
    written = _written_params(source)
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
