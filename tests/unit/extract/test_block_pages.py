import pytest
from support.pages import html, words

from dcrawl.extract.page import PageRules, read_page
from dcrawl.protocols.scope import Scope


def read(body, content_type="text/html", url="http://a.example/page", **rules):
    body = body.encode() if isinstance(body, str) else body
    return read_page(body, url, {"content-type": content_type}, PageRules(Scope(frozenset({"a.example"})), **rules))


LOGIN_FORM = '<form><input name="user"><input type="Password"></form>'
NOT_FREE = '<script type="application/ld+json">{"@type": "NewsArticle", "isAccessibleForFree": false}</script>'


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (html("Sign in", text="Welcome back.", body=LOGIN_FORM), "login"),
        (html("Members", text="You must be logged in to see this page."), "login"),
        (html("Check", text="Please verify you are human.", body='<div class="g-recaptcha"></div>'), "captcha"),
        ('<script src="https://geo.captcha-delivery.com/c.js"></script>', "captcha"),
        (
            html("News", text=words(1, 40), head=NOT_FREE, body="<aside>Subscribe to continue reading</aside>"),
            "paywall",
        ),
        (html("Video", text="Sorry, this is not available in your region."), "geo"),
        (html("Page not found | Shop", text="Try the search."), "not_found"),
        (html("Access Denied", text="Reference 18.2"), "forbidden"),
        ('<title>App</title><div id="root"></div><script src="/app.js"></script>', "needs_browser"),
        ('<noscript>Please enable JavaScript.</noscript><p>Loading</p><script src="/a.js"></script>', "needs_browser"),
        (f"<title>News</title><header>{LOGIN_FORM}</header><main><p>A short note.</p></main>", None),
        (html("How to log in", text=words(1, 300), body=LOGIN_FORM), None),
        (html("Why sites say verify you are human", text=words(1, 300), body='<div class="g-recaptcha"></div>'), None),
        (
            html("Contact", text="Write to us at the harbour office on any weekday.", body='<div class="g-recaptcha">'),
            None,
        ),
        (html("News", text=words(1, 400), head=NOT_FREE, body="<aside>Subscribe to continue reading</aside>"), None),
        (html("Room 404", text="On the fourth floor."), None),
        (html("404 - Flight status", text="On time."), None),
        (html("Not found", text=words(1, 200)), None),
        (html("Short", text="Hello.", body='<script src="/stats.js"></script>'), None),
    ],
    ids=lambda value: str(value)[43:63] if value and len(value) > 20 else value,
)
def test_a_page_is_a_block_page_only_if_it_has_little_else(body, kind):
    block = read(body).block
    assert (block and block.type) == kind
