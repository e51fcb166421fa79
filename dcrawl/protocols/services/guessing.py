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
_ASIDES = re.compile(r"facet|aggregation|suggest|warning|error|normalized|query\.redirects|included|columns|schema")
_NEXT = re.compile(
    r"next(?:url|uri|link|href|page(?:url|uri|link|token|cursor)?|cursor(?:mark)?|(?:continuation)?token|marker|key)?"
    r"|odatanextlink|(?:end)?cursor|after|continu(?:e|ation(?:token)?)|scrollid"
)
_NEXT_OBJECT = re.compile(r"continu(?:e|ation)|next(?:page)?(?:params|parameters|query)?")
_NEXT_HEADER = re.compile(r"(?:[\w-]*-)?(?:next-?(?:page|(?:page-)?token|url|offset)?|continuation(?:-?token)?|cursor)")
_CURSOR_NAME = re.compile(r"(?!prev|current|before|start)\w*(?:continue|token|marker|cursor)")
_WIKI_PAGES = re.compile(r"query\.pages(\.\*|\[\*?\])?|values\(query\.pages\)")
_MORE = re.compile(r"has(?:more|next(?:page)?)|more(?:results|records|available)?|istruncated")
_CUT = re.compile(r"truncated|exceededtransferlimit")  # False says nothing.
_TOTAL = re.compile(
    r"total(?:count|results|hits|items|records|elements|rows|entries|size)?|count|numfound|nbhits|numbermatched"
    r"|odatacount|filteredtablerowscount"
)
_URL = re.compile(r"https?://|[/?]")
_PARAMS = {"nextpagetoken": "pageToken", "after": "after", "nexttoken": "token", "nextcursormark": "cursorMark"}
_PAGES = re.compile(r"(?:total|num|nb)pages|pages|pagecount|lastpage")
OFFSETS = ("offset", "start", "skip", "from", "_offset", "$offset", "$skip", "startAt", "resultOffset")
_KEYS = "id uuid doi key identifier objectid _id rcid logid revid pageid rowid uri url".split()


def guess_records(document: Any) -> tuple[str, list[Any]] | None:
    """The path to the reply's likeliest list of records, and that list."""
    if isinstance(document, list):
        return "@", document
    lists = [(path, value) for path, _, value in _members(document) if _holds_records(path, value)]
    lists += [(f"{path}.*", list(value.values())) for path, _, value in _members(document) if _is_by_id(value)]

    def likelihood(found: tuple[str, list[Any]]) -> tuple[bool, bool, bool, int]:
        path, records = found
        return not _ASIDES.search(path.lower()), bool(records), is_list_name(path), len(records)

    return max(lists, key=likelihood, default=None)


def other_lists(document: Any, chosen: str) -> list[str]:
    """The paths to more records beside the likeliest."""
    found = (path for path, _, value in _members(document) if value and _holds_records(path, value))
    return [path for path in found if path != chosen and is_list_name(path) and not _ASIDES.search(path.lower())]


def _holds_records(path: str, value: Any) -> bool:
    """A list of objects or, under a telling name, of anything."""
    if not isinstance(value, list):
        return False
    return is_list_name(path) or (bool(value) and all(isinstance(item, dict) for item in value))


def _is_by_id(value: Any) -> bool:
    entries = value.items() if isinstance(value, dict) else ()
    return bool(entries) and all(name.lstrip("-").isdecimal() and isinstance(each, dict) for name, each in entries)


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
    """MediaWiki has its lists in `query`."""
    return bool(_LIST_NAMES.fullmatch(path.rpartition(".")[2].lower()) or re.fullmatch(r"query\.\w+(?:\.\*)?", path))


def guess_key(records: list[Any]) -> str | None:
    names = (
        {name.lower().removeprefix("@"): name for name in records[0]}
        if records and isinstance(records[0], dict)
        else {}
    )
    for name in (names[key] for key in _KEYS if key in names):
        if len({str(record.get(name)) for record in records if isinstance(record, dict)}) == len(records):
            return str(name)
    return None


def guess_total(document: Any, count: int) -> tuple[str, int] | None:
    totals = ((p, value) for p, name, value in _members(document) if _TOTAL.fullmatch(name) and type(value) is int)
    return max((total for total in totals if total[1] >= count), key=lambda total: total[1], default=None)


def plainly_has_more(document: Any) -> bool:
    """Whether the reply itself says so. A cursor does not, since many services give one with their last page."""
    return any(
        (value is True and bool(_MORE.fullmatch(name) or (_CUT.fullmatch(name) and "." not in path)))
        or (name == "querycontinue" and bool(value))
        or _is_next_object(name, value)
        for path, name, value in _members(document)
    )


def split_records(document: Any, records: str) -> str | None:
    """MediaWiki spreads a page's properties over several replies once a limit on those is reached."""
    following = document.get("continue") if isinstance(document, dict) and "batchcomplete" not in document else None
    if not (isinstance(following, dict) and "continue" in following and _WIKI_PAGES.fullmatch(records)):
        return None
    return (
        "MediaWiki gives each record in parts here, and a row would hold only one; lower the generator's limit or "
        "raise that of `prop` (such as `pllimit=max`) until every reply has `batchcomplete`"
    )


