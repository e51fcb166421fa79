"""A request to a service that the user named, outside any crawl: a webhook or a model."""

import urllib.request
from typing import Any


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        """The message, and any key, was meant for one address."""


def post(request: urllib.request.Request, seconds: float) -> Any:
    return urllib.request.build_opener(_NoRedirects).open(request, timeout=seconds)
