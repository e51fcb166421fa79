"""Guesses at how a reply lists and pages its records, for `dcrawl probe` and for warnings."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import is_element
from dcrawl.protocols.services.paging import next_link

_LIST_NAMES = re.compile(r"items|results?|data|records|hits|docs|entries|nodes|edges|rows|bindings|features|value")
_NEXT = re.compile(
    r"next(?:url|link|href|page(?:url|token)?|cursor|token)?|odatanextlink|(?:end)?cursor|after|continuation"
)
_MORE = re.compile(r"has(?:more|next(?:page)?)|more")
_TOTAL = re.compile(r"total(?:count|results|hits|items|records|elements)?|count|numfound|nbhits")
_PAGES = re.compile(r"(?:total|num|nb)pages|pages|pagecount|lastpage")
OFFSETS = ("offset", "start", "skip", "from")
_KEYS = ("id", "uuid", "doi", "key", "identifier", "objectid", "uri", "url")


def guess_records(document: Any) -> tuple[str, list[Any]] | None:
    """The path to the reply's likeliest list of records, and that list."""
    if isinstance(document, list):
        return "@", document
    lists = [
        (path, value)
        for path, _, value in _members(document)
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    ]
    return max(lists, key=lambda found: (is_list_name(found[0]), len(found[1])), default=None)


def guess_elements(root: xml.Element) -> tuple[str, int]:
    """The XPath of the most often repeated element near the root, and how many there are."""
    paths: Counter[str] = Counter()
    level = [("", root)]
    for _ in range(3):
        level = [
            (f"{path}{xml.local_name(child)}/", child)
            for path, parent in level
            for child in parent.iterchildren("{*}*")
        ]
        paths.update(path for path, element in level if len(element) or element.attrib)
        if paths and (commonest := paths.most_common(1)[0])[1] > 1:
            return commonest[0].rstrip("/"), commonest[1]
    return ".", 1


def is_list_name(path: str) -> bool:
    return bool(_LIST_NAMES.fullmatch(path.rpartition(".")[2].lower()))


def guess_key(records: list[Any]) -> str | None:
    names = {name.lower(): name for name in records[0]} if records and isinstance(records[0], dict) else {}
    for name in (names[key] for key in _KEYS if key in names):
        if len({str(record.get(name)) for record in records if isinstance(record, dict)}) == len(records):
            return str(name)
    return None


def guess_total(document: Any, count: int) -> tuple[str, int] | None:
    totals = ((p, value) for p, name, value in _members(document) if _TOTAL.fullmatch(name) and type(value) is int)
    return max((total for total in totals if total[1] >= count), key=lambda total: total[1], default=None)


def guess_paging(document: Any, headers: Mapping[str, str], url: str, count: int) -> dict[str, Any] | None:
    """A `paginate` setting, if the reply shows that it has a next page."""
    if next_link(headers.get("link", "")):
        return {"type": "link_header"}
    members = list(_members(document))
    more = next(((path, value) for path, name, value in members if _MORE.fullmatch(name) and type(value) is bool), None)
    if more and not more[1]:
        return None
    flag = {"has_more": more[0]} if more else {}
    for path, name, value in members:
        target = value.get("href") if isinstance(value, dict) else value
        if _NEXT.fullmatch(name) and isinstance(target, str) and target:
            if re.match(r"https?://|[/?]", target):
                return {"type": "next_url", "path": path if target is value else f"{path}.href"}
            param = {"nextpagetoken": "pageToken", "after": "after", "nexttoken": "token"}.get(name, "cursor")
            return {"type": "cursor", "param": param, "path": path, **flag}
    numbers, total = {name: value for _, name, value in members if type(value) is int}, guess_total(document, count)
    says_more = any(_NEXT.fullmatch(name) or (_PAGES.fullmatch(name) and value > 1) for name, value in numbers.items())
    if not (more or says_more or (total and total[1] > count)):
        return None
    asked = dict(parse_qsl(urlsplit(url).query))
    if offset := next((name for name in [*asked, *numbers] if name in OFFSETS), None):
        return {"type": "offset", "param": offset, **flag}
    start = {"start": 0} if asked.get("page") == "0" or numbers.get("page") == 0 else {}
    return {"type": "page", "param": "page", **start, **flag}


def _members(value: Any, prefix: str = "", depth: int = 4) -> Iterator[tuple[str, str, Any]]:
    """Each member outside any list: its path, its name in plain lower case, and its value."""
    if is_element(value):
        for child in (
            child for child in value[:10] + value[10:][-10:] if isinstance(child.tag, str) and not len(child)
        ):
            name, text = xml.local_name(child), (child.text or "").strip()
            plain = int(text) if re.fullmatch(r"[0-9]{1,18}", text) else {"true": True, "false": False}.get(text, text)
            yield name, re.sub(r"[^a-z]", "", name.lower()), plain
    if isinstance(value, dict) and depth:
        for name, member in list(value.items())[:200]:
            if '"' not in name and "\\" not in name:
                path = prefix + (name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f'"{name}"')
                yield path, re.sub(r"[^a-z]", "", name.lower()), member
                yield from _members(member, path + ".", depth - 1)
