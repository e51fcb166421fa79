"""One public post by its URL."""

import json
import shutil

import pytest
from support import posts
from support.archives import wayback
from support.over_time import traces
from support.pages import page
from support.posts import DID, SHELL, THREAD, TWEET, WALL, WORDS, lemmy_view, news, news_item, refusal, status, thread
from support.web import Answer, as_json, moved

from dcrawl.extract.files.posts import read_post
from dcrawl.extract.files.writing import file_text
from dcrawl.literature.posts.replies import read_reply
from dcrawl.protocols.post_urls import known_post, stated_post

SKY, NEWS = "https://bsky.app/profile/harbour.test/post/3kabc", "https://news.ycombinator.com/item?id=88"
TOOT, LEMMY = "https://sea.test/@harbour/1093", "https://sea.test/post/7"
ON_X = "https://x.com/harbour/status/1050118621198921728"


@pytest.fixture
def web(serve, project, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    server = serve({})

    def show(text=WORDS, likes=0):
        server.routes |= {
            "/api/v1/statuses/1093": as_json(status(text, likes)),
            THREAD: as_json(thread(text, likes)),
            "/api/v3/post": as_json({"post_view": lemmy_view(text, likes)}),
            "/v0/item/88.json": as_json(news_item(text, likes)),
        }

    def watch(*urls, **keys):
        servers = dict.fromkeys(("bluesky", "hackernews", "archive"), server.url)
        return project.write({"kind": "post", "urls": list(urls), "servers": servers}, **keys)

    def fetch(url, expect=0):
        options = ("--json", "--delay", 0, "--allow-private", "127.0.0.1")
        return json.loads(project.dcrawl("fetch", "out", url, *options, expect=expect).stdout)

    server.show, server.watch, server.fetch = show, watch, fetch
    server.toot = f"{server.url}/@harbour/1093"
    server.all = [server.toot, SKY, f"{server.url}/post/7", NEWS]
    show()
    return server


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("sea.test/@harbour/1093/", TOOT),
        ("<https://sea.test/users/harbour/statuses/1093?utm_source=x>", TOOT),
        ("https://sea.test/deck/@harbour/1093#top", TOOT),
        ("https://sea.test/@ann@far.test/5", "https://sea.test/@ann@far.test/5"),
        ("https://sea.test/web/statuses/5", "https://sea.test/web/statuses/5"),
        ("https://bsky.app/profile/Harbour.test/post/3kabc?ref_src=embed", SKY),
        (f"at://{DID}/app.bsky.feed.post/3kabc", f"https://bsky.app/profile/{DID}/post/3kabc"),
        ("https://sea.test/post/7?scrollToComments=true", LEMMY),
        ("https://sea.test/post/7/31", "https://sea.test/comment/31"),
        ("news.ycombinator.com/item?id=12&p=2#88", NEWS),
        ("https://mobile.twitter.com/harbour/status/1050118621198921728/photo/1?s=20&t=a", ON_X),
        (
            "https://m.facebook.com/story.php?story_fbid=1&id=2&sfnsn=mo",
            "https://www.facebook.com/story.php?story_fbid=1&id=2",
        ),
        ("https://www.instagram.com/p/Cab/?igsh=x", "https://www.instagram.com/p/Cab/"),
        ("https://youtu.be/abc?si=1", "https://www.youtube.com/watch?v=abc"),
    ],
)
def test_each_spelling_of_a_post_is_one_address(typed, url):
    assert stated_post(typed).url == stated_post(url).url == url


def test_what_is_no_post_is_refused_and_a_closed_platform_has_no_api():
    for url in (
        "https://sea.test/@harbour",
        "https://bsky.app/profile/a.test",
        "news.ycombinator.com/news",
        "sea.test",
    ):
        with pytest.raises(ValueError, match="not the address of one post"):
            stated_post(url)
    assert known_post("https://developers.facebook.com/docs") is None is known_post("https://box.com/a/status/1")
    closed = ("truthsocial.com/@a/1093", "vm.tiktok.com/ZM/", "de.linkedin.com/posts/a", "threads.net/@a/post/C")
    assert {known_post(url).platform for url in closed} == {None}


