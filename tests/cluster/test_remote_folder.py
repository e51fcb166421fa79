"""An output folder in S3, without a cluster."""

import json
import shutil
import zipfile

import pytest
import s3fs
from support.in_process import InProcessProject
from support.pages import branching, page, words
from support.project import PATIENCE, api, site, wait_until
from support.seaweedfs import download
from support.web import as_json, gaps

import dcrawl
from dcrawl.paths import locate
from dcrawl.store.files import read_changing
from dcrawl.store.folder import Folder


def test_every_command_works_on_a_folder_in_s3(serve, project, bucket):
    routes = {"/": page("Home", "/a", "/b"), "/a": page("A", text="The ferry leaves at noon."), "/b": page("B")}
    server = serve({**routes, "/list": as_json({"items": [{"id": 1}]})})
    project.write(site(server.url + "/"), api(server.url + "/list"), output=bucket).run()
    server.routes["/b"] = page("B", text="Changed")
    assert dcrawl.run(project.file).output == locate(bucket)

    def ask(command, *arguments):
        return json.loads(project.dcrawl(command, bucket, *arguments, "--json").stdout)

    collection = dcrawl.open(bucket)
    documents = collection.documents().set_index("title")
    assert documents["version"].to_dict() == {"Home": 1, "A": 1, "B": 2}
    assert b"The ferry" in collection.body(documents["doc_id"]["A"]) and list(collection.records()["id"]) == [1]
    assert ask("status")["state"] == "idle" and ask("why", server.url + "/a")["outcome"] == "unchanged"
    assert ask("diff")["counts"] == {"new": 0, "changed": 1, "deleted": 0}
    assert ask("export", "--format", "csv", "--table", "documents", "-o", "rows.csv")["rows"] == {"documents": 3}
    ask("export", "--format", "wacz", "-o", "all.wacz")
    assert sum(name.startswith("archive/") for name in zipfile.ZipFile(project.folder / "all.wacz").namelist()) == 2
    [hit] = ask("search", "ferry")
    ask("claim", "It leaves at noon", "--doc", hit["doc_id"], "--quote", "leaves at noon")
    project.dcrawl("report", bucket, expect=None)
    assert "leaves at noon" in (project.folder / "news-report" / "report.md").read_text()
    assert ask("compact")["tables"]["ledger"] == {"before": 3, "after": 1}
    assert ask("redact", server.url + "/b", "--reason", "asked for")["rows"] == 2
    project.dcrawl("replay", project.file, "-o", "again")
    assert sorted(dcrawl.open(project.folder / "again").documents()["title"]) == ["A", "Home"]
    assert ask("verify")["checked"]["runs"] == 5
    download(bucket, project)
    assert not project.verify()["not_checked"]
    assert not list(project.folder.parent.glob("cache/dcrawl/state/*/state.sqlite*"))


@pytest.mark.parametrize("machine", ["the same", "another"])
def test_a_killed_run_is_resumed(serve, project, bucket, machine):
    server = serve(branching(60))
    project.write(site(server.url + "/0"), output=bucket, politeness={"delay": 0.05}, checkpoint={"items": 1})
    project.stop_when(lambda: len(server.pages) > 30)
    if machine == "another":
        shutil.rmtree(project.env["XDG_CACHE_HOME"])
        assert "another run (process" in project.run(expect=1).stderr
        lock = locate(bucket) / "state" / "lock"
        lock.write_text(json.dumps(json.loads(lock.read_text()) | {"until": 0}))  # as a minute later
    assert "Resuming" in project.run().stderr
    download(bucket, project)
    assert sorted(project.by_path("documents")) == sorted(server.routes)
    assert min(gaps(server.visits)) > 0.048 and (machine == "another" or len(server.pages) < 65)
    project.verify()


