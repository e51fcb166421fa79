"""Replies in the documented shapes of Mastodon, Bluesky, Lemmy and Hacker News, and archived pages of X."""

from .web import Answer, as_json

WORDS = "The harbour ferry stops running on Friday for repairs."
DID = "did:plc:h4rb0ur"
THREAD = "/xrpc/app.bsky.feed.getPostThread"
TWEET = "https://twitter.com/harbour/status/1050118621198921728"
SHELL = Answer(
    '<title>X</title><noscript><h1>JavaScript is not available.</h1><p>{}</p></noscript><div id="react-root"></div>'
    '<script src="/main.js"></script>'.format("We have found that scripts are off in this browser. " * 8)
)
WALL = Answer(
    "<title>Log in to X</title><form><input name=u><input type=password name=p><button>Log in</button></form>"
)


def status(text=WORDS, likes=0, account=(), **more):
    who = {"acct": "harbour", "display_name": "Harbour Office :boat:", "url": "https://sea.test/@harbour"}
    return {
        "id": "1093",
        "created_at": "2024-05-06T07:08:09.000Z",
        "visibility": "public",
        "language": "en",
        "content": f"<p>{text}</p>",
        "favourites_count": likes,
        "account": who | {"followers_count": likes} | dict(account),
        **more,
    }


def sky_post(text=WORDS, likes=0, labels=(), **record):
    return {
        "uri": f"at://{DID}/app.bsky.feed.post/3kabc",
        "author": {"did": DID, "handle": "harbour.test", "displayName": "Harbour Office", "labels": list(labels)},
        "record": {"text": text, "createdAt": "2024-05-06T07:08:09.000Z", **record},
        "likeCount": likes,
    }


def thread(*arguments, **options):
    return {"thread": {"post": sky_post(*arguments, **options)}}


def lemmy_view(text=WORDS, likes=0, **more):
    post = {"id": 7, "name": "Ferry news", "body": text, "published": "2024-05-06T07:08:09.000000Z", **more}
    creator = {"name": "harbour", "actor_id": "https://sea.test/u/harbour"}
    return {"post": post, "creator": creator, "community": {"name": "boats"}, "counts": {"score": likes}}


def news_item(text=WORDS, likes=0, **more):
    return {"id": 88, "by": "harbour", "time": 1714979289, "type": "comment", "text": text, "score": likes, **more}


def refusal(code, error):
    answer = as_json({"error": error})
    answer.status = code
    return answer


def tweet_page(likes=3):
    return Answer(f'<title>Harbour on Twitter: "{WORDS}"</title><main><p>{WORDS}</p><p>{likes} likes</p></main>')


def news(project, expect=0):
    project.run(expect=expect)
    return {name: n for name in ("new", "changed", "deleted", "blocked") if (n := project.run_json["counts"][name])}
