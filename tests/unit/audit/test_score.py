"""The ledger's scores."""

from datetime import date

import pytest

from dcrawl.audit.score import band, infer_source_type, score
from dcrawl.job.model import Score


@pytest.mark.parametrize(
    ("url", "published", "points", "confidence"),
    [
        ("https://data.census.gov/t", "2026-01-02", (4, 5, 5, 5, 2), "high"),
        ("https://arxiv.org/abs/1", "2022-07", (4, 4, 4, 5, 4), "high"),
        ("https://www.ox.ac.uk/a", "2022-06-30", (0, 4, 3, 5, 3), "medium"),
        ("https://charity.org/a", "2011", (0, 3, 2, 5, 3), "medium"),
        ("https://gov.shop.example/press-release/1", "2027", (0, 2, 1, 5, 2), "low"),
        ("https://notagov/", None, (0, 2, 1, 5, 3), "low"),
    ],
)
def test_scores_follow_the_stated_rules(url, published, points, confidence):
    facts = {
        "title": None,
        "accessed": date(2026, 6, 30),
        "access_method": "fetch",
        "anchor": "a",
        "evidence": "e" * 31,
    }
    scores = score(Score(), source_type=infer_source_type(url), url=url, published=published, **facts)
    assert (scores.type, scores.authority, scores.recency, scores.methodology, scores.independence) == points
    assert band(scores.total) == confidence
