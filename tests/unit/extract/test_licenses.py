import pytest

from dcrawl.extract.licenses import spdx


@pytest.mark.parametrize(
    ("stated", "identifier"),
    [
        ("https://creativecommons.org/licenses/by-nc-sa/4.0/deed.en", "CC-BY-NC-SA-4.0"),
        ("//creativecommons.org/licenses/by/3.0/de/", "CC-BY-3.0-DE"),
        ("CC BY 4.0", "CC-BY-4.0"),
        ("https://opensource.org/license/mit", "MIT"),
        ("Apache-2.0", "Apache-2.0"),
        ("/terms.html", "NOASSERTION"),
        ("Copyright", "NOASSERTION"),
        (" ", None),
    ],
)
def test_a_licence_becomes_an_spdx_identifier(stated, identifier):
    assert spdx(stated) == identifier
