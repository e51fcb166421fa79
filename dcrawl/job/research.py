"""The keys of the `research` block: what a collection is meant to answer."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dcrawl.extract.cleaning import clean_line
from dcrawl.job.values import OneOrMore, Section

MAX_LENGTH = 2000
REVISIONS = 2
_MIN_SOURCES = {"compact": 1, "standard": 2, "extended": 3}


def _line(text: str) -> str:
    line = clean_line(text)
    if not line or len(line) > MAX_LENGTH:
        raise ValueError(f"must be 1 to {MAX_LENGTH:,} characters")
    return line


Line = Annotated[str, AfterValidator(_line)]


class SubQuestion(Section):
    """A part of the question, and what it takes to answer it."""

    id: Line
    """Names it in `claim --question` and `depends_on`; `q1`, `q2` and so on if not given."""
    question: Line
    """The question. A bare string in place of the map is this."""
    criteria: Annotated[list[Line], OneOrMore] = Field(default_factory=list)
    """What an answer must show. Each needs a claim that names it with `--criterion`."""
    depends_on: Annotated[list[Line], OneOrMore] = Field(default_factory=list)
    """The ids of sub-questions that need evidence first."""
    min_sources: Annotated[int, Field(ge=1, le=100)] = 2
    """Independent sources that it needs to be covered. The plan's `profile` sets the default."""


class Research(Section):
    """What a collection is meant to answer."""

    question: Line
    """What the collection is to answer."""
    constraints: Annotated[list[Line], OneOrMore] = Field(default_factory=list)
    """Bounds on the answer, such as a period or place. They are shown in the plan and report, not enforced."""
    sub_questions: Annotated[list[SubQuestion], OneOrMore, Field(max_length=200)] = Field(default_factory=list)
    """Its parts. With none, the question itself is the only one, `q1`."""
    require_approval: bool = False
    """Fetch and claim nothing until `dcrawl plan JOB --approve NAME` has been run for the job as it is."""
    profile: Literal["compact", "standard", "extended"] = "standard"
    """`compact`, `standard` or `extended`: `min_sources` is 1, 2 or 3 by default, and `extended` requires review."""
    require_review: bool = False
    """Count a claim only once someone other than its author has reviewed it."""
    revisions: Annotated[int, Field(ge=0, le=100)] = REVISIONS
    """Rounds of revision that may follow a failed `dcrawl gate --submit`."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        profile, parts = str(value.get("profile")).strip().lower(), value.get("sub_questions")
        filled = {"require_review": profile == "extended", **value}
        if isinstance(parts, str | list):
            usual = {"min_sources": _MIN_SOURCES.get(profile, _MIN_SOURCES["standard"])}
            maps = [
                {"question": each} if isinstance(each, str) else each
                for each in ([parts] if isinstance(parts, str) else parts)
            ]
            filled["sub_questions"] = [
                {"id": f"q{n}", **usual, **each} if isinstance(each, dict) else each for n, each in enumerate(maps, 1)
            ]
        return filled

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        ids = [part.id for part in self.sub_questions]
        for part in self.sub_questions:
            if sum(other.casefold() == part.id.casefold() for other in ids) > 1:
                raise ValueError(f'has two sub-questions with the id "{part.id}"')
            if unknown := [other for other in part.depends_on if other not in ids]:
                raise ValueError(f'has "{part.id}" depend on "{unknown[0]}", which is none of {", ".join(ids)}')
        try:
            TopologicalSorter({part.id: part.depends_on for part in self.sub_questions}).prepare()
        except CycleError as error:
            raise ValueError(f"has sub-questions that depend on each other: {' -> '.join(error.args[1])}") from None
        return self

    @property
    def parts(self) -> list[SubQuestion]:
        whole = SubQuestion(id="q1", question=self.question, min_sources=_MIN_SOURCES[self.profile])
        return self.sub_questions or [whole]
