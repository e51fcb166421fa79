"""Whether a quote could support its claim, as far as their words show. It finds junk; it cannot find a lie."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from dcrawl.evidence.claims.context import Context
from dcrawl.evidence.claims.terms import differ_in_language, differ_in_script, numbers, terms, word_counts

_LEAST_WORDS, _LEAST_CONTENT_WORDS = 3, 2
_FEW = 1 / 3  # of a claim's terms
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|neither|nor|none|cannot|\w+n['’]t)\b")
# "Without" and "unless" often put a denial in other words, and as often deny nothing.
_NEGATIVE = re.compile(rf"{_DENIAL.pattern}|\b(?:without|unless|except|nothing|nobody|lacks?)\b")
_QUALIFIER = re.compile(
    rf"{_DENIAL.pattern}|\b(?:without|but|unless|except|although|only|if|falsely|wrongly|denied|denies)\b"
)
_SLIGHT = "its quote is too slight to support anything; quote the whole sentence or cell"


class Support(NamedTuple):
    """What comparing a claim with its quote has shown."""

    context: Context
    fault: Literal["slight", "unrelated"] | None  # why the claim is not counted
    warnings: list[str]


def support_of(claim: str, quote: str, places: Iterable[Context], about_source: str = "") -> Support:
    """Of several places that have the quote, the one most like the claim is taken to be meant.

    `about_source` is its title, its date and the plan's constraints, from which a claim may take a number.
    """
    wanted = terms(claim)
    context = max(places, key=lambda each: (len(wanted & terms(f"{each.before} {each.after}")), each.is_value))
    sentence, around = context.before + quote + context.after, _around(context, quote)
    shared = wanted & terms(around)
    if not (_is_substantial(quote) or _is_value_for(claim, quote, context, shared)):
        return Support(context, "slight", [_SLIGHT])
    warnings = []
    if differ_in_script(claim, sentence) or (len(shared) <= _FEW * len(wanted) and differ_in_language(claim, sentence)):
        warnings.append("it seems to be in another language than its quote, so only a reviewer can compare them")
    elif not shared and (len(wanted) != 1 or word_counts(claim)[0] >= _LEAST_WORDS):
        advice = "quote what supports it, or have someone else review it"
        return Support(context, "unrelated", [f"it shares no word with the sentence of its quote; {advice}"])
    elif len(shared) <= _FEW * len(wanted):
        if len(shared) == 1 and not context.is_value and terms(f"{context.before} {context.after}"):
            return Support(context, "slight", [_SLIGHT])
        warnings.append("few of its words are in the sentence of its quote")
    elif cut := _qualifier_left_out(claim, quote, context):
        warnings.append(f'its quote leaves out "{cut}", which may change what the sentence says')
    elif denial := denial_lacking(claim, sentence):
        warnings.append(f'it denies something by "{denial}", and its quote does not')
    elif denial := denial_lacking(quote, claim):
        warnings.append(f'its quote denies something by "{denial}", and the claim does not')
    if strange := numbers_lacking(claim, f"{around} {about_source}"):
        warnings.append(f"the sentence of its quote does not have {strange}")
    return Support(context, None, warnings)


def numbers_lacking(text: str, support: str) -> str:
    """Those of a text that its support does not have, as a list in words."""
    known = numbers(support, in_words=True)
    return ", ".join([written for number, written in numbers(text).items() if number not in known][:5])


def denial_lacking(text: str, other: str) -> str | None:
    """The word by which a text denies something, if the other has nothing of the kind."""
    found = _DENIAL.search(text)
    return found[0] if found and not _NEGATIVE.search(other) else None


def _around(context: Context, quote: str) -> str:
    return f"{context.before}{quote}{context.after}\n{context.topic}"


def _is_substantial(quote: str) -> bool:
    words, content_words = word_counts(quote)
    return words >= _LEAST_WORDS and content_words >= _LEAST_CONTENT_WORDS


def _is_value_for(claim: str, quote: str, context: Context, shared: set[str]) -> bool:
    """A whole cell or a number says enough if the claim has the number, and a word of what it is about."""
    quoted = numbers(quote, in_words=True).keys()
    has_numbers = quoted <= numbers(claim, in_words=True).keys()
    about = shared - (set(quoted) if quoted else terms(quote))
    return bool((context.is_value or quoted) and has_numbers and about)


def _qualifier_left_out(claim: str, quote: str, context: Context) -> str | None:
    kept = {found[0].lower() for found in _QUALIFIER.finditer(f"{claim} {quote}")}
    rest = "" if context.is_value else f"{context.before} {context.after}"
    return next((found[0] for found in _QUALIFIER.finditer(rest) if found[0].lower() not in kept), None)
