"""The manual's tables, links and jobs."""

import re
import runpy
import textwrap

import pytest
from support.project import ROOT

from dcrawl.job.loading import load_job
from dcrawl.job.sources.kinds import KINDS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_tables_are_current_its_links_lead_somewhere_and_its_jobs_are_valid(path, tmp_path, monkeypatch):
    monkeypatch.setenv("DCRAWL_DB", "postgresql://127.0.0.1/dcrawl")
    monkeypatch.setenv("SLACK", "json://127.0.0.1/hook")
    monkeypatch.setenv("SHOP_KEY", "k-5e1f09c7d3")
    (tmp_path / "crawls").mkdir()
    (tmp_path / "crawls" / "one.warc.gz").touch()
    text = path.read_text()
    assert runpy.run_path(str(ROOT / "docs" / "generate.py"))["refreshed"](text) == text, "run docs/generate.py"
    for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / file if file else path
        assert target.exists() and (not heading or heading in anchors(target)), f"{file}#{heading}"
    for job in (block for block in blocks(path, "yaml") if not block.startswith("about:")):
        if "sources:" not in job:  # Then it shows some keys of a source.
            keys = set(re.findall(r"(?m)^(\w+):", textwrap.dedent(job)))
            assert keys and any(keys <= set(kind.model_fields) for kind in KINDS.values()), job
            continue
        (tmp_path / "job.yaml").write_text(job)
        assert load_job(tmp_path / "job.yaml").sources
