import pickle

import pytest

from dcrawl.spooling.lists import BATCH, SpooledList


@pytest.mark.parametrize("length", [0, 1, BATCH, BATCH + 1, 3 * BATCH])
def test_a_spooled_list_reads_as_a_list_does(length):
    plain = [f"{number:0999}" for number in range(length)]
    spooled = pickle.loads(pickle.dumps(SpooledList(iter(plain))))
    assert (len(spooled), list(spooled), bool(spooled)) == (length, plain, bool(plain))
    assert [list(spooled[part]) for part in (slice(5), slice(length // 2, None))] == [plain[:5], plain[length // 2 :]]
    assert not plain or (spooled[0], spooled[-1], spooled[length // 2]) == (plain[0], plain[-1], plain[length // 2])
    with pytest.raises(IndexError):
        spooled[length]
