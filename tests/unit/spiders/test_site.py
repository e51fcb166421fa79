"""Which URLs a site source collects, and how it accounts for the rest."""

import gzip
import itertools
import time
from datetime import UTC, date, datetime

from support.pages import branching, html, page, sitemap_index, urlset, words
from support.project import site
from support.web import Answer, after, moved, text_file


def test_every_link_is_collected_or_has_a_reason(serve, project):
    elsewhere = serve({"*": page("Elsewhere")})
    links = [
        *(
            "/docs/a#top",
            "docs/../docs/a",
            "/docs/draft",
            "/shop",
            elsewhere.url + "/docs/out",
            "/docs/meta",
            "/docs/header",
        ),
        *('<a rel="nofollow ugc" href="/docs/shy">x</a>', '<a rel="nofollow" href="/docs/twice">x</a>'),
        *("mailto:someone@example.org", "javascript:void(0)", "#here", "http://[broken", "ftp://127.0.0.1/file"),
        '<iframe src="/docs/frame"></iframe>',
    ]
    routes = {
        "/": page("Home", *links),
        "/docs/a": page("A", "b", "/docs/twice", head='<base href="/docs/deep/">'),
        "/docs/deep/b": page("B", "/docs/c"),
        "/docs/meta": page("Meta", "/docs/m", head='<meta name="ROBOTS" content="NOINDEX, NOFOLLOW">'),
        "/docs/header": page("Header", "/docs/h", headers={"X-Robots-Tag": "nofollow"}),
        "*": page("Other"),
    }
    server = serve(routes)
    project.write(site(server.url + "/", allow=["/docs/"], deny=["draft$"], max_depth=2)).run()
    fetched = ["/", "/docs/a", "/docs/deep/b", "/docs/meta", "/docs/header", "/docs/twice", "/docs/frame"]
    assert project.fates() == {
        **dict.fromkeys(fetched, "fetched"),
        **dict.fromkeys(["/docs/shy", "/docs/m", "/docs/h"], "nofollow"),
        **dict.fromkeys(["/docs/draft", "/shop"], "excluded"),
        **dict.fromkeys(["http://[broken", "ftp://127.0.0.1/file"], "invalid_url"),
        "/docs/out": "off_site",
        "/docs/c": "too_deep",
    }
    assert sorted(server.paths) == sorted(fetched) and elsewhere.visits == []
    row = project.by_path("urls")["/docs/c"]
    assert (row["depth"], row["found_on"]) == (3, server.url + "/docs/deep/b")


def test_a_shorter_path_found_late_lowers_the_depth_of_all_below_it(serve, project):
    routes = {"/": page("Home", "/a"), "/a": page("A", "/b"), "/b": page("B", "/c"), "/c": page("C", "/d")}
    server = serve({**routes, "/d": page("D", "/e")})

    def late(visit):
        while "/c" not in server.paths:
            time.sleep(0.01)
        return after(0.5, page("Late", server.url + "/b"))(visit)

    project.write(site(server.url + "/", serve({"/late": late}).url + "/late", max_depth=3)).run()
    depths = project.by_path("urls", "depth")
    assert (depths["/d"], depths["/e"]) == (3, 4)
    assert project.fates()["/d"] == "fetched" and server.paths.count("/b") == 1


def test_default_limits_cut_links_but_never_listed_urls(serve, project):
    many = serve({"*": lambda visit: page(visit.path)})
    linked = serve(branching(50, width=10))
    seeds = [f"{many.url}/{n}" for n in range(110)]
    project.write({"kind": "site", "urls": seeds}, {"kind": "site", "urls": [linked.url + "/0"]})
    assert "max_pages_per_host (30)" in project.run(expect=3).stderr
    assert (len(many.pages), len(linked.pages)) == (110, 30)
    assert {name: source["outcome"] for name, source in project.run_json["sources"].items()} == {
        "s0": "complete",
        "s1": "partial",
    }
    project.run("--source", "s1")
    assert (len(many.pages), len(linked.pages)) == (110, 50)


