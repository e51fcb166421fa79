"""Crash-safe, polite collection of public data with Scrapy. `run`, `open` and `Addon` are public; no submodule is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dcrawl.version import VERSION

__version__ = VERSION
__all__ = ["Addon", "open", "run"]
_HOMES = {
    "Addon": "dcrawl.api.addon",
    "open": "dcrawl.api.reading",
    "run": "dcrawl.api.run_process",
}

if TYPE_CHECKING:
    from dcrawl.api.addon import Addon
    from dcrawl.api.reading import open
    from dcrawl.api.run_process import run


def __getattr__(name: str) -> Any:
    """Each is imported when it is first used, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'dcrawl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
