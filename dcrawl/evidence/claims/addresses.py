"""The address by which a document or record is cited. A request to an API is none: it may say who asked."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from dcrawl.audit.quotes import url_of
from dcrawl.enums import AccessMethod
from dcrawl.extract.metadata.identifiers import doi_in
from dcrawl.items import Row
from dcrawl.protocols.urls import resolve

_EMAIL = re.compile(r"(?<![\w.+%/@-])[\w.+%-]{1,64}(?:@|%(?:25)?40)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,:;)]")
_PERSONAL = ("mailto", "email", "contact")
_PAGE_FIELDS = ("link", "permalink", "html_url", "landing_page_url", "url", "identifier")


class CitedAddress(NamedTuple):
    """Where a reader finds a source."""

    url: str
    doi: str | None
    page: str | None  # None for an API's record that names no page; `url` is then its DOI's, or the service's


def address_of(row: Row, access_method: str) -> CitedAddress:
    fetched = without_personal(url_of(row))
    if "data" not in row:
        return CitedAddress(fetched, row.get("doi"), fetched)
    doi = next(filter(None, map(doi_in, values_of(row, "doi", *_PAGE_FIELDS))), None)
    links = (each for each in values_of(row, *_PAGE_FIELDS) if _URL.match(each) and resolve(each))
    page = next((link for link in map(without_personal, links) if link != fetched), None)
    if page is None and access_method != AccessMethod.PUBLIC_API:
        page = fetched
    service = urlsplit(fetched)._replace(path="/", query="", fragment="").geturl()
    return CitedAddress(doi_url(doi.lower()) if doi else page or service, doi and doi.lower(), page)


def doi_url(doi: str) -> str:
    return f"https://doi.org/{quote(doi, safe='/():;')}"


def values_of(record: Row, *names: str) -> list[str]:
    """The texts in its fields of those names, or else in such members of its data."""
    data = json.loads(record["data"] or "null")
    members = {name.lower(): value for name, value in (data.items() if isinstance(data, dict) else ())}
    members |= {name.lower(): value for name, value in record.items() if value is not None}
    values = (members.get(name) for name in names)
    listed = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each.strip() for each in listed if isinstance(each, str)]


def without_personal(url: str) -> str:
    """Without a user's name, and without any parameter that is meant for an email address or has one."""
    rest, hash_sign, fragment = url.partition("#")
    base, _, query = re.sub(r"(?<=://)[^/?]*@", "", rest, count=1).partition("?")
    kept = "&".join(
        pair
        for pair in query.split("&")
        if pair.partition("=")[0].lower() not in _PERSONAL and not _EMAIL.search(unquote(pair))
    )
    return base + "?" * bool(kept) + kept + hash_sign + fragment


def without_emails(text: str) -> str:
    """For what a report repeats that nobody chose to quote, such as a server's error."""
    return _EMAIL.sub("[email address]", _URL.sub(lambda url: without_personal(url[0]), text))


def public_name(name: str) -> str:
    """Someone who signs with an email address did not mean to publish it."""
    return _EMAIL.sub(lambda address: re.split("@|%(?:25)?40", address[0])[0], name)
