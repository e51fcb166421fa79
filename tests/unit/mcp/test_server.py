"""The tools, in the test's own process."""

import asyncio
import json

import pytest
from mcp import Client
from support.pages import page
from support.project import site

from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.mcp.results import MOST_CHARACTERS
from dcrawl.mcp.server import DcrawlServer

FACT = "The viaduct was opened to trains in June 1887."


@pytest.fixture
def call(serve, project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    web = serve({"/": page("Viaduct", "/gone", text=FACT + " Long words." * 4000)})
    project.write(site(web.url + "/")).run()

    def use(tool, root=project.folder, **arguments):
        async def session():
            async with Client(DcrawlServer(Root(root), Permissions())) as client:
                return await client.call_tool(tool, arguments)

        result = asyncio.run(session())
        return result.content[0].text if result.is_error else result.structured_content

    use.url = web.url + "/"
    return use


def test_there_are_few_tools_each_typed_and_truly_marked(tmp_path):
    tools = asyncio.run(DcrawlServer(Root(tmp_path), Permissions()).list_tools())
    assert len(tools) <= 16 and all(tool.description and tool.output_schema for tool in tools)
    reading = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert reading == {"collections", "try_job", "status", "read", "search", "sql", "claims"}
    assert {tool.name for tool in tools if tool.annotations.open_world_hint} == {"fetch", "try_job", "run"}
    assert {tool.name for tool in tools if "notice" not in tool.output_schema["properties"]} == {"collections", "plan"}


def test_reading_changes_nothing_and_no_result_is_past_the_bound(project, call):
    before = project.fingerprint()
    wide = call("sql", query="SELECT text, text FROM documents, range(100)")
    assert wide["is_cut"] and wide["has_more"] and len(json.dumps(wide)) < MOST_CHARACTERS + 100
    first = call("read", doc=call.url, length=30_000)
    rest = call("read", doc=call.url, offset=first["next_offset"], length=30_000)
    assert first["text"] + rest["text"] == project.rows("documents")[0]["text"] and not first["is_cut"]
    assert "30000" in call("read", doc=call.url, length=30_001)
    assert call("status")["blockers"][0]["type"] == "not_found" and call("search", query="trains")["hits"]
    assert call("claims")["claims"] == [] and not call("gate")["passed"]
    assert project.fingerprint() == before


def test_errors_say_what_to_do_in_the_tools_own_words(project, call):
    assert "choose from out" in call("status", collection="typo")
    assert "`search` finds" in call("read", doc="https://elsewhere.example/")
    assert "at least 1" in call("run") and "user's own file" in call("plan", job="research: {question: Why}")
    assert "inside the collection" in call("fetch", collection="out/documents", url=call.url)
    call("plan", collection="new", job="research: {question: Why, require_approval: true}")
    assert "ask the user" in call("run", collection="new") and "no page yet" in call("gate", collection="new")
    assert "choose from new, out" in call("search", query="trains")


def test_the_root_may_be_the_collection_and_then_nothing_is_written_beside_it(project, call):
    beside = sorted(project.folder.iterdir())
    claims = [{"text": "The viaduct opened in 1887.", "doc": call.url, "quote": FACT}]
    assert call("claim", root=project.out, claims=claims)["claims"][0]["standing"] == "counted"
    written = call("report", root=project.out, answer="The viaduct opened in 1887 [1].")
    assert written["files"]["markdown"] == str(project.out / "report/report.md")
    assert "only the user" in call("plan", root=project.out, job="research: {question: Why}")
    assert "no job file" in call("run", root=project.out) and sorted(project.folder.iterdir()) == beside
    project.verify()


def test_a_result_does_not_repeat_what_the_agent_has(call):
    claims = [{"text": "The viaduct opened in 1887.", "doc": call.url, "quote": each} for each in (FACT, FACT[:32])]
    whole, part = call("claim", claims=claims)["claims"]
    assert whole["sentence"] is None and FACT in part["sentence"]
    [reviewed] = call("review", by="second", reviews=[{"n": 1, "verdict": "unsupported"}])["claims"]
    assert reviewed["standing"] == "unsupported" and "quote" not in reviewed


def test_a_query_cannot_read_the_environment(call, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "http://me:pw-5e1f09@127.0.0.1:9")
    found = call("sql", query="SELECT count(*), count(*) FILTER (value LIKE '%5e1f09%') FROM duckdb_settings()")
    assert found["rows"][0][0] > 10 and found["rows"][0][1] == 0


def test_a_plan_holds_at_once_for_a_collection_that_had_no_job_file(project, call):
    project.file.unlink()
    call("plan", job="research: {question: Why, sub_questions: [When, Where]}")
    [made] = call("claim", claims=[{"claim": "It opened in 1887.", "doc_id": call.url, "quote": FACT}])["claims"]
    assert "one of q1, q2" in made["warnings"][-1] and len(call("gate")["coverage"]) == 2


def test_a_report_does_not_follow_a_link_out_of_the_root(project, call, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project.folder / "out-report").symlink_to(tmp_path / "elsewhere")
    assert "outside" in call("report") and not any((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize(
    "options, said",
    [
        (["nowhere"], "not a folder"),
        (["--allow-private", "http://localhost:8000"], "no scheme or port"),
        (["--allow-env", "NOT_SET_ANYWHERE"], "is set"),
        (["--delay", "nan"], "--delay"),
    ],
)
def test_a_server_that_is_badly_set_up_does_not_start(project, options, said):
    done = project.dcrawl("mcp", *options, expect=2)
    assert said in done.stderr and not done.stdout
