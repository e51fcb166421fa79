"""Scrapy's warnings go to the run's diagnostics."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dcrawl.errors import StoreError
from dcrawl.masking import Secrets
from dcrawl.store.diagnostics import Diagnostics


@contextmanager
def logging_to(diagnostics: Diagnostics, secrets: Secrets, show: Callable[[str], None] | None = None) -> Iterator[None]:
    """`show` is given the whole log."""
    handler = _RunLog(diagnostics, secrets, show)
    logging.captureWarnings(True)
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.DEBUG if show else logging.WARNING)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


class _RunLog(logging.Handler):
    def __init__(self, diagnostics: Diagnostics, secrets: Secrets, show: Callable[[str], None] | None) -> None:
        super().__init__()
        self._diagnostics = diagnostics
        self._secrets = secrets
        self._show = show
        self.setFormatter(logging.Formatter("%(asctime)s [%(name)s] %(levelname)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING and not record.name.startswith(("scrapy", "dcrawl")):
            return
        message = self._secrets.mask(self.format(record))
        if self._show:
            self._show(message)
        if record.levelno >= logging.WARNING:
            with suppress(StoreError):
                self._diagnostics.add("log", level=record.levelname, message=message[-4000:])
