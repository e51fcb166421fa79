"""What the release hashed of a job is the same today. It wrote the fixture, which is never recorded again."""

import json

import pytest
from support.shop import FIXTURES

from dcrawl.crawl.spiders.page import way_of_reading
from dcrawl.errors import NotApproved
from dcrawl.job.approval import approval_of, approve, require_approval
from dcrawl.job.extract import Extract
from dcrawl.job.loading import load_job
from dcrawl.job.recorded.hashing import stable_keys

RELEASED = json.loads((FIXTURES / "released-hashes.json").read_text())
ASKS_OTHERWISE = "preset searxng"  # It now sends a header.


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    for name, value in {"TOKEN": "a-secret-token", "TAVILY_API_KEY": "a-secret-token", "SECTION": "news"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "inputs.txt").write_text("a\nb\n")
    (tmp_path / "old.warc").touch()

    def load(name, **more):
        job = RELEASED[name]["job"]
        (tmp_path / "job.yaml").write_text(json.dumps(job | {"sources": [job["sources"][0] | more]}))
        (tmp_path / "job.yaml.approval").write_text(json.dumps(RELEASED[name]["approval"]))
        return load_job(tmp_path / "job.yaml")

    return load


@pytest.mark.parametrize("name", sorted(RELEASED.keys() - {ASKS_OTHERWISE}))
def test_its_approval_holds_and_its_source_is_the_same_one(name, loaded):
    job, released = loaded(name), RELEASED[name]
    [source] = job.sources
    assert (source.request_hash, source.shape) == (released["request"], released["shape"])
    assert approval_of(job).by == "Reviewer"
    if source.reads_pages and not source.columns:  # Pages with records are read once more, to count those.
        assert way_of_reading(job, source) == released["reading"]


def test_a_preset_that_asks_otherwise_needs_approval_again_and_the_message_says_why(loaded):
    with pytest.raises(NotApproved, match="since Reviewer approved it, not in its file but in a preset"):
        require_approval(loaded(ASKS_OTHERWISE))


def test_a_later_key_counts_only_where_it_is_not_the_default():
    class Later(Extract):
        colour: str = "red"

    assert stable_keys(Later()) == stable_keys(Later(colour="red")) == stable_keys(Extract())
    assert stable_keys(Later(colour="blue")) == stable_keys(Extract()) | {"colour": "blue"}


@pytest.mark.parametrize("name", ["api", "preset arxiv"])
def test_a_later_key_from_the_environment_is_part_of_the_plan(name, loaded, monkeypatch, tmp_path):
    monkeypatch.setenv("SUFFIX", "a")
    approve(job := loaded(name, key_suffix="${env:SUFFIX}"), "Reviewer")
    assert approval_of(job)
    monkeypatch.setenv("SUFFIX", "b")
    assert approval_of(load_job(tmp_path / "job.yaml")) is None


def test_a_later_key_in_a_preset_of_ones_own_is_part_of_the_plan(loaded, tmp_path):
    (tmp_path / "own.yaml").write_text("min_delay: 1")
    approve(loaded("api", preset="own.yaml"), "Reviewer")
    (tmp_path / "own.yaml").write_text("min_delay: 1\nkey_suffix: v")
    assert approval_of(load_job(tmp_path / "job.yaml")) is None


def test_how_an_archives_pages_are_read_is_no_part_of_its_request(loaded):
    assert loaded("wayback", extract={"markdown": True}).sources[0].request_hash == RELEASED["wayback"]["request"]
