"""Titles without what databases add to them, and text in a form that can be compared."""

import re
import unicodedata

CORRECTION, _RETRACTION = "a correction", "a notice of retraction"
_LANGUAGES = (
    "afrikaans|arabic|bosnian|bulgarian|catalan|chinese|croatian|czech|danish|dutch|english|finnish|french|german|"
    "greek|hebrew|hungarian|icelandic|italian|japanese|korean|lithuanian|norwegian|persian|polish|portuguese|"
    "romanian|russian|serbian|slovak|sloven(?:e|ian)|spanish|swedish|thai|turkish|ukrainian"
)
_NOTE = re.compile(
    rf"(?i)(?:\.?\s*\[(?:(?:(?:article )?in )?(?:(?:{_LANGUAGES})(?:, ?)?)+|review|\d+ refs?|references|see comments?|"
    r"letter|editorial|abstract[^\[\]]{0,60}|(?:published )?(?:erratum|correction) appears in.*|corrected|"
    r"retract(?:ion|ed) in .*)\]|"
    r"\s*\((?:author's transl|retracted article\..*|provisional abstract|structured abstract)\))\.?$"
)
# Cochrane's register puts the original title, or its language, after a translated one.
_ORIGINAL = re.compile(r"<ORIGINAL>|(?<=\])\.? TO: |(?<=\])\.? LA: \w+$")
_NOTICES = {
    CORRECTION: r"^\W*(?:(?:author|publisher)s? )?(?:errat(?:um|a)|corrigend(?:um|a)|addendum)\b|"
    r"^\W*(?:(?:author|publisher)s? )?corrections?\s*(?:[:.(\[\"“'‘-]|to\b|$)|\(vol\.? \d+, p|"
    r"[:.(\[-]\s*(?:errat(?:um|a)|corrigendum|correction)\W*$|"
    r"^\W*(?:fe de err(?:ores|atas)|(?:berichtigung|korrektur|rectificatif|corrección|correção)(?::| zu\b| à| a\b))",
    _RETRACTION: r"^\W*(?:(?:notice|statement) of )?(?:retraction|expression of concern)"
    r"(?: not(?:e|ice))?\s*(?:[:.(\[\"“'‘-]|to\b|for\b|$)|\(retraction of\b|[:.]\s*retraction\W*$",
    "a reply": r"^\W*(?:(?:the )?authors?\W{0,2}s? |in |a )?(?:reply|rejoinder)\b|"
    r"^\W*(?:authors?\W{0,2}s? response|response\s*:|response to (?:[\"“'‘]|(?:the )?(?:letter|comment)))|"
    r"(?:[:.?(\[–—-]\s*(?:(?:the )?authors?\W{0,2}s? |in |an? )?(?:reply|response|rejoinder)|\breply)\W*$|"
    r"[:.?]\s*(?:an? )?(?:reply|rejoinder) to\b",
    "a comment": r"^\W*(?:re\s*:|(?:an? |editorial |invited )?comment(?:s|ary)?\s*(?::|on\b|to\b)|"
    r"letter (?:to the editor|regarding|by)\b|discussion (?:of|on) [\"“'‘])|"
    r"[:.?(\[–—-]\s*(?:an? |editorial |invited )?(?:comment(?:s|ary)?|discussion)\W*$",
}
_NOTICE = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _NOTICES.items()}
_NOTICE_WORD = re.compile(
    r"(?i)err[ao]|[ck]orr[ie]|bericht|rectif|addend|vol|retract|concern|repl|rejoin|respons|re ?:|comment|letter|discus"
)
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau"
_SPELT = str.maketrans(
    {
        **{chr(0x3B1 + place): f" {name} " for place, name in enumerate(_GREEK.split())},
        **dict(zip("øłđðıþæœ", ("o", "l", "d", "d", "i", "th", "ae", "oe"), strict=True)),
        **dict.fromkeys("'’ʼ`´"),
        "&": " and ",
    }
)
_MARKS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"\d+|[^\W\d_]+")


def without_notes(title: str) -> str:
    """Such as Ovid's "[Review] [45 refs]" and "[Italian]"."""
    title = _ORIGINAL.split(title, maxsplit=1)[0].rstrip() or title
    while title[-1:] in "]).":
        if not (note := _NOTE.search(title)) or not note.start():
            break
        title = title[: note.start()]
    return title


def original_title(title: str) -> str:
    return "".join(_ORIGINAL.split(title, maxsplit=1)[1:])


def notice_in(title: str) -> str:
    """What it is, if it is about another paper and has that one's title."""
    if not _NOTICE_WORD.search(title):
        return ""
    return next((name for name, pattern in _NOTICE.items() if pattern.search(title)), "")


def notice_of_genre(genre: str) -> str:
    if re.search(r"\bretraction (?:of|not)|\Aretraction\Z", genre):
        return _RETRACTION
    return CORRECTION if re.search(r"erratum|\Acorrection", genre) else ""


def words_of(text: str) -> list[str]:
    """In lower case and without accents. A number is a word of its own."""
    text = text.casefold()
    if not text.isascii():
        text = _MARKS.sub("", unicodedata.normalize("NFKD", text.translate(_SPELT))).casefold()
    return _WORD.findall(text.translate(_SPELT))


def squashed(text: str) -> str:
    return "".join(words_of(text))