def test_hops_retries_and_sitemaps_cost_no_pages(serve, project):
    routes = {"/map": Answer(urlset("/1", "/2", "/3", "/4")), "/1": moved("/one"), "/2": Answer("Oops", 500)}
    server = serve({**routes, "*": page("Page")})
    project.write(site(sitemaps=[server.url + "/map"], max_pages=3)).run(expect=3)
    assert set(server.paths) == {"/map", "/1", "/one", "/2", "/3"} and server.paths.count("/2") == 4
    assert project.ask("why", server.url + "/4")["outcome"] == "pending"


def test_max_seconds_ends_the_run_and_the_next_goes_on(serve, project):
    first, second = serve(branching(20)), serve({"/other": page("Other")})
    sources = site(first.url + "/0"), site(second.url + "/other")
    project.write(*sources, politeness={"delay": 0.25}, limits={"max_seconds": 3.5})
    assert "max_seconds" in project.run(expect=3).stderr
    assert len(first.pages) < 20 and second.visits == [] and project.verify()["not_checked"] == []
    project.write(*sources).run()
    assert set(project.by_path("documents", "pass").values()) == {1} and len(project.rows("documents")) == 21


def test_pending_work_is_judged_by_the_job_as_it_now_is(serve, project):
    server = serve({"/": page("Home", "/a", "/junk"), "/a": page("A", "/deep"), "*": page("Other")})
    project.write(site(server.url + "/", max_pages=2, max_depth=1)).run(expect=3)
    project.write(site(server.url + "/", deny=["junk"], max_depth=2)).run()
    assert server.paths == ["/", "/a", "/deep"]
    assert project.ask("why", server.url + "/junk")["reason"] == "excluded"


def test_redirects_that_set_a_cookie_are_followed_and_loops_are_blockers(serve, project):
    def gate(name, location):
        def answer(visit):
            return (
                page(name)
                if name in visit.headers.get("cookie", "")
                else moved(location, **{"Set-Cookie": f"{name}=1"})
            )

        return answer

    def endless(visit):
        return moved(f"/endless?n={int(visit.target.partition('=')[2] or 0) + 1}")

    routes = {
        "/self": gate("self", "/self"),
        "/round": lambda visit: page("Round") if "round" in visit.headers.get("cookie", "") else moved("/issue"),
        "/issue": moved("/round", **{"Set-Cookie": "round=s3cr3tvalue; Path=/"}),
        "/loop": moved("/loop"),
        "/ping": moved("/pong"),
        "/pong": moved("/ping"),
        "/again": moved("/"),
        "/endless": endless,
        "/nowhere": Answer(status=302),
    }
    server = serve({**routes, "/": page("Home", *(path for path in routes if path not in ("/issue", "/pong")))})
    project.write(site(server.url + "/")).run()
    assert sorted(project.by_path("documents")) == ["/", "/round", "/self"]
    assert project.by_path("blockers", "type") == {
        **dict.fromkeys(["/loop", "/ping", "/endless?n=20"], "redirect_loop"),
        "/nowhere": "malformed",
    }
    assert project.by_path("urls", "redirect_to")["/again"] == server.url + "/" and server.paths.count("/") == 1
    assert not any(b"s3cr3tvalue" in record["block"] for record in project.warc())
    assert b"Set-Cookie: round=masked; Path=/" in project.archived("response", "/issue")[0]["block"]


def test_a_seed_that_redirects_elsewhere_does_not_put_that_site_in_scope(serve, project):
    social = serve({"/profile": page("Profile", "/everyone"), "*": page("Everyone")})
    server = serve({"/": moved(social.url + "/profile")})
    project.write(site(server.url + "/"), access={"allow_private": True}).run()
    assert project.fates() == {"/": "redirected", "/profile": "fetched", "/everyone": "off_site"}


