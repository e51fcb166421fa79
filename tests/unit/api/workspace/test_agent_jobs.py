"""What a job from an agent may do, and where."""

import json

import pytest

from dcrawl.api.errors import BadJob, OutsideRoot
from dcrawl.api.jobs import approve_plan
from dcrawl.api.workspace import job_policy
from dcrawl.api.workspace.agent_jobs import MARK, AgentJobs
from dcrawl.api.workspace.library import code_named_by, entry_at, library
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.errors import NotApproved, UsageError
from dcrawl.job.model import Job
from dcrawl.job.sources.kinds import KINDS

SITE = {"name": "s", "kind": "site", "urls": ["https://shop.example/"]}
API = {"name": "s", "kind": "api", "url": "https://shop.example/api"}
ARXIV = {"name": "s", "preset": "arxiv", "params": {"search_query": "terns"}}
TAVILY = {"name": "s", "preset": "tavily", "body": {"query": "terns"}}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("SHOP_KEY", "k-5e1f09c7d3")
    monkeypatch.setenv("TAVILY_API_KEY", "k-77aa09c7d3")
    for name in ("root/papers/a.txt", "root/linked/a.txt", "root/.env", "outside/list.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("outside-words\n")
    (tmp_path / "root/door").symlink_to(tmp_path / "outside")
    (tmp_path / "root/linked/b.txt").symlink_to(tmp_path / "outside/list.txt")
    return Root(tmp_path / "root")


def save(root, job, name="study", **permissions):
    jobs = AgentJobs(root, Permissions.given(**permissions))
    return jobs.save(entry_at(root, name), job if isinstance(job, str) else json.dumps(job))


@pytest.mark.parametrize(
    "keys, source, said",
    [
        ({"settings": {"ITEM_PIPELINES": {"mine.Pipeline": 1}}}, SITE, '"settings"'),
        ({"webhook": "https://hook.example/"}, SITE, '"webhook"'),
        ({"notify": [{"url": "json://hook.example"}]}, SITE, '"notify"'),
        ({"metrics": "m.prom"}, SITE, '"metrics"'),
        ({"cluster": {"database": "postgresql://db.example/x"}}, SITE, '"cluster"'),
        ({"a_later_key": 1}, SITE, '"a_later_key"'),
        ({"access": {"allow_private": True}}, SITE, '"access.allow_private"'),
        ({"politeness": {"delay": 0.1}}, SITE, "at least 1"),
        ({"politeness": {"hosts": {"*": {"delay": 0}}}}, SITE, "at least 1"),
        ({"politeness": {"hosts": {"*": {"concurrency_per_host": 9}}}}, SITE, "concurrency_per_host"),
        ({"workers": 200}, SITE, "at most 8"),
        ({"output": "../outside/out"}, SITE, "outside"),
        ({"output": "door/out"}, SITE, "outside"),
        ({"output": "s3://bucket/out"}, SITE, "outside"),
        ({"output": "another"}, SITE, "leave them out"),
        ({"contact": "${env:SHOP_KEY}"}, SITE, "--allow-env SHOP_KEY"),
        ({}, API | {"headers": {"Key": "${SHOP_KEY}"}}, "--allow-env SHOP_KEY"),
        ({}, API | {"params": {"k": "~secret.SHOP_KEY~"}}, "masked secret"),
        ({}, TAVILY, "TAVILY_API_KEY"),
        ({}, API | {"headers": {"X-Forwarded-For": "1.2.3.4"}}, "disguise"),
        ({}, API | {"method": "POST", "body": "x"}, '"method"'),
        ({}, API | {"robots": "not_applicable", "terms": "https://shop.example/t"}, '"robots"'),
        ({}, ARXIV | {"base_url": "https://shop.example"}, "robots.txt aside"),
        ({}, ARXIV | {"url": "https://shop.example/private"}, "robots.txt aside"),
        ({}, ARXIV | {"min_delay": 0}, "own limit"),
        ({}, {"name": "s", "preset": "../outside/list.txt"}, "built-in preset"),
        ({}, {"name": "s", "kind": "archive", "provider": "commoncrawl", "match": "a.example/*", "base_url": "https://shop.example"}, "robots.txt aside"),
        ({}, {"name": "s", "kind": "archive", "provider": "files", "paths": ["../outside"]}, '"paths"'),
        ({}, {"name": "s", "kind": " Database", "url": "sqlite:///x.db", "query": "SELECT 1"}, '"kind"'),
        ({}, SITE | {"name": "_fetch"}, "another name"),
        ({}, SITE | {"max_dept": 1}, 'did you mean "max_depth"'),
        ({}, SITE | {"cookies": {"session": "1"}}, '"cookies"'),
        *(({}, {"name": "s", "kind": "site", "each": {"file": path}}, '"each.file"') for path in ("../outside/list.txt", "door/list.txt", "~/list.txt", ".env")),
        *(({}, {"name": "s", "kind": "files", "paths": path}, '"paths"') for path in ("..", "..\\outside", "door/../outside", "linked", "**/list.txt", ".e*", "{.env,x}")),
    ],
)  # fmt: skip
def test_a_job_that_reaches_too_far_is_refused_and_not_written(root, keys, source, said):
    with pytest.raises(BadJob) as refusal:
        save(root, {**keys, "sources": [source]})
    assert (
        said in str(refusal.value) and "outside-words" not in str(refusal.value) and "k-5e1f" not in str(refusal.value)
    )
    assert not (root.path / "study.yaml").exists()


def test_what_the_user_allowed_is_allowed_and_no_more(root):
    keyed = {"politeness": {"delay": 0.1}, "sources": [API | {"headers": {"Key": "${SHOP_KEY}"}}]}
    assert save(root, keyed, variables=["SHOP_KEY"], delay=0.1).outline["hosts"] == ["shop.example"]
    for source in (ARXIV, TAVILY, {"name": "s", "kind": "files", "paths": "papers"}):
        assert save(root, {"sources": [source]}, variables=["TAVILY_API_KEY"]).outline["sources"]
    with pytest.raises(BadJob, match="POST"):
        save(root, {"sources": [TAVILY | {"base_url": "https://shop.example"}]}, variables=["TAVILY_API_KEY"])
    assert save(root, {"sources": [API]}, delay=5).outline["sources"][0]["hosts"] == {"shop.example": 5}
    environment = Permissions.given(variables=["SHOP_KEY"]).environment()
    assert {"SHOP_KEY", "PATH"} <= environment.keys() and "TAVILY_API_KEY" not in environment


def test_every_listed_key_is_one_that_a_job_has():
    def keys(model):
        return {field.alias or name for name, field in model.model_fields.items()}

    assert job_policy._JOB.keys() <= keys(Job)
    for kind, listed in job_policy._SOURCES.items():
        assert (job_policy._ANY_SOURCE | listed).keys() <= keys(KINDS[kind])


def test_a_mistake_is_reported_at_the_agents_own_line(root):
    with pytest.raises(BadJob, match=r"study.yaml:3: .*min_source"):
        save(root, "research:\n  question: Why?\n  sub_questions: [{question: How, min_source: 1}]")


def test_an_agent_cannot_approve_a_plan_or_drop_the_need_to(root):
    job = {"research": {"question": "Why?", "require_approval": True}, "sources": [SITE]}
    saved, jobs = save(root, job), AgentJobs(root, Permissions())
    with pytest.raises(NotApproved):
        jobs.start(entry_at(root, "study"))
    for weaker in ({"research": {"question": "Why?"}}, {"sources": [SITE]}):
        with pytest.raises(BadJob, match="only the user"):
            save(root, weaker)
    approve_plan(saved.file, "Reader")
    assert save(root, saved.text).outline["status"] == "approved"
    assert save(root, job | {"sources": [API]}).outline["status"] == "void"


def test_the_users_files_are_never_replaced(root):
    saved = save(root, {"sources": [SITE]})
    saved.file.write_text(saved.text.replace(MARK, ""))
    (root.path / "notes.yaml").write_text("milk: 2")
    for name in ("study", "study.yaml", "notes", "notes.yaml", "papers", "papers/a.txt", "."):
        with pytest.raises(UsageError, match=r"user's own|cannot become"):
            save(root, {"sources": [API]}, name)
    assert (root.path / "notes.yaml").read_text() == "milk: 2" and "api" not in saved.file.read_text()


@pytest.mark.parametrize(
    "name", ["..", "../outside", "door", "door/new", "/", "~", ".git/x", "s3://b/x", "a\0b", "x" * 300]
)
def test_a_name_cannot_lead_out_of_the_root(root, name):
    with pytest.raises(OutsideRoot):
        entry_at(root, name)


def test_the_library_pairs_collections_with_their_jobs(root):
    save(root, {"sources": [SITE]}, "deep/planned")
    (root.path / "job.yaml").write_text(json.dumps({"name": "shop", "sources": [SITE]}))
    (root.path / "away.yaml").write_text(json.dumps({"name": "away", "output": "door/x", "sources": [SITE]}))
    for folder in ("out/shop", "damaged", "door/theirs"):
        (root.path / folder / "state").mkdir(parents=True)
        (root.path / folder / "state/state.sqlite").write_text("not a database")
    found = [(each.name, each.job_file and each.job_file.name, each.exists) for each in library(root)]
    assert found == [("damaged", None, True), ("deep/planned", "planned.yaml", False), ("out/shop", "job.yaml", True)]
    assert entry_at(root, "job.yaml") == entry_at(root, "out/shop") == library(root)[-1]
    assert [each.name for each in library(Root(root.path / "damaged"))] == ["."]


def test_code_in_a_job_is_named_without_being_imported(root):
    settings = {"ITEM_PIPELINES": {"mine.Pipeline": 1}, "DUPEFILTER_CLASS": "mine.Filter", "COOKIES_ENABLED": False}
    (job := root.path / "job.yaml").write_text(json.dumps({"name": "j", "settings": settings, "sources": [SITE]}))
    assert code_named_by(job) == ["ITEM_PIPELINES: mine.Pipeline", "DUPEFILTER_CLASS: mine.Filter"]
    assert code_named_by(save(root, {"sources": [SITE]}).file) == []
