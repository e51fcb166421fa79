"""Counting a screened collection for the flow diagram, and saying where the count falls short."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dcrawl.literature.prisma.flow import Flow, FlowColumn, Identified
from dcrawl.literature.prisma.sources import ReviewSource
from dcrawl.literature.screening.protocol import Method
from dcrawl.literature.screening.standing import Screening
from dcrawl.literature.screening.votes import Outcome, Stage, folded
from dcrawl.literature.works.model import Work, WorkMember
from dcrawl.wording import plural

REASON_NOT_AGREED = "Reason not agreed"
_FIRST_COLUMN = (Method.DATABASE, Method.REGISTER)


def count_flow(screening: Screening, sources: Mapping[str, ReviewSource]) -> Flow:
    records, found = Counter[str](), dict[bool, list[Work]]({True: [], False: []})
    for work in screening.candidates:
        names = [member.source for member in _finds(work, sources)]
        records.update(names)
        found[any(sources[name].method in _FIRST_COLUMN for name in names)].append(work)
    listed = [
        Identified(name, source.method, records[name])
        for name, source in sources.items()
        if records[name] or source.is_search
    ]
    databases, others = (
        _column(screening, [each for each in listed if (each.method in _FIRST_COLUMN) is is_first], works)
        for is_first, works in found.items()
    )
    included = screening.with_outcome(Stage.FULL_TEXT, Outcome.INCLUDED)
    named = [{*map(folded, screening.studies_of(work))} for work in included]
    return Flow(databases, others, len(set().union(*named)) + named.count(set()), len(included))


def _finds(work: Work, sources: Mapping[str, ReviewSource]) -> list[WorkMember]:
    """Its PDF, or a record that was looked up for it, is not a second find, and so no duplicate."""
    members = [each for each in work.members if sources[each.source].method is not Method.IGNORED]
    searched = [each for each in members if sources[each.source].is_search and not each.is_document]
    return searched or members[:1]


def _column(screening: Screening, sources: list[Identified], works: list[Work]) -> FlowColumn:
    abstracts = Counter(screening.votes_on(work, Stage.ABSTRACT).outcome for work in works)
    reports = [
        screening.votes_on(each, Stage.FULL_TEXT) for each in works if screening.has_reached(each, Stage.FULL_TEXT)
    ]
    outcomes, spellings = (
        Counter(votes.outcome for votes in reports),
        {folded(each): each for each in screening.reasons()},
    )
    reasons = Counter(
        spellings[folded(votes.reason)] if votes.reason else REASON_NOT_AGREED
        for votes in reports
        if votes.outcome is Outcome.EXCLUDED
    )
    identified = sum(each.records for each in sources)
    return FlowColumn(
        sources=sources,
        identified=identified,
        duplicates=identified - len(works),
        screened=len(works),
        excluded=abstracts[Outcome.EXCLUDED],
        awaiting_screening=abstracts[Outcome.AWAITING] + abstracts[Outcome.DISPUTED],
        sought=len(reports),
        not_retrieved=outcomes[Outcome.NOT_RETRIEVED],
        assessed=len(reports) - outcomes[Outcome.NOT_RETRIEVED],
        reports_excluded=outcomes[Outcome.EXCLUDED],
        reasons=dict(reasons.most_common()),
        awaiting_assessment=outcomes[Outcome.AWAITING] + outcomes[Outcome.DISPUTED] + outcomes[Outcome.UNSURE],
        included=outcomes[Outcome.INCLUDED],
    )


def screening_gaps(screening: Screening) -> Iterator[str]:
    """What keeps the screening's numbers from being final."""
    for stage in Stage:
        at_stage = f"at the {stage.label} stage"
        for outcome, words in (
            (Outcome.AWAITING, ("awaits a decision", "await a decision")),
            (Outcome.DISPUTED, ("has a disagreement to be settled", "have a disagreement to be settled")),
            (Outcome.UNSURE, ("is left as unsure", "are left as unsure")),
        ):
            yield from _about(screening.with_outcome(stage, outcome), *words, at_stage)
    excluded = screening.with_outcome(Stage.FULL_TEXT, Outcome.EXCLUDED)
    differing = [work for work in excluded if screening.votes_on(work, Stage.FULL_TEXT).has_disagreement]
    yield from _about(differing, "was", "were", "excluded for reasons that are not agreed")
    early = [
        work
        for work in screening.candidates
        if not screening.has_reached(work, Stage.FULL_TEXT) and screening.votes_on(work, Stage.FULL_TEXT).counted
    ]
    yield from _about(early, "has", "have", "a full-text decision that is not counted, as the abstract has not passed")
    for votes in screening.departed():
        if votes.stage is Stage.FULL_TEXT and votes.outcome is Outcome.INCLUDED:
            remedy = "collect it again, or undo its full-text decisions"
            yield f"the included work {votes.counted[0].work} has left the collection; {remedy}"


def _about(works: Sequence[Work], one: str, many: str, rest: str) -> Iterator[str]:
    if works:
        named = f" ({', '.join(work.id for work in works)})" if len(works) <= 3 else ""
        yield f"{plural(len(works), f'work {one}', f'works {many}')} {rest}{named}"
