"""The digests of a chunked reply, as other WARC tools judge them."""

import time
import zipfile

import pytest
from support import pywb
from support.pages import html
from support.project import site

BODY = html("Page").encode()


def chunked(size):
    pieces = (BODY[start : start + size] for start in range(0, len(BODY), size))
    framed = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n%s0\r\n\r\n" % framed


@pytest.fixture
def revisited(serve, project):
    """The same page twice, in chunks of another size."""
    server = serve({"/": chunked(100)})
    project.write(site(server.url)).run()
    server.routes["/"] = chunked(70)
    time.sleep(1)  # pywb tells captures apart by the second.
    project.run()
    [response], [revisit] = project.archived("response", "/"), project.archived("revisit", "/")
    assert "WARC-Payload-Digest" not in response and response["Dcrawl-Framed-Digest"] == revisit["WARC-Payload-Digest"]
    return server.url, "".join(filter(str.isdigit, revisit["WARC-Date"]))[:14]


def test_no_response_has_a_payload_digest_that_the_standard_or_warcio_rejects(revisited, project):
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()
    project.write({"kind": "archive", "provider": "files", "paths": ["out/warc"], "allow": "/$"}, output="copy").run()
    project.out = project.folder / "copy"
    assert {(row["title"], *row["flags"]) for row in project.rows("documents")} == {("Page",)}
    assert project.rows("blockers") == []


@pytest.mark.parametrize("index", ["its own", "the WACZ's"])
def test_pywb_resolves_the_revisit(revisited, project, tmp_path, index):
    if index == "its own":
        pywb.add_collection(tmp_path, "site", *project.out.glob("warc/*"))
    else:
        project.dcrawl("export", project.out, "--format", "wacz", "-o", tmp_path / "site.wacz")
        with zipfile.ZipFile(tmp_path / "site.wacz") as package:
            package.extractall(tmp_path / "collections/site")
    url, at = revisited
    with pywb.replaying(tmp_path) as server:
        assert pywb.get(server, f"/site/{at}id_/{url}/") == (200, BODY)
