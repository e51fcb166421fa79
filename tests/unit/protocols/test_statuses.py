import pytest

from dcrawl.protocols.http import Head
from dcrawl.protocols.statuses import judge


@pytest.mark.parametrize(
    ("head", "body", "kind"),
    [
        ("401 No", "", "login"),
        ("402 No", "", "paywall"),
        ("451 No", "", "geo"),
        ("403 No", "This video is not available in your country.", "geo"),
        ("403 No\r\nCF-Mitigated: challenge", "", "captcha"),
        ("503 No", "<title>Just a moment...</title>", "captcha"),
        ("403 No", "<p>Staff only.</p>" * 99 + '<form><div class="g-recaptcha"></div></form>', "forbidden"),
        ("404 No", '<div class="g-recaptcha"></div>', "not_found"),
        ("418 No", "", "forbidden"),
        ("204 Empty", "", None),
    ],
)
def test_a_status_and_its_body_name_the_block(head, body, kind):
    block = judge(Head.parse(f"HTTP/1.1 {head}\r\n\r\n".encode()), body.encode())
    assert (block and block.type) == kind
