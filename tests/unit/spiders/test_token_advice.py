"""A refused key or token gets advice about that, and not about a login page."""

import pytest
from support.project import api, site
from support.web import Answer

KEY = {"headers": {"Authorization": "Bearer old"}}


@pytest.mark.parametrize(
    ("source", "answer", "is_about_token"),
    [
        (api, Answer("Expired", 401), True),
        (api, Answer("No", 403), False),
        (lambda url: api(url, **KEY), Answer("Expired", 403), True),
        (lambda url: api(url, params={"api_key": "old"}), Answer("Expired", 403), True),
        (lambda url: site(url, **KEY), Answer("Expired", 401), True),
        (site, Answer("Expired", 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'}), True),
        (site, Answer("Sign in", 401), False),
    ],
)
def test_the_advice_fits_the_request(serve, project, source, answer, is_about_token):
    project.write(source(serve({"/": answer}).url + "/")).run(expect=1)
    assert ("key or token" in project.blocker["advice"]) == is_about_token
