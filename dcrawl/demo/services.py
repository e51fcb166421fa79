"""The harbour office's API, repository and feed."""

import json

from dcrawl.demo.site import NOTICES, DemoReply

_XML = (("Content-Type", "text/xml; charset=utf-8"),)
_DAYS, _DAYS_A_PAGE = 15, 5
_SURVEYS = (
    "Soundings of the inner basin",
    "Birds of the shingle spit",
    "Storms in the keepers' logs",
    "The salt marsh",
)


def services(origin: str) -> dict[str, DemoReply]:
    pages = range(1, _DAYS // _DAYS_A_PAGE + 1)
    return {
        **{f"/api/readings?page={number}": _readings(number) for number in pages},
        "/oai?verb=Identify": _oai("Identify", "<granularity>YYYY-MM-DD</granularity>"),
        "/oai?verb=ListRecords&metadataPrefix=oai_dc": _surveys(0, "<resumptionToken>2</resumptionToken>"),
        "/oai?verb=ListRecords&resumptionToken=2": _surveys(2, "<resumptionToken/>"),
        "/oai?verb=ListRecords&metadataPrefix=oai_dc&from=2026-10-01": _oai("error", "", ' code="noRecordsMatch"'),
        "/feed.xml": _feed(origin),
    }


def _readings(number: int) -> DemoReply:
    days = range((number - 1) * _DAYS_A_PAGE + 1, number * _DAYS_A_PAGE + 1)
    readings = [
        {"day": f"2026-09-{day:02}", "high_water": {"metres": round(3.1 + day * 7 % 15 / 10, 1)}} for day in days
    ]
    return DemoReply(
        json.dumps({"count": _DAYS, "readings": readings}).encode(), 200, (("Content-Type", "application/json"),)
    )


def _oai(name: str, content: str, attributes: str = "") -> DemoReply:
    start = '<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><responseDate>2026-10-01T08:00:00Z</responseDate>'
    return DemoReply(f"{start}<{name}{attributes}>{content}</{name}></OAI-PMH>".encode(), 200, _XML)


def _surveys(first: int, token: str) -> DemoReply:
    records = (
        f"<record><header><identifier>oai:harbour:{i}</identifier><datestamp>2026-09-{10 + i}</datestamp></header>"
        '<metadata><dc xmlns="http://www.openarchives.org/OAI/2.0/oai_dc/" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:title>{_SURVEYS[i]}</dc:title><dc:creator>Harbour office</dc:creator><dc:date>{2022 + i}</dc:date>"
        "</dc></metadata></record>"
        for i in (first, first + 1)
    )
    return _oai("ListRecords", "".join(records) + token)


def _feed(origin: str) -> DemoReply:
    items = "".join(
        f"<item><title>{title}</title><link>{origin}/notices/{slug}</link>"
        f"<pubDate>2026-{month:02}-14T09:00:00Z</pubDate><description>{text.partition('. ')[0]}.</description></item>"
        for month, (slug, (title, text)) in enumerate(NOTICES.items(), 6)
    )
    return DemoReply(f'<rss version="2.0"><channel><title>Notices</title>{items}</channel></rss>'.encode(), 200, _XML)
