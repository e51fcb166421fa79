"""What a service's failures mean, where their status does not say."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dcrawl.job.values import AnyCase, OneOrMore, Regex, Section
from dcrawl.spooling.body import Body

_SEARCHED_BYTES = 65536  # at each end of a body, since a reply that breaks off has its error last


class Fault(Section):
    """A kind of failed reply, and what to do about it."""

    status: Annotated[list[Annotated[int, Field(ge=200, le=599)]], OneOrMore] = Field(default_factory=list)
    """The reply has one of these statuses."""
    text: Regex | None = None
    """This expression is found in its body."""
    means: Annotated[Literal["throttled", "passing", "final", "spent", "end"], AnyCase]
    """`throttled`, `passing`, `final`, `spent` or `end`."""

    @model_validator(mode="after")
    def _can_be_recognised(self) -> Self:
        if not (self.status or self.text):
            raise ValueError("needs a `status` or a `text` to be recognised by")
        return self


def fault_in(faults: Iterable[Fault], status: int, body: Body) -> tuple[str | None, str]:
    """The meaning of the first that fits a failed reply, and the words by which it was recognised."""
    ends = (body.read(0, _SEARCHED_BYTES) + body.read(max(_SEARCHED_BYTES, len(body) - _SEARCHED_BYTES))).decode(
        errors="replace"
    )
    for fault in faults:
        if status in (fault.status or [status]) and (found := re.search(fault.text or "", ends)):
            return fault.means, found[0]
    return None, ""