def test_only_a_bare_prompt_meta_refresh_is_a_redirect(serve, project):
    routes = {
        "/stub": page("Moved", text="Moved.", head="<meta http-equiv=Refresh content=\"0; URL='/new'\">"),
        "/news": page("News", head='<meta http-equiv="refresh" content="60;url=/later">'),
    }
    server = serve({**routes, "/": page("Home", *routes), "*": lambda visit: page(visit.path)})
    project.write(site(server.url + "/")).run()
    assert project.fates() == {"/stub": "redirected", **dict.fromkeys(["/", "/new", "/news", "/later"], "fetched")}


def test_a_site_behind_a_login_or_a_challenge_yields_blockers_and_fails(serve, project):
    form = Answer('<title>Sign in</title><form><input name="user"><input type="password"></form>')
    members = serve({"/login": form, "*": moved("/login")})
    single_sign_on = serve({"*": moved("http://127.0.0.99/sso/start")})
    challenged = serve({"*": Answer('<title>Just a moment...</title><div class="cf-turnstile"></div>')})
    seeds = [members.url + "/a", members.url + "/b", single_sign_on.url + "/c", challenged.url + "/d"]
    assert "login" in project.write(site(*seeds)).run(expect=1).stderr
    assert project.by_path("blockers", "type") == {
        **dict.fromkeys(["/a", "/b", "/c", "/login"], "login"),
        "/d": "captcha",
    }
    assert project.rows("documents") == [] and project.run_json["outcome"] == "failed"


def test_one_source_that_gets_nothing_makes_the_run_partial(serve, project):
    server = serve({"/": page("Home")})
    project.write(site(server.url + "/missing"), site(server.url + "/")).run(expect=3)
    assert project.run_json["reason"].startswith("s0: no URL gave a usable answer")


def test_a_catch_all_page_is_flagged_and_not_expanded_but_deep_real_paths_are(serve, project):
    def catch_all(visit):
        return page("Shop", "products/", "offers/", text=f"You asked for {visit.path}. " + words("shop"))

    real = {"/img/" + "img/" * n: page(f"Level {n}", *["img/"] * (n < 4)) for n in range(5)}
    server = serve({"/": page("Home", "/typo/", "/img/"), **real, "*": catch_all})
    project.write(site(server.url + "/")).run()
    flagged = [path for path, flags in project.by_path("documents", "flags").items() if "soft_404" in flags]
    assert sorted(flagged) == ["/typo/offers/", "/typo/products/"] and len(server.pages) == 9
    assert project.fates()["/typo/products/products/"] == "trap" and set(real) <= set(server.paths)


def test_endless_calendars_are_cut_and_numbered_pages_are_not(serve, project):
    this_year = datetime.now(UTC).year

    def years(visit):
        year = int(visit.target.rpartition("=")[2])
        return page(f"Events of {year}", f"/calendar?year={year + 1}")

    def months(visit):
        year, month = map(int, visit.path.split("/")[2:])
        earlier = f"/events/{year - (month == 1)}/{(month - 2) % 12 + 1:02}"
        return page("Events", earlier, text=f"{date(year, month, 1):%B %Y}: nothing is planned. 1 2 3")

    chain = {f"/item/{n}": page(f"Item {n}", f"/item/{n + 1}") for n in range(this_year, this_year + 12)}
    starts = [f"/calendar?year={this_year}", f"/events/{this_year}/01", f"/item/{this_year}"]
    server = serve({"/": page("Home", *starts), "/calendar": years, **chain, "*": months})
    server.routes[f"/item/{this_year + 12}"] = page("Last")
    project.write(site(server.url + "/", max_depth=None, max_pages=80)).run()
    traps = sorted(path for path, fate in project.fates().items() if fate == "trap")
    assert traps == [f"/calendar?year={this_year + 6}", f"/events/{this_year - 3}/12"]
    assert f"/item/{this_year + 12}" in server.paths


