import json

import pytest

from dcrawl.masking import Secrets
from dcrawl.protocols.body_masking import mask_body
from dcrawl.spooling.body import PIECE_BYTES, Body

SECRETS = Secrets({"KEY": "ab+cd/ef=0192", "PIN": "48213"})


@pytest.mark.parametrize("size", [1, 65_531, 65_536, 70_001])
def test_a_secret_is_masked_wherever_the_pieces_end(size):
    text = (b"x" * 997 + b" ab%2Bcd%2fef=0192 9482130 48213 ~secret.KEY~") * (2 if size == 1 else 200)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert b"".join(SECRETS.mask_pieces(pieces)) == SECRETS.mask_bytes(text) != text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_large_json_stays_valid_though_a_piece_ends_inside_a_number(encoding):
    data = ["x" * (PIECE_BYTES - 7), 48213, 9482130, "ab+cd/ef=0192"]
    masked = mask_body(SECRETS, Body.joined([json.dumps(data).encode(encoding)]))
    assert json.loads(bytes(masked)) == [data[0], "~secret.PIN~", 9482130, "~secret.KEY~"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (b'{"a": 48213}\n{"a": 1}\n', b'{"a": "~secret.PIN~"}\n{"a": 1}\n'),
        (b"[login]\npin=48213 ab+cd/ef=0192", b"[login]\npin=~secret.PIN~ ~secret.KEY~"),
        (b'{"a": 48213, "b": "\\x"}', b'{"a": ~secret.PIN~, "b": "\\x"}'),
        (b"1,48213\n", b"1,~secret.PIN~\n"),
    ],
)
def test_only_json_gets_quotes_round_a_masked_number(text, masked):
    assert mask_body(SECRETS, Body(text)) == masked


def test_a_body_without_a_secret_is_not_copied():
    body = Body(b"9482130 ~secret.KEY~")
    assert mask_body(SECRETS, body, is_whole=False) is body
