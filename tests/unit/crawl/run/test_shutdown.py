from dcrawl.crawl.run.shutdown import Shutdown
from dcrawl.crawl.run.signals import Interruption
from dcrawl.errors import StoreError
from dcrawl.store.store import Store


def test_a_lost_session_stays_one_wherever_it_is_met(tmp_path):
    """A cluster's worker joins afresh after that kind of failure, and ends the whole run after any other."""

    class LostSession(StoreError):
        pass

    store = Store(tmp_path / "out")
    Shutdown(store.db, Interruption()).fail(LostSession("the lease has run out"))
    assert isinstance(store.db.failure, LostSession)
    store.close()