@pytest.mark.parametrize(
    ("url", "code", "body", "means"),
    [
        (TOOT, 404, {"error": "Record not found"}, "gone"),
        (TOOT, 410, "", "gone"),
        (TOOT, 404, "<h1>This domain is for sale</h1>", None),
        (TOOT, 401, {"error": "This API requires an authenticated user"}, None),
        (TOOT, 503, {"error": "Not found"}, None),
        (TOOT, 200, status(visibility="private"), "login"),
        (TOOT, 200, WALL.body, "login"),
        (TOOT, 200, {"maintenance": True}, "malformed"),
        (TOOT, 200, status(content=5), "malformed"),
        (SKY, 400, {"error": "NotFound"}, "gone"),
        (SKY, 200, {"thread": {"notFound": True}}, "gone"),
        (SKY, 400, {"error": "InvalidRequest"}, None),
        (SKY, 404, {"error": "XRPCNotSupported"}, None),
        (SKY, 200, thread(labels=[{"val": "!no-unauthenticated"}]), "login"),
        (LEMMY, 400, {"error": "couldnt_find_post"}, "gone"),
        (LEMMY, 200, {"post_view": lemmy_view(removed=True)}, "gone"),
        (LEMMY, 400, {"error": "rate_limit_error"}, "rate_limited"),
        (LEMMY, 400, {"error": "instance_is_private"}, "login"),
        (NEWS, 200, {"id": 88, "deleted": True}, "gone"),
        (NEWS, 200, news_item(dead=True), "gone"),
        (NEWS, 200, "null", "not_found"),
    ],
)
def test_only_the_api_s_own_word_is_a_deletion(url, code, body, means):
    reply = read_reply((body if isinstance(body, str) else json.dumps(body)).encode(), code, stated_post(url))
    assert reply.post is None and ("gone" if reply.gone else reply.block and reply.block.type) == means


def test_a_post_s_text_has_all_that_its_author_wrote_and_no_count():
    def text(url, reply):
        post = read_reply(json.dumps(reply).encode(), 200, stated_post(url)).post
        return file_text(read_post(post.model_dump_json()))[0].split("\n\n")

    link = (
        '<a href="https://a.test/x"><span class="invisible">https://</span>a.test/<span class="invisible">x</span></a>'
    )
    poll = {"options": [{"title": "Yes", "votes_count": 41}]}
    toot = status(f"See {link}", spoiler_text="<Boats>", poll=poll, media_attachments=[{"type": "image", "id": "22"}])
    assert text(TOOT, toot) == ["<Boats>", "See https://a.test/x", "[Poll option: Yes]", "[Image 22]"]
    embed = {
        "media": {"images": [{"alt": "A ferry", "image": {"ref": {"$link": "bafkreia2b3c4d5e"}}}]},
        "record": {"record": {"uri": "at://b.test/app.bsky.feed.post/1"}},
    }
    assert text(SKY, thread("Please log in\nto <continue>", embed=embed)) == [
        "Please log in\nto <continue>",
        "[Image 2b3c4d5e: A ferry]",
        "[Quotes: https://bsky.app/profile/b.test/post/1]",
    ]
    assert text(NEWS, news_item("It&#x27;s one.<p>Two.", title="A <b> tag")) == ["A <b> tag", "It's one.", "Two."]
    comment = {"comment": {"content": "**Hi** <there>", "published": "2024-05-06"}, "creator": {"name": "a"}}
    assert text("https://sea.test/comment/3", {"comment_view": comment}) == ["Hi <there>"]


