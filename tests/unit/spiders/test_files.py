"""`kind: files`, as whole runs in this process."""

import errno
import os
import shutil
import socket
import time
import unicodedata
from pathlib import Path

import pytest
from support.in_process import InProcessProject

from dcrawl.crawl.download import local_files
from dcrawl.job import file_listing


def files(*paths):
    return {"kind": "files", "paths": list(paths or ["papers/**/*"])}


def put(project, contents):
    for name, content in contents.items():
        path = project.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def history(project):
    rows = sorted(project.rows("documents"), key=lambda row: (row["url"], row["version"]))
    return [(row["url"].removeprefix("file:papers/"), row["change"], row["text"]) for row in rows]


def fates(project):
    rows = [row for row in project.rows("urls") if row["run_id"] == project.last_run.name]
    return {
        row["url"].removeprefix("file:papers/"): row["reason"] or row["outcome"]
        for row in rows
        if "?" not in row["url"]
    }


def replayed(project):
    again = InProcessProject(project.folder)
    project.dcrawl("replay", project.file, "-o", "again", expect=None)
    again.out = project.folder / "again"
    again.verify()
    return again


@pytest.fixture
def settled(monkeypatch):
    """Every file is old enough for its stamp to be trusted, and any edit changes the size."""
    monkeypatch.setattr(file_listing.time, "time_ns", lambda: int((time.time() + 60) * 1e9))


@pytest.fixture
def opened(monkeypatch):
    names, read = [], local_files.read_file
    monkeypatch.setattr(local_files, "read_file", lambda path, limit: names.append(path.name) or read(path, limit))
    return names


def test_files_are_followed_over_time_and_replayed_once_they_are_gone(project, settled, opened):
    put(project, {"papers/a.txt": "Ash", "papers/old/b.txt": "Beech", "papers/c.txt": "Cedar"})
    project.write(files()).run()
    put(project, {"papers/a.txt": "Alder"})
    (project.folder / "papers/old").rename(project.folder / "aside")
    opened.clear()
    project.run()
    assert opened == ["a.txt"] and fates(project)["c.txt"] == "unchanged"
    changes = project.dcrawl("diff", project.out, expect=None).stdout
    assert "file:papers/a.txt" in changes and "file:papers/old/b.txt" in changes
    (project.folder / "aside").rename(project.folder / "papers/old")
    project.run()
    assert history(project) == [
        ("a.txt", "new", "Ash"),
        ("a.txt", "changed", "Alder"),
        ("c.txt", "new", "Cedar"),
        ("old/b.txt", "new", "Beech"),
        ("old/b.txt", "deleted", None),
        ("old/b.txt", "new", "Beech"),
    ]
    project.verify()
    shutil.rmtree(project.folder / "papers")
    assert history(replayed(project)) == history(project)


def test_a_moved_project_has_no_change_and_stores_nothing_again(project, tmp_path):
    put(project, {"papers/a.txt": "Ash", unicodedata.normalize("NFD", "papers/é.txt"): "Elm"})
    project.write(files("papers")).run()
    moved = InProcessProject(shutil.copytree(project.folder, tmp_path / "moved"))
    next((moved.folder / "papers").glob("e*")).rename(moved.folder / "papers/é.txt")
    moved.run()
    assert fates(moved) == {"a.txt": "unchanged", "%C3%A9.txt": "unchanged"}
    assert [len(moved.archived(kind, "file:papers/a.txt")) for kind in ("resource", "revisit")] == [1, 1]
    kept = [path.read_bytes() for path in moved.out.rglob("*") if path.is_file()]
    assert str(tmp_path) not in str([kept, *map(moved.rows, ("documents", "urls", "ledger"))])


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    put(project, {"papers/a.txt": "May"})
    before = (path := project.folder / "papers/a.txt").stat()
    project.write(files()).run()
    path.write_text("Jun")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.run()
    assert [text for *_, text in history(project)] == ["May", "Jun"]


