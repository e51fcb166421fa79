"""A Scrapy request as plain data, so that a later process can make it again."""

from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.utils.request import request_from_dict

from dcrawl.crawl.addon.plain_values import Codec, NotPlain, Refer

PAGE = "playwright_page"
_SPIDERS_OWN = ("meta", "cb_kwargs")


def own_meta(request: Request) -> dict[str, Any]:
    """Without what dcrawl noted there of an earlier download, which a spider may have copied."""
    return {name: value for name, value in request.meta.items() if name != PAGE and not str(name).startswith("dcrawl_")}


def as_plain(request: Request, codec: Codec, refer: Refer) -> Any:
    """Raises ValueError, with the cause, for a request that could not be made again exactly."""
    try:
        fields = request.to_dict(spider=codec.spider)
    except ValueError:
        raise ValueError("its callback or errback is not a method of the spider") from None
    fields["meta"] = own_meta(request)
    fields["headers"] = dict(fields["headers"])

    def encoded(name: str, value: Any) -> Any:
        if name in _SPIDERS_OWN:
            return {"dict": [[codec.encode(key), codec.encode(item, refer)] for key, item in value.items()]}
        return codec.encode(value)

    try:
        codec.name_of(type(request))
        return {"dict": [[name, encoded(name, value)] for name, value in fields.items() if value or name == "body"]}
    except NotPlain as held:
        raise ValueError(f"its meta or cb_kwargs holds {held}") from None


def from_plain(data: Any, codec: Codec, resolve: Callable[[str], Any]) -> Request:
    try:
        fields = codec.decode(data, resolve)
        if "_class" in fields:
            codec.class_named(":".join(fields["_class"].rsplit(".", 1)), lambda kind: issubclass(kind, Request))
    except NotPlain as held:
        raise ValueError(f"it holds {held}") from None
    return request_from_dict(fields, spider=codec.spider)