def test_a_like_is_no_edit_an_outage_is_no_deletion_and_both_real_ones_are_noticed(project, web):
    assert news(web.watch(*web.all)) == {"new": 4}
    rows = project.rows("documents")
    assert {row["url"]: row["authors"] for row in rows} == {
        web.all[0]: ["Harbour Office (@harbour@sea.test)"],
        SKY: ["Harbour Office (@harbour.test)"],
        web.all[2]: ["@harbour@sea.test"],
        NEWS: ["@harbour"],
    }
    assert {str(row["published"])[:19] for row in rows} == {"2024-05-06 07:08:09"}
    cited = project.dcrawl("cite", project.out, "--style", "apa").stdout
    assert f"Harbour Office (@harbour.test). (2024, May 6). {WORDS} Bluesky. {SKY}" in cited and NEWS in cited
    assert json.loads(project.dcrawl("try", project.file, "--json").stdout)["count"] == 4
    web.show(likes=9)
    assert news(project) == {}
    web.routes |= {
        path: Answer("No such site", code) for path, code in zip(web.routes, (404, 503, 403, 401), strict=True)
    }
    assert news(project, expect=1) == {"blocked": 5}  # A wall is also reported under the address that led to it.
    web.show("The ferry runs after all.")
    assert news(project) == {"changed": 4}
    web.routes |= {
        "/api/v1/statuses/1093": refusal(404, "Record not found"),
        THREAD: refusal(400, "NotFound"),
        "/api/v3/post": as_json({"post_view": lemmy_view(deleted=True)}),
        "/v0/item/88.json": as_json({"id": 88, "deleted": True}),
    }
    assert news(project) == {"deleted": 4}
    told = [(row["snapshot_status"], row["verifiability"]) for row in project.rows("ledger")]
    assert told[-4:] == [("deleted", "direct_api_deleted")] * 4 and told[0] == ("intact", "direct_api")
    assert news(project) == {} and project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    assert len(project.rows("../again/documents")) == len(project.rows("documents")) == 12


def test_a_new_handle_is_no_deletion(project, web):
    web.watch(SKY).run()
    web.routes[THREAD] = lambda visit: as_json(thread()) if DID in visit.query["uri"] else refusal(400, "NotFound")
    assert news(project) == {}


def test_an_opt_out_in_a_profile_is_recorded_or_obeyed(project, web):
    web.routes["/api/v1/statuses/1093"] = as_json(status(account={"note": '<a href="/">#<span>NoBot</span></a>'}))
    web.watch(web.toot, access={"opt_outs": "skip"}).run()
    assert project.rows("documents") == [] and project.ask("why", web.toot)["target"]["reason"] == "opt_out"
    web.watch(web.toot).run()
    assert project.rows("documents")[0]["opt_outs"] == ["#nobot"]


def test_a_post_that_is_not_public_is_not_stored_and_fetch_says_why(project, web):
    web.routes["/api/v1/statuses/1093"] = as_json(status(visibility="direct"))
    refused = web.fetch(web.toot, expect=1)
    assert (refused["url"], refused["reason"]) == (web.toot, "login") and '"direct"' in refused["evidence"]
    assert project.rows("documents") == [] and "/@harbour/1093" not in web.paths
    project.dcrawl("redact", project.out, web.toot, "--reason", "not public")
    assert traces(project.out, "harbour ferry") == []


def test_a_fetched_post_is_quoted_recovered_and_redacted_by_its_public_address(project, web):
    web.watch(web.toot).run()
    typed = f"{web.url}/users/harbour/statuses/1093"
    fetched = web.fetch(typed)
    assert (fetched["url"], fetched["text"], fetched["verifiability"]) == (web.toot, WORDS, "direct_api")
    assert web.fetch(SKY)["text"] == WORDS and web.fetch(typed)["outcome"] == "unchanged"
    made = project.ask("claim", "The ferry stops on Friday.", "--doc", typed, "--quote", WORDS)
    assert (made["url"], project.rows("ledger")[-1]["verifiability"]) == (web.toot, "direct_api")
    before = project.rows("documents")
    for name in ("documents", "state"):
        shutil.rmtree(project.out / name)
    project.dcrawl("recover", project.out)
    assert project.rows("documents") == before and news(project) == {}
    web.routes["/api/v1/statuses/1093"] = refusal(404, "Record not found")
    gone = web.fetch(typed, expect=1)
    assert gone["verifiability"] == "direct_api_deleted" and fetched["doc_id"] in gone["advice"]
    for url in (typed, SKY):
        project.dcrawl("redact", project.out, url, "--reason", "asked")
    assert web.fetch(typed, expect=1)["reason"] == "redacted"
    assert traces(project.out, "harbour ferry") == [] and project.verify()