def test_odd_names_are_collected_explained_and_redacted(project):
    names = [
        "a b#c.txt",
        "100%25?.txt",
        "[x].TXT",
        os.fsdecode(b"caf\xe9.txt"),
        "line\nbreak.txt",
        "é.txt",
        "e\u0301.txt",
    ]
    put(project, {f"papers/{name}": f"Text number {number} of them" for number, name in enumerate(names)})
    project.write(files("papers\\*.txt")).run()
    assert len({url for url, *_ in history(project)}) == len(names)
    for typed in ("papers/a b#c.txt", "./papers/a b#c.txt", "file:papers/a b#c.txt", "file:papers/a%20b%23c.txt"):
        assert project.ask("why", typed)["url"] == "file:papers/a%20b%23c.txt"
    assert "has no file" in project.dcrawl("redact", project.out, "file:no.txt", "--reason", "x", expect=2).stderr
    project.dcrawl("redact", project.out, "papers/a b#c.txt", "--reason", "private")
    project.run()
    assert fates(project)["a%20b%23c.txt"] == "redacted" and len(history(project)) == len(names) - 1
    kept = [len(project.archived("resource", f"file:papers/{name}.txt")) for name in ("a%20b%23c", "caf%E9")]
    assert kept == [0, 1]
    project.verify()
    assert history(replayed(project)) == history(project)


def test_every_file_is_accounted_for(project, monkeypatch):
    contents = {"a.txt": "Ash", "empty.txt": "", "big.txt": "x" * 20_000, "cut.pdf": "%PDF-1.4\n1 0", "in/b.txt": "Box"}
    contents |= dict.fromkeys([".DS_Store", "~$a.docx", "Thumbs.db", ".git/HEAD"], "x")
    put(project, {f"papers/{name}": content for name, content in contents.items()} | {"far/c.txt": "Cedar"})
    monkeypatch.chdir(project.folder / "papers")
    os.mkfifo("pipe")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    links = {
        "in/up": "..",
        "top": "/",
        "alias": "in",
        "far": "../far",
        "loop": "loop",
        "lost": "no",
        ".#a.txt": "me@pc",
    }
    for name, target in links.items():
        Path(name).symlink_to(target)
    project.out = project.folder / "papers/out"
    project.write(files(), output="papers/out", limits={"max_body_bytes": 10_000}).run(expect=3)
    assert fates(project) == {
        **dict.fromkeys(["a.txt", "empty.txt", "in/b.txt", "far/c.txt"], "fetched"),
        **dict.fromkeys([".DS_Store", "~%24a.docx", "Thumbs.db", ".git/", ".%23a.txt", "out/"], "hidden"),
        **dict.fromkeys(["pipe", "socket", "in/up/", "top/", "alias/"], "not_a_file"),
        "big.txt": "too_large",
        "cut.pdf": "malformed",
        "loop": "redirect_loop",
        "lost": "not_found",
    }
    assert [project.ask("why", f"papers/{name}")["reason"] for name in (".git/HEAD", "none")] == ["hidden", None]
    project.verify()
    assert fates(replayed(project)) == fates(project)


@pytest.mark.parametrize("path", ["papers/**/*.txt", "papers", "papers/a.txt"])
@pytest.mark.parametrize("is_left_empty", [False, True])
def test_an_unmounted_disk_deletes_nothing(project, path, is_left_empty):
    put(project, {"papers/a.txt": "Ash"})
    project.write(files(path)).run()
    shutil.rmtree(project.folder / "papers")
    if is_left_empty:
        (project.folder / "papers").mkdir()
    project.run(expect=1)
    assert history(project) == [("a.txt", "new", "Ash")] and "mounted" in project.blocker["advice"]
    put(project, {"papers/other.md": "Oak"})
    project.run(expect=None)
    assert ("a.txt", "deleted", None) in history(project)


def test_an_unreadable_folder_or_a_lost_link_deletes_nothing_but_the_rest_does(project, monkeypatch):
    put(project, {"papers/shut/a.txt": "Ash", "disk/b.txt": "Box", "papers/c.txt": "Cedar", "papers/d.txt": "Deal"})
    (project.folder / "papers/disk").symlink_to("../disk")
    project.write(files("papers/**/*.txt")).run()
    shutil.rmtree(project.folder / "disk")
    (project.folder / "papers/c.txt").unlink()
    iterdir = Path.iterdir

    def refusing(path):  # Root may read anything.
        if path.name == "shut":
            raise PermissionError(errno.EACCES, "Permission denied")
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refusing)
    project.run(expect=3)
    assert [url for url, change, _ in history(project) if change == "deleted"] == ["c.txt"]
    assert (fates(project)["shut/"], fates(project)["disk"]) == ("forbidden", "not_found")
    assert history(replayed(project)) == history(project)


