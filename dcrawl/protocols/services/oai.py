"""OAI-PMH 2.0 requests and replies."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime

from dcrawl.enums import BlockerType
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import Decoded
from dcrawl.protocols.services.replies import NotAsPromised, excerpt
from dcrawl.protocols.urls import with_params, without_params

ARGUMENTS = ("verb", "metadataPrefix", "set", "from", "until", "resumptionToken", "identifier")
_RECORD_START = re.compile(r"<(?:[\w.-]+:)?record\b[^<>]*>\s*<(?:[\w.-]+:)?header\b")
_NAMESPACE = re.compile(r"""(xmlns[\w:.-]*)\s*=\s*("[^"]*"|'[^']*')""")
_LIST_END = re.compile(r"<(?:[\w.-]+:)?resumptionToken\b|</(?:[\w.-]+:)?ListRecords\s*>")


@dataclass(frozen=True)
class OaiRecord:
    """One record's XML, and what its header says."""

    element: xml.Element
    identifier: str
    is_deleted: bool
    was_repaired: bool


@dataclass
class OaiReply:
    """A repository's reply to any verb."""

    response_date: str | None = None
    errors: dict[str, str] = field(default_factory=dict)  # message by code
    answer: xml.Element | None = None  # the element that is named after the verb
    records: list[OaiRecord] = field(default_factory=list)
    token: str | None = None
    size: int | None = None  # of the whole list, by the server's estimate

    def values(self, name: str) -> list[str]:
        """The text of each element of a name in the answer."""
        found = [] if self.answer is None else self.answer.iter(f"{{*}}{name}")
        return [xml.text_of(element).strip() for element in found]

    @property
    def takes_seconds(self) -> bool:
        return any("hh" in granularity for granularity in self.values("granularity"))


def request_url(endpoint: str, verb: str, **arguments: str | None) -> str:
    """People paste an endpoint with `?verb=Identify` on it, and any extra argument is a `badArgument`."""
    return with_params(without_params(endpoint, ARGUMENTS), {"verb": verb, **arguments})


def earliest(*moments: date | None) -> date | None:
    return min(filter(None, moments), key=str, default=None)


def latest(*moments: date | None) -> date | None:
    return max(filter(None, moments), key=str, default=None)


def date_bounds(since: date | None, until: date | None, *, takes_seconds: bool) -> dict[str, str | None]:
    """`from` and `until`, both in the one form that the repository takes."""
    with_time = takes_seconds and any(isinstance(bound, datetime) for bound in (since, until))

    def written(bound: date | None, whole_day: str) -> str | None:
        if bound is None or not with_time:
            return bound.isoformat()[:10] if bound else None
        return f"{bound.isoformat()[:19]}Z" if isinstance(bound, datetime) else f"{bound.isoformat()}T{whole_day}Z"

    return {"from": written(since, "00:00:00"), "until": written(until, "23:59:59")}


def read_oai(body: bytes) -> OaiReply:
    """Raises NotAsPromised if the body is not a whole OAI-PMH reply."""
    root, repaired = xml.parse_strictly(body), None
    if root is None:
        root, repaired = _parse_in_pieces(xml.decode_xml(body))
    if root is None or xml.local_name(root) != "OAI-PMH":
        raise NotAsPromised(BlockerType.MALFORMED, f"the reply is not OAI-PMH: {excerpt(body)}")
    reply = OaiReply()
    for child in root.iterchildren("{*}*"):
        match xml.local_name(child):
            case "responseDate":
                reply.response_date = xml.text_of(child).strip()
            case "error":
                reply.errors[child.get("code") or "error"] = excerpt(xml.text_of(child))
            case "Identify" | "ListRecords" | "ListIdentifiers" | "ListSets" | "ListMetadataFormats" | "GetRecord":
                reply.answer = child
    if reply.answer is not None:
        whole = [(element, False) for element in reply.answer.iterchildren("{*}record", "{*}header")]
        reply.records = [_record(*each) for each in repaired or whole]
    if (token := next(root.iterfind("{*}*/{*}resumptionToken"), root.find("{*}resumptionToken"))) is not None:
        size = token.get("completeListSize", "")
        reply.token, reply.size = (
            xml.text_of(token).strip() or None,
            int(size) if re.fullmatch(r"[0-9]{1,18}", size) else None,
        )
    return reply


def _record(element: xml.Element, was_repaired: bool) -> OaiRecord:
    header = element if xml.local_name(element) == "header" else next(element.iterchildren("{*}header"), None)
    if header is None:
        return OaiRecord(element, "", False, was_repaired)
    identifier = next((each.text or "" for each in header.iterchildren("{*}identifier")), "").strip()
    return OaiRecord(element, identifier, header.get("status", "").strip().lower() == "deleted", was_repaired)


def _parse_in_pieces(decoded: Decoded) -> tuple[xml.Element | None, list[tuple[xml.Element, bool]]]:
    """Parse each record by itself, so that a tag left open in one can swallow neither the others nor the token."""
    text, is_doubtful = decoded.text, decoded.doubt_test()
    found = xml.root_of(text[max(text.find("<OAI-PMH", 0, 65536), 0) :])
    if found is None or not found[0].endswith("OAI-PMH"):
        return None, []
    text = text[text.index(f"<{found[0]}") :]
    if not xml.is_closed(text, found[0]):
        raise NotAsPromised(BlockerType.TRUNCATED, f"the XML stops before </{found[0]}>; it ends {text[-100:]!r}")
    starts = [match.start() for match in _RECORD_START.finditer(text)]
    if not starts:
        return xml.parse_repaired(text), []
    end = _LIST_END.search(text, starts[-1])
    stop = end.start() if end else text.rindex("</")
    declarations = " ".join(f"{name}={uri}" for name, uri in dict(_NAMESPACE.findall(text[: starts[0]])).items())
    records = []
    for start, following in zip(starts, [*starts[1:], stop], strict=True):
        piece = f"<piece {declarations}>{text[start:following]}</piece>"
        sound = xml.parse_strictly(piece)
        holder = xml.parse_repaired(piece) if sound is None else sound
        if holder is None or not len(holder):
            raise NotAsPromised(BlockerType.MALFORMED, f"a record cannot be repaired: {excerpt(text[start:following])}")
        records += [(element, sound is None or is_doubtful(piece)) for element in holder.iterchildren("{*}record")]
    return xml.parse_repaired(text[: starts[0]] + text[stop:]), records
