"""A Scrapy request as plain data, never pickled, so that a later process can make it again."""

import base64
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.misc import load_object
from scrapy.utils.request import request_from_dict

_SEQUENCES = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FROM_TEXT = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Decimal": Decimal,
    "bytes": base64.b64decode,
}


def own_meta(request: Request) -> dict[str, Any]:
    """Without what dcrawl noted there of an earlier download, which a spider may have copied."""
    return {name: value for name, value in request.meta.items() if not str(name).startswith("dcrawl_")}


def as_plain(request: Request, spider: Spider) -> Any:
    """Raises ValueError, with the cause, for a request that could not be made again exactly."""
    try:
        fields = request.to_dict(spider=spider)
    except ValueError:
        raise ValueError("its callback or errback is not a method of the spider") from None
    fields["meta"] = own_meta(request)
    fields["headers"] = dict(fields["headers"])
    try:
        return _encoded({name: value for name, value in fields.items() if value or name == "body"})
    except RecursionError:
        raise ValueError("its meta or cb_kwargs holds itself") from None


def from_plain(data: Any, spider: Spider) -> Request:
    fields = _decoded(data)
    if "_class" in fields and not issubclass(load_object(fields["_class"]), Request):
        raise ValueError(f"{fields['_class']} is no request")
    return request_from_dict(fields, spider=spider)


def _encoded(value: Any) -> Any:
    """Every map in the result is a tag and its content."""
    kind = type(value)
    if value is None or kind in (bool, int, float) or isinstance(value, str):
        return value
    if kind is list:
        return [_encoded(item) for item in value]
    if kind is dict:
        return {"dict": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    if kind in _SEQUENCES.values():
        return {kind.__name__: [_encoded(item) for item in value]}
    if kind in (bytes, date, datetime, Decimal):
        return {kind.__name__: base64.b64encode(value).decode() if kind is bytes else str(value)}
    raise ValueError(f"its meta or cb_kwargs holds a {kind.__name__}, which is not plain data")


def _decoded(data: Any) -> Any:
    if isinstance(data, list):
        return [_decoded(item) for item in data]
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    if tag == "dict":
        return {_decoded(key): _decoded(item) for key, item in content}
    return _SEQUENCES[tag](_decoded(content)) if tag in _SEQUENCES else _FROM_TEXT[tag](content)  # type: ignore[operator]
