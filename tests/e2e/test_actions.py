"""Clicking, scrolling and waiting, in a real Chromium."""

import json

from support.pages import words
from support.project import site
from support.web import Answer, as_json, gaps, moved, text_file

MORE = "<button id=more onclick=load()>Load more</button>"
ROWS = {"rows": ".row", "fields": {"name": "b"}, "key": "name"}


def listing(below=MORE, script="", name="", batches="/batch"):
    """Three rows, and a `load` that adds the next three. It calls `loaded` with whether they were the last."""
    rows = "".join(f"<li class=row style='height: 300px'><b>{name}-0{n}</b></li>" for n in range(3))
    return Answer(f"""<title>List</title><main><p>{words(1)}</p><ul id=list>{rows}</ul>{below}</main><script>
        let at = 0, loaded = isLast => isLast && document.getElementById("more")?.remove();
        const load = () => fetch(`{batches}?of={name}&n=${{++at}}`).then(r => r.json()).then(batch => {{
            list.insertAdjacentHTML("beforeend", batch.html); loaded(batch.last) }}).catch(() => 0); {script}</script>""")


def batch(visit):
    name, at = visit.query.get("of", ""), int(visit.query["n"])
    rows = "".join(f"<li class=row style='height: 300px'><b>{name}-{at}{n}</b></li>" for n in range(3) if at <= 2)
    return as_json({"html": rows, "last": at >= 2})


def rows_by_page(project):
    names = [key.partition("-")[0] for key in project.by_key()]
    return {name: names.count(name) for name in names}


def crawl(serve, project, pages, actions, more=None, **keys):
    routes = {f"/{name}": listing(name=name, **parts) for name, parts in pages.items()}
    server = serve(
        {**routes, "/batch": batch, "/robots.txt": text_file("User-agent: *\nDisallow: /no"), **(more or {})}
    )
    return server, project.write(site(*(server.url + path for path in routes), actions=actions, **ROWS), **keys)


def complaints(project):
    """Why each page is not whole. The flags agree with them."""
    warnings = [each.split(" is not whole: ") for each in project.run_json["sources"]["s0"]["warnings"]]
    found = {each[0].rpartition("/")[2]: each[1] for each in warnings if len(each) == 2}
    assert {path[1:] for path, flags in project.by_path("documents", "flags").items() if flags} == set(found)
    return found


def test_clicks_load_all_that_there_is_at_the_hosts_pace_and_are_replayed(chromium, serve, project):
    numbers = iter(range(1, 9))
    pages = {
        "gone": {},
        "stays": {"script": "loaded = () => more.outerHTML = more.outerHTML"},
        "slow": {"below": "<button id=more onclick='setTimeout(load, 1200)'>Load more</button>"},
        "same": {"batches": "/next", "script": "loaded = (was => last => { at = 0; was(last) })(loaded)"},
        "banner": {"below": MORE + "<p style='position: fixed; top: 0'>We use cookies. <button>Accept</button></p>"},
        "link": {"below": "<form action=/second><button id=more name=page value=2>More</button></form>"},
        "short": {"below": ""},
    }

    def by_session(visit):
        visit.target = f"/?of=same&n={next(numbers)}"
        return batch(visit)

    more = {"/next": by_session, "/second?page=2": listing(name="second")}
    server, _ = crawl(serve, project, pages, [{"click": "#more", "times": 20}], more, politeness={"delay": 0.05})
    project.run()
    assert min(gaps(server.visits)) >= 0.05 and sum(visit.query.get("of") == "stays" for visit in server.visits) == 3
    assert sum(record["WARC-Type"] in ("response", "revisit") for record in project.warc()) == len(server.visits)
    project.dcrawl("replay", project.file, "-o", "again")
    for name in ("out", "again"):
        project.out = project.folder / name
        assert rows_by_page(project) == dict.fromkeys([*pages, "second"], 9) | {"link": 3, "short": 3}
        assert complaints(project) == {}
        project.verify()


def test_scrolling_goes_on_while_more_comes(chromium, serve, project):
    watch = "new IntersectionObserver(([mark]) => mark.isIntersecting && load()).observe(end)"
    at_end = "box => box.scrollTop + box.clientHeight >= box.scrollHeight - 5 && load()"
    pages = {
        "window": {"below": "", "script": f"onscroll = () => ({at_end})(document.scrollingElement)"},
        "footer": {"below": "<p id=end>.</p><footer style='height: 1500px'></footer>", "script": watch},
        "box": {
            "below": "",
            "script": f"list.style = 'height: 300px; overflow: auto'; list.onscroll = () => ({at_end})(list)",
        },
        "endless": {"below": "<p id=end>.</p>", "script": watch, "batches": "/more"},
    }

    def endless(visit):
        return as_json({"html": f"<li class=row style='height: 900px'><b>endless-{visit.query['n']}</b></li>"})

    crawl(serve, project, pages, [{"scroll": 4}], {"/more": endless})
    said = project.run(expect=3).stderr
    assert "did not finish on 1 page" in said and "mend the `actions`" in said
    assert rows_by_page(project) == {"window": 9, "footer": 9, "box": 9, "endless": 7}
    assert complaints(project) == {"endless": "more was still loading after `scroll: 4`; raise that"}


