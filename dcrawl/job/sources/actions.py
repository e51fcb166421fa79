"""The keys of a site source's `actions`."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from dcrawl.job.values import PositiveSeconds, Section

_KINDS = ("click", "scroll", "wait_for")
_ID_WITH_DIGIT_FIRST = re.compile(r"(?<!\\)#-?\d(?![^\[]*\])")


def _element_css(selector: str) -> str:
    """A browser reads these, and it knows none of the extensions that fields have."""
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise ValueError("is not a CSS selector of elements, as a browser's querySelector takes it") from None
    if _ID_WITH_DIGIT_FIRST.search(selector):
        raise ValueError('is not a CSS selector; write an id that starts with a digit as [id="1a"]')
    return selector


_ElementCss = Annotated[str, AfterValidator(_element_css)]
_Times = Annotated[int, Field(ge=1, le=10_000)]


class Action(Section):
    """One thing that is done in the browser before a page is read."""

    click: _ElementCss | None = None
    """Clicks what this selects, such as a "load more" button, and waits for what that loads."""
    times: _Times = 1
    """The most clicks. They end sooner if the button is gone or loads nothing."""
    scroll: _Times | None = None
    """Scrolls to the end at most this many times, while that loads more."""
    wait_for: _ElementCss | None = None
    """Waits until the page has what this selects."""
    timeout: PositiveSeconds = 10
    """The seconds for `wait_for`, not counting the time of the page's requests."""

    @model_validator(mode="before")
    @classmethod
    def _is_of_one_kind(cls, value: Any) -> Any:
        if not isinstance(value, dict) or value.keys() - cls.model_fields.keys():
            return value
        if len(kinds := [kind for kind in _KINDS if kind in value]) != 1:
            raise ValueError("must have exactly one of `click`, `scroll` and `wait_for` in each entry")
        if value[kinds[0]] is None:
            raise ValueError(f"has an empty `{kinds[0]}` (a value that starts with # needs quotes)")
        for key, kind in (("times", "click"), ("timeout", "wait_for")):
            if key in value and kinds != [kind]:
                raise ValueError(f"has `{key}`, which goes only with `{kind}`")
        return value
