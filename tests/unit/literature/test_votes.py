"""What decisions come to, and how far reviewers agree."""

import pytest

from dcrawl.literature.screening.agreement import agreements
from dcrawl.literature.screening.votes import Ruling, Stage, Vote, WorkVotes


def judged(said, stage=Stage.ABSTRACT, needed=1):
    """Each is `name ruling [members [reason]]`. A name that ends in ! settles."""
    votes = []
    for each in filter(None, said.split(", ")):
        by, ruling, members, reason = [*each.split(), *["ab", None][len(each.split()) - 2 :]]
        votes.append(Vote(stage, Ruling(ruling), by.rstrip("!"), "w", tuple(members), reason, by.endswith("!")))
    return WorkVotes(stage, "ab", votes, needed)


@pytest.mark.parametrize(
    ("said", "outcome", "differs"),
    [
        ("", "awaiting", False),
        ("ann unsure", "included", False),
        ("ann include, ANN exclude", "excluded", False),
        ("ann include, ann undecided", "awaiting", False),
        ("ann include, bob unsure", "included", True),
        ("ann exclude, bob unsure", "disputed", True),
        ("ann exclude ab x, bob exclude ab y", "excluded", False),
        ("ann exclude, bob include, bob exclude", "excluded", False),
        ("ann exclude, bob include, cy! include", "included", False),
        ("ann exclude, bob include, cy! include, di! exclude", "excluded", False),
        ("ann exclude, bob include, cy! include, cy! undecided", "disputed", True),
        ("ann exclude, bob include, cy! include, bob exclude", "disputed", True),
        ("ann exclude a, ann include b", "disputed", True),
        ("ann exclude a, ann include b, ann include", "included", False),
        ("ann exclude b, ann exclude a, bob include a, cy! include a", "disputed", True),
        ("ann exclude xa, ann include a", "included", False),
    ],
)
def test_the_outcome_of_an_abstract(said, outcome, differs):
    assert (judged(said).outcome, judged(said).has_disagreement) == (outcome, differs)


@pytest.mark.parametrize(
    ("said", "outcome", "reason", "differs"),
    [
        ("ann include", "awaiting", None, False),
        ("ann include a, ann include b", "awaiting", None, False),
        ("ann unsure, bob unsure", "unsure", None, False),
        ("ann include, bob not_retrieved", "disputed", None, True),
        ("ann exclude ab Adults., bob exclude ab adults", "excluded", "adults", False),
        ("ann exclude ab adults, bob exclude ab mice", "excluded", None, True),
    ],
)
def test_the_outcome_of_a_full_text_that_needs_two_reviewers(said, outcome, reason, differs):
    votes = judged(said, Stage.FULL_TEXT, needed=2)
    assert (votes.outcome, votes.reason, votes.has_disagreement) == (outcome, reason, differs)


def test_kappa_is_cohens_and_settling_does_not_raise_it():
    table = {"include include": 20, "include exclude": 5, "exclude include": 10, "exclude exclude": 15}
    said = ["ann {}, bob {}, cy! include".format(*pair.split()) for pair, count in table.items() for _ in range(count)]
    [found] = agreements(Stage.ABSTRACT, map(judged, [*said, "ann include"]))
    assert (found.reviewers, found.works, found.agreed, found.kappa) == (("ann", "bob"), 50, 35, 0.4)
    assert agreements(Stage.ABSTRACT, [judged("ann include, bob include")])[0].kappa is None
