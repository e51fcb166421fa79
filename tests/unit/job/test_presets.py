"""What the presets say of themselves."""

import pytest
import yaml

from dcrawl.job.presets import built_in

SCHOLARLY = ["doi", "title", "authors", "year", "venue", "abstract", "link"]


@pytest.mark.parametrize("name", built_in())
def test_a_preset_describes_itself_and_scholarly_ones_share_their_columns(name):
    keys = yaml.safe_load(built_in()[name].read_text())
    assert keys["about"].keys() >= {"title", "use", "limit", "checked"} and keys["min_delay"] > 0
    assert "terms" in keys or "localhost" in keys["url"], "each server of a program has its own terms"
    if name in ("openalex", "crossref", "datacite", "pubmed", "arxiv", "semanticscholar", "core", "unpaywall"):
        assert list(keys["fields"])[:7] == SCHOLARLY
