import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pages import words

from dcrawl.extract.minhash import SHINGLE_WORDS, minhash, similarity
from dcrawl.store.state.dedup_index import DedupIndex, Indexed
from dcrawl.store.store import Store


@pytest.mark.parametrize("length", [200, 5000])
def test_minhash_estimates_the_jaccard_similarity_of_shingles(length):
    def shingles(text):
        return set(zip(*(text[i:] for i in range(SHINGLE_WORDS)), strict=False))

    rng, original = random.Random(1), words(1, length).lower().replace(".", "").split()
    for share in (0.005, 0.02, 0.05, 0.2):
        edited = [f"x{rng.random()}".replace(".", "") if rng.random() < share else word for word in original]
        exact = len(shingles(original) & shingles(edited)) / len(shingles(original) | shingles(edited))
        one, other = minhash(" ".join(original)), minhash(" ".join(edited))
        assert similarity(one.sample, other.sample) == pytest.approx(exact, abs=0.001 if length == 200 else 0.05)
        assert exact < 0.8 or set(one.bands) & set(other.bands)


def test_minhash_values_are_a_stored_format_that_does_not_change():
    stored = minhash("One two three four five six. Ünï 東京")
    assert (stored.bands[0], stored.sample.hex()) == (6872841211520377190, "9b370b29ac9e3671a21e73aaef35bfdf93246eee")


def test_near_duplicates_agree_with_exact_jaccard(tmp_path):
    """Each text is followed by a copy with some words replaced, so that similarities spread from 0.5 to 1."""
    dice, store, marked, true = random.Random(1), Store(tmp_path), set(), set()
    index = DedupIndex(store.db)

    def shingles(tokens):
        return {tuple(tokens[at : at + SHINGLE_WORDS]) for at in range(len(tokens) - SHINGLE_WORDS + 1)}

    for number in range(600):
        original, rate = (
            words(number, dice.choice([100, 400, 2000])).replace(".", "").lower().split(),
            dice.uniform(0, 0.07),
        )
        copy = [f"new{place}" if dice.random() < rate else word for place, word in enumerate(original)]
        index.add(str(number), Indexed(str(number), minhash(" ".join(original))))
        if found := index.find(minhash(" ".join(copy)), "copy", 0.8):
            marked.add((number, int(found[0])))
        if len(shingles(original) & shingles(copy)) >= 0.8 * len(shingles(original) | shingles(copy)):
            true.add((number, number))
    store.close()
    precision, recall = len(marked & true) / len(marked), len(marked & true) / len(true)
    print(f"precision {precision:.3f}, recall {recall:.3f}, on {len(true)} true pairs of 600")
    assert precision >= 0.95 and recall >= 0.95 and 150 < len(true) < 450


@given(st.text("aB _-¶é日本—\u0e01\u0e31²", max_size=12), st.integers(0, 3))
def test_a_texts_minhash_does_not_depend_on_how_many_kinds_of_sign_it_has(text, dots):
    arrows = "".join(map(chr, range(0x2190, 0x2200)))
    assert minhash(text + "." * dots).sample == minhash(text + "." * 1000).sample == minhash(text + arrows).sample