def test_session_and_tracking_parameters_are_no_part_of_a_urls_identity(serve, project):
    sessions = itertools.count()

    def minting(visit):
        session = f"PHPSESSID={next(sessions)}"
        return page(visit.target, f"/?{session}", f"/list?{session}&page=1&by=name", "/list?by=name&page=1&utm_source=x",
                    f"/list;jsessionid={next(sessions)}?page=2")  # fmt: skip

    server = serve({"*": minting})
    project.write(site(server.url + "/")).run()
    assert [visit.target for visit in server.pages] == ["/", "/list?page=1&by=name", "/list?page=2"]


def test_sitemaps_are_found_and_read_in_every_form(serve, project):
    routes = {
        "/": page("Home"),
        "/robots.txt": text_file("Sitemap: /index.xml"),
        "/index.xml": Answer(sitemap_index("/back.xml", "/file.gz", "/layer.gz", "/both.gz", "/html.xml", "/list.txt")),
        "/back.xml": moved("/index.xml"),
        "/file.gz": Answer(gzip.compress(urlset("/file").encode()), content_type="text/plain"),
        "/layer.gz": Answer(gzip.compress(urlset("/layer").encode()), headers={"Content-Encoding": "gzip"}),
        "/both.gz": Answer(
            gzip.compress(gzip.compress(urlset("/both").encode())), headers={"Content-Encoding": "gzip"}
        ),
        "/html.xml": Answer("\n\n" + urlset("/html", "/private/page", "http://127.0.0.9/away")),
        "/list.txt": lambda visit: text_file(f"\ufeffhttp://{visit.headers['host']}/text\r\n\r\n"),
        "/sitemap.xml": moved("/"),
        "*": lambda visit: page(visit.path),
    }
    server = serve(routes)
    project.write(site(server.url + "/", sitemaps="auto", max_depth=0, deny=["private"])).run()
    assert sorted(project.by_path("documents")) == ["/", "/both", "/file", "/html", "/layer", "/text"]
    fates = project.fates()
    assert (fates["/private/page"], fates["/away"], fates["/back.xml"]) == ("excluded", "off_site", "redirected")
    assert project.rows("blockers") == [] and server.paths.count("/index.xml") == 1


def test_a_sitemap_or_listing_that_breaks_off_makes_the_run_partial(serve, project):
    routes = {
        "/cut.xml": Answer(urlset("/whole", "/half-of-this")[:-30]),
        "/deep": lambda visit: Answer(sitemap_index(f"{visit.target}x")),
        "/list": page("List", '<a class="next" href="/list2">more</a>'),
        "/list2": Answer("Oops", 500),
        "/whole": page("Whole"),
    }
    server = serve(routes)
    sitemaps = [server.url + "/cut.xml", server.url + "/deep?"]
    project.write(site(sitemaps=sitemaps), site(server.url + "/list", next_page=".next")).run(expect=3)
    assert project.by_path("blockers", "type") == {"/cut.xml": "truncated", "/list2": "server_error"}
    assert sorted(project.by_path("documents")) == ["/list", "/whole"] and project.fates()["/deep?xxxxxx"] == "trap"
    assert [source["outcome"] for source in project.run_json["sources"].values()] == ["partial", "partial"]


