"""The dedup index."""

from support.pages import words

from dcrawl.extract.minhash import minhash
from dcrawl.store.state.dedup_index import DedupIndex, Indexed
from dcrawl.store.store import Store


def test_the_index_finds_a_twin_among_many_pages_of_one_template(tmp_path):
    store = Store(tmp_path)
    originals, template = DedupIndex(store.db), words("template", 300)
    texts = [f"{template} {words(n, 100)}" for n in range(400)]
    for number, text in enumerate(texts):
        assert originals.find(minhash(text), str(number), 0.8) is None
        originals.add(str(number), Indexed(f"doc{number}", minhash(text)))
    twins = [originals.find(minhash(text + " A late addition."), "new", 0.8) for text in texts[-50:]]
    assert [twin[:2] for twin in twins] == [(f"doc{number}", "near") for number in range(350, 400)]
    assert originals.find(minhash(texts[0] + " More."), "new", None) is None
    assert originals.find(minhash(texts[0]), "0", 0.8) is None
    originals.remove("0")
    assert originals.find(minhash(texts[0]), "new", 0.8) is None
    store.close()
