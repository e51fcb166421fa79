import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.protocols import urls


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("HTTP://A.Example:80/x/../y#part", "http://a.example/y", True),
        ("http://a.example", "http://a.example/?", True),
        ("http://a.example/%7euser/é", "http://a.example/~user/%c3%a9", True),
        ("http://bücher.example/", "http://xn--bcher-kva.example/", True),
        ("http://me:pw@a.example/", "http://a.example/", True),
        ("http://a.example/?b=1&a=2&UTM_Source=x&fbclid=y", "http://a.example/?a=2&b=1", True),
        ("http://a.example/?sid=0123456789abcdef0123456789abcdef", "http://a.example/", True),
        ("http://a.example/?sid=1041", "http://a.example/?sid=1042", False),
        ("http://a.example/?a=1&a=2", "http://a.example/?a=2&a=1", False),
        ("http://a.example/a%2Fb", "http://a.example/a/b", False),
        ("http://a.example/a", "http://a.example/a/", False),
        ("http://a.example/a", "http://a.example/A", False),
        ("http://a.example/", "https://a.example/", False),
    ],
)
def test_two_spellings_are_one_url_only_if_a_server_cannot_tell_them_apart(one, other, same):
    assert (urls.resolve(one).key == urls.resolve(other).key) is same


@given(st.text(alphabet="ab/.?&=%2eE7#;:@ é\\\n[]", max_size=25))
def test_a_resolved_url_is_safe_to_send_and_resolves_to_itself(reference):
    if found := urls.resolve(reference, "http://a.example/dir/page"):
        assert found.url.isascii() and not any(character.isspace() for character in found.url)
        assert urls.resolve(found.url) == found
