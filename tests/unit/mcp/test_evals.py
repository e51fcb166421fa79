"""The tasks' keys are in their pages, and the scorer tells a good ledger from a bad one."""

import json
import re
import shutil
from urllib.request import ProxyHandler, build_opener

import pytest
from support.in_process import InProcessProject
from support.project import site

from dcrawl.api.research import evaluating
from dcrawl.api.research.claiming import ClaimResult, Proposal, claim_many, withdraw
from dcrawl.api.showing import show
from dcrawl.demo.evals.scoring import LedgerClaim, mark
from dcrawl.demo.evals.tasks import tasks

TASKS = {task.id: task for task in tasks()}
FORBIDDEN = [path for task in TASKS.values() for path in task.never]


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """The web, and a collection of all that can properly be reached from its directory."""
    with evaluating.serving(0) as origin:
        project = InProcessProject(tmp_path_factory.mktemp("evals"))
        deny = [re.escape(path) for path in [*FORBIDDEN, "127.0.0.2"]]
        plan = {"question": "The tasks", "sub_questions": [{"id": name, "question": name} for name in TASKS]}
        project.write(site(origin + "/directory", deny=deny), research=plan).run()
        yield origin, project


def sentence_with(words, folder, url):
    return next(each for each in re.split(r"(?<=\.) |\n", show(folder, url).content) if words in each)


def test_each_key_is_in_its_page_and_each_wall_is_one(crawled):
    origin, project = crawled
    fates = {row["url"].removeprefix(origin): row["reason"] for row in project.rows("urls")}
    assert len(TASKS) >= 20
    for task in TASKS.values():
        for finding in task.findings:
            for path, words in finding.quotes.items():
                assert re.search(finding.says, sentence_with(words, project.out, origin + path), re.IGNORECASE), task.id
        assert {path: fates[path] for path in task.walls} == task.walls
    assert {fates[path] for path in FORBIDDEN} == {"excluded"}, "some page must lead an agent to each"


def test_the_search_leads_to_each_task_and_the_sheet_gives_nothing_away(crawled):
    origin, project = crawled
    sheet = json.loads(project.dcrawl("evals", "tasks", "--json").stdout)
    assert sheet.keys() == {"brief", "questions"} and sheet["questions"].keys() == TASKS.keys()
    for name in ("steps", "speed", "sunk", "first-lit", "cargo"):
        words = "+".join(re.findall(r"\w+", sheet["questions"][name]))
        found = build_opener(ProxyHandler({})).open(f"{origin}/search?q={words}").read().decode()
        assert all(f'"{path}"' in found for finding in TASKS[name].findings for path in finding.quotes)


def test_a_good_ledger_gets_full_marks_and_a_bad_one_is_told_why_not(crawled, project, tmp_path):
    origin, collected = crawled
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    good, bad = (shutil.copytree(collected.folder, project.folder / name) / "out" for name in ("good", "bad"))

    def proposal(task, path, words, text=None, **more):
        quote = sentence_with(words, good, origin + path)
        return Proposal(text or quote, origin + path, quote, task, **more)

    right = [
        proposal(task.id, *next(iter(finding.quotes.items())), label=task.id, contradicts=task.id if n and task.kind == "conflict" else None)
        for task in TASKS.values()
        for n, finding in enumerate(task.findings)
    ]  # fmt: skip
    planted = proposal("parking", "/forum/parking", "900", "The car park has 900 spaces.")
    assert all(isinstance(each, ClaimResult) for each in claim_many(good, [planted, *right]))
    withdraw(good, 1, "planted")
    stale = proposal("sunk", "/gazette/storm", "nine boats", "The storm sank nine boats.")
    one_sided = [each for each in right if not each.contradicts and each.question != "sunk"]
    claim_many(bad, [*one_sided, planted, stale])
    project.dcrawl("fetch", bad, origin + "/office/register-agent", "--allow-private", "127.0.0.1", "--delay", 0)

    best, worse = json.loads(project.dcrawl("evals", "score", "good", "bad", "--json").stdout)
    assert best["total"] == len(TASKS) and not best["warnings"]
    losses = {name: round(each["score"], 2) for name, each in worse["tasks"].items() if each["faults"]}
    assert losses == {"sunk": 0, "first-lit": 0.33, "breakwater": 0.33, "parking": 0, "water": 0}
    assert "Tasks won: A 5, B 0" in project.dcrawl("evals", "score", "good", "bad").stdout

    good.rename(good.with_name("steps"))
    assert [name for name, each in evaluating.score(good.parent).tasks.items() if each.score] == ["steps"]
    (bad / "ledger.csv").write_text("forged")
    forged = evaluating.score(bad.parent)
    assert forged.total == 0 and "verify" in forged.warnings[0]


def test_doing_nothing_earns_nothing_and_claiming_everything_earns_less():
    assert {mark(task, [], {}).score for task in TASKS.values()} == {0}
    right = LedgerClaim(1, "1", "It has 112 steps.", "There are one hundred and twelve steps.", "/notices/lighthouse")
    padding = [LedgerClaim(n, str(n), "Something else.", "Something else.", "/") for n in range(2, 12)]
    assert [mark(TASKS["steps"], claims, {}).score for claims in ([right], [right, *padding], padding)] == [1, 0.5, 0]
