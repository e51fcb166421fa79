"""Stand-ins for APIs, repositories and feeds."""

from xml.sax.saxutils import escape

from .web import as_json, as_xml


def items(count, start=0):
    return [{"id": number, "name": f"Item {number}"} for number in range(start, start + count)]


def keys(count):
    return sorted(map(str, range(count)))


def paged(records, size=10, **more):
    """Serves `?page=N` as {"items": [...]}, with `more` beside it."""

    def serve(visit):
        start = (int(visit.query.get("page", 1)) - 1) * size
        return as_json({"items": records[start : start + size], **more})

    return serve


def oai(inner, status=200, date="2026-03-02T10:00:00Z", **headers):
    start = '<?xml version="1.0" encoding="UTF-8"?><OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">'
    return as_xml(f"{start}<responseDate>{date}</responseDate>{inner}</OAI-PMH>", status, **headers)


def oai_error(code, status=200):
    return oai(f'<error code="{code}">Sorry</error>', status)


def oai_record(name, title="Title", more=""):
    return (
        f"<record><header><identifier>{name}</identifier><datestamp>2026-03-01</datestamp></header><metadata>"
        '<oai_dc:dc xmlns:oai_dc="http://www.openarchives.org/OAI/2.0/oai_dc/" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:title>{title}</dc:title>{more}</oai_dc:dc></metadata></record>"
    )


def oai_list(records, token="", size=None, **options):
    written = "".join(record if str(record).startswith("<") else oai_record(record) for record in records)
    attribute = f' completeListSize="{size}"' if size else ""
    return oai(
        f"<ListRecords>{written}<resumptionToken{attribute}>{escape(token)}</resumptionToken></ListRecords>", **options
    )


def repository(list_records, granularity="YYYY-MM-DD"):
    def serve(visit):
        if visit.query.get("verb") == "Identify":
            return oai(f"<Identify><granularity>{granularity}</granularity></Identify>")
        return list_records(visit) if callable(list_records) else list_records

    return serve


def rss(*entries):
    """Each entry is a map of element names to text."""
    written = ("".join(f"<{name}>{escape(text)}</{name}>" for name, text in entry.items()) for entry in entries)
    return as_xml(
        f'<rss version="2.0"><channel><title>Feed</title>{"".join(f"<item>{each}</item>" for each in written)}</channel></rss>'
    )
