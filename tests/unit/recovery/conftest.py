import pytest
from support import damage
from support.in_process import InProcessProject
from support.over_time import serving

KEY = "a key for the tests"


@pytest.fixture(scope="session")
def server():
    with serving({}) as server:
        yield server


def _collection(tmp_path_factory, server, **variables):
    project = InProcessProject(tmp_path_factory.mktemp("whole") / "project")
    project.env |= {"XDG_CACHE_HOME": str(project.folder.with_name("cache")), **variables}
    return damage.collect(project, server)


@pytest.fixture(scope="session")
def whole(tmp_path_factory, server):
    return _collection(tmp_path_factory, server)


@pytest.fixture(scope="session")
def whole_signed(tmp_path_factory, server):
    return _collection(tmp_path_factory, server, DCRAWL_LEDGER_KEY=KEY)


@pytest.fixture
def mine(whole, server, tmp_path):
    """A copy to damage."""
    server.routes, server.visits[:] = damage.routes(server.url, 2), []
    return whole.copy(tmp_path.name)


@pytest.fixture
def signed(whole_signed, server, tmp_path):
    server.routes, server.visits[:] = damage.routes(server.url, 2), []
    return whole_signed.copy(tmp_path.name)
