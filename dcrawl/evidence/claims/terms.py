"""The words and numbers by which two short texts are compared, in any script. Nothing here understands them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from dcrawl.extract.languages import language_of

_FUNCTION_WORDS = {
    language: frozenset(words.split())
    for language, words in {
        "en": "a about after all also an and any are as at be because been before being both but by can could did do "
        "does each for from had has have he her here him his how i if in into is it its may me might more most must my "
        "no nor not of on only or other our out over shall she should so some such than that the their them then there "
        "these they this those to too under up us very was we were what when where which while who why will with would "
        "you your",
        "de": "aber als am auch auf aus bei das dass dem den der des die ein eine einem einen einer er es für hat im "
        "ist mit nach nicht noch oder sich sie sind und von vor werden wie wird wurde zu zum zur",
        "fr": "au aux avec ce ces cette dans de des du elle en est et été il ils la le les ne ont ou par pas plus pour "
        "que qui sa se ses sont sur un une",
        "es": "al como con de del el en es esta este fue la las lo los más para pero por que se su sus un una y",
        "pt": "ao com como da das de dos em foi mais na nas não nos o os para por que se um uma é",
        "it": "che con dei del della di e gli il la le nel nella non per si sono stato un una è",
        "nl": "aan dat de een en het met niet op te van voor werd zijn",
        "vi": "các cho có của được đã để khi không là một những này sẽ thì trong và vào với",
        "ru": "был была было были в для до его же и из или как на не но о он она они от по с так что это",
    }.items()
}
_ANY_FUNCTION_WORD = frozenset[str]().union(*_FUNCTION_WORDS.values())
_NUMBER_WORDS = {
    word: str(value)
    for value, word in zip(
        [*range(20), *range(20, 101, 10), 1000],
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
        "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand".split(),
        strict=True,
    )
}
_TENS_AND_UNITS = re.compile(r"\b([a-z]{3,5}ty)[- ]([a-z]+)")
_HAN, _SOUTHEAST_ASIAN = "\u3400-\u9fff\uf900-\ufaff", "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# Where no spaces part the words, the commonest function words do. Hiragana is mostly grammar.
_PARTICLES = re.compile(
    "[的了是在和与與也就都而及着或之其这這那于於\u3040-\u309f]|ที่|และ|ของ|การ|ความ|ใน|เป็น|ได้|ว่า|ให้|กับ|จะ|นี้"
)
# Python's \w leaves out the marks of Indic, Arabic and Hebrew writing, which would cut their words apart.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_TOKEN = re.compile(
    r"(?P<number>\d{1,3}(?: \d{3})+(?!\d)|\d+(?:[.,]\d+)*)"
    f"|(?P<han>[{_HAN}]+)|(?P<unspaced>[{_SOUTHEAST_ASIAN}]+)|(?P<kana>[\u30a0-\u30ff]+)"
    f"|(?:[^\\W\\d_{_HAN}{_SOUTHEAST_ASIAN}\u30a0-\u30ff]|[{_MARKS}])+"
)
_WORD_LENGTH = {"han": 2, "unspaced": 4}  # characters in a usual word
_ENDING = re.compile(r"(?<=...)(?:ing|ied|ies|ed|es|ly|[esy])$")
_THOUSANDS = re.compile(r"[., ](?=(?:\d\d,)*\d{3}(?!\d))")
_STEM_LENGTH = 5
_SAMPLE = 2000  # characters


def terms(text: str) -> set[str]:
    """Its numbers and the stems of its content words. Where words are not spaced, every run of a word's length."""
    return {term for token in _tokens(text) for term in _terms_of(token)}


