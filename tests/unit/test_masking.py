"""Finding a secret in what a server sent, and nothing else."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.masking import Secrets
from dcrawl.protocols.body_masking import mask_body, mask_small_body
from dcrawl.spooling.body import Body

KEY = "~secret.KEY~"


def test_a_secret_is_masked_however_each_of_its_signs_is_escaped():
    echoes = rb"a+b/\u00e9= a\u002Bb\/\u00E9\u003d a%2bb%2F%C3%A9%3D a&#43;b&#x2f;&#233;= a%252Bb%252F%25C3%25A9%253D"
    assert Secrets({"KEY": "a+b/é="}).mask_bytes(echoes + b" a+b&#047;&#x00E9;=").split() == [KEY.encode()] * 6


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        ("48213", "9482130 48213.5 0.48213 148213", "9482130 48213.5 0.48213 148213"),
        ("48213", "account 48213. acct48213 %2048213 \\u002048213", f"account {KEY}. acct{KEY} %20{KEY} \\u0020{KEY}"),
        ("research", "researcher, presearch", "researcher, presearch"),
        ("research", "user=research %3Dresearch \\nresearch", f"user={KEY} %3D{KEY} \\n{KEY}"),
        ("hunter2", "tokenhunter2x", f"token{KEY}x"),
        ("123456789012", "01234567890123", f"0{KEY}3"),
        ("secret", f"a secret and {KEY}", f"a {KEY} and {KEY}"),
    ],
)
def test_a_short_word_or_number_is_a_secret_only_by_itself(secret, text, masked):
    assert Secrets({"KEY": secret}).mask(text) == masked


def test_the_name_of_the_host_that_gets_a_secret_stays():
    secrets = Secrets({"KEY": "research"}).only(["KEY"], "research.example.org")
    assert secrets.mask("https://research.example.org/research") == f"https://research.example.org/{KEY}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_masked_json_is_still_json(encoding):
    body = json.dumps({"account": 48213, "views": 9482130, "48213": [-48213, True], "note": "\name-1 name-1"})
    secrets = Secrets({"KEY": "48213", "FLAG": "true", "NAME": "name-1"})
    assert json.loads(mask_small_body(secrets, body.encode(encoding))) == {
        "account": KEY,
        "views": 9482130,
        KEY: [f"-{KEY}", True],
        "note": "\name-1 ~secret.NAME~",
    }


_VALUES = st.text('n1"\\/\n-é', max_size=8) | st.integers(0, 20000) | st.booleans() | st.none()


@given(st.sampled_from(["1111", "nnnn", 'n"1\\', "n-1/é", "null"]), st.lists(_VALUES), st.booleans())
def test_masking_json_as_bytes_and_as_data_agree(secret, values, as_ascii):
    secrets, data = Secrets({"KEY": secret}), {"values": [*values, f"{secret} again"]}
    masked = json.loads(mask_small_body(secrets, json.dumps(data, ensure_ascii=as_ascii).encode()))
    assert masked == secrets.mask_data(data) and masked["values"][-1] == f"{KEY} again"


def test_a_message_or_body_that_was_cut_inside_a_secret_keeps_no_telling_part_of_it():
    secrets = Secrets({"KEY": "0123456789abcdef"})
    assert secrets.mask_fragments("bad key 0123456789ab...") == f"bad key {KEY}..."
    assert secrets.mask_fragments("6789abcdef is bad, unlike 0123456") == f"{KEY} is bad, unlike 0123456"
    assert Secrets({"KEY": "ab+cd/ef=0192837465"}).mask_fragments(r"ab\u002Bcd%2fef=0192...") == f"{KEY}..."
    assert mask_body(secrets, Body(b"key 01234"), is_whole=False) == f"key {KEY}".encode()
