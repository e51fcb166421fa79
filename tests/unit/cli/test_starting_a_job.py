"""`dcrawl init --from`, and the JSON Schema."""

import json
import re

import jsonschema
import pytest
import yaml
from support.project import ROOT

from dcrawl.cli.main import main
from dcrawl.job.loading import load_job
from dcrawl.job.schema import job_schema

CONFIG = {
    "browser": {"headless": True},
    "crawl": {
        "maxDepth": 3,
        "maxPagesPerDomain": 40,
        "maxTotalPages": 250,
        "delayMs": 1500,
        "followExternalLinks": True,
        "respectRobots": False,
    },
    "api": {"defaultDelayMs": 700, "maxRetries": 5, "maxPagesPerEndpoint": 12, "timeoutMs": 45000},
    "largeScale": {"checkpointEveryN": 20, "checkpointEveryMinutes": 2, "maxErrorRatePercent": 7},
}


@pytest.fixture
def init(tmp_path, capsys):
    def convert(content, expect=0):
        (tmp_path / "research.config.json").write_bytes(
            content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
        )
        assert (
            main(["init", "--from", str(tmp_path / "research.config.json"), "-o", str(tmp_path / "job.yaml")]) == expect
        )
        assert (tmp_path / "job.yaml").exists() == (expect == 0)
        return "".join(capsys.readouterr())

    return convert


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_d_research_config_becomes_a_job_and_its_other_keys_are_listed(init, tmp_path, encoding):
    told = init(json.dumps(CONFIG, indent="\t").replace("\n", "\r\n").encode(encoding))
    job = load_job(tmp_path / "job.yaml")
    site, api = job.sources
    assert (site.max_depth, site.max_pages, site.follow_external) == (3, 250, True)
    assert site.limits["max_pages_per_host"][1] == 40 and (api.min_delay, api.max_pages) == (0.7, 12)
    assert (job.politeness.delay, job.politeness.retries, job.politeness.timeout) == (1.5, 5, 45)
    assert (job.checkpoint.items, job.checkpoint.seconds, job.limits.max_error_rate) == (20, 120, 0.07)
    assert told.endswith("were not used:\n  browser.headless\n  crawl.respectRobots\n") and "holds for APIs too" in told


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"crawl": {"maxDepth": "deep"}},
            "json:3: crawl.maxDepth is deep, which cannot be `max_depth`: it is not a number",
        ),
        ({"crawl": {"maxDepth": 1.5}}, "fractional part"),
        ({"largeScale": {"maxErrorRatePercent": 120}}, "less than or equal to 1"),
        ({"name": "a job"}, "none of the keys that dcrawl can use"),
        ([], "is a JSON object"),
    ],
)
def test_a_config_that_cannot_be_converted_is_refused_with_the_cause(init, config, message):
    assert message in init(config, expect=2)


@pytest.fixture(scope="module")
def editor():
    jsonschema.Draft7Validator.check_schema(schema := job_schema())
    return jsonschema.Draft7Validator(schema)


def as_an_editor_reads(text):
    """Editors follow YAML 1.2, in which `on` is no boolean, as it is for PyYAML."""
    return json.loads(json.dumps(yaml.safe_load(re.sub(r"\bon:", '"on":', text)), default=str))


def test_the_schema_accepts_every_job_of_the_examples_and_the_manual(editor):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    jobs = [path.read_text() for path in ROOT.glob("configs/*.yaml")]
    jobs += [job for path in pages for job in re.findall(r"```yaml\n(.*?)```", path.read_text(), re.DOTALL)]
    jobs = [job for job in jobs if "sources:" in job]  # The others show some keys of a source.
    assert len(jobs) >= 20
    assert [error.message for job in jobs for error in editor.iter_errors(as_an_editor_reads(job))] == []


@pytest.mark.parametrize(
    "source",
    [
        "kind: site, max_dept: 1",
        "kind: site, max_depth: deep",
        "kind: sight",
        "kind: api",
        "kind: site, render: sometimes",
        "kind: oai, url: x, rows: tr",
        "urls: [x]",
    ],
)
def test_the_schema_marks_a_mistake(editor, source):
    assert not editor.is_valid(as_an_editor_reads(f"{{name: job, sources: [{{name: s, {source}}}]}}"))


@pytest.mark.parametrize(
    ("notify", "is_valid"), [("x", True), ("[x]", True), ("{url: x, on: alert}", True), ("{url: x, on: [al]}", False)]
)
def test_the_schema_knows_the_short_forms_of_notify(editor, notify, is_valid):
    job = f"{{name: job, notify: {notify}, sources: [{{name: s, kind: site, urls: [x]}}]}}"
    assert editor.is_valid(as_an_editor_reads(job)) is is_valid


def test_the_schema_command_describes_each_key(capsys):
    assert main(["schema"]) == 0
    delay = json.loads(capsys.readouterr().out)["$defs"]["Politeness"]["properties"]["delay"]
    assert delay["default"] == 1 and delay["description"].startswith("Least seconds")
