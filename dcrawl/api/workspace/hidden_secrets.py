"""Hiding the secrets that are written in a job file itself, so that it can be shown, edited and saved."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import yaml

from dcrawl.api.workspace.root import in_turn
from dcrawl.errors import UsageError
from dcrawl.job.job_file import LOADER, is_json, parse_job_file, tidied
from dcrawl.masking import MIN_LENGTH, Secrets
from dcrawl.paths import notes_on

STAND_IN = re.compile(r"~hidden\.[0-9a-f]{8}~")
_Span = tuple[int, int]

_NAME = (
    r"[\w.-]{0,60}?(?:api.?key|[_-]key|(?-i:[a-z]Key)|token|secret|passw(?:or)?d|passphrase|pwd|authorization|cookie"
    r"|credentials?|signature|session.?id|[_-]pass|[_-]auth)|auth|sig|pass|appid"
)
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_ALL_SECRET = ("cookies", "notify", "webhook")  # Any part of such a URL may be the key to its channel.
_SENT = ("params", "headers", "body")  # Only under these is `key` not the name of a field.
_NOT_SECRET = ("fields", "research", "on")
_ANYWHERE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/@:]*:([^\s/]+)@",
        rf"(?<=[?&;\s\"'])(?:{_NAME}|(?<=[?&])key)=('[^'\n]*'|(?:\$\{{[\w:]+\}}|[^\s&;\"',\]}}])+)",
        r"\bBearer +([\w.~+/=-]{8,})",
        rf"\\?\"(?:{_NAME})\\?\" *: *\\?\"((?:[^\"\\\n]|\\[^\"\n])+)",
    )
]
# For comments, and for a file that is not valid YAML.
_IN_A_LINE = re.compile(
    rf"(?i)(?<![\w.-])(?:{_NAME}|{'|'.join(_ALL_SECRET)})[\"']?[ \t]*:[ \t]+(?![|>][+-]?\s*$)(\S.*?)(?=\s+#|\s*$)"
    r"|(?<![\w.-])key[\"']?:[ \t]+[\"']?((?=[\w-]*\d)[\w-]{12,})"
)
_OPENS_A_BLOCK = re.compile(rf"(?i)([ \t#-]*)(?:{_NAME}|{'|'.join(_ALL_SECRET)}):[ \t|>+-]*(?:#.*)?")
# In a page, where an address may also be a parameter of a link.
_PARAMETER = re.compile(
    rf"(?i)((?:[?&;]|%3F|%26)(?:{_NAME}|[\w.-]{{0,60}}?(?:key|session))(=|%3D))((?:(?!%26|%23)[^\s&#\"'<>,)…])+)"
)
_REFERENCE = re.compile(r"\$\{[\w:]+\}|\{\{[^{}]*\}\}")
_TELLING = re.compile(r"^(?=.*\d).{8}|.{16}")  # Such a secret is also hidden wherever else it stands.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?:\w+ )?[\w+=.-]{20,}")


class HiddenSecrets:
    """A job's `text` with a stand-in for each secret. Its lines are the file's, and end in LF.

    A stand-in is a keyed hash, so it tells nothing of its value and means the same in every version of the file.
    """

    def __init__(self, written: str, file: Path) -> None:
        self._file, self._key, self._values = file, b"", dict[str, str]()
        text, pieces, end = re.sub(r"\r\n?", "\n", written), [], 0
        for start, stop in _spans_in(text):
            stand_in = self._stand_in(text[start:stop])
            self._values[stand_in] = text[start:stop]
            pieces += [text[end:start], stand_in]
            end = stop
        self.text = "".join([*pieces, text[end:]])

    def __bool__(self) -> bool:
        return bool(self._values)

    def restored(self, text: str) -> str:
        """A stand-in that is not one of these stays."""
        return STAND_IN.sub(lambda found: self._values.get(found[0], found[0]), text)

    def mask(self, message: str) -> str:
        """For a message that may quote a secret, or a part of one."""
        named = Secrets(
            {f"hidden{n}": value for n, value in enumerate(self._values.values()) if len(value) >= MIN_LENGTH}
        )
        return re.sub(r"~secret\.hidden\d+~", "(hidden)", named.mask_fragments(message))

    def hide_in_addresses(self, page: str) -> str:
        """Runs record the addresses that they ask for, with any key that was written in the job."""

        def hidden(found: re.Match[str]) -> str:
            value = (found[3] if found[2] == "=" else unquote_plus(found[3])).rstrip(".:")
            start = unquote(re.sub(r"%\w?$", "", value))  # A long address is cut short.
            is_secret = len(start) >= MIN_LENGTH and any(unquote(each).startswith(start) for each in forms)
            return found[1] + self._stand_in(value) if is_secret or value in forms else found[0]

        return _PARAMETER.sub(hidden, page) if (forms := self._in_addresses()) else page

    def restore_in_address(self, address: str) -> str:
        values = {self._stand_in(each): each for each in self._in_addresses()}
        return STAND_IN.sub(lambda found: values.get(found[0], found[0]), address)

    def digest(self, text: str) -> str:
        """One that a weak password cannot be guessed from."""
        if not self._key:
            with in_turn(self._file, "key"):
                if not (path := notes_on(self._file) / "key").exists():
                    path.write_bytes(secrets.token_bytes())
                self._key = path.read_bytes()
        return hmac.new(self._key, text.encode(errors="replace"), hashlib.sha256).hexdigest()

    def _stand_in(self, value: str) -> str:
        return f"~hidden.{self.digest(value)[:8]}~"

    def _in_addresses(self) -> set[str]:
        return {form for each in self._values.values() for form in (each, quote(each), quote_plus(each))}


def without_secrets(text: str, stand_in: str) -> str:
    """An address or a message, without what looks like a secret by its name or place."""
    for pattern in _ANYWHERE:
        for start, stop in reversed([match.span(1) for match in pattern.finditer(text)]):
            text = text[:start] + stand_in + text[stop:]
    return text


def _spans_in(text: str) -> list[_Span]:
    """In order, apart, and each within a line."""
    found = [match.span(1) for pattern in _ANYWHERE for match in pattern.finditer(text)]
    try:
        root = _composed(text)
        found += _in_node(text, root, (), set())
        found += _by_lines(text, comments_only=True)
    except (UsageError, yaml.YAMLError):
        found += _by_lines(text, comments_only=False)
    lines = re.compile(r"\S(?:.*\S)?")
    found = [line.span() for span in found for line in lines.finditer(text, *span) if _is_literal(line[0])]
    for value in {text[start:end] for start, end in found if _TELLING.search(text[start:end])}:
        found += (match.span() for match in re.finditer(re.escape(value), text))
    merged: list[_Span] = []
    for start, end in sorted(found):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _composed(text: str) -> Any:
    """Raises UsageError or YAMLError."""
    parse_job_file(text, Path())  # It refuses what is nested too deeply to compose.
    tidy = tidied(text)
    if len(tidy) != len(text):  # The places would not be those of the text.
        raise yaml.YAMLError
    return yaml.compose(tidy.replace("\t", " ") if is_json(tidy) else tidy, LOADER)


def _in_node(text: str, node: Any, keys: tuple[str, ...], seen: set[Any]) -> Iterator[_Span]:
    if (mark := (id(node), keys)) in seen:  # An alias leads to a node again.
        return
    seen.add(mark)
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _in_node(text, value, keys if key.value == "<<" else (*keys, str(key.value).lower()), seen)
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            yield from _in_node(text, value, keys, seen)
    elif isinstance(node, yaml.ScalarNode) and keys and _holds_a_secret(keys, node.value):
        opening = re.compile(r"(?:&\S+\s+)?(?:[\"']|[|>].*\n)?").match(text, node.start_mark.index)
        assert opening
        yield opening.end(), node.end_mark.index - (node.style in ('"', "'"))


def _holds_a_secret(keys: tuple[str, ...], value: str) -> bool:
    is_sent = any(key in _SENT for key in keys[:-1])
    if not is_sent and any(key in _NOT_SECRET for key in keys):
        return False
    is_key = is_sent and (
        keys[-1].endswith(("key", "session")) or ("headers" in keys and bool(_RANDOM.fullmatch(value)))
    )
    return is_key or any(key in _ALL_SECRET for key in keys) or bool(_SECRET_NAME.fullmatch(keys[-1]))


def _by_lines(text: str, *, comments_only: bool) -> Iterator[_Span]:
    block: int | None = None  # the indent of a key, all under which is secret
    for line in re.finditer(r"(?m)(?<!\S)#.*" if comments_only else r".+", text):
        lead = re.match(r"[ \t#]*(- +)?", line[0])
        assert lead
        if block is not None and lead.end() > block:
            value = re.compile(r"[\w.-]+:[ \t]+|").match(text, line.start() + lead.end())
            assert value
            yield value.end(), line.end()
            continue
        block = len(opening[1]) if (opening := _OPENS_A_BLOCK.fullmatch(line[0])) else None
        yield from (
            found.span(found.lastindex or 0) for found in _IN_A_LINE.finditer(text, *line.span()) if not opening
        )


def _is_literal(value: str) -> bool:
    """`Bearer ${TOKEN}` only names its secret."""
    if _REFERENCE.search(value):
        return bool(re.search(r"(?=[\w-]*\d)[\w-]{12}|[\w-]{20}", _REFERENCE.sub(" ", value)))
    return value.lower() not in ("null", "~", "true", "false", "[]", "{}") and not STAND_IN.fullmatch(value)
