"""Replies as servers really send them, and what the WARC keeps of them."""

import gzip
import socket
import time
import zlib

import brotli
import pyarrow.parquet as pq
from support.pages import html, page, urlset, words
from support.project import site
from support.web import Answer, after, in_turn, moved

BODY = html("Whole").encode()
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


def chunks(data, size=100):
    return b"".join(
        b"%x;n=1\r\n%s\r\n" % (len(data[i : i + size]), data[i : i + size]) for i in range(0, len(data), size)
    )


def crawl(serve, project, routes, **keys):
    server = serve({**routes, "/": page("Home", *routes)})
    project.write(site(server.url + "/"), **{"limits": {"max_error_rate": 1}, **keys}).run()
    return server


def test_odd_but_whole_replies_are_read_and_archived_byte_for_byte(serve, project):
    packed = gzip.compress(BODY)
    routes = {
        "/chunked": OK + b"Content-Encoding: gzip\r\nTransfer-Encoding: Chunked\r\n\r\n" + chunks(packed) + b"0\r\nX-Sum: 1\r\n\r\n",
        "/until-close": b"HTTP/1.0 200\r\ncontent-TYPE: text/html\r\n\r\n" + BODY,
        "/bare-newlines": b"HTTP/1.1 200 OK\nContent-Type: text/html\nContent-Length: %d\n\n%s" % (len(BODY), BODY),
        "/bad-lines": OK + b"no colon here\r\nX-Name: caf\xe9\r\n folded\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY),
        "/untyped": bytes(Answer(BODY, content_type=None)),
        "/deflate": bytes(Answer(zlib.compress(BODY), headers={"Content-Encoding": "deflate"})),
        "/brotli": bytes(Answer(brotli.compress(BODY), headers={"Content-Encoding": "br"})),
        "/mislabelled": bytes(Answer(BODY, headers={"Content-Encoding": "gzip"})),
        "/%7Etilde?q=a%2fb": bytes(Answer(BODY)),
    }  # fmt: skip
    hinted = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + bytes(Answer(BODY))
    server = crawl(serve, project, {**routes, "/hinted": hinted})
    documents = project.by_path("documents", "text")
    assert {path: documents[path] for path in [*routes, "/hinted"]} == dict.fromkeys(
        [*routes, "/hinted"], words("Whole")
    )
    for path, raw in routes.items():
        assert [record["block"] for record in project.archived("response", path)] == [raw]
        assert project.archived("request", path)[0]["block"] == next(v.raw for v in server.pages if v.target == path)
    assert project.archived("response", "/robots.txt")
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()


def test_broken_replies_are_blockers_with_their_bytes_kept(serve, project):
    def dripping(visit):
        visit.connection.sendall(OK + b"\r\n")
        for _ in range(300):
            visit.connection.sendall(b"x")
            time.sleep(0.1)

    def endless(visit):
        visit.connection.sendall(OK + b"\r\n")
        for _ in range(1000):
            visit.connection.sendall(b"x" * 100_000)

    routes = {
        "/short": OK + b"Content-Length: 9000\r\n\r\n<p>Half",
        "/no-last-chunk": OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunks(BODY),
        "/half-gzip": Answer(gzip.compress(BODY)[:200], headers={"Content-Encoding": "gzip"}),
        "/dripping": dripping,
        "/silent": after(30, None),
        "/reset": lambda visit: None,
        "/not-http": b"SSH-2.0-OpenSSH_9.2\r\n",
        "/two-lengths": OK + b"Content-Length: 3\r\nContent-Length: 5\r\n\r\nhello",
        "/declared-huge": OK + b"Content-Length: 5000000000\r\n\r\n",
        "/endless": endless,
        "/bomb": Answer(gzip.compress(bytes(50_000_000)), headers={"Content-Encoding": "gzip"}),
        "/cut-once": in_turn(OK + b"Content-Length: 9000\r\n\r\n<p>Half", page("Mended")),
    }
    politeness = {"timeout": 1, "retries": 1, "concurrency_per_host": 4}
    crawl(serve, project, routes, politeness=politeness, limits={"max_error_rate": 1, "max_body_bytes": 1_000_000})
    assert project.by_path("blockers", "type") == {
        **dict.fromkeys(["/short", "/no-last-chunk", "/half-gzip", "/dripping"], "truncated"),
        **dict.fromkeys(["/silent", "/reset"], "network"),
        **dict.fromkeys(["/not-http", "/two-lengths"], "malformed"),
        **dict.fromkeys(["/declared-huge", "/endless", "/bomb"], "too_large"),
    }
    assert sorted(project.by_path("documents")) == ["/", "/cut-once"]
    cut = project.archived("response", "/short")
    assert [(record["WARC-Truncated"], record["block"]) for record in cut] == [("disconnect", routes["/short"])] * 2
    assert project.archived("response", "/dripping")[0]["WARC-Truncated"] == "time"
    assert project.archived("response", "/endless")[0]["WARC-Truncated"] == "length"
    assert b"timed out" in project.archived("metadata", "/silent")[0]["block"]
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()


