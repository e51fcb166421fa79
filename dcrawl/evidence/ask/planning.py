"""Having a model split a question into sub-questions, and making of those a plan that holds."""

import re
from collections.abc import Sequence
from typing import Any

from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import MOST_CRITERIA, ProposedQuestion, Roles
from dcrawl.evidence.claims.terms import terms
from dcrawl.job.research import Research
from dcrawl.protocols.urls import host_of, with_scheme

_MOST_SUB_QUESTIONS = 6
_PLANNED_BY = 0.3  # of the time
_Planned = dict[str, tuple[dict[str, Any], ProposedQuestion]]  # by id: as a job has it, and as it was proposed


def propose_plan(roles: Roles, progress: AskProgress, research: Research) -> _Planned:
    """With none, the question is pursued whole."""
    most = min(_MOST_SUB_QUESTIONS, progress.searches_left)
    with progress.consulting(None, "planner", "plan"):
        proposed = roles.plan(research.question, research.constraints, most, progress.deadline(_PLANNED_BY))
        if not _strays(proposed, research.question):
            return _sub_questions(proposed)
        progress.fail(None, "The planner's sub-questions strayed from the question, so it was pursued whole.")
    return {}


def _sub_questions(proposed: Sequence[ProposedQuestion]) -> _Planned:
    """A repeat is dropped. One can depend only on those before it, so none on itself."""
    ids: dict[str, str] = {}  # by text
    places: dict[str, str] = {}  # by the planner's number
    planned = {}
    for number, each in enumerate(proposed, 1):
        part_id = ids.setdefault(each.question.casefold(), f"q{len(ids) + 1}")
        if part_id not in planned:
            needed = (places.get(name.removeprefix("q")) for name in each.depends_on)
            criteria = {text.casefold(): text for text in each.criteria if re.search(r"[^\W\d]", text)}
            keys = {
                "id": part_id,
                "question": each.question,
                "criteria": list(criteria.values())[:MOST_CRITERIA],
                "depends_on": sorted(set(filter(None, needed))),
            }
            planned[part_id] = keys, each
        places[str(number)] = part_id
    return planned


def _strays(proposed: Sequence[ProposedQuestion], question: str) -> bool:
    """Whether it has so few of the question's words that its answer would be to another question."""
    wanted, text = terms(question), " ".join(each.question for each in proposed)
    return len(wanted & terms(text)) < min(len(wanted) / 3, 3)


def official_hosts(proposed: ProposedQuestion) -> list[str]:
    """They only order the results that a search gave."""
    hosts = (host_of(with_scheme(each)) for each in proposed.official_sites)
    return [host for host in hosts if "." in host]
