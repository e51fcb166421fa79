import json
from unittest import mock

import pytest
from support.databases import traces_of
from support.listings import card, listings, redesign, shop
from support.pages import page
from support.project import site
from support.web import Answer, in_turn, moved

from dcrawl.errors import FolderHeld

KEY = "T0-hook-4f9a71"


@pytest.fixture
def hook(serve):
    server = serve({"*": Answer()})
    server.address = server.url.replace("http://", "json://")
    server.told = lambda path=f"/{KEY}": [json.loads(visit.body) for visit in server.visits if visit.target == path]
    return server


def test_a_message_says_what_changed_or_broke_and_a_quiet_run_sends_none(serve, project, hook):
    server = serve(listings(range(12)))
    project.env["HOOK"] = f"{hook.address}/{KEY}"
    project.write(shop(server), notify=["${HOOK}", {"url": f"{hook.address}/broke", "on": "Alert"}]).run()
    project.run()
    redesign(server, listings([card(0, amount="9.75"), *range(1, 11), 44]))
    project.run()
    redesign(server, listings(card(number, price="cost") for number in range(12)))
    project.run(expect=3)
    first, changed, alert = hook.told()
    assert first["title"] == "dcrawl test: complete, 14 new" and "`dcrawl diff` shows all" in first["message"]
    assert 'changed s0: 0\n    price: "0.50" -> "9.75"' in changed["message"] and "new s0: 44" in changed["message"]
    assert alert["title"].startswith("dcrawl test: 1 alert") and alert["type"] == "warning"
    assert 'Alert in s0: the field "price"' in alert["message"] and "dcrawl repair" in alert["message"]
    assert [each["title"] for each in hook.told("/broke")] == [
        "dcrawl test: 1 alert" + alert["title"].split("alert")[1]
    ]
    assert not traces_of(KEY, project) and not traces_of("/broke", project)


def test_a_page_that_starts_to_redirect_is_a_change(serve, project, hook):
    server = serve({"/": page("Home", "/a"), "/a": in_turn(page("A"), moved("/"))})
    project.write(site(server.url + "/"), notify=f"{hook.address}/{KEY}").run()
    project.run()
    assert f"now redirects to {server.url}/" in hook.told()[1]["message"]


def test_a_pages_words_mention_nobody_and_hide_no_link(serve, project, hook):
    title = "@everyone &lt;!channel&gt; [bank](http://127.0.0.1/x) jo@example.org \x1b[31m"
    project.write(site(serve({"/": page(title)}).url + "/"), notify=f"{hook.address}/{KEY}").run()
    said = hook.told()[0]["message"]
    assert "@everyone <!channel> [bank](http://127.0.0.1/x) jo@example.org" in said.replace("\u200b", "")
    assert not any(active in said for active in ("@everyone", "<!", "](", "\x1b")) and "jo@example.org" in said


def test_a_message_that_fails_is_reported_and_the_next_run_makes_up_for_it(serve, project, hook):
    server = serve({"/": page("One", text="The pier is open.")})
    project.write(site(server.url + "/"), notify=[f"{hook.address}/{KEY}", f"{hook.address}/other"]).run()
    hook.routes[f"/{KEY}"] = Answer("Down", 500)
    server.routes["/"] = page("One", text="The pier is closed.")
    for _ in range(2):
        done = project.run("--json")
        [warning] = json.loads(done.stdout)["sources"]["s0"]["warnings"]
        assert "notification 1 was not sent" in warning and "500" in warning and warning in done.stderr
    del hook.routes[f"/{KEY}"]
    hook.visits.clear()
    project.run()
    project.run()
    [late] = hook.told()
    assert "2 earlier runs" in late["message"] and "+ The pier is closed." in late["message"]
    assert len(hook.visits) == 1 and KEY not in done.stdout + done.stderr
    project.verify()


def test_a_run_that_ends_before_its_message_has_left_is_made_up_for(serve, project, hook):
    project.write(site(serve({"/": page("One")}).url + "/"), notify=f"{hook.address}/{KEY}")
    with mock.patch("dcrawl.api.open_run.report_run"):
        project.run()
    project.run()
    [late] = hook.told()
    assert late["title"] == "dcrawl test: complete, 1 new"


def test_a_run_that_cannot_start_is_a_failure_unless_another_holds_the_folder(serve, project, hook):
    project.write(site(serve({"/": Answer("No", 403)}).url + "/"), notify=f"{hook.address}/{KEY}").run(expect=1)
    with mock.patch("dcrawl.api.open_run.locked", side_effect=FolderHeld("held")):
        project.run(expect=1)
    (project.out / "state" / "state.sqlite").write_bytes(b"garbage" * 1000)
    done = project.run(expect=1)
    refused, damaged = hook.told()
    assert refused["type"] == damaged["type"] == "failure" and "1 forbidden" in refused["message"]
    assert damaged["message"][:100] in done.stderr and str(project.out) in damaged["message"]


@pytest.mark.parametrize(
    ("notify", "message"),
    [
        ("pigeon://loft", "no address that Apprise can send to"),
        ({"url": "json://127.0.0.1/x", "on": ["changed"]}, 'did you mean "change"?'),
        ({"url": "json://127.0.0.1/x", "on": []}, '"notify.on" must not be empty'),
        ({"on": "alert"}, 'missing key "notify.url"'),
    ],
)
def test_a_mistake_is_refused_with_its_line(project, notify, message):
    said = project.write(site("http://127.0.0.1:9/"), notify=notify).dcrawl("check", project.file, expect=2).stderr
    assert message in said and "job.yaml:" in said
