"""Pages that need a browser, in a real Chromium."""

import os
import select
import signal
import socket
import threading
from contextlib import suppress

import psutil
import pytest
from support.pages import page, words
from support.project import BIN, PATIENCE, children_of, is_alive, site, wait_until
from support.web import Answer, as_json, gaps, moved, text_file


def app(script, title="App"):
    return Answer(
        f'<title>{title}</title><noscript>Please enable JavaScript</noscript><div id="root"></div><script>const show = html => root.innerHTML = html; {script}</script>'
    )


def showing(seed, more=""):
    return f"show(`<main><p>{words(seed)}</p>{more}</main>`)"


def process_named(name, ancestor):
    """The topmost. A browser's helpers have its name too, and come and go."""
    for pid in children_of(ancestor, recursive=True):
        with suppress(psutil.NoSuchProcess):
            if name in " ".join(psutil.Process(pid).cmdline()):
                return pid
    raise LookupError(name)


def test_only_shells_are_rendered_and_their_requests_are_paced_judged_and_archived(chromium, serve, project):
    private = serve({"*": text_file("")})
    shell = Answer('<title>App</title><div id="root"></div><img src="/photo.png"><script src="/app.js"></script>')
    script = f"""for (const url of ["/no/track", "/to-no", "{private.url}/inside"]) fetch(url).catch(() => 0);
        fetch("/save", {{method: "POST"}}).catch(() => 0); setInterval(() => fetch("/poll"), 50);
        fetch("/old.json" + location.search).then(r => r.json()).then(text => root.innerHTML = `<p class=row>${{text}}</p><a href="/found">more</a>`)"""
    routes = {
        "/": page("Home", "/app?a", "/app?b"),
        "/app": shell,
        "/app.js": Answer(script, content_type="text/javascript"),
        "/found": page("Found"),
    }
    routes |= {
        "/old.json": lambda visit: moved(visit.target.replace("old", "text")),
        "/text.json": lambda visit: as_json(words(visit.target)),
        "/to-no": moved("/no/other"),
    }
    server = serve({**routes, "/robots.txt": text_file("User-agent: *\nDisallow: /no")})
    project.write(site(server.url, rows=".row", fields={"text": "p"}), politeness={"delay": 0.1}).run()
    documents = project.by_path("documents")
    assert {path: row["access_method"] for path, row in documents.items()} == {
        "/": "fetch",
        "/app?a": "playwright",
        "/app?b": "playwright",
        "/found": "fetch",
    }
    assert words("/text.json?a") in documents["/app?a"]["text"] and len(project.keys()) == 2
    assert not {"/no/track", "/no/other", "/save", "/photo.png"} & set(server.paths) and private.visits == []
    assert min(gaps(server.visits)) >= 0.1 and server.paths.count("/app") == server.paths.count("/poll") == 2
    assert {visit.headers["user-agent"].partition("/")[0] for visit in server.visits} == {"dcrawl"}
    assert sum(record["WARC-Type"] in ("response", "revisit") for record in project.warc()) == len(server.visits)
    [dom], [served] = project.archived("conversion", "/app?a"), project.archived("response", "/app?a")
    assert words("/text.json?a").encode() in dom["block"] and dom["WARC-Refers-To"] == served["WARC-Record-ID"]
    project.verify()


def test_workers_sockets_windows_and_downloads_give_no_way_round(chromium, serve, project):
    server = serve({"/robots.txt": text_file("User-agent: *\nDisallow: /no")})
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        tcp, _ = f"127.0.0.1:{listener.getsockname()[1]}", datagrams.bind(("127.0.0.1", 0))
        attempts = [
            'navigator.serviceWorker.register("/worker.js")',
            'new Worker("/worker.js")',
            'new SharedWorker("/worker.js")',
            f'new WebSocket("ws://{tcp}/")',
            'new EventSource("/no/events")',
            'navigator.sendBeacon("/no/beacon")',
            'open("/no/window")',
            'Object.assign(document.createElement("a"), {href: "/no/file", download: "file"}).click()',
            f'document.head.insertAdjacentHTML("beforeend", `<link rel=preconnect href="http://{tcp}"><link rel=prefetch href="/no/next"><iframe src="/no/frame"></iframe>`)',
            f'const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{datagrams.getsockname()[1]}"}}]}}); peer.createDataChannel(""); await peer.setLocalDescription()',
        ]
        worker = f'fetch("/no/from-worker"); new WebSocket("ws://{tcp}/")'
        tries = "".join(f"(async () => {{ {attempt} }})().catch(() => 0);" for attempt in attempts)
        server.routes |= {
            "/": app(f"{tries} setTimeout(() => {showing(1)}, 1500)"),
            "/worker.js": Answer(worker, content_type="text/javascript"),
        }
        project.write(site(server.url)).run()
        assert select.select([listener, datagrams], [], [], 0)[0] == []
    assert set(server.paths) == {"/", "/worker.js"} and words(1) in project.rows("documents")[0]["text"]