def says_no_more(document: Any) -> bool:
    return any(
        (value is False and _MORE.fullmatch(name)) or (value is None and _NEXT.fullmatch(name))
        for _, name, value in _members(document)
    )


def stated_sizes(document: Any) -> set[str]:
    return {str(value) for _, name, value in _members(document) if name in ("limit", "perpage", "pagesize")}


def guess_idle_paging(document: Any) -> dict[str, Any] | None:
    """A `paginate` setting for a listing of one page, if the reply shows where it would name a second."""
    for path, name, value in _members(document):
        if name == "batchcomplete":
            return {"type": "params", "path": "continue"}
        if value is None and _NEXT.fullmatch(name) and name.endswith(("url", "uri", "link", "href")):
            return {"type": "next_url", "path": path}
    return None


def _is_next_object(name: str, value: Any) -> bool:
    if not (_NEXT_OBJECT.fullmatch(name) and isinstance(value, dict)) or value.keys() & {"href", "url"}:
        return False
    return any(each not in (None, "", False) for each in value.values())


def guess_beside(path: str, document: Any) -> dict[str, Any] | None:
    """A `paginate` setting, if the object that lacks the cursor at a path has one by another name."""
    holder = path.rpartition(".")[0]
    for own, name, value in _members(document) if holder else ():
        if own.rpartition(".")[0] == holder and _CURSOR_NAME.fullmatch(name) and value and type(value) in (str, int):
            return {"type": "params", "path": holder}
    return None


def guess_paging(document: Any, headers: Mapping[str, str], url: str, count: int) -> dict[str, Any] | None:
    """A `paginate` setting, if the reply shows that it has a next page."""
    if next_link(headers.get("link", "")):
        return {"type": "link_header"}
    members = list(_members(document))
    if following := next((path for path, name, value in members if _is_next_object(name, value)), None):
        return {"type": "params", "path": following}
    more = next(((path, value) for path, name, value in members if _MORE.fullmatch(name) and type(value) is bool), None)
    if more and not more[1]:
        return None
    flag = {"has_more": more[0]} if more else {}
    if pointed := _pointed_to(members, headers):
        return pointed if pointed["type"] == "next_url" else pointed | flag
    numbers, total = {name: value for _, name, value in members if type(value) is int}, guess_total(document, count)
    says_more = any(_NEXT.fullmatch(name) or (_PAGES.fullmatch(name) and value > 1) for name, value in numbers.items())
    if not (more or says_more or (total and total[1] > count)):
        return None
    asked = dict(parse_qsl(urlsplit(url).query))
    if offset := next((name for name in [*asked, *numbers] if name in OFFSETS), None):
        return {"type": "offset", "param": offset, **flag}
    start = {"start": 0} if asked.get("page") == "0" or numbers.get("page") == 0 else {}
    return {"type": "page", "param": "page", **start, **flag}


def _pointed_to(members: list[tuple[str, str, Any]], headers: Mapping[str, str]) -> dict[str, Any] | None:
    """A URL is better than a cursor, whose parameter has to be guessed."""
    found: list[dict[str, Any]] = []
    for path, name, value in members:
        inner = next((each for each in ("href", "url") if isinstance(value, dict) and each in value), None)
        target = value[inner] if inner else value
        if not (_NEXT.fullmatch(name) and isinstance(target, str) and target):
            continue
        place = {"path": f"{path}.{inner}" if inner else path}
        kind = {"type": "next_url"} if _URL.match(target) else {"type": "cursor", "param": _PARAMS.get(name, "cursor")}
        found.append(kind | place)
    for name, value in headers.items():
        if _NEXT_HEADER.fullmatch(name) and "prev" not in name and value.strip().lower() not in ("", "null", "none"):
            param = next((each for each in ("page", "offset") if name.endswith(each)), "cursor")
            kind = {"type": "next_url"} if _URL.match(value) else {"type": "cursor", "param": param}
            found.append(kind | {"header": name.title()})
    return min(found, key=lambda paging: paging["type"] != "next_url", default=None)


def _members(value: Any, prefix: str = "", depth: int = 4) -> Iterator[tuple[str, str, Any]]:
    """Each member outside any list: its path, its name in plain lower case, and its value."""
    if is_element(value):
        for child in (
            child for child in value[:10] + value[10:][-10:] if isinstance(child.tag, str) and not len(child)
        ):
            name, text = xml.local_name(child), (child.text or "").strip()
            plain = int(text) if re.fullmatch(r"[0-9]{1,18}", text) else {"true": True, "false": False}.get(text, text)
            yield name, re.sub(r"[^a-z]", "", name.lower()), plain if text or not child.attrib else dict(child.attrib)
    if isinstance(value, dict) and depth:
        for name, member in list(value.items())[:200]:
            if '"' not in name and "\\" not in name:
                path = prefix + (name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f'"{name}"')
                yield path, re.sub(r"[^a-z]", "", name.lower()), member
                yield from _members(member, path + ".", depth - 1)
