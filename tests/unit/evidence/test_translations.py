"""A quote's translation is shown and kept, and is never evidence."""

import asyncio
import json
import shutil
import zipfile

import pytest
from mcp import Client
from support.asking import AskServices
from support.pages import page
from support.project import site
from support.web import Answer

from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.mcp.server import DcrawlServer

FERRY, BRIDGE = "Die Fähre fährt ab dem 14. Mai jede Stunde.", "Die Brücke bleibt für Lastwagen gesperrt."
ENGLISH = "From 14 May the ferry sails every <b>hour</b>."


@pytest.fixture
def claim(project, serve):
    web = serve({"/": page("Hafen", text=f"{FERRY} {BRIDGE} Der Hafen ist sonst wie immer geöffnet.")})
    project.write(site(web.url + "/")).run()

    def make(*more, quote=FERRY, text="The ferry runs hourly from 14 May.", expect=0):
        return project.dcrawl("claim", project.out, text, "--doc", web.url, "--quote", quote, *more, expect=expect)

    make.url = web.url + "/"
    return make


def kinds(project):
    return "".join(row["claim_id"][0] for row in project.rows("ledger") if row["claim_id"][0] != "C")


def test_a_translation_is_labelled_in_every_report_and_survives_a_recovery(project, claim):
    assert f"Translation by Ann: {ENGLISH}" in claim("--translation", ENGLISH, "--by", "Ann").stdout
    [made] = project.ask("claims")
    assert (made["quote"], made["translation"]["text"]) == (FERRY, ENGLISH)
    assert {row["evidence"] for row in project.rows("ledger")[1:]} == {FERRY}
    project.dcrawl("report", project.out, "--docx", expect=None)
    home = project.folder / "out-report"
    word = zipfile.ZipFile(home / "report.docx").read("word/document.xml").decode()
    for written in (word, (home / "report.html").read_text(), (home / "report.md").read_text()):
        assert "Translation by Ann:" in written and "the ferry sails every" in written and "every <b>" not in written
    for name in ("ledger", "state"):
        shutil.rmtree(project.out / name)
    project.dcrawl("recover", project.out)
    assert project.ask("claims") == [made] and project.verify()
    project.dcrawl("redact", project.out, claim.url, "--reason", "asked")
    assert "ferry sails" not in (project.out / "ledger.csv").read_text()


def test_it_changes_nothing_in_how_a_claim_stands(project, claim):
    claim(), claim(quote="jede", text="It sails every hour.")
    before = project.ask("gate", expect=None)
    (
        claim("--translation", ENGLISH),
        claim("--translation", "It sails every hour.", quote="jede", text="It sails every hour."),
    )
    after = project.ask("claims")
    assert [each["standing"] for each in after] == ["counted", "slight"] and "another language" in after[0]["warnings"][
        0
    ]
    assert project.ask("gate", expect=None)["checks"] == before["checks"]
    assert "the quote is not in" in claim("--translation", FERRY, quote=ENGLISH, expect=1).stderr


def test_making_a_claim_again_corrects_its_translation(project, claim):
    assert "Warning: its translation does not have 14." in claim("--translation", "From 4 May it is hourly.").stdout
    for _ in range(2):
        assert "does not have" not in claim("--translation", ENGLISH).stdout
    assert kinds(project) == "QTT" and project.ask("claims")[0]["translation"]["text"] == ENGLISH
    assert "1 to 6,000 characters" in claim("--translation", " ", expect=2).stderr


def test_a_model_translates_only_what_is_lacking_and_its_failure_loses_no_claim(project, claim, serve):
    services = AskServices(project, serve)
    assert "needs a model" in claim("--translate", "English", expect=2).stderr and kinds(project) == ""
    lines = [
        {"text": "The ferry runs hourly.", "quote": FERRY, "translation": ENGLISH},
        {"text": "Lorries may not cross.", "quote": BRIDGE},
        {"text": "It fell.", "quote": "Die Brücke fiel"},
    ]
    (file := project.folder / "claims.jsonl").write_text(json.dumps([each | {"doc": claim.url} for each in lines]))
    services.has_model(translations=Answer("no", 400))
    failed = project.dcrawl("claim", project.out, "--file", file, "--translate", "English", expect=1)
    assert "did not translate the quote of claim [2]" in failed.stderr and kinds(project) == "QQT"
    services.has_model(translations=["The bridge stays closed to lorries."])
    services.calls.clear()
    for _ in range(2):
        made = project.ask("claim", "--file", file, "--translate", "English", expect=1)["claims"]
    assert [each["translation"]["label"] for each in made[:2]] == [
        "Translation, given with the claim",
        "Machine translation by m",
    ]
    assert services.sent("translations") == [{"language": "English", "quotation": BRIDGE}] and kinds(project) == "QQTT"


def test_an_agent_gives_its_own(project, claim):
    async def session():
        async with Client(DcrawlServer(Root(project.folder), Permissions())) as client:
            new = {"text": "The ferry runs hourly.", "doc": claim.url, "quote": FERRY, "translation": ENGLISH}
            return (await client.call_tool("claim", {"claims": [new]})).structured_content

    [made] = asyncio.run(session())["claims"]
    assert made["translation"] == {"text": ENGLISH, "by": "agent", "model": None, "language": None}