def test_a_rendered_blocker_has_a_screenshot_and_a_challenge_is_never_run(chromium, serve, project):
    routes = {
        "/members": app("show('<h1>Sign in</h1><form><input name=user><input type=password></form>')", "Sign in"),
        "/empty": app("fetch('/graphql', {method: 'POST'})"),
        "/away": app("location = '/there'"),
        "/busy": app("setTimeout(() => { while (true); }, 100)"),
        "/check": app("fetch('/solved')", "Just a moment..."),
        "/plain": page("Plain", body="<script>document.title = 'Changed'</script>"),
    }
    server = serve({**routes, "/there": page("There")})
    project.write(site(*(server.url + path for path in routes), render="always"), limits={"max_parse_seconds": 8}).run()
    blockers = project.by_path("blockers")
    assert {path: row["type"] for path, row in blockers.items()} == {
        "/members": "login",
        "/empty": "needs_browser",
        "/busy": "processing_error",
        "/check": "captcha",
    }
    assert (
        project.by_path("documents", "title") == {"/plain": "Changed", "/there": "There"}
        and "/solved" not in server.paths
    )
    assert "a POST request" in blockers["/empty"]["evidence"]
    assert (project.out / blockers["/members"]["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert (project.out / "report.html").read_text().count("data:image/png;base64,") == 2
    project.verify()


def test_a_page_is_read_as_it_is_displayed_and_one_that_lacks_its_data_says_so(chromium, serve, project):
    refused = "fetch('/graphql', {method: 'POST'}).catch(() => 0)"
    routes = {
        "/markup": app(f"const tag = '<noscript>'; {showing(1)}"),
        "/shadow": app(
            f"show('<main>{words(2)}</main>'); root.firstChild.attachShadow({{mode: 'open'}}).innerHTML = '<p>{words(3)}</p><p><slot></slot></p>'"
        ),
        "/router": app(f"history.replaceState(0, '', '/shop/'); {showing(4, '<a href=item>item</a>')}"),
        "/frame": app(f"{refused}; show('<h1>Shop</h1><p>Something went wrong, please try again in a moment.</p>')"),
        "/half": app(f"{refused}; {showing(5)}"),
    }
    server = serve({**routes, "/shop/item": page("Item")})
    project.write(site(*(server.url + path for path in routes))).run()
    project.dcrawl("replay", project.file, "-o", "again")
    for name in ("out", "again"):
        project.out = project.folder / name
        documents = project.by_path("documents")
        assert words(1) in documents["/markup"]["text"] and "/shop/item" in documents
        assert documents["/shadow"]["text"].split() == f"{words(3)} {words(2)}".split()
        assert {path: row["flags"] for path, row in documents.items() if row["flags"]} == {"/half": ["partly_rendered"]}
        assert project.by_path("blockers", "type") == {"/frame": "needs_browser"}


@pytest.mark.parametrize("victim", ["chromium", "run-driver"])
def test_a_browser_crash_loses_no_url_and_a_kill_leaves_no_browser(chromium, serve, project, victim):
    asked, answer = threading.Semaphore(0), threading.Event()

    def data(visit):
        asked.release()
        answer.wait(60)
        return as_json(words(visit.target))

    server = serve({"*": app("fetch('/data?' + location.pathname).then(r => r.json()).then(show)"), "/data": data})
    project.write(site(*(f"{server.url}/{n}" for n in range(3))), politeness={"concurrency_per_host": 8})
    with project.running() as process:
        assert asked.acquire(timeout=PATIENCE)
        family = children_of(process.pid, recursive=True)
        process.kill()
        wait_until(lambda: not any(is_alive(pid) for pid in family))
    server.visits.clear()
    with project.running() as process:
        wait_until(lambda: "/data" in server.paths)
        os.kill(process_named(victim, process.pid), signal.SIGKILL)
        answer.set()
        assert process.wait(PATIENCE) == 0
    assert sorted(project.by_path("documents")) == ["/0", "/1", "/2"] and project.rows("blockers") == []


def test_a_browser_that_is_slow_to_open_a_tab_does_not_spend_the_pages_time(chromium, serve, project):
    def stall_the_browser(visit):
        browser = process_named("chromium", process.pid)
        os.kill(browser, signal.SIGSTOP)
        threading.Timer(9, os.kill, (browser, signal.SIGCONT)).start()
        return app(showing(2))

    server = serve({"/": app(showing(1, "<a href=/late>late</a>")), "/late": stall_the_browser})
    with project.write(site(server.url), limits={"max_parse_seconds": 8}).running() as process:
        assert process.wait(PATIENCE) == 0
    assert sorted(project.by_path("documents")) == server.paths == ["/", "/late"]


def test_with_no_browser_a_shell_is_a_blocker_that_says_how_to_install_one(serve, project):
    server = serve({"/": page("Home", "/app"), "/app": app(showing(1))})
    project.env |= {"PATH": str(BIN), "PLAYWRIGHT_BROWSERS_PATH": str(project.folder)}
    project.write(site(server.url)).run()
    assert project.blocker["type"] == "needs_browser" and "no Chromium was found" in project.blocker["evidence"]
    assert "apt install chromium" in project.blocker["advice"]


def test_a_crawl_that_needs_no_browser_never_loads_playwright(serve, project):
    (project.folder / "playwright.py").write_text("raise SystemExit('it was imported')")
    project.write(site(serve({"/": page("Home", body="<script>run()</script>")}).url)).run()
    assert len(project.rows("documents")) == 1


def test_a_rendered_page_is_shown_as_the_browser_left_it(chromium, serve, project):
    server = serve({"/": app(f"show('<h1>Berths</h1><p>{words(1)} See <a href=/map>the map</a>.</p>')")})
    project.write(site(server.url + "/", max_depth=0)).run()
    markdown = project.ask("show", server.url, "--markdown")["text"]
    assert markdown.startswith("# Berths\n") and markdown.endswith(f"[the map]({server.url}/map).")
