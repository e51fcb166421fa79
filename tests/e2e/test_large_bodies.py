"""Bodies that are too large to be kept in memory take the same ways as the others."""

import gzip
import hashlib
import random
import threading
from contextlib import suppress
from pathlib import Path

from support.pages import page
from support.project import site, wait_until
from support.web import Answer, text_file

from dcrawl.spooling.body import PIECE_BYTES
from dcrawl.store.tables.parts import LONG_ROW_BYTES

NOISE = random.Random(0).randbytes(3 * PIECE_BYTES)
MIDDLEWARE = """
class Measuring:
    def process_response(self, request, response):
        return response.replace(body=response.body.replace(b"Before", b"After")) if "page" in request.url else response
"""


def test_they_are_archived_masked_read_exported_replayed_and_redacted(serve, project):
    packed = gzip.compress(NOISE + b"key-0123456789" + NOISE, 1)
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in (packed[:70_000], packed[70_000:], b""))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    html = bytes(page("Before")).partition(b"\r\n\r\n")[2] + b"<!--%b-->" % (b"-x" * PIECE_BYTES)
    server = serve({"/echo": head + chunks, "/plain": Answer(NOISE, content_type="video/mp4"), "/page": Answer(html)})
    (project.folder / "measuring.py").write_text(MIDDLEWARE)
    project.env["KEY"] = "key-0123456789"
    source = site(*(server.url + path for path in server.routes), headers={"X-Key": "${KEY}"})
    project.write(source, settings={"DOWNLOADER_MIDDLEWARES": {"measuring.Measuring": 100}}).run()
    project.run()

    bodies = {"/echo": NOISE + b"~secret.KEY~" + NOISE, "/plain": NOISE, "/page": html}
    hashes = {path: hashlib.sha256(body).hexdigest() for path, body in bodies.items()}
    assert project.by_path("documents", "body_hash") == hashes
    assert project.by_path("documents", "title")["/page"] == "After"
    assert [len(project.archived(kind, "/plain")) for kind in ("response", "revisit")] == [1, 1]
    project.dcrawl("export", project.out, "--format", "files", "-o", "files")
    assert {path.read_bytes() for path in project.folder.glob("files/*_*")} == set(bodies.values())

    project.dcrawl("redact", project.out, f"{server.url}/plain", "--reason", "asked")
    assert project.verify() and not project.archived("response", "/plain")
    project.dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    assert project.verify() and project.by_path("documents", "body_hash").items() == hashes.items() - {
        ("/plain", hashes["/plain"])
    }


def test_a_kill_in_the_middle_of_one_loses_nothing_and_leaves_no_file(serve, project):
    whole, killed = Answer(NOISE, content_type="video/mp4"), threading.Event()

    def stalling(visit):
        if not killed.is_set():
            visit.connection.sendall(bytes(whole)[:-1])
            killed.wait()
            return None
        return whole

    def has_spooled(pid):
        with suppress(OSError):  # Its files come and go.
            files = Path(f"/proc/{pid}/fd").iterdir()
            return any(spool in each.readlink().parents and each.stat().st_size > PIECE_BYTES for each in files)
        return False

    (spool := project.folder / "spool").mkdir()
    project.env["TMPDIR"] = str(spool)
    project.write(site(serve({"/film": stalling}).url + "/film"), politeness={"timeout": 600})
    with project.running() as process:
        wait_until(lambda: has_spooled(process.pid))
    killed.set()
    assert not list(spool.iterdir())
    project.run()
    assert project.verify() and project.by_path("documents", "body_hash") == {
        "/film": hashlib.sha256(NOISE).hexdigest()
    }


def test_long_texts_are_stored_whole_and_a_report_tells_their_change_by_hash(serve, project):
    line = 'tide,"high" at the pier’s end\\ 😀\n'
    texts = {"/long": line * (LONG_ROW_BYTES // len(line)) + "end", "/other": line * 150_000 + "1", "/short": "A note."}
    server = serve({"*": lambda visit: text_file(texts[visit.path])})
    project.write(site(*(server.url + path for path in texts)), politeness={"concurrency_per_host": 3}).run()
    assert project.by_path("documents", "text") == texts

    texts["/other"] += "2"
    project.run()
    report = max(project.out.glob("runs/*/report.html")).read_text()
    for text in (texts["/other"][:-1], texts["/other"]):
        assert f"{len(text):,} characters, SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]}" in report
    assert project.verify() and "  + 12\n" in project.dcrawl("diff", project.out).stdout
