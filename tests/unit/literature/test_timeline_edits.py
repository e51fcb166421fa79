"""What counts as an edit in the presets for timelines."""

import shutil

from support import posts
from support.posts import lemmy_view, news, status, thread
from support.project import preset
from support.web import as_json


def hit(text, likes):
    own = {"objectID": "88", "author": "a", "created_at": "2024-05-06T07:08:09Z", "story_text": text, "points": likes}
    return {"hits": [own | {"children": [likes]}], "nbHits": 1, "nbPages": 1}


TIMELINES = {
    "mastodon": lambda text, likes: [status("", likes, reblog=status(text, likes))],
    "bluesky": lambda text, likes: {"feed": [{"post": posts.sky_post(text, likes), "reply": thread("", likes)}]},
    "lemmy": lambda text, likes: {"posts": [lemmy_view(text, likes)]},
    "hackernews": hit,
}


def test_a_like_is_no_edit_in_a_timeline_even_after_an_upgrade_or_a_recovery(project, serve):
    servers = {name: serve({}) for name in TIMELINES}

    def run(text, likes, **keys):
        for name, server in servers.items():
            reply = as_json(TIMELINES[name](text, likes))
            server.routes["*"] = lambda visit, reply=reply: (
                as_json({"posts": []}) if visit.query.get("page") == "2" else reply
            )
        project.write(*(preset(name, server, params={"actor": "a"}, **keys) for name, server in servers.items()))
        return news(project)

    assert run("One", 0, compare=None) == {"new": 4} and run("One", 1) == {} and run("One", 0, compare=None) == {}
    assert run("Two", 0) == {"changed": 4} and run("Two", 5) == {}
    shutil.rmtree(project.out / "state")
    project.dcrawl("recover", project.out)
    assert run("Two", 6) == {}


def test_an_edit_of_a_comment_is_noticed_though_the_preset_is_for_posts(project, serve):
    server = serve({})
    keys = {"url": "/api/v3/comment/list", "records": "comments", "key": "comment.id", "paginate": None}
    project.write(preset("lemmy", server, **keys))
    for text, expected in (("One", {"new": 1}), ("Two", {"changed": 1})):
        server.routes["*"] = as_json({"comments": [lemmy_view() | {"comment": {"id": 3, "content": text}}]})
        assert news(project) == expected
