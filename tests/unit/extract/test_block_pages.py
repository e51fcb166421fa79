import pytest
from support.pages import html, words

from dcrawl.extract.page import PageRules, read_page, read_rendered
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


MENU = '<nav><a href="/">Home</a> <a href="/guides">Guides</a> <a href="/about">About</a></nav>'
BUTTONS = "<button>Accept all</button><button>Reject all</button>"
ASKING = "We and our partners use cookies to store data on your device and to show you advertising. "
BANNER = f'<div id="cookie-banner"><p>{ASKING * 5}</p>{BUTTONS}</div>'
SCRIPT = '<script src="/app.js"></script>'


def short(title, text, *, around=MENU, lang="en"):
    return f'<html lang="{lang}"><title>{title} - Tides</title>{around}<main><h1>{title}</h1><p>{text}</p></main>'


def kind_of(body, path="/page"):
    block = read(body, url=f"http://a.example{path}").block
    return block and block.type


@pytest.mark.parametrize(
    ("path", "title", "text"),
    [
        ("/docs/auth", "Authentication", "Every call needs a key. Make one under Settings."),
        ("/auth/", "Authentication", "Every call needs a key. Send it in the Authorization header of each request."),
        ("/docs/authentication", "Authentication", "You must be logged in to make a key."),
        ("/p/1", "429 Too Many Requests", "The API answers with this status above ten calls a second. Please wait."),
        ("/p/2", "404 Not Found", "This status means that the harbour could not be found."),
        ("/docs/errors/404-not-found", "404 Not Found", "The harbour does not exist."),
        ("/p/3", "Access denied", "A novel in three parts about a lock keeper, her brother, and the winter of the great flood."
         " Paperback, 312 pages."),
        ("/docs/limits", "Limits", "The API returns a 451 if a chart is not available in your region."),
        ("/docs/plans", "Plans", "For this endpoint a subscription is required."),
        ("/docs/bots", "Human verification", "This error appears when a form is sent too fast."),
    ],
)  # fmt: skip
def test_a_short_page_about_a_wall_is_content(path, title, text):
    assert kind_of(short(title, text), path) is None


def test_a_page_that_its_own_menu_lists_is_no_error_page():
    around = MENU.replace("About", "404 Not Found")
    assert kind_of(short("404 Not Found", "No such harbour.", around=around)) is None


@pytest.mark.parametrize(
    ("path", "title", "text", "kind"),
    [
        ("/docs/tides", "404 Not Found", "Sorry, we could not find the page that you were looking for.", "not_found"),
        ("/docs/404.html", "404 Not Found", "", "not_found"),
        ("/docs/tides", "Too many requests", "Please try again in a minute.", "rate_limited"),
        ("/guides", "Guides", "You must be logged in to see this page.", "login"),
        ("/docs/private", "Private", "You must be logged in to see this page.", "login"),
        ("/auth/start", "Sign in", f'{words(1, 12)} <a href="/sso">Continue with Harbour ID</a>', "login"),
    ],
)
def test_a_manual_has_real_walls_too(path, title, text, kind):
    assert kind_of(short(title, text), path) == kind


def test_a_hidden_login_form_is_no_wall():
    assert kind_of(short("Anchors", "Which for mud?") + f'<div style="display: none">{LOGIN_FORM}</div>') is None


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("安全验证", "检测到您的网络环境异常，请先完成安全验证，然后继续浏览。"),
        ("Ой", "Подтвердите, что вы не робот."),
        ("Sicherheit", "Bitte bestätigen Sie, dass Sie kein Roboter sind."),
        ("Vérification", "Veuillez confirmer que vous n’êtes pas un robot."),
        ("Un momento", "Verifica que eres un ser humano."),
        ("確認", "あなたがロボットではないことを確認してください。"),
        ("Hetkinen", "Odota, kun yhteytesi tarkistetaan ennen jatkamista.<script>window._cf_chl_opt={}</script>"),
        ("Kontrol", 'Resimdeki karakterleri aşağıdaki kutuya yazın.<form><input name="captcha_code"></form>'),
    ],
)
def test_a_challenge_is_known_in_other_languages(title, text):
    assert kind_of(short(title, text, around="", lang="und")) == "captcha"


def test_a_form_for_messages_with_a_captcha_is_content():
    form = '<form><textarea></textarea>Confirm you are human: <input name="captcha"></form>'
    assert kind_of(short("Contact", form, around="")) is None


@pytest.mark.parametrize(
    ("body", "path", "kind"),
    [
        (short("Before you continue", f"{ASKING}<form>{BUTTONS}</form>", around=""), "/page", "consent"),
        (short("Your privacy", f"{ASKING * 30}<form>{BUTTONS}</form>", around=""), "/page", "consent"),
        (short("Willkommen", "Wir nutzen Cookies. <button>Zustimmen und weiter</button>", around=""), "/zustimmung/", "consent"),
        (short("Welcome", ASKING + BUTTONS), "/consent?next=/news", "consent"),
        (f"<title>News</title>{BANNER}", "/page", "consent"),
        (short("Hours", "Closed today.") + BANNER + SCRIPT, "/page", None),
        (short("Cookies", "The API sets none.", around="") + BANNER, "/cookies", None),
        (short("Cookie settings", ASKING + BUTTONS), "/cookie-settings", None),
        (short("Informed consent", words(1, 200), around="") + BANNER, "/informed-consent", None),
        (f'<title>Photo</title><img src="/a.jpg">{BANNER}{SCRIPT}', "/page", None),
    ],
    ids=range(10),
)  # fmt: skip
def test_a_consent_page_has_nothing_but_its_question(body, path, kind):
    assert kind_of(body, path) == kind


@pytest.mark.parametrize("root", ['<div id="root"></div>', '<div class="x"></div>'])
@pytest.mark.parametrize(
    "notice",
    [
        BANNER,
        f"<div><p>{ASKING * 2}</p>{BUTTONS}</div>",
        f'<div class="outdated-browser">{"Your browser is too old for this site. " * 4}<a href="/new">Update</a></div>',
    ],
    ids=["marked", "unmarked", "browser"],
)
def test_an_empty_app_behind_a_notice_needs_a_browser(notice, root):
    assert kind_of(f"<title>App</title>{notice}{root}{SCRIPT}") == "needs_browser"


def test_an_app_that_shows_only_its_cookie_notice_in_a_browser_is_a_consent_wall():
    def rendered(content):
        dom = f'<title>App</title>{BANNER}<div id="root">{content}</div>{SCRIPT}'.encode()
        return read_rendered(dom, "http://a.example/", {}, "utf-8", PageRules(None)).block

    assert rendered("").type == "consent" and rendered("<p>Berth nine is free today.</p>") is None


def test_a_kept_wall_is_flagged_and_a_gates_links_are_left_alone():
    link = '<a href="/through">Go on</a>'
    teaser = read(short("News", f"Subscribe to continue reading. {link}"), keeps_walls=True)
    assert (teaser.block, teaser.flags) == (None, ["wall"]) and "Subscribe" in teaser.text and teaser.links
    refresh = '<meta http-equiv="refresh" content="0; url=/through">'
    for text in ("Please verify you are human.", f"{ASKING}{BUTTONS}"):
        gate = read(short("Before you continue", text + link, around=refresh) + SCRIPT, keeps_walls=True)
        assert (gate.block, gate.moved_to, gate.links, gate.flags) == (None, None, [], ["wall"])
