"""Turning a planner's proposal into a plan that holds."""

import re
from collections.abc import Sequence
from typing import Any

from dcrawl.evidence.ask.prompts import MOST_CRITERIA, ProposedQuestion
from dcrawl.protocols.urls import host_of, with_scheme


def sub_questions(proposed: Sequence[ProposedQuestion]) -> dict[str, tuple[dict[str, Any], ProposedQuestion]]:
    """By id, each as a job has it. A repeat is dropped. One can depend only on those before it, so none on itself."""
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


def official_hosts(proposed: ProposedQuestion) -> list[str]:
    """They only order the results that a search gave."""
    hosts = (host_of(with_scheme(each)) for each in proposed.official_sites)
    return [host for host in hosts if "." in host]