def test_a_file_that_the_paths_no_longer_match_is_not_gone(project):
    put(project, {"papers/a.txt": "Ash", "papers/b.md": "Box", "papers/.c.md": "Cedar"})
    project.write(files("papers", "papers/.c.md")).run()
    project.write(files("papers/*.md")).run()
    assert {change for _, change, _ in history(project)} == {"new"} and fates(project)["a.txt"] == "excluded"


def test_a_path_that_matches_nothing_says_so(project):
    put(project, {"papers/a.txt": "Ash"})
    said = 'the path "papers/*.pdf" matches no file'
    assert said in project.write(files("papers/*.pdf")).dcrawl("check", project.file).stdout
    project.run(expect=1)
    assert project.blocker["evidence"] == said
    project.write(files("papers/*.pdf", "papers/*.txt")).run()
    assert project.run_json["sources"]["s0"]["warnings"] == [said]


def test_a_page_is_read_and_nothing_is_requested(project, serve):
    server = serve({})
    head = (
        f'<title>Tides</title><meta http-equiv="refresh" content="0; url={server.url}/a"><script src="{server.url}/s">'
    )
    page = f'<html><head>{head}</script></head><body><p>High water is at <a href="{server.url}/b">noon</a>.</p>'
    put(project, {"papers/saved.txt": page, "other/linked.html": page})
    project.write(files()).run()
    (row,) = project.rows("documents")
    assert (row["media_type"], row["title"], row["text"]) == ("text/html", "Tides", "High water is at noon.")
    assert not server.pages and list(fates(project)) == ["saved.txt"]


def test_a_file_can_be_tried_planned_and_quoted(project):
    put(project, {f"papers/{number}.txt": f"The slipway opens in April of year {number}." for number in range(30)})
    project.write(files())
    assert "file:papers/0.txt" in project.dcrawl("try", project.file).stdout and not project.out.exists()
    assert "papers/**/*, on this machine" in project.dcrawl("plan", project.file).stdout
    project.run()
    doc = project.rows("documents")[0]["doc_id"]
    project.dcrawl("claim", project.out, "It opens.", "--doc", doc, "--quote", "The slipway opens in April")
    project.verify()


def test_a_file_that_keeps_changing_is_a_blocker(tmp_path, monkeypatch):
    (path := tmp_path / "log.txt").write_text("One")
    fstat = os.fstat

    def growing(descriptor):
        status = fstat(descriptor)
        with path.open("a") as file:
            file.write(" more")
        return status

    monkeypatch.setattr(local_files, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(os, "fstat", growing)
    reply = local_files.read_file(path, 1000)
    assert (reply.failure.type, reply.body) == ("truncated", b"")


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        (b"%PDF-1.4", "download.docx", "application/pdf"),
        (b"<p>Logo</p>\n# Title", "README.MD", "text/markdown"),
        (b"a,b\n1,2", "boats.CSV", "text/csv"),
        (b"\\section{One}", "paper.tex", "text/plain"),
        (b"TY  - JOUR", "export.ris", "text/plain"),
        (b"\0\0\0\x18ftyp", "film.mp4", "video/mp4"),
        (b"", "failed.pdf", "application/pdf"),
    ],
)
def test_a_type_goes_by_content_and_then_by_name(body, name, expected):
    assert local_files.type_of_file(body, name) == expected


def test_other_extract_keys_read_a_file_again_and_are_no_change(project, settled):
    put(project, {"papers/a b.html": "<html><body><h1>Tides</h1><p>High water is at noon.</p></body></html>"})
    project.write(files()).run()
    project.write(files() | {"extract": {"drop": ["h1"]}}).run()
    assert [change for _, change, _ in history(project)] == ["new", "reread"]
    assert project.ask("show", "papers/a b.html")["text"] == "High water is at noon."
    project.dcrawl("export", project.out, "--format", "files", "-o", "copies")
    (copy,) = (project.folder / "copies").glob("*.html")
    assert copy.read_bytes() == (project.folder / "papers/a b.html").read_bytes()
