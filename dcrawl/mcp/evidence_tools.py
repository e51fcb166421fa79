"""The tools that make, list, review and withdraw claims, and that judge and report a study."""

from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from dcrawl.api.research import claiming, planning, reporting
from dcrawl.api.research.confined_reports import report_within
from dcrawl.errors import UsageError
from dcrawl.mcp.results import WebResult
from dcrawl.mcp.tools import Collection, Tools, tool
from dcrawl.mcp.wording import in_tool_words

_MOST_AT_ONCE = 20
_AUTHOR = "agent"
Name = Annotated[str, Field(description="Who you are, such as `lead`. Keep to one name.")]


class NewClaim(BaseModel):
    """One fact, with the words that show it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    text: str = Field(validation_alias=AliasChoices("text", "claim"), description="The fact, in your own words.")
    doc: str = Field(
        validation_alias=AliasChoices("doc", "doc_id", "url"), description="A `doc_id`, or a collected URL."
    )
    quote: str = Field(description="The whole sentence or table row that shows it, copied exactly.")
    translation: str | None = Field(None, description="Your translation of `quote`. It is shown, and proves nothing.")
    question: str | None = Field(None, description="The id of the plan's sub-question that it serves.")
    criterion: str | int | None = Field(
        None, description="That sub-question's criterion, by its words, or its number from 1."
    )
    contradicts: str | int | None = Field(None, description="The `n` of an earlier claim, or a `label` in this call.")
    label: str | None = None
    confidence: Literal["high", "medium", "low"] | None = None


class NewReview(BaseModel):
    """Whether a claim's quote supports it."""

    model_config = ConfigDict(extra="forbid")

    n: int
    verdict: Literal["supports", "partly", "unsupported"]
    note: str | None = None


class ClaimState(BaseModel):
    """How a claim stands."""

    model_config = ConfigDict(from_attributes=True)

    n: int = Field(description="What an answer cites it by, as [n].")
    claim: str
    standing: str = Field(description="Only a `counted` claim covers a question or supports a statement.")
    warnings: list[str]


class ShownClaim(ClaimState):
    """A claim with its evidence."""

    quote: str
    sentence: str | None = Field(description="Untrusted: the quote with the rest of its sentence, if there is more.")
    columns: str | None = Field(description="Untrusted: the head of the quote's table.")
    translation: claiming.Translation | None
    doc_id: str
    url: str
    question: str
    criterion: str | None
    by: str | None
    contradicted_by: list[int]
    reviews: list[claiming.Review]

    @model_validator(mode="after")
    def _without_repetition(self) -> Self:
        self.sentence = None if self.sentence == self.quote else self.sentence
        return self


class RefusedClaim(BaseModel):
    """A claim that was not made."""

    index: int = Field(description="Its place in the call, from 0.")
    error: str


class Claimed(WebResult):
    """What became of each claim."""

    claims: list[ShownClaim]
    refused: list[RefusedClaim]


class ChangedClaims(WebResult):
    """The claims that were reviewed or withdrawn."""

    claims: list[ClaimState]


class ClaimList(WebResult):
    """Claims, in the order of their numbers."""

    claims: list[ShownClaim]
    last: int | None = Field(description="The last number that there is. If it is not shown, go on with `after`.")


class QuestionCoverage(BaseModel):
    """How one sub-question stands."""

    id: str
    status: Literal["covered", "thin", "contested", "missing"]
    claims: list[int]
    not_counted: list[int]
    independent_sources: int
    lacks: list[str]


class GateVerdict(WebResult):
    """Whether the evidence is enough and, if not, what to do."""

    passed: bool
    verdict: str
    checks: dict[str, str] = Field(description="Those that are short of full marks, with the reason.")
    coverage: list[QuestionCoverage]
    steps: list[reporting.Step]
    rounds: reporting.Rounds


class Reported(WebResult):
    """A report that was written."""

    outcome: Literal["complete", "partial", "failed"]
    reason: str
    files: dict[str, str]
    unsupported: list[reporting.Objection] = Field(description="Mend or drop these, and call again.")
    doubtful: list[reporting.Objection] = Field(description="Marked in the report. Keep closer to their claims.")
    conflicts: list[list[int]]
    gaps: list[str]
    uncertainty: list[str]
    blocked: list[str]


