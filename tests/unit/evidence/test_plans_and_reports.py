"""A plan and its approval, the gate, and the report."""

import json

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from support.demo_site import HOSTILE, RESEARCH, CommandLine
from support.pages import page
from support.project import site

from dcrawl.errors import UsageError
from dcrawl.evidence.reports.answers import Answer
from dcrawl.job.loading import load_job


@pytest.fixture
def fresh(project, capsys):
    return CommandLine(project, capsys)


def plan(demo_cli, *more):
    return json.loads(demo_cli.call("plan", demo_cli.project.file, "--json", *more).out)


def statuses(demo_cli, expect=1):
    return {each["id"]: each["status"] for each in demo_cli.json("gate", expect=expect)["coverage"]}


def scores(demo_cli, expect):
    return [check["score"] for check in demo_cli.json("gate", expect=expect)["checks"].values()]


def report(demo_cli, answer, expect=0):
    file = demo_cli.project.folder / "answer.md"
    file.write_bytes(answer.encode() if isinstance(answer, str) else answer)
    return demo_cli.json("report", "--answer", file, expect=expect)


def test_a_plan_shows_questions_hosts_limits_and_time_without_a_request(fresh, serve):
    one, other = serve({}), serve({})
    listed = site(f"{other.url}/a", f"{other.url}/b", max_depth=0)
    fresh.project.write(site(one.url, max_pages=40), listed, research=RESEARCH, politeness={"delay": 2})
    facts, shown = plan(fresh), fresh.call("plan", fresh.project.file).out
    assert (facts["hosts"], facts["estimated_seconds"], facts["status"]) == ([one.host, other.host], 84, "not approved")
    assert all(part in shown for part in ("When is the basin dredged?", "1. a month", "max_pages 40", "1 min 24 s"))
    fresh.project.write(site(one.url, follow_external=True))
    assert plan(fresh)["estimated_seconds"] is None and "any public host" in fresh.call("plan", fresh.project.file).out
    assert "no `research` block" in fresh.call("plan", fresh.project.file, "--approve", "me", expect=2).err
    assert one.visits == other.visits == []


def test_nothing_is_fetched_before_approval(fresh, serve):
    server = serve({"/": page("Home")})
    project = fresh.project.write(site(server.url), research=RESEARCH)
    assert "nobody has approved it" in fresh.call("run", project.file, expect=2).err
    plan(fresh, "--approve", "the office")
    fresh.edit_job(lambda job: job["sources"][0].update(max_depth=3))
    assert "changed since the office approved it" in fresh.call("run", project.file, expect=2).err
    assert server.visits == [] and not project.out.exists()


def test_approval_covers_lists_and_the_environment_but_not_comments(fresh, monkeypatch):
    inputs = fresh.project.folder / "urls.txt"
    inputs.write_text("http://localhost/a\n")
    monkeypatch.setenv("WHO", "one")
    fresh.project.write(site(each={"file": "urls.txt"}), research=RESEARCH, contact="${env:WHO}")
    assert plan(fresh, "--approve", "the office")["approval"]["by"] == "the office"
    fresh.project.file.write_text("# A note.\n" + fresh.project.file.read_text())
    assert plan(fresh)["status"] == "approved"
    monkeypatch.setenv("WHO", "other")
    assert plan(fresh)["status"] == "void"
    plan(fresh, "--approve", "the office")
    inputs.write_text("http://localhost/b\n")
    assert plan(fresh)["status"] == "void"


def test_an_edit_stops_claims_until_it_is_approved_and_then_takes_effect(demo_cli):
    demo_cli.cover_the_plan()
    demo_cli.edit_job(lambda job: job["research"]["sub_questions"].append("Who pays?"))
    told = demo_cli.call("claim", demo_cli.out, "x", "--doc", demo_cli.doc("/pilot"), "--quote", "ferry", expect=2)
    assert "changed since the harbour office approved it" in told.err and scores(demo_cli, 1)[3] == 0
    plan(demo_cli, "--approve", "the board")
    assert statuses(demo_cli)["q3"] == "missing"
    demo_cli.claim("/pilot", "the ferry runs", "--question", "who pays?")
    assert statuses(demo_cli)["q3"] == "thin"


