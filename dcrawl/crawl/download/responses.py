"""Scrapy responses for bodies of any size."""

from typing import Any

from scrapy.http import Response

from dcrawl.spooling.body import Body


class SpooledResponse(Response):
    """Its body stays in its file unless a component asks for `body`."""

    spooled: Body | None = None  # None in a copy, which is made with bytes
    _loaded: bytes | None = None

    @property
    def body(self) -> bytes:
        if self._loaded is None and self.spooled is not None:
            self._loaded = bytes(self.spooled)
        return super().body if self._loaded is None else self._loaded


_SPOOLED: dict[type[Response], type[SpooledResponse]] = {Response: SpooledResponse}


def response_with(kind: type[Response], body: Body, **arguments: Any) -> Response:
    if body.extent is None:
        return kind(body=bytes(body), **arguments)
    if kind not in _SPOOLED:
        _SPOOLED[kind] = type(kind.__name__, (SpooledResponse, kind), {})
    response = _SPOOLED[kind](**arguments)
    response.spooled = body
    return response


def body_of(response: Response) -> Body:
    return (isinstance(response, SpooledResponse) and response.spooled) or Body(response.body)