def test_a_page_whose_address_only_looks_like_a_post_s_is_a_page(project, web):
    web.routes |= {"/post/8": page("A blog"), "/api/v3/post": page("Nothing found")}
    assert web.fetch(f"{web.url}/post/8")["title"] == "A blog"
    del web.routes["/api/v3/post"]
    assert web.fetch(f"{web.url}/post/8")["outcome"] == "unchanged" and project.rows("blockers") == []
    found = [json.loads(project.dcrawl("probe", url, "--json").stdout) for url in (web.toot, TWEET)]
    assert [each["source"]["kind"] for each in found] == ["post", "post"]


def test_a_closed_platform_is_read_from_the_first_capture_that_shows_the_post(project, web):
    captures = {
        ("20190101000000", TWEET): SHELL,
        ("20190201000000", TWEET): WALL,
        ("20190301000000", TWEET): Answer(SHELL.body.replace("<title>X</title>", "")),
    }
    web.routes |= wayback(captures)
    web.watch(f"{ON_X}?s=20").run(expect=1)
    assert (
        "of the 3 that were tried" in project.blocker["evidence"]
        and "never asked" in project.blocker["advice"]
        and project.rows("documents") == []
    )
    captures["20190401000000", TWEET] = posts.tweet_page()
    assert news(project) == {"new": 1}
    [row] = project.rows("documents")
    assert (row["url"], row["authors"], str(row["published"])[:10]) == (TWEET, ["@harbour"], "2018-10-10")
    assert project.rows("ledger")[-1]["verifiability"] == "archive_snapshot"
    captures |= {("20200101000000", ON_X): posts.tweet_page(900), ("20210101000000", ON_X): Answer("Gone", 404)}
    assert news(project) == {} and "on 2021-01-01" in project.run_json["sources"]["s0"]["warnings"][0]
    assert project.ask("claim", "The ferry stops.", "--doc", f"{ON_X}?s=1", "--quote", WORDS)["url"] == TWEET
    web.routes["/short"] = moved(ON_X)
    fetched = web.fetch(f"{web.url}/short")
    assert fetched["verifiability"] == "archive_snapshot" and "may have been deleted" in fetched["warnings"][0]
    asked = {each["WARC-Target-URI"] for each in project.warc() if each["WARC-Type"] in ("request", "metadata")}
    assert all(url.startswith(web.url) for url in asked) and project.verify()


def test_a_crawl_of_a_post_s_address_says_how_to_get_the_post(project, web):
    web.routes["/@harbour/1093"] = page("Mastodon")
    told = project.write({"kind": "site", "urls": [web.toot]}).run().stderr
    assert f"{web.toot} looks like a post on Mastodon" in told and "`dcrawl fetch FOLDER URL`" in told
    assert not web.fetch(web.toot).get("warnings")


@pytest.mark.parametrize("lost", [["documents", "ledger"], ["documents", "ledger", "urls"]])
def test_a_recovery_without_the_ledger_takes_no_reply_on_the_way_to_a_post_for_a_page(project, web, lost):
    web.routes |= wayback({("20190101000000", TWEET): SHELL, ("20190401000000", TWEET): posts.tweet_page()})
    web.routes["/short"] = moved(ON_X)
    web.watch(ON_X).run()
    for url in (f"{web.url}/short", web.toot):
        web.fetch(url)
    before = project.rows("documents")
    for name in lost:
        shutil.rmtree(project.out / name)
    (project.out / "ledger.csv").unlink()
    project.dcrawl("recover", project.out, expect=3 if "urls" in lost else 0)
    assert project.rows("documents") == ([] if "urls" in lost else before)