def test_a_folder_without_its_job_file_keeps_the_plan_that_it_was_collected_under(demo_cli):
    demo_cli.project.file.unlink()
    demo_cli.cover_the_plan()
    assert scores(demo_cli, 0) == [2, 2, 2, 2, 2]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([{"question": "a", "depends_on": "q2"}, {"question": "b", "depends_on": "q1"}], "depend on each other"),
        ([{"question": "a", "depends_on": "q9"}], 'depend on "q9"'),
        (["a", {"id": "Q1", "question": "b"}], "two sub-questions"),
        ([{"question": "a", "critera": "x"}], 'did you mean "criteria"'),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused_with_its_line(project, parts, message):
    with pytest.raises(UsageError, match=rf"job.yaml:\d+: .*{message}"):
        load_job(project.write(site("http://localhost/"), research={"question": "x", "sub_questions": parts}).file)


def test_the_example_plan_is_valid(fresh):
    fresh.call("init", "research", "-o", fresh.project.file)
    assert [part["id"] for part in plan(fresh)["research"]["sub_questions"]] == ["works", "moorings"]


def test_coverage_follows_the_claims_and_a_duplicate_is_no_second_source(demo_cli):
    assert statuses(demo_cli) == {"works": "missing", "ferry": "missing"} and scores(demo_cli, 1) == [0, 0, 2, 2, 0]
    demo_cli.claim("/notices/ferry", "every forty minutes", "--question", "ferry")
    demo_cli.claim("/notices/ferry/print", "every forty minutes", "--question", "ferry")
    gate = demo_cli.json("gate", expect=1)
    assert gate["score"] == 8 and not gate["passed"]  # There is a zero.
    assert gate["coverage"][1]["lacks"] == [
        "it has 1 of 2 independent sources",
        "it depends on works, which has no claim",
    ]
    demo_cli.claim("/notices/dredging", "three weeks", "--question", "works")
    demo_cli.claim("/pilot", "the ferry runs", "--question", "ferry")
    assert statuses(demo_cli) == {"works": "thin", "ferry": "covered"} and scores(demo_cli, 1) == [2, 1, 2, 2, 2]
    demo_cli.claim("/notices/dredging", "three weeks in March", "--question", "works", "--criterion", "1")
    assert scores(demo_cli, 0) == [2, 2, 2, 2, 2]
    demo_cli.claim("/pilot", "once an hour", "--contradicts", "1")
    assert statuses(demo_cli, 0) == {"works": "covered", "ferry": "contested"} and scores(demo_cli, 0) == [2] * 5
    demo_cli.claim("/bylaws.pdf", "five knots")
    assert scores(demo_cli, 0) == [1, 2, 2, 2, 2]
    demo_cli.claim("/bylaws.pdf", "five knots", "--question", "ferry")
    assert scores(demo_cli, 0)[0] == 2


def test_a_cut_run_and_an_opt_out_each_cost_a_point(fresh, serve):
    home = page("Home", "/more", text="The basin is dredged in March.", headers={"X-Robots-Tag": "noai"})
    fresh.call("run", fresh.project.write(site(serve({"/": home}).url, max_pages=1)).file, expect=3)
    fresh.claim("/", "dredged in March", "--question", "When?")
    assert scores(fresh, 1) == [1, 1, 1, 1, 2] and statuses(fresh) == {"When?": "thin"}


def test_a_failed_verification_fails_the_gate_and_the_report(demo_cli):
    demo_cli.cover_the_plan()
    name, _, offset = demo_cli.claimed[0]["quote_or_anchor"].partition("#offset=")
    with (demo_cli.out / name).open("r+b") as file:
        file.seek(int(offset) + 200)
        file.write(b"damage")
    assert scores(demo_cli, 1) == [2, 2, 2, 2, 0]
    made = report(demo_cli, "In March [1].", expect=1)
    assert (made["outcome"], made["answer"]) == ("failed", None)