def test_a_run_whose_lock_was_taken_writes_no_more(serve, project, bucket):
    server = serve(branching(20))
    project.write(site(server.url + "/0"), output=bucket, politeness={"delay": 0.1})
    with project.running() as process:
        wait_until(lambda: server.pages)
        (locate(bucket) / "state" / "lock").write_text('{"id": "other", "holder": "process 1 on other", "until": 9e9}')
        assert process.wait(PATIENCE) == 1
    assert dcrawl.open(bucket).documents().empty


def test_a_file_that_is_replaced_while_it_is_read_is_read_again(bucket, monkeypatch):
    path, renewals = Folder(locate(bucket)).progress, ["newer"]
    path.write_text("older")
    read = s3fs.S3File.read

    def renewed_first(file, *arguments):
        while renewals:
            path.write_text(renewals.pop())
        return read(file, *arguments)

    monkeypatch.setattr(s3fs.S3File, "read", renewed_first)
    assert read_changing(path) == b"newer"


def test_storage_that_cannot_be_used_is_named(project, bucket):
    project.write(site("http://127.0.0.1:9/"), output="s3://no-such-bucket/news")
    assert "cannot write to s3://no-such-bucket/news: Access Denied" in project.run(expect=1).stderr
    wrong = project.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    told = project.write(site("http://127.0.0.1:9/"), output=bucket).run(expect=1, env=wrong).stderr
    assert f"cannot write to {bucket}" in told and "signature" in told
    assert "not a dcrawl output folder" in project.dcrawl("verify", bucket, expect=2).stderr
    assert '"s4://" is no kind of storage' in project.dcrawl("verify", "s4://bucket", expect=2).stderr
    assert "is a URL" in project.dcrawl("replay", project.file, "-o", bucket, expect=2).stderr


def test_a_small_run_on_a_large_folder_uploads_little(serve, project, bucket, monkeypatch):
    many = [{"id": number, "text": words(str(number % 50))} for number in range(12_000)]
    server = serve(
        {"/many": as_json({"items": many}), "/few": lambda _: as_json({"items": [{"id": len(server.visits)}]})}
    )
    project.env["DCRAWL_LEDGER_KEY"] = "a key for the tests"
    project.write(api(server.url + "/many"), api(server.url + "/few", deletions=False), output=bucket).run()
    sent, call = [], s3fs.S3FileSystem._call_s3

    def counting(self, method, *arguments, **options):
        sent.append(len(options.get("Body", b"")))
        return call(self, method, *arguments, **options)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counting)
    here = InProcessProject(project.folder)
    here.env = project.env
    here.run("--source", "s1")
    sizes = [(locate(bucket) / name).stat().st_size for name in ("ledger.csv", "state/state.sqlite")]
    assert 0 < sum(sent) < 500_000 and sizes[0] > 6_000_000 and sizes[1] > 1_000_000, (sum(sent), sizes)
    download(bucket, project)
    assert not project.verify()["not_checked"]
    project.run("--source", "s1", "-o", project.out)
    assert project.keys("s1") and not project.verify()["not_checked"] and not list(project.out.glob("state/*.sqlite.*"))


def test_a_folder_in_s3_is_recovered(serve, tmp_path, bucket):
    server, root = serve(branching(3)), locate(bucket)
    project = InProcessProject(tmp_path / "project").write(site(server.url + "/0"), output=bucket)
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    project.run()
    project.dcrawl("redact", bucket, server.url + "/2", "--reason", "asked")
    wanted = list(Folder(root).rows("documents"))
    for spoil in (lambda: root.fs.rm((root / "state").path, recursive=True), lambda: None):
        (root / "state/state.sqlite").write_bytes(b"garbage")
        spoil()
        min(root.glob("documents/2*")).write_bytes(b"cut")
        assert "nothing is lost" in project.dcrawl("recover", project.file).stdout
        assert list(Folder(root).rows("documents")) == wanted and len(list(root.glob("set-aside/documents*"))) == 1
    project.run()
    assert list(Folder(root).rows("documents")) == wanted and server.paths.count("/2") == 1
    project.dcrawl("verify", bucket)
