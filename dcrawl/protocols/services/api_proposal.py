"""For `dcrawl probe`: a job for an API from one reply, and the requests that would show how its listing goes on."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import find_one, is_element
from dcrawl.protocols.services import guessing
from dcrawl.protocols.services.replies import Parsed, describe, find_records
from dcrawl.protocols.urls import with_params, without_params
from dcrawl.tables import RECORD_COLUMNS

_USUAL_SIZES = frozenset({10, 12, 15, 20, 24, 25, 30, 40, 50, 60, 100, 200, 250, 300, 500, 1000, 2000, 5000, 10000})
_SIZE = re.compile(r"(?i).*(?:limit|per_?page|size|count|max_?results|top)\]?|rows")
_TOTAL_HEADER = re.compile(r"(?:[\w-]*-)?total(?:-(?:count|results|items|records))?|content-range")
_POSITIONS = ("page", "offset", "cursor", "_next")
_MOST_TRIALS = 8


class Trial(NamedTuple):
    """A way to page, and the address of the second page if it is right."""

    paginate: dict[str, Any]
    url: str
    is_earlier: bool = False  # It asks for the page before, so an empty one shows nothing.


@dataclass
class ApiProposal:
    """The keys of an `api` source, and what is still to be found out."""

    keys: dict[str, Any]
    facts: dict[str, Any]
    warnings: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    doubt: str | None = None  # why this page may not be all, until a trial has shown the way on
    has_more: bool = False  # for certain


def propose(parsed: Parsed, url: str, headers: Mapping[str, str]) -> ApiProposal:
    document = parsed.document
    if is_element(document):
        path, count = guessing.guess_elements(document)
        records = [xml.as_data(each) for each in find_records(path, document) or ()]
        keys = {"url": url, "records": path, "key": guessing.guess_key(records)}
        proposal = ApiProposal(keys, {"format": "XML", "records": count})
    else:
        proposal = _of_data(document, url, "JSON" if parsed.columns is None else "CSV")
    if isinstance(document, dict) and proposal.keys["records"] == "@" and not guessing.plainly_has_more(document):
        if document.get("error") or document.get("errors"):
            proposal.warnings.append(f"The reply seems to be an error: {describe(document)}")
        return proposal
    _add_paging(proposal, document, url, headers)
    if in_parts := guessing.split_records(document, proposal.keys["records"]):
        proposal.warnings.append(f"This job is NOT complete: {in_parts}.")
    return proposal


def settle(proposal: ApiProposal, worked: Trial | None) -> tuple[dict[str, Any], list[str]]:
    """The source's keys and the warnings, once the trials are over."""
    keys, warnings = dict(proposal.keys), list(proposal.warnings)
    if worked:
        keys["paginate"] = worked.paginate
    elif proposal.doubt:
        extent = "is NOT" if proposal.has_more else "may not be"
        warnings.append(
            f"This job {extent} complete: {proposal.doubt}, but no usual way to ask for the next page gave new "
            "records. Set `paginate` from the service's documentation, and then take out `deletions: false`."
        )
        keys["deletions"] = False
    keys = {name: value for name, value in keys.items() if value is not None}
    if paginate := keys.get("paginate"):  # The listing is to start at its first page, wherever the address stood.
        keys |= {"url": without_params(keys["url"], [paginate.get("param", ""), *_POSITIONS]), "max_pages": None}
    return keys, warnings


def _of_data(document: Any, url: str, form: str) -> ApiProposal:
    path, records = guessing.guess_records(document) or ("@", [document])
    is_listing = guessing.is_list_name(path) and records and isinstance(records[0], dict | list)
    if path != "@" and not is_listing and guessing.guess_key([document]):
        path, records = "@", [document]  # It is one record, which has a list among its members.
    members = list(records[0]) if records and isinstance(records[0], dict) else []
    keys: dict[str, Any] = {"url": url, "records": path, "key": guessing.guess_key(records)}
    about = document if isinstance(document, dict) and path != "@" else {}
    paths = {name: name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name) for name in members}
    if records and isinstance(records[0], list) and len(members := _texts(about.get("columns"))) == len(records[0]):
        paths = {name: f"[{number}]" for number, name in enumerate(members)}
        keys["key"] = paths.get(guessing.guess_key([dict(zip(members, row, strict=False)) for row in records]) or "")
        keys["fields"] = _fields(paths)
    if (stated := _texts(about.get("primary_keys"))) and paths.keys() >= set(stated):
        keys["key"] = paths[stated[0]] if len(stated) == 1 else f"[{', '.join(paths[name] for name in stated)}]"
    proposal = ApiProposal(keys, {"format": form, "records": len(records), "members": members})
    if "fields" in keys:
        proposal.warnings.append(
            "The rows are lists, so `key` and `fields` go by position, and would shift if a column were added. "
            "Ask for objects if the service can give them; Datasette does with `_shape=objects`."
        )
    if others := guessing.other_lists(about, path):
        proposal.warnings.append(f"The reply also has records at {', '.join(others)}, which need sources of their own.")
    return proposal