def test_a_report_holds_the_answer_and_everything_that_bears_on_it(demo_cli):
    demo_cli.cover_the_plan()
    demo_cli.claim("/pilot", "once an hour", "--question", "ferry", "--contradicts", "2", text="It is hourly")
    before = demo_cli.project.fingerprint()
    assert (
        report(demo_cli, "Dredging is in **March** [1].\n\n- The ferry is in dispute [2-4].")["outcome"] == "complete"
    )
    html = LexborHTMLParser((demo_cli.home / "report.html").read_text())
    cited = [link.attributes["href"] for link in html.css(".answer a")]
    assert cited == [f"#claim-{n}" for n in (1, 2, 3, 4)] and all(map(html.css_first, cited))
    assert html.css_first("#claim-1 blockquote mark").text() == "three weeks in March"
    for text in (html.text(), (demo_cli.home / "report.md").read_text()):
        wanted = ("Dredging is in", "Sources", "It is hourly", "contradicts", "/staff/rota", "complete")
        assert all(part in text for part in wanted) and "not passed" not in text
    assert demo_cli.project.fingerprint() == before


@pytest.mark.parametrize(
    ("answer", "cause"), [("Zebras [1] and more [9].", "cites [9]"), ("Zebras `a[1]`.", "cites no")]
)
def test_an_answer_that_does_not_rest_on_checked_claims_is_left_out(demo_cli, answer, cause):
    demo_cli.claim("/pilot", "ferry")
    made = report(demo_cli, answer, expect=3)
    assert made["outcome"] == "partial" and cause in made["reason"]
    html, markdown = (demo_cli.home / "report.html").read_text(), (demo_cli.home / "report.md").read_text()
    assert "Zebras" not in html + markdown and made["answer"] is None
    assert markdown.startswith("> **This report has not passed the gate")
    assert LexborHTMLParser(html).body.text().strip().startswith("This report has not passed the gate")


@pytest.mark.parametrize(
    "text",
    [
        "[1, 9]",
        "[1-3]",
        "[1][9]",
        "[1] \\[9\\]",
        "[1] [^9]",
        "[1] 【9】",
        "[1,\n9]",
        "[1] **[9]**",
        "[1]\n\n[9]: x",
        "[1]\n\n|a|\n|-|\n|[9]|",
        "[1] [9](x)",
    ],
)
def test_a_citation_is_seen_however_it_is_written(text):
    assert "no such checked claim" in Answer.parse(text).fault({1, 2})


def test_an_answer_is_read_as_people_save_it(demo_cli):
    demo_cli.cover_the_plan()
    text = "The pilot’s café says so [3].\n\nThat is all [1]."
    for saved in (text.encode("utf-8-sig"), text.replace("\n", "\r\n").encode("utf-16"), text.encode("cp1252")):
        assert report(demo_cli, saved)["answer"] == text
    for saved, cause in ((b"PK\x03\x04", "a Word"), (b"{\\rtf1 [1]}", "RTF"), (b" \n", "is empty")):
        (file := demo_cli.project.folder / "answer").write_bytes(saved)
        assert cause in demo_cli.call("report", demo_cli.out, "--answer", file, expect=2).err
    assert "inside the collection" in demo_cli.call("report", demo_cli.out, "-o", demo_cli.out, expect=2).err


def test_hostile_text_stays_text_in_both_forms(demo_cli):
    demo_cli.edit_job(
        lambda job: job["research"].update(
            question=HOSTILE,
            constraints=HOSTILE,
            sub_questions=[{"id": HOSTILE, "question": HOSTILE + "?", "criteria": HOSTILE}],
        )
    )
    plan(demo_cli, "--approve", HOSTILE)
    demo_cli.claim("/hostile", HOSTILE, "--criterion", "1", text=HOSTILE)
    demo_cli.claim("/hostile", "Beware", "--contradicts", "1", text=HOSTILE)
    report(
        demo_cli, f"# {HOSTILE}\n\n{HOSTILE} [1] [go](javascript:x) *{HOSTILE}*\n\n- a\n\n```\n{HOSTILE}\n```", expect=3
    )
    rendered = MarkdownIt("commonmark").enable("table").render((demo_cli.home / "report.md").read_text())
    for markup in ((demo_cli.home / "report.html").read_text(), rendered):
        html = LexborHTMLParser(markup)
        assert html.css("script, img, b, link") == [] and html.text().count(HOSTILE) >= 10
        assert all(link.attributes["href"].startswith(("#", "http://127.0.0.1:")) for link in html.css("a"))
