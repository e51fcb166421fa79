"""Cutting texts into runs of words, and how common a word is in ordinary writing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import regex
from wordfreq import available_languages, get_frequency_dict

from dcrawl.extract.languages import language_of

RAREST = 1e-7  # taken for the frequency of a word that no list has
_STOP_FREQUENCY = 7e-4  # about the 150 commonest words of a language
_MAIN_SHARE = 0.2  # of the texts, for a language's long list to be loaded
_SAMPLED = 500
_LISTED_AS = {"no": "nb", "nn": "nb", "hr": "sh", "sr": "sh", "bs": "sh", "tl": "fil"}
_LONGEST_UNSPACED = 6
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]+")
_SENTENCE_END = re.compile(r"[.!?:;](?:\s|$)|[\n\t|。！？：；]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{_UNSPACED}]]"
_TOKEN = regex.compile(rf"(?V1)([{_UNSPACED}]+)|({_LETTER}+(?:[-'.]{_LETTER}+)*)|\S")
_GRAMMAR = regex.compile(r"\p{Hiragana}+")
_PARTS = re.compile(r"[-'._]")


class Vocabulary:
    """The frequencies of words in the languages of some texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        sample = texts[:: max(len(texts) // _SAMPLED, 1)]
        found = Counter(filter(None, (language_of(None, text) for text in sample)))
        shares = {_LISTED_AS.get(name, name): count / found.total() for name, count in found.items() if count > 1}
        shares["en"] = 1  # Texts in any language have some.
        listed = shares.keys() & available_languages().keys()
        self.unknown = sorted(name for name, share in shares.items() if share >= _MAIN_SHARE and name not in listed)
        self._lists = [get_frequency_dict(name, "best" if shares[name] >= _MAIN_SHARE else "small") for name in listed]
        self._frequencies: dict[str, float] = {}

    def frequency(self, word: str) -> float:
        """A compound that no list has is much rarer than its rarest part."""
        if (known := self._frequencies.get(word)) is None:
            known = self._listed(word) or min(map(self._listed, _PARTS.split(word))) / 100
            known = self._frequencies[word] = max(known, RAREST)
        return known

    def is_stop_word(self, word: str) -> bool:
        is_slight = len(word) < 2 or not any(map(str.isalpha, word)) or word[0].isdigit()
        is_contraction = "'" in word and self.frequency(word.partition("'")[0]) >= _STOP_FREQUENCY
        return is_slight or is_contraction or self.frequency(word) >= _STOP_FREQUENCY or bool(_GRAMMAR.fullmatch(word))

    def runs_in(self, sentence: str) -> Iterator[list[str]]:
        """Its words between marks of punctuation."""
        run: list[str] = []
        for unspaced, word in _TOKEN.findall(sentence):
            if word:
                run.append(word.removesuffix("'s"))
            elif unspaced:
                run += self._words_in(unspaced)
            elif run:
                yield run
                run = []
        yield run

    def _words_in(self, unspaced: str) -> Iterator[str]:
        """Each time the longest that a list has."""
        start = 0
        while start < len(unspaced):
            words = (unspaced[start : start + length] for length in range(_LONGEST_UNSPACED, 1, -1))
            yield (word := next(filter(self._listed, words), unspaced[start]))
            start += len(word)

    def _listed(self, word: str) -> float:
        folded = word.casefold()
        return float(max(each.get(folded, 0.0) for each in self._lists))


def sentences_in(text: str) -> list[str]:
    """In lower case, and without addresses. A label before a colon is one too."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("‐", "-")
    return [each for part in _SENTENCE_END.split(_ADDRESS.sub("\n", plain)) if (each := part.strip())]


def spelled(words: Sequence[str]) -> str:
    return str(regex.sub(rf"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])", "", " ".join(words)))
