"""`expect`: what a source's records must be like."""

from typing import Annotated, NamedTuple

from pydantic import Field

from dcrawl.job.values import OneOrMore, Section


class Expect(Section):
    """What raises an alert when a source's records stop being so."""

    min_rows: Annotated[int, Field(ge=0)] | None = None
    """The least number of current rows after a whole pass."""
    required: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """Fields that every row must have."""
    drift: bool = True
    """Alert when a field or `rows` that used to match mostly stops. It needs ten earlier rows."""
    optional: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """Fields that come and go, such as a sale price. `drift` leaves them alone."""
    max_deleted: Annotated[float, Field(ge=0, le=1)] | None = 0.5
    """Alert when a pass would delete a greater share of the rows. It needs ten earlier rows; null for no guard."""


class Remedies(NamedTuple):
    """What an alert tells the user to do, which depends on the kind of source."""

    mend: str = "`dcrawl repair JOB` proposes how to mend the job"
    accept: str = "run the job with `--accept`"

    @property
    def drift(self) -> str:
        return f"{self.mend}; if the change is real, {self.accept}."
