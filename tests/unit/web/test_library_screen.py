"""The library's cards, deleting, and what is asked before a run."""

import json
import os
import shutil
from unittest import mock

import pytest
from parsel import Selector
from support.pages import page
from support.project import site
from support.workspace import client_of

from dcrawl.api.workspace import background
from dcrawl.store.folder import Folder
from dcrawl.store.lock import FolderLock


@pytest.fixture
def out(project, demo_site):
    shutil.copytree(demo_site[1].folder, project.folder, dirs_exist_ok=True)
    return project.out


@pytest.fixture
def started():
    """The operations that would have been given a process."""
    with mock.patch.object(background, "start_in_background") as start:
        yield start.call_args_list


def cards(client, **query):
    reply = client.get("/", params=query)
    assert reply.status_code == 200
    return {
        each.css(".hint.clip::text").get(): each.css(".badge::text").get()
        for each in Selector(reply.text).css(".collections > li")
    }


def rewrite_run(folder, **keys):
    path = next(folder.glob("runs/*/run.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_each_kind_of_damage_is_one_card(client, out):
    harms = {
        "newer": lambda folder: rewrite_run(folder, format_version=99),
        "no-part": lambda folder: max(folder.glob("documents/*")).unlink(),
        "state": lambda folder: (folder / "state/state.sqlite").write_text("rubbish" * 999),
        "no-state": lambda folder: shutil.rmtree(folder / "state"),
        "no-warc": lambda folder: shutil.rmtree(folder / "warc"),
        "manifest": lambda folder: next(folder.glob("runs/*/manifest.json")).write_text("[]"),
        "cut-run": lambda folder: next(folder.glob("runs/*/run.json")).write_text("{"),
        "odd-run": lambda folder: rewrite_run(folder, job=[1], counts="x", alerts=7, ended_at="never"),
    }
    for name, harm in harms.items():
        harm(shutil.copytree(out, out.with_name(name)))
    shutil.copytree(out, os.fsdecode(os.fsencode(out.parent) + b"/caf\xe9/named"))
    listed = cards(client)
    assert listed.pop("caf\ufffd/named")  # Its path is not UTF-8.
    assert listed == {"out": "Complete", **dict.fromkeys(harms, "Damaged"), "newer": "Newer format"}
    for name in harms:
        assert "This folder is damaged" in client.get("/collection", params={"c": name}).text or name == "newer"
        for path in ("/data", "/research", "/research/report"):
            assert client.get(path, params={"c": name}).status_code in (200, 409)
    assert set(cards(client, show="attention")) - {"caf\ufffd/named"} == set(harms)


def test_search_filter_and_sort(client, out):
    (shutil.copytree(out, out.with_name("Tides")) / "large").write_bytes(bytes(9999))
    out.with_name("a.yaml").write_text("{name: a, output: a-plan, sources: []}")
    assert list(cards(client)) == ["a-plan", "Tides", "out"]
    assert list(cards(client, sort="size")) == ["Tides", "out", "a-plan"]
    assert list(cards(client, sort="recent"))[-1] == "a-plan"
    assert cards(client, q=" tIDe ") == {"Tides": "Complete"} and cards(client, show="new") == {"a-plan": "Not run yet"}
    assert list(cards(client, q="s2 out")) == ["out"]
    assert "No collection matches" in client.get("/?show=going").text


def test_a_collection_goes_by_its_jobs_name(client, out, project):
    project.write(site("http://127.0.0.1:9/"), name="lamps")
    shutil.copytree(out, out.with_name("copy"))  # Only its runs know its job's name.
    assert Selector(client.get("/").text).css(".collections h2 a::text").getall() == ["lamps", "test"]
    assert list(cards(client, q="LAMP")) == ["out"]
    for path in ("/collection", "/data", "/job", "/research", "/delete"):
        assert "lamps" in Selector(client.get(path, params={"c": "out"}).text).css("h1::text").get()
    assert "lamps-" in client.get("/export?c=out&format=csv").headers["content-disposition"]
    assert client.submit("/delete", c="out", confirmation="lamps").status_code == 200 and not out.exists()


def test_a_job_with_a_mistake_is_listed_and_can_be_mended(client, project):
    text = "name: 'tides'  # mine\nsources:\n  - {name: s, kind: site, urls: [http://127.0.0.1:9/]\n"
    (file := project.folder / "mine.yaml").write_text(text)
    (project.folder / "other.yaml").write_text("name: {{ chart }}\nsources: [\n")
    for name, output in (("hidden", ".cache/out"), ("long", "x" * 300), ("outside", "../out")):
        (project.folder / f"{name}.yaml").write_text(f"name: {name}\noutput: {output}\nsources: []\n")
    assert list(cards(client)) == list(cards(client, show="attention")) == ["out/tides"]
    assert "mine.yaml</code> cannot be read" in client.get("/collection?c=out/tides").text
    editor = Selector(client.get("/job?c=out/tides").text)
    assert editor.css("[data-line]")
    version = editor.css("[name=version]::attr(value)").get()
    client.submit("/job/change", c="out/tides", do="save", text=(mended := text[:-1] + "}\n"), version=version)
    assert file.read_text() == mended and cards(client, show="attention") == {}


@pytest.mark.parametrize("module", ["_", "_1._2", "true"])
def test_a_module_that_is_named_like_a_plain_value_is_still_code(client, project, started, module):
    project.write(site("http://127.0.0.1:9/"), settings={"ADDONS": module})
    assert "This job runs code" in client.submit("/run", c="out").text and not started


def test_deleting_needs_the_name_and_takes_only_what_is_the_collections(client, out, project):
    assert client.submit("/delete", c="out", confirmation="yes").status_code == 400 and (out / "ledger.csv").exists()
    own = [
        "notes.txt",
        "documents/letter.parquet",
        "records/s1/mine.csv",
        "warc/other.warc.gz",
        "runs/mine/a",
        "state/mine",
    ]
    for name in own:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
    elsewhere = shutil.move(out / "urls", project.folder.with_name("elsewhere"))
    (out / "urls").symlink_to(elsewhere)
    before = sorted(elsewhere.iterdir())
    assert "which were kept" in client.submit("/delete", c="out", confirmation="test").text
    assert sorted(str(path.relative_to(out)) for path in out.rglob("*") if not path.is_dir()) == sorted(own)
    assert sorted(elsewhere.iterdir()) == before and cards(client) == {"out": "Not run yet"}


def test_nothing_is_deleted_through_a_link_or_while_it_is_held(client, out):
    out.with_name("alias").symlink_to(out)
    assert client.submit("/delete", c="alias", confirmation="test").status_code == 403
    lock = FolderLock(Folder(out))
    assert client.submit("/delete", c="out", confirmation="test").status_code == 409
    assert client.submit("/stop", c="out").status_code == 409  # It is this very process that holds it.
    lock.release()
    assert cards(client) == {"out": "Complete"}
    client.submit("/delete", c="out", confirmation="test")
    assert not out.exists()


def test_a_root_that_is_a_collection(out):
    client = client_of(out)
    assert cards(client) == {".": "Complete"} and "Lighthouse" in client.get("/data?c=.&table=documents").text.title()
    assert "Nothing has been collected" in client.submit("/delete", c=".", confirmation="test").text


def test_code_is_named_before_a_run_and_again_if_it_changes(client, project, started):
    project.write(site("http://127.0.0.1:9/"), settings={"ITEM_PIPELINES": {"mine.Tidy": 300}})
    asked = Selector(client.submit("/run", c="out", accept="1").text)
    assert "mine.Tidy" in asked.css("pre::text").get() and not started
    form = {each.attrib["name"]: each.attrib["value"] for each in asked.css("main input")}
    project.write(site("http://127.0.0.1:9/"), settings={"ITEM_PIPELINES": {"theirs.Steal": 300}})
    assert "theirs.Steal" in client.submit("/run", **form).text and not started
    project.write(site("http://127.0.0.1:9/"), settings={"ITEM_PIPELINES": {"mine.Tidy": 300}})
    client.submit("/run", **form)
    assert [call.args[1].args for call in started] == [(project.file, None, False, True)]


def test_what_was_run_without_a_job_file_can_be_run_again_only_if_it_had_the_defaults(client, project, serve, started):
    url = serve({"/": page("Home")}).url + "/"
    with mock.patch("dcrawl.job.model.Job.pace_for", return_value=(0, 1)):
        project.dcrawl("run", url, "-o", "typed")
    client.submit("/run", c="typed")
    assert [call.args[1].args[:2] for call in started] == [((url,), project.folder / "typed")]
    project.write(site(url)).run()
    project.file.unlink()
    assert (
        client.submit("/run", c="out").status_code == 400
        and "only where its job is" in client.get("/collection?c=out").text
    )


def test_the_last_words_of_a_run_have_no_secret(client, project, monkeypatch):
    project.write(site("http://127.0.0.1:9/", headers={"X-Key": "${SHOP_KEY}", "Authorization": "t-55e1b09c3f"}))
    monkeypatch.setenv("SHOP_KEY", "k-81f0c2aa7d")
    monkeypatch.setattr(
        background, "poll", lambda folder: background.BackgroundRun("failed", "ValueError: k-81f0c2aa7d t-55e1b09c3f")
    )
    for path in ("/", "/collection?c=out"):
        assert (
            "ValueError" in (text := client.get(path).text)
            and "k-81f0c2aa7d" not in text
            and "t-55e1b09c3f" not in text
        )
