"""What a spider asks of scrapy-playwright is honoured, or named."""

import pytest
from scrapy.settings import Settings

from dcrawl.crawl.addon.playwright.options import RefusedFeature, check_meta, check_settings, context_options
from dcrawl.errors import UsageError


@pytest.mark.parametrize(
    ("setting", "value", "name"),
    [
        ("PLAYWRIGHT_CONNECT_URL", "ws://127.0.0.1/", "PLAYWRIGHT_CONNECT_URL"),
        ("PLAYWRIGHT_BROWSER_TYPE", "firefox", "PLAYWRIGHT_BROWSER_TYPE"),
        ("PLAYWRIGHT_PROCESS_REQUEST_HEADERS", lambda **_: {}, "PLAYWRIGHT_PROCESS_REQUEST_HEADERS"),
        ("PLAYWRIGHT_LAUNCH_OPTIONS", '{"proxy": {}}', "`proxy` in PLAYWRIGHT_LAUNCH_OPTIONS"),
        ("PLAYWRIGHT_CONTEXTS", {"a": None, "b": {"user_data_dir": "."}}, "`user_data_dir` in PLAYWRIGHT_CONTEXTS"),
    ],
)
def test_a_setting_that_could_change_what_a_page_holds_is_refused(setting, value, name):
    with pytest.raises(UsageError, match=f"refuses {name}; "):
        check_settings(Settings({setting: value}))


@pytest.mark.parametrize(
    ("meta", "name"),
    [
        ({"playwright_page_init_callback": print}, "playwright_page_init_callback"),
        ({"playwright_page_event_handlers": {"response": print, "download": print}}, "the event `download`"),
    ],
)
def test_so_is_a_requests_key(meta, name):
    with pytest.raises(RefusedFeature, match=name):
        check_meta(meta)


def test_what_has_no_effect_is_warned_of_once(caplog):
    for _ in range(2):
        check_settings(Settings({"PLAYWRIGHT_LAUNCH_OPTIONS": {"slow_mo": 9}, "PLAYWRIGHT_DOWNLOAD_TIMEOUT": 1}))
        check_meta({"playwright_page_goto_kwargs": {"wait_until": "load", "referer": "http://127.0.0.1/"}})
        assert context_options({"locale": "de", "ignore_https_errors": True}, "a context") == {"locale": "de"}
    assert [message.split()[0].strip("`") for message in caplog.messages] == [
        "slow_mo",
        "PLAYWRIGHT_DOWNLOAD_TIMEOUT",
        "wait_until",
        "ignore_https_errors",
    ]