def test_a_page_that_may_have_more_says_why_also_in_a_replay(chromium, serve, project):
    private = serve({"*": batch})
    pages = {
        "long": {"batches": "/more"},
        "robots": {"batches": "/no"},
        "private": {"batches": private.url + "/batch"},
        "broken": {"batches": "/error"},
        "members": {"batches": "/away"},
        "paged": {"script": "loaded = () => [...list.children].slice(0, 3).forEach(row => row.remove())"},
        "throws": {"below": "<button id=more onclick=missing()>Load more</button>"},
    }
    more = {
        "/more": lambda visit: as_json({"html": f"<li class=row><b>long-{visit.query['n']}</b></li>"}),
        "/error": Answer(status=500),
        "/away": moved("/login"),
        "/login": Answer("<title>Sign in</title><input type=password>"),
    }
    server, _ = crawl(serve, project, pages, [{"click": "#more", "times": 3}], more, politeness={"retries": 0})
    project.run(expect=3)
    assert private.visits == [] and "/no" not in server.paths
    project.dcrawl("replay", project.file, "-o", "again", expect=3)
    causes = {"long": "times: 3", "robots": "disallows", "private": "private", "broken": "HTTP 500"}
    causes |= {"members": "a login page", "paged": "takes the place", "throws": "missing is not defined"}
    for name in ("out", "again"):
        project.out = project.folder / name
        assert rows_by_page(project) == dict.fromkeys(pages, 3) | {"long": 6}
        assert {page: why for page, why in complaints(project).items() if causes[page] not in why} == {}
        assert complaints(project).keys() == pages.keys()


def test_no_form_is_submitted_but_a_get(chromium, serve, project):
    forms = {
        "button": "<form method=post action=/sent><button id=more>More</button></form>",
        "formmethod": "<form action=/sent><button id=more formmethod=POST>More</button></form>",
        "script": "<form id=f method=post action=/sent></form><b id=more onclick=f.submit()>More</b>",
        "window": "<form method=post action=/sent target=_blank><button id=more>More</button></form>",
        "frame": "<iframe name=in></iframe><form method=post action=/sent target=in><button id=more>More</button></form>",
        "handler": "<form method=post onsubmit='fetch(`/sent`); return false'><button id=more>More</button></form>",
    }
    pages = {name: {"below": form} for name, form in forms.items()}
    server, _ = crawl(serve, project, pages, [{"click": "#more", "times": 3}])
    project.run(expect=3)
    assert {visit.method for visit in server.visits} == {"GET"} and "/sent" not in server.paths
    assert rows_by_page(project) == dict.fromkeys(forms, 3)
    assert {page for page, why in complaints(project).items() if "a POST request" in why} == set(forms)


def test_no_wall_is_touched_nor_anything_behind_it(chromium, serve, project):
    def after_one_batch(html):
        return {"script": f"loaded = () => document.body.insertAdjacentHTML('beforeend', {json.dumps(html)})"}

    cover, touch = "position: fixed; inset: 0; background: white", "id=more onclick='fetch(`/touched`)'"
    pages = {
        "login": after_one_batch(f"<div style='{cover}'><input name=user><input type=password></div>"),
        "paywall": after_one_batch("<p>Subscribe to continue reading</p>"),
        "captcha": after_one_batch("<div class=g-recaptcha style='height: 70px'></div>"),
        "consent": {"below": f"{MORE}<div style='{cover}'>We use cookies. <button>Fine</button></div>"},
        "consent_button": {"below": f"<div>This site uses cookies. <button {touch}>OK</button></div>"},
        "login_button": {"below": f"<button {touch}>Sign in</button>"},
        "login_instead": {"script": "loaded = () => document.body.innerHTML = '<h1>Sign in</h1><input type=password>'"},
    }
    server, _ = crawl(serve, project, pages, [{"click": "#more", "times": 5}])
    project.run(expect=3)
    asked = sorted(visit.query["of"] for visit in server.visits if visit.path == "/batch")
    assert "/touched" not in server.paths and asked == ["captcha", "login", "login_instead", "paywall"]
    assert rows_by_page(project) == dict.fromkeys(pages, 3)
    assert complaints(project) == {
        name: f"it has a wall ({name.partition('_')[0]}), which dcrawl does not touch" for name in pages
    }


def test_actions_go_in_order_and_a_wait_may_time_out(chromium, serve, project):
    tab = "<button id=tab onclick='this.className = `open`; {}'>Archive</button>"
    pages = {
        "late": {"below": tab.format("setTimeout(() => load().then(() => list.className = `ready`), 4000)")},
        "never": {"below": tab.format("")},
    }
    crawl(serve, project, pages, [{"click": "#tab"}, {"wait_for": ".ready", "timeout": 8}])
    project.run(expect=3)
    assert rows_by_page(project) == {"late": 6, "never": 3}
    assert complaints(project) == {"never": "'.ready' did not appear within 8 s"}
