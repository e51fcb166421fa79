"""The manual agrees with the code."""

import re
import runpy

import pytest
from support.pages import page
from support.project import BIN, ROOT

from dcrawl.job.loading import load_job

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_pages_tables_are_current_its_links_lead_somewhere_and_its_jobs_are_valid(path, tmp_path):
    text = path.read_text()
    assert runpy.run_path(str(ROOT / "docs" / "generate.py"))["refreshed"](text) == text, "run docs/generate.py"
    assert [link for link in re.findall(r"\]\((?!https:)([^)#]+)", text) if not (path.parent / link).exists()] == []
    for job in blocks(path, "yaml"):
        (tmp_path / "job.yaml").write_text(job)
        assert load_job(tmp_path / "job.yaml").sources


def test_the_readme_example_runs_as_written(serve, project):
    server = serve({"/products": page("Shop", body='<p class="product"><b class="price">$4.50</b></p>')})
    readme = ROOT / "README.md"
    project.file.write_text(blocks(readme, "yaml")[0].replace("http://localhost:8000", server.url))
    script = blocks(readme, "sh")[1].replace("http://localhost:8000", server.url)
    script = script.replace(". .venv/bin/activate", f'PATH="{BIN}:$PATH"')
    printed = project.call("/bin/sh", "-ec", script).stdout
    assert "fetched" in printed and "Verified" in printed and "4.5" in printed
    reading = blocks(ROOT / "docs" / "outputs.md", "python")[0] + "print(current.title.tolist())"
    assert project.call("python", "-c", reading).stdout == "['Shop']\n"