def numbers(text: str, *, in_words: bool = False) -> dict[str, str]:
    """Each as it is compared, and as it is written. `in_words` adds those that English spells out."""
    found = (token for token in _tokens(text) if token["number"] or (in_words and token[0] in _NUMBER_WORDS))
    written = {term: token[0] for token in found for term in _terms_of(token)}
    for tens, units in _TENS_AND_UNITS.findall(text.casefold()) if in_words else ():
        if tens in _NUMBER_WORDS and units in _NUMBER_WORDS:
            written[str(int(_NUMBER_WORDS[tens]) + int(_NUMBER_WORDS[units]))] = f"{tens}-{units}"
    return written


def words_outside(text: str, known: set[str]) -> list[str]:
    """Its content words, in lower case, that have none of those terms."""
    found = ((token[0], set(_terms_of(token))) for token in _tokens(text))
    return list(dict.fromkeys(word for word, own in found if own and own.isdisjoint(known)))


def word_counts(text: str) -> tuple[float, float]:
    """About how many words it has, and how many different content words."""
    tokens = list(_tokens(text))
    content = {token[0]: token for token in tokens if any(_terms_of(token))}
    return sum(map(_words_in, tokens)) + len(_PARTICLES.findall(text)), sum(map(_words_in, content.values()))


def likely_language(text: str, least: int = 1) -> str | None:
    """The one of which it has the most function words, if it has `least` of them."""
    words = set(re.findall(r"\w+", text[:_SAMPLE].casefold()))
    (most, language), (runner_up, _), *_ = sorted(
        ((len(words & known), language) for language, known in _FUNCTION_WORDS.items()), reverse=True
    )
    return language if most >= least and most > runner_up else None


def differ_in_script(one: str, other: str) -> bool:
    scripts = {_script_of(one), _script_of(other)}
    return len(scripts) == 2 and None not in scripts


def differ_in_language(one: str, other: str) -> bool:
    """A guess. Where a text is too short to tell, letters that only one of them has decide."""
    if differ_in_script(one, other):
        return True
    languages = _language_of(one), _language_of(other)
    if None not in languages:
        return languages[0] != languages[1]
    return len({"".join(filter(str.isalpha, text)).isascii() for text in (one, other)}) == 2


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return _TOKEN.finditer(_PARTICLES.sub(" ", unicodedata.normalize("NFKC", text).casefold()))


def _words_in(token: re.Match[str]) -> float:
    return len(token[0]) / _WORD_LENGTH[token.lastgroup] if token.lastgroup in _WORD_LENGTH else 1


def _terms_of(token: re.Match[str]) -> Iterator[str]:
    word = token[0]
    if token["number"]:
        plain = "".join(str(int(sign)) if sign.isdecimal() else "." for sign in _THOUSANDS.sub("", word))
        yield re.sub(r"\.0+$", "", plain).lstrip("0") or "0"
    elif token.lastgroup in _WORD_LENGTH:
        yield from _runs(word, _WORD_LENGTH[token.lastgroup])
    elif word in _NUMBER_WORDS:
        yield _NUMBER_WORDS[word]
    elif len(word) > 1 and word not in _ANY_FUNCTION_WORD:
        script = _script_of(word[0])
        if script in ("ARABIC", "HEBREW"):  # Articles and prepositions are joined to a word's front.
            yield from _runs("".join(filter(str.isalpha, word)), 3)
        elif script == "HANGUL":
            yield word[:2]
        else:
            yield _ENDING.sub("", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))[:_STEM_LENGTH]


def _runs(word: str, length: int) -> Iterator[str]:
    return (word[start : start + length] for start in range(max(len(word) - length, 0) + 1))


def _script_of(text: str) -> str | None:
    if text.isascii():
        return "LATIN" if any(map(str.isalpha, text)) else None
    names = Counter(re.split("[ -]", unicodedata.name(letter, ""))[0] for letter in text if letter.isalpha())
    script = next((name for name, _ in names.most_common(1)), None)
    return "CJK" if script in ("HIRAGANA", "KATAKANA") else script


def _language_of(text: str) -> str | None:
    return likely_language(text, 2) or language_of(None, text) or likely_language(text)
