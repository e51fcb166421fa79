"""What every tool's result has, and the bound on its size."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from dcrawl.api.showing import UNTRUSTED

LONGEST_SLICE = 30_000
MOST_CHARACTERS = 40_000
# Ever tighter bounds on each text and each list, until the whole fits.
_BOUNDS = ((LONGEST_SLICE, 200), (2000, 200), (500, 100), (500, 50), (200, 20), (100, 5), (50, 2))


class ToolResult(BaseModel):
    """The result of a tool."""

    model_config = ConfigDict(from_attributes=True)

    is_cut: bool = Field(False, description="Long texts or lists were shortened to fit; ask for less at a time.")


class WebResult(ToolResult):
    """A result that may have words from the web."""

    notice: str = UNTRUSTED


_Result = TypeVar("_Result", bound=ToolResult)


def bounded(result: _Result) -> _Result:
    """A slice's `text` is never cut, as its offsets would then pass over something."""
    whole = result.model_dump(mode="json")
    text = {"text": whole.pop("text")} if "text" in whole else {}
    room = MOST_CHARACTERS - len(text.get("text") or "")
    for characters, items in _BOUNDS:
        cut = {name: _cut(value, characters, items) for name, value in whole.items()}
        if len(json.dumps(cut, ensure_ascii=False)) <= room:
            break
    kept = {"notice": UNTRUSTED} if "notice" in whole else {}
    return result if cut == whole else result.model_validate(cut | text | kept | {"is_cut": True})


def _cut(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, list):
        return [_cut(each, characters, items) for each in value[:items]]
    if isinstance(value, dict):  # No model has as many fields as that, so only data loses keys.
        return {name[:200]: _cut(each, characters, items) for name, each in list(value.items())[: max(items, 40)]}
    return f"{value[:characters]}…" if isinstance(value, str) and len(value) > characters else value
