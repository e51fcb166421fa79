"""A small summary of a text, for finding near duplicates.

MinHash values are stored for years and compared with new ones, so every step here is part of the stored format, and
none depends on a library's choice of hash.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import numpy.typing as npt

from dcrawl.extract.cleaning import slices_of, text_hash

SHINGLE_WORDS = 5
BANDS, ROWS = 20, 5  # Texts with Jaccard 0.8 share a band 99.96% of the time; with 0.7, 97%; with 0.6, 80%.
SAMPLE_SIZE = 512

# Scripts that put no spaces between words are shingled by character.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_BETWEEN_WORDS = re.compile(r"[\s,;\u3001\u3002\uff0c]")  # Not ".", across which `lower` looks for a final sigma.
_WORD_BYTES = bytes(c if c > 127 or re.fullmatch(rb"\w", bytes([c])) else 32 for c in range(256))
_APART = re.compile(rf"([{_UNSPACED}])|(\W)")
_ASCII = bytes(range(128))
_MOST_REPLACED = 40  # characters, each of which takes a pass over the text
_SEEDS = np.frombuffer(hashlib.shake_128(b"dcrawl minhash").digest(8 * BANDS * ROWS), "<u4").reshape(2, -1, 1)
_FACTORS, _TERMS = _SEEDS[0] | 1, _SEEDS[1]
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1024


@dataclass(frozen=True, slots=True)
class MinHash:
    """What a text is compared by, to find its exact and near duplicates."""

    content_hash: str
    bands: tuple[int, ...]  # MinHash bands, which find candidates
    sample: bytes  # the lowest shingle hashes, which measure a candidate's similarity


def minhash(text: str) -> MinHash:
    shingles = _shingles(text)
    if not shingles.size:
        return MinHash(text_hash(text), (), b"")
    blocks = (shingles[start : start + _BLOCK] for start in range(0, shingles.size, _BLOCK))
    lowest = np.minimum.reduce(list(map(_lowest, blocks))).astype("<u4")
    digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in lowest.reshape(BANDS, ROWS))
    bands = tuple(int.from_bytes(digest, signed=True) for digest in digests)
    return MinHash(text_hash(text), bands, shingles[:SAMPLE_SIZE].astype("<u4").tobytes())


def similarity(sample: bytes, other: bytes) -> float:
    """Jaccard similarity of two texts' shingles: exact for texts that fit a sample, else within about 0.02."""
    samples = [np.frombuffer(each, "<u4") for each in (sample, other)]
    # Above a full sample's last hash, nothing is known about its text.
    if horizons := [each[-1] for each in samples if each.size == SAMPLE_SIZE]:
        samples = [each[each <= min(horizons)] for each in samples]
    shared = np.intersect1d(samples[0], samples[1], assume_unique=True).size
    return shared / (samples[0].size + samples[1].size - shared) if shared else 0.0


def _words(text: str) -> Iterable[bytes]:
    """What `_WORD` finds. It is many times faster to put spaces where words end, if few characters need that."""
    encoded = text.encode(errors="replace")
    apart = _APART.findall("".join(set(encoded.translate(None, _ASCII).decode())))
    if len(apart) > _MOST_REPLACED:
        return map(str.encode, _WORD.findall(text))
    for word, sign in apart:
        encoded = encoded.replace((word or sign).encode(), f" {word} ".encode())
    return encoded.translate(_WORD_BYTES).split()


def _lowest(shingles: npt.NDArray[np.uint32]) -> npt.NDArray[np.uint32]:
    permuted = shingles * _FACTORS
    permuted += _TERMS
    lowest: npt.NDArray[np.uint32] = permuted.min(axis=1)
    return lowest


def _shingles(text: str) -> npt.NDArray[np.uint32]:
    """The sorted hashes of each run of words."""
    codes, parts = np.zeros(0, np.uint64), []
    for part in slices_of(text, _BETWEEN_WORDS):
        codes = np.concatenate([codes[1 - SHINGLE_WORDS :], np.fromiter(map(crc32, _words(part.lower())), np.uint64)])
        if codes.size >= SHINGLE_WORDS:
            parts.append(_hashes(codes, SHINGLE_WORDS))
    ordered = np.concatenate(parts or [_hashes(codes, codes.size)])
    ordered.sort()
    first_of_its_value = np.ones(ordered.size, bool)
    first_of_its_value[1:] = ordered[1:] != ordered[:-1]
    return ordered[first_of_its_value]


def _hashes(codes: npt.NDArray[np.uint64], width: int) -> npt.NDArray[np.uint32]:
    hashes = np.zeros(codes.size - width + 1 if width else 0, np.uint64)
    for offset in range(width):
        hashes = (hashes + codes[offset : offset + hashes.size]) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    return ((hashes * _MIXER) >> np.uint64(32)).astype(np.uint32)
