"""How the screening of a collection stands. It is worked out from the decisions at each reading."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from dcrawl.literature.screening.protocol import Method
from dcrawl.literature.screening.rows import ScreeningRows, StudyLink, read_all_rows
from dcrawl.literature.screening.votes import Outcome, Stage, Vote, WorkVotes, folded
from dcrawl.literature.works.model import Work, Works
from dcrawl.literature.works.reading import read_works
from dcrawl.store.folder import Folder
from dcrawl.wording import plural


class Screening:
    """A collection's works, each with the decisions that are about it today."""

    def __init__(self, works: Works, rows: ScreeningRows) -> None:
        self.works, self.rows, self.protocol = works, rows, rows.protocol
        self._votes = defaultdict[tuple[str, Stage], list[Vote]](list)
        self._judged: dict[tuple[str, Stage], WorkVotes] = {}
        self._orphans = defaultdict[tuple[str, Stage], list[Vote]](list)  # by the first member, which is gone
        for vote in rows.votes:
            self.add(vote)

    def add(self, vote: Vote) -> None:
        if work := self.work_with(vote.members):
            self._votes[work.id, vote.stage].append(vote)
            self._judged.pop((work.id, vote.stage), None)
        else:
            self._orphans[vote.members[0], vote.stage].append(vote)

    def work_with(self, members: tuple[str, ...]) -> Work | None:
        return next(filter(None, map(self.works.find, members)), None)

    @cached_property
    def candidates(self) -> list[Work]:
        """Oldest first, without those that only an ignored source has."""
        ignored = {name for name, method in self.protocol.sources.items() if method is Method.IGNORED}
        return [work for work in self.works if any(member.source not in ignored for member in work.members)]

    def votes_on(self, work: Work, stage: Stage) -> WorkVotes:
        if (key := (work.id, stage)) not in self._judged:
            self._judged[key] = WorkVotes(
                stage, work.member_ids, self._votes.get(key, ()), self.protocol.reviewers or 1
            )
        return self._judged[key]

    def has_reached(self, work: Work, stage: Stage) -> bool:
        return stage is Stage.ABSTRACT or self.votes_on(work, Stage.ABSTRACT).outcome is Outcome.INCLUDED

    def at(self, stage: Stage) -> list[Work]:
        return [work for work in self.candidates if self.has_reached(work, stage)]

    def visible_to(self, name: str | None, stage: Stage) -> list[Work]:
        """That a work has reached the full text would tell someone who has its abstract to come what another said."""
        works, reviewer = self.at(stage), folded(name)
        if stage is Stage.FULL_TEXT and any(
            vote.reviewer == reviewer and vote.stage is Stage.ABSTRACT and not vote.settles for vote in self.rows.votes
        ):
            return [work for work in works if not self._is_due(work, Stage.ABSTRACT, reviewer)]
        return works

    def queue(self, name: str | None, stage: Stage) -> list[Work]:
        """What a reviewer has yet to decide; with no name, what lacks a reviewer."""
        if name is None:
            return [work for work in self.at(stage) if self.votes_on(work, stage).outcome is Outcome.AWAITING]
        reviewer = folded(name)
        return [work for work in self.visible_to(name, stage) if self._is_due(work, stage, reviewer)]

    def with_outcome(self, stage: Stage, outcome: Outcome) -> list[Work]:
        return [work for work in self.at(stage) if self.votes_on(work, stage).outcome is outcome]

    def disagreements(self) -> Iterator[tuple[Work, WorkVotes]]:
        for stage in Stage:
            yield from (
                (work, votes) for work in self.at(stage) if (votes := self.votes_on(work, stage)).can_be_settled
            )

    def is_past_abstract(self, work: Work, name: str) -> bool:
        """Whether that reviewer's next decision on it would be about the full text."""
        return self.has_reached(work, Stage.FULL_TEXT) and not self._is_due(work, Stage.ABSTRACT, folded(name))

    def studies_of(self, work: Work) -> list[str]:
        """Several for a report of several, or for a merger of works that were given different ones."""
        members, names = set(work.member_ids), list[str]()
        for link in reversed(self._links.get(work.id, ())):
            if next((member for member in link.members if member in work.member_ids), None) in members:
                names += study_names(link.study)
            members -= set(link.members)
        return list({folded(name): name for name in names}.values())

    def change_since(self, vote: Vote) -> str | None:
        """What has become of its work, if that calls for deciding again."""
        works = {work for work in map(self.works.find, vote.members) if work}
        if len(works) > 1:
            return "was split"
        seen = (member for work in works for member in work.members if member.id in vote.members)
        is_retitled = vote.run_id and any(member.retitled > vote.run_id for member in seen)
        return "got another title" if is_retitled else None

    def departed(self) -> list[WorkVotes]:
        """The decisions that stand on works which have left the collection."""
        judged = (WorkVotes(stage, [first], votes) for (first, stage), votes in self._orphans.items())
        return [votes for votes in judged if votes.counted]

    def warnings(self) -> Iterator[str]:
        for stage in Stage:
            for work in self.at(stage):
                if change := next(filter(None, map(self.change_since, self.votes_on(work, stage).counted)), None):
                    yield f"{work.id} {change} after its {stage.label} decision; make that again to confirm it"
        if gone := len({votes.counted[0].members[0] for votes in self.departed()}):
            yield f"{plural(gone, 'screened work is', 'screened works are')} no longer in the collection, nor counted"
        if loose := len(self.works.loose):
            yield f"{plural(loose, 'PDF belongs', 'PDFs belong')} to no work, and cannot be screened"
        if pairs := len(self.works.doubtful):
            yield f"{plural(pairs, 'pair')} of works may be duplicates; `dcrawl works FOLDER --doubtful` lists them"
        if unsealed := sum(not vote.date for vote in self.rows.votes):
            waiting = plural(unsealed, "decision from the workspace is", "decisions from the workspace are")
            yield f"{waiting} counted but not yet sealed; `dcrawl screen FOLDER seal` does that"

    def reasons(self, name: str | None = None) -> list[str]:
        """The protocol's, and then those that one reviewer or any gave. Each has its first spelling, and its place."""
        given = (vote.reason for vote in self.rows.votes if name is None or vote.reviewer == folded(name))
        spellings: dict[str, str] = {}
        for reason in (*self.protocol.reasons, *filter(None, given)):
            spellings.setdefault(folded(reason), reason)
        return list(spellings.values())

    @cached_property
    def _links(self) -> dict[str, list[StudyLink]]:
        links = defaultdict(list)
        for link in self.rows.links:
            if work := self.work_with(link.members):
                links[work.id].append(link)
        return links

    def _is_due(self, work: Work, stage: Stage, reviewer: str) -> bool:
        votes, needed = self.votes_on(work, stage), self.protocol.reviewers
        return not (reviewer in votes.reviewers or votes.settlements or (needed and len(votes.reviewers) >= needed))


def study_names(text: str | None) -> list[str]:
    return [name for each in (text or "").split(";") if (name := each.strip())]


def included_works(folder: Folder, stage: str = Stage.FULL_TEXT) -> list[Work]:
    """At the abstract stage, those that have passed it and have not been excluded since."""
    screening = Screening(read_works(folder), read_all_rows(folder))
    if Stage(stage) is Stage.FULL_TEXT:
        return screening.with_outcome(Stage.FULL_TEXT, Outcome.INCLUDED)
    passed = screening.at(Stage.FULL_TEXT)
    return [work for work in passed if screening.votes_on(work, Stage.FULL_TEXT).outcome is not Outcome.EXCLUDED]