def test_a_listing_is_followed_past_max_depth_into_typed_records(serve, project):
    def listing(visit):
        number = int(visit.target.rpartition("=")[2])
        row = (
            f'<div class="row"><h2> Chair <b>no.</b>&nbsp;{number}</h2><a href="/chair/{number}">see</a><time>2024-03-0{number}'
            f'</time><span class="price">{"on request" if number == 2 else "1.299,50 €"}</span><i>oak</i><i>old</i></div>'
        )
        more = f'<li class="next"><a rel="nofollow" href="?year={number + 1}">next</a></li>' * (number < 5)
        return Answer(html(f"Calendar {number}", body=row + '<div class="row"></div>' + more))

    fields = {
        "name": "h2",
        "link": "a::attr(href)",
        "price": {"css": ".price::text", "type": "float", "locale": "de"},
        "number": {"css": "h2", "type": "int", "regex": r"no\. (\d+)"},
        "made": {"css": "time", "type": "date"},
        "tags": {"css": "i", "type": "list"},
        "absent": {"css": "blink", "type": "bool"},
    }
    server = serve({"/list": listing})
    source = site(server.url + "/list?year=1", max_depth=0, allow="/chair/", next_page="li.next", rows=".row")
    assert '1 value of the field "price"' in project.write({**source, "fields": fields, "key": "link"}).run().stderr
    records = {row["key"]: row for row in project.rows("records/s0")}
    assert sorted(records) == [f"/chair/{n}" for n in range(1, 6)]
    assert {name: records["/chair/3"][name] for name in fields} == {
        "name": "Chair no. 3", "link": "/chair/3", "price": 1299.5, "number": 3, "made": date(2024, 3, 3),
        "tags": ["oak", "old"], "absent": None,
    }  # fmt: skip
    unpriced = records["/chair/2"]
    assert unpriced["price"] is None and unpriced["flags"] == ["invalid_value"] and "on request" in unpriced["data"]
    assert project.run_json["sources"]["s0"]["invalid_values"] == {"price": 1}
    project.verify()


def test_a_later_pass_adds_only_what_changed_and_an_outage_deletes_nothing(serve, project):
    server = serve(branching(5))
    project.write(site(server.url + "/0")).run()
    server.routes |= {
        "/1": page("Page 1", text=words("Page 1") + " One more thing."),
        "/2": Answer("Gone", 410),
        "/3": Answer("Oops", 500),
        "/4": page("Page 4", '<a href="/0">Rendered at 12:01</a>'),
    }
    project.run()
    server.routes["/2"] = page("Page 2")
    project.run()
    later = [row for row in project.rows("documents") if row["pass"] > 1]
    changes = sorted(
        (row["pass"], row["url"][-2:], row["change"], row["version"], row["duplicate_of"]) for row in later
    )
    assert changes == [(2, "/1", "changed", 2, None), (2, "/2", "deleted", 2, None), (3, "/2", "new", 3, None)]
    assert {row["snapshot_status"] for row in project.rows("ledger")} == {"intact", "edited", "deleted", "unknown"}
    assert project.verify()["checked"]["runs"] == 3


def test_a_key_cannot_change_once_a_source_has_rows(serve, project):
    server = serve({})
    project.write(site(server.url + "/", fields={"first": "title"}, key="first")).run(expect=1)
    server.routes["/"] = page("Home")
    project.write(site(server.url + "/", fields={"second": "title"}, key="second")).run()
    assert project.rows("records/s0")[0]["second"] == "Home"
    requests = len(server.visits)
    project.write(site(server.url + "/", fields={"second": "title", "third": "p"}, key="third"))
    for command in ("run", "check"):
        assert "new name" in project.dcrawl(command, project.file, expect=2).stderr
    assert len(server.visits) == requests and project.verify()["checked"]["runs"] == 2


def test_the_summary_says_why_urls_were_skipped_and_what_max_depth_left(serve, project):
    server = serve({"/": page("Home", "/a", "/b", "http://other.test/"), "/a": page("A", "/c", "/d"), "/b": page("B")})
    project.write(site(server.url + "/", max_depth=1, max_pages=2))
    assert "  3 skipped: 2 too_deep, 1 off_site\n" in project.run(expect=3).stderr
    assert "3 skipped: 2 too_deep, 1 off_site" in project.dcrawl("status", project.out).stdout
    said = project.run().stderr  # It skips nothing itself, but ends the pass.
    assert "nothing is pending, but 2 linked URLs were left beyond `max_depth`." in said and "raise `max_depth`" in said
    assert project.run_json["outcome"] == "complete" and project.run_json["sources"]["s0"]["too_deep"] == 2
    assert "max_depth" not in project.write(site(server.url + "/")).run().stderr
    assert "max_depth" not in project.write(site(server.url + "/", max_depth=0)).run().stderr
