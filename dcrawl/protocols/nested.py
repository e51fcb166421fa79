"""Data of maps, lists and text, as JSON and YAML give it."""

from collections.abc import Callable
from typing import Any


def map_text(change: Callable[[str], Any], data: Any) -> Any:
    """A copy in which each text value is changed. Keys stay as they are."""
    if isinstance(data, dict):
        return {key: map_text(change, item) for key, item in data.items()}
    if isinstance(data, list):
        return [map_text(change, item) for item in data]
    return change(data) if isinstance(data, str) else data
