import gzip

import pytest

from dcrawl.protocols.media_types import media_type_of


@pytest.mark.parametrize(
    ("body", "declared", "kind"),
    [
        (gzip.compress(b"a"), "text/plain", "application/gzip"),
        (b"%PDF-1.7", "", "application/pdf"),
        (b"PK\x03\x04", "application/epub+zip", "application/epub+zip"),
        (b"BMW,Price\n1,2", "text/csv", "text/csv"),
        (b"{\\rtf1 Text}", "text/rtf", "application/rtf"),
        ("<!-- é --><html>".encode("utf-16"), "", "text/html"),
        (b"Caf\xe9 au lait", "application/octet-stream", "text/plain"),
    ],
    ids=range(7),
)
def test_a_declared_type_stands_unless_it_says_nothing_or_a_signature_contradicts_it(body, declared, kind):
    assert media_type_of(body, declared) == kind