def _texts(value: Any) -> list[str]:
    return value if isinstance(value, list) and all(isinstance(each, str) for each in value) else []


def _fields(paths: dict[str, str]) -> dict[str, str]:
    taken, fields = {column.name for column in RECORD_COLUMNS}, {}
    for name, path in paths.items():
        name = name[:80] if name and name.isprintable() else "column"
        while name.lower() in taken:
            name = f"item_{name}"
        taken.add(name.lower())
        fields[name] = path
    return fields


def _add_paging(proposal: ApiProposal, document: Any, url: str, headers: Mapping[str, str]) -> None:
    count, asked = proposal.facts["records"], dict(parse_qsl(urlsplit(url).query))
    paginate, total = guessing.guess_paging(document, headers, url, count), guessing.guess_total(document, count)
    if total and total[1] == count and (paginate or guessing.plainly_has_more(document)):  # It counts only this page.
        total = None
    promised = total[1] if total else _total_in(headers)
    proposal.keys["total"], proposal.facts["total"] = total and total[0], promised
    proposal.has_more = guessing.plainly_has_more(document) or (promised or 0) > count
    if paginate and paginate["type"] == "cursor" and asked.get(paginate["param"]) == "*":
        paginate["start"] = "*"
    proposal.keys["paginate"] = paginate = paginate or guessing.guess_idle_paging(document)
    if paginate and paginate["type"] not in ("cursor", "page", "offset"):  # The service itself spells out the request.
        following = find_one(paginate["path"], document) if paginate["type"] == "params" else None
        proposal.keys["url"] = without_params(url, following) if isinstance(following, dict) else url
        return
    sizes = {*(value for name, value in asked.items() if _SIZE.fullmatch(name)), *guessing.stated_sizes(document)}
    if (promised or 0) > count:
        proposal.doubt = f"the service has {promised:,} records and this page {count:,}"
    elif paginate or proposal.has_more:
        proposal.doubt = "the reply shows that there is more"
    elif promised is None and not guessing.says_no_more(document) and (str(count) in sizes or count in _USUAL_SIZES):
        proposal.doubt = f"a page of exactly {count:,} records looks full"
    elif not count:
        proposal.warnings.append("The reply has no records, so neither their key nor the paging could be worked out.")
    if proposal.doubt:
        proposal.trials = list(islice(_trials(proposal, document, url, headers), _MOST_TRIALS))


def _total_in(headers: Mapping[str, str]) -> int | None:
    stated = (value.rpartition("/")[2].strip() for name, value in headers.items() if _TOTAL_HEADER.fullmatch(name))
    return next((int(value) for value in stated if re.fullmatch(r"[0-9]{1,18}", value)), None)


def _trials(proposal: ApiProposal, document: Any, url: str, headers: Mapping[str, str]) -> Iterator[Trial]:
    """The likeliest first."""
    keys, count, asked = proposal.keys, proposal.facts["records"], dict(parse_qsl(urlsplit(url).query))
    guess = keys["paginate"] or {}
    flag = {"has_more": guess["has_more"]} if "has_more" in guess else {}
    if guess.get("type") == "cursor":
        place = guess.get("path") or guess["header"]
        cursor = find_one(place, document) if "path" in guess else headers[place.lower()].strip()
        own = place.rpartition(".")[2].strip('"') if "path" in guess else place.lower().removeprefix("x-")
        bare = re.sub(r"(?i)^next[_-]?(.)", lambda match: match[1].lower(), own).replace("-", "_")
        for name in dict.fromkeys([guess["param"], bare, own, "cursor", "after", "page_token", "token", "_next"]):
            yield Trial(guess | {"param": name}, with_params(url, {name: cursor}))
        return
    usual = [guess["param"] if guess.get("type") == "offset" else "offset", "offset", "skip", "start"]
    by_offset = [
        Trial({"type": "offset", "param": name, **flag}, with_params(url, {name: _number(asked.get(name)) + count}))
        for name in [name for name in asked if name in guessing.OFFSETS] or dict.fromkeys(usual)
    ]
    page = _number(asked.get("page"))
    from_0, from_1 = ({"type": "page", "param": "page", **start, **flag} for start in ({"start": 0}, {}))
    by_page = [Trial(from_0, with_params(url, {"page": 1 - page}), is_earlier=page == 1)] if page < 2 else []
    by_page += [Trial(from_1, with_params(url, {"page": max(page, 1) + 1}))] * (asked.get("page") != "0")
    yield from [*by_offset, *by_page] if guess.get("type") == "offset" else [*by_page, *by_offset]
    if flag and keys.get("key") and not is_element(document):
        last = f"{keys['records']}[-1].{keys['key']}"
        for name in ("starting_after", "after") if re.fullmatch(r"[\w.]+\[-1\]\.\w+", last) else ():
            paginate = {"type": "cursor", "param": name, "path": last, **flag}
            yield Trial(paginate, with_params(url, {name: find_one(last, document)}))


def _number(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,18}", text) else 0