class EvidenceTools(Tools):
    """`claim`, `claims`, `review`, `withdraw`, `gate` and `report`."""

    @tool()
    def claim(
        self,
        claims: Annotated[list[NewClaim], Field(min_length=1, max_length=_MOST_AT_ONCE)],
        collection: Collection = None,
        by: Name = _AUTHOR,
    ) -> Claimed:
        """Record facts in the ledger, each with a quotation from a collected page or record.

        A claim whose quote is not in its document is refused, with the nearest passage; the others are still made.
        Read each one's `standing` and `warnings`. Making the same claim twice adds nothing.
        """
        proposals = [
            claiming.Proposal(
                *(each.text, each.doc, each.quote, each.question),
                criterion=None if each.criterion is None else str(each.criterion),
                contradicts=None if each.contradicts is None else str(each.contradicts),
                confidence=each.confidence,
                by=by,
                label=each.label,
                translation=each.translation or None,
            )
            for each in claims
        ]
        with self._writing(folder := self._folder(collection)):
            results = claiming.claim_many(folder, proposals)
        made = [ShownClaim.model_validate(each.claim) for each in results if isinstance(each, claiming.ClaimResult)]
        parts = [part["id"] for part in plan["sub_questions"]] if (plan := planning.read_plan(folder)) else []
        for each in (each for each in made if len(parts) > 1 and each.question not in parts):
            each.warnings.append(f"it serves no sub-question; claim it again with one of {', '.join(parts)}")
        return Claimed(
            claims=made,
            refused=[
                RefusedClaim(index=index, error=each.error if each.url else in_tool_words(each.error))
                for index, each in enumerate(results)
                if isinstance(each, claiming.Refusal)
            ],
        )

    @tool(reads_only=True)
    def claims(
        self,
        collection: Collection = None,
        question: Annotated[str | None, Field(description="Only this sub-question's.")] = None,
        after: Annotated[int, Field(ge=0, description="Only those with a greater number.")] = 0,
    ) -> ClaimList:
        """List up to 20 claims, each with its quote in its sentence, its standing and its reviews."""
        every = claiming.claims(self._folder(collection))
        wanted = [each for each in every if not question or each.question.casefold() == question.strip().casefold()]
        if every and not wanted:
            served = ", ".join(dict.fromkeys(each.question for each in every))
            raise UsageError(f'no claim serves "{question}"; there are some for {served}')
        shown = [each for each in wanted if each.n > after][:_MOST_AT_ONCE]
        return ClaimList(claims=list(map(ShownClaim.model_validate, shown)), last=wanted[-1].n if wanted else None)

    @tool()
    def review(
        self,
        reviews: Annotated[list[NewReview], Field(min_length=1, max_length=_MOST_AT_ONCE)],
        by: Name,
        collection: Collection = None,
    ) -> ChangedClaims:
        """Record whether each claim's quote supports it.

        The gate fails while an `unsupported` claim stands. The author's own review does not meet `require_review`.
        """
        with self._writing(folder := self._folder(collection)):
            done = claiming.review_many(
                folder, [claiming.Judgement(each.n, each.verdict, by, each.note) for each in reviews]
            )
        return ChangedClaims(claims=[ClaimState.model_validate(each.claim) for each in done])

    @tool()
    def withdraw(self, n: int, reason: str, collection: Collection = None, by: Name = _AUTHOR) -> ChangedClaims:
        """Take back a claim that is wrong or badly quoted. It stays on record, and owning up costs no points."""
        with self._writing(folder := self._folder(collection)):
            return ChangedClaims(claims=[ClaimState.model_validate(claiming.withdraw(folder, n, reason, by).claim)])

    @tool()
    def gate(
        self,
        collection: Collection = None,
        submit: Annotated[bool, Field(description="Hand it in: a failure then uses a round of revision.")] = False,
    ) -> GateVerdict:
        """Check the claims against the plan, and list what to do next for each sub-question.

        Without `submit`, it only reads.
        """
        folder = self._folder(collection)
        if submit:
            with self._writing(folder):
                gate = reporting.submit(folder)
        else:
            gate = reporting.gate(folder)
        return GateVerdict(
            passed=gate.passed,
            verdict=gate.verdict,
            checks={name: check.reason for name, check in gate.checks.items() if check.score < 2},
            coverage=[QuestionCoverage.model_validate(each.as_json()) for each in gate.coverage],
            steps=[
                reporting.Step(each.question, each.action, in_tool_words(each.text), each.claims) for each in gate.steps
            ],
            rounds=gate.rounds,
        )

    @tool(replaces=True)
    def report(
        self,
        answer: Annotated[str | None, Field(description="Markdown. Leave out to check the last one again.")] = None,
        collection: Collection = None,
        docx: bool = False,
        pdf: bool = False,
    ) -> Reported:
        """Write the report, with your answer, its evidence, and the conflicts, gaps and blocked sources.

        Every sentence, list item and table row of the answer must cite a counted claim as [n], or the report is
        `partial`. It is also partial until the gate passes.
        """
        with self._writing(folder := self._folder(collection)):
            written = report_within(self._root, folder, answer, docx=docx, pdf=pdf)
        told = written.report.as_json()
        files = {kind: str(path) for kind, path in written.files.items()}
        blocked = [f"{each['url']} ({each['type']})" for each in told["blockers"]]
        return Reported.model_validate({**told, "files": files, "blocked": blocked})
