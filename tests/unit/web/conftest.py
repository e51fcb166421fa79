import os
from unittest import mock

import pytest
from support.workspace import client_of


@pytest.fixture(autouse=True)
def own_cache(tmp_path):
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path / "cache")):
        yield


@pytest.fixture
def client(project):
    """On the project's folder, where its collection is `out`."""
    return client_of(project.folder)