def test_a_connection_closed_while_idle_costs_no_attempt(serve, project):
    def once_a_connection(visit, used=[]):  # noqa: B006
        if visit.connection in used:
            return None
        used.append(visit.connection)
        return page(visit.path)

    crawl(serve, project, dict.fromkeys(["/a", "/b", "/c"], once_a_connection), politeness={"retries": 0})
    assert project.by_path("urls", "attempts") == dict.fromkeys(["/", "/a", "/b", "/c"], 1)
    assert project.rows("blockers") == []


def test_a_host_that_refuses_connections_fails_the_run_with_the_cause(project):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        project.write(site(f"http://127.0.0.1:{unheard.getsockname()[1]}/")).run(expect=1)
    [blocker] = project.rows("blockers")
    assert blocker["type"] == "robots_unreachable" and "refused" in blocker["evidence"]


def test_a_secret_reaches_its_own_origin_and_nothing_else(serve, project):
    secret = "open/sesame+4711"
    quoted = "open%2Fsesame%2B4711"
    other = serve({"*": page("Other")})

    def echo(visit):
        links = (f"/next?key={quoted}", f"{other.url}/leak?key={quoted}", "/hop", "/cut")
        body = html(f"Key {secret}", *links, text=f"Your key is {secret}. " + words("echo"))
        return Answer(gzip.compress(body.encode()), headers={"Content-Encoding": "gzip", "X-Echo": secret})

    routes = {
        "/": echo,
        "/hop": moved(f"/missing?key={quoted}"),
        "/cut": b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\nKey " + secret[:-3].encode(),
        "/map.gz": Answer(gzip.compress(urlset(f"/next?key={quoted}&amp;from=map").encode())),
        "/next": page("Next"),
    }
    server = serve(routes)
    project.env["TOKEN"] = secret
    source = site(server.url + "/?key=${TOKEN}", other.url + "/", sitemaps=[server.url + "/map.gz"])
    done = project.write(source).run("--verbose", "--json")
    assert {f"/?key={quoted}", f"/next?key={quoted}", f"/next?key={quoted}&from=map"} <= {
        v.target for v in server.pages
    }
    assert "/leak" in other.paths and not any(b"sesame" in visit.raw for visit in other.visits)
    traces = [done.stdout.encode(), done.stderr.encode(), *(record["block"] for record in project.warc())]
    traces.append(gzip.decompress(project.archived("response", "/map.gz")[0]["block"].partition(b"\r\n\r\n")[2]))
    for path in filter(lambda path: path.is_file(), project.out.rglob("*")):
        traces.append(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        if path.suffix == ".parquet":
            traces.append(str(pq.read_table(path).to_pylist()).encode())
    assert not any(b"sesame" in trace for trace in traces)
    assert project.by_path("documents", "flags")["/?key=~secret.TOKEN~"] == ["redacted"]
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()
