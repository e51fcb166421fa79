import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.pages import page
from support.project import site
from support.web import Answer


def figures(path):
    samples = [each for family in text_string_to_metric_families(path.read_text()) for each in family.samples]
    assert {sample.labels.pop("collection") for sample in samples} == {"test"}
    return {(each.name.removeprefix("dcrawl_"), *sorted(each.labels.values())): each.value for each in samples}


def test_each_run_replaces_the_figures_and_the_last_success_is_remembered(serve, project):
    server = serve({"/": page("Home", "/a", "/denied"), "/a": page("A"), "/denied": Answer("No", 403)})
    project.write(site(server.url + "/"), metrics="figures/test.prom").run()
    good = figures(file := project.folder / "figures" / "test.prom")
    assert [good["run_outcome", outcome] for outcome in ("complete", "partial", "failed")] == [1, 0, 0]
    assert (good["rows", "documents", "s0"], good["urls", "blocked", "s0"], good["changes", "new", "s0"]) == (2, 1, 2)
    assert good["last_complete_timestamp_seconds",] == good["run_end_timestamp_seconds",] > 0

    project.dcrawl("try", project.file)
    project.dcrawl("replay", project.file, "-o", "replayed")
    assert figures(file) == good

    (project.out / "state" / "state.sqlite").write_bytes(b"garbage" * 1000)
    project.run(expect=1)
    bad = figures(file)
    assert bad["run_outcome", "failed"] == 1 and ("rows", "documents", "s0") not in bad
    assert bad["last_complete_timestamp_seconds",] == good["last_complete_timestamp_seconds",]
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("path", ["job.yaml", "job.yaml/x.prom", "."])
def test_metrics_that_cannot_be_written_cost_only_a_warning(serve, project, path):
    job = project.write(site(serve({"/": page("Home")}).url + "/"), metrics=path).file.read_text()
    assert "the metrics were not written" in project.run().stderr and project.file.read_text() == job
