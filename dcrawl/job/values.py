"""The kinds of value that job keys take, each with its check."""

import re
from datetime import date
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from dcrawl import masking
from dcrawl.extract.datasets.selectors import check_selector, check_xpath, is_xpath
from dcrawl.extract.dates import read_date, read_stamp
from dcrawl.extract.licenses import SPDX_SYNTAX, spdx
from dcrawl.job.job_file import Unquoted
from dcrawl.protocols import urls
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.path_queries import check_json_path, check_path
from dcrawl.protocols.templates import ADDRESS_PLACEHOLDER, PLACEHOLDER


class Section(BaseModel):
    """Each key's docstring goes into the manual. Having pydantic read them would slow every start."""

    model_config = ConfigDict(defer_build=True, extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        """A map or list whose entries are all commented out is null in YAML."""
        if value is None:
            return {}
        if not isinstance(value, dict):
            return value
        containers = {name for name, field in cls.model_fields.items() if field.default_factory}
        return {key: item for key, item in value.items() if item is not None or key not in containers}


def _web_address(typed: str, *, keep_route: bool = False) -> str:
    """An address with placeholders is checked with a stand-in for each, and kept as it is written."""
    if ADDRESS_PLACEHOLDER.match(typed.strip()):
        return typed.strip()
    if PLACEHOLDER.search(typed):
        sample = PLACEHOLDER.sub("1" if ":{{" in typed else "x", typed)
        _web_address(sample)
        return urls.with_scheme(sample).removesuffix(sample.strip()) + typed.strip()
    address = urls.with_scheme(typed)
    authority = re.split(r"[/?#]", address.partition("://")[2])[0]
    if masking.TOKEN.search(authority) and "@" not in authority:
        raise ValueError("has a secret in its host, which every output must name; write ${env:NAME} for that part")
    if "@" in authority:
        raise ValueError("holds a user name or password; dcrawl collects public data and never logs in")
    if re.search(r"[\s,]https?://", address) and not re.search(r"[?#].*,https?://", address):
        raise ValueError("holds several addresses; give each as an entry of the list")
    if len(address) > urls.MAX_LENGTH:
        raise ValueError(f"is longer than {urls.MAX_LENGTH:,} characters")
    resolved = urls.resolve(address, keep_noise=True, keep_route=keep_route)
    if resolved is None:
        raise ValueError("is not an http or https address")
    return resolved.url


def _name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", value):
        raise ValueError("must be up to 64 letters, digits, dots, hyphens or underscores, as it names a folder")
    return value


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        hint = '; "any text" is written .*' if pattern.startswith("*") else ""
        raise ValueError(f"is not a regular expression ({error}){hint}") from None
    return pattern


def _css(selector: str) -> str:
    check_selector(selector)
    return selector


def _html_xpath(xpath: str) -> str:
    check_xpath(xpath)
    return xpath


def _selector(selector: str) -> str:
    return _html_xpath(selector) if is_xpath(selector) else _css(selector)


def _locale(name: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(name.replace("-", "_")))
    except (ValueError, UnknownLocaleError):
        raise ValueError(
            "is not a locale; name the language whose style the values have, such as de or en_GB"
        ) from None


def _license(stated: str) -> str:
    known = spdx(stated)
    if known and known != "NOASSERTION":
        return known
    if not SPDX_SYNTAX.fullmatch(stated):
        raise ValueError("is not an SPDX identifier such as CC-BY-4.0")
    return stated


def _host_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[^\s/:]+|[0-9a-f:]*::[0-9a-f:]*", pattern):
        raise ValueError("must be a host name or a pattern such as *.gov, with no scheme, port or path")
    return ".".join(label if label.isascii() else label.encode("idna").decode() for label in pattern.lower().split("."))


def _data_path(path: str) -> str:
    check_path(path)
    return path


def _json_path(path: str) -> str:
    check_json_path(path)
    return path


def _xpath(path: str) -> str:
    check_path(path, xml_only=True)
    return path


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("is not a header's name")
    if name.lower() == "cookie":
        raise ValueError("is a header that dcrawl sets itself; a site or feed source takes `cookies`")
    if name.lower() in ("user-agent", "host", "content-length"):
        raise ValueError("is a header that dcrawl sets itself; add your address to the User-Agent with `contact`")
    return name


def _parameter(value: Any) -> Any:
    """A parameter is text on the wire, so it stays as it was written: `1.10` is not `1.1`."""
    if isinstance(value, list):
        return [_parameter(item) for item in value]
    if isinstance(value, dict):
        raise ValueError("must be text or a list; put quotes around a value that starts with {")
    return value if value is None else str(value)


def _day(text: str) -> str:
    if text.lower() == "today":
        return "today"
    moment = read_date(text)
    if moment is None or moment.time is None or moment.time.year > 9000:
        raise ValueError("must be a day such as 2020-01-31, or today")
    return moment.date


def _bound(text: str) -> str:
    if not PLACEHOLDER.search(text) and not isinstance(read_stamp(text), date):
        raise ValueError("must be a day such as 2020-01-31, or a time such as 2020-01-31T08:00:00Z")
    return text


def _stamp(text: str) -> str:
    if read_stamp(text) is None:
        raise ValueError("must be a day such as 2020-01-31, a time such as 2020-01-31T08:00:00Z, or a whole number")
    return text


def seconds_in(text: str) -> float | None:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*(s|m|min|h|d|w)", text.strip().lower())
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[found[2][0]] if found else None


def _duration(value: Any) -> Any:
    seconds = seconds_in(str(value))
    if seconds is None and not re.fullmatch(r"[\d.]+", str(value)):
        raise ValueError("must be a length of time such as 1d, 6h, 30m or 10s")
    return value if seconds is None else seconds


def _typed(value: str) -> Any:
    """Where no key says what type is meant, an unquoted number or boolean is one."""
    if isinstance(value, Unquoted) and re.fullmatch(r"true|True|false|False|-?(?:0|[1-9][\d_]*)(?:\.\d+)?", value):
        return yaml.safe_load(str(value))
    return str(value)


def _as_list(value: Any) -> Any:
    """One value stands for a list of one."""
    return [value] if isinstance(value, str) else value


def _any_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


OneOrMore = BeforeValidator(_as_list)
AnyCase = BeforeValidator(_any_case)
Name = Annotated[str, AfterValidator(_name)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
PageAddress = Annotated[str, AfterValidator(lambda typed: _web_address(typed, keep_route=True))]
Regex = Annotated[str, AfterValidator(_regex)]
Css = Annotated[str, AfterValidator(_css)]
HtmlXPath = Annotated[str, AfterValidator(_html_xpath)]
Selector = Annotated[str, AfterValidator(_selector)]
LocaleName = Annotated[str, AfterValidator(_locale)]
License = Annotated[str, AfterValidator(_license)]
HostPattern = Annotated[str, AfterValidator(_host_pattern)]
Untyped = Annotated[Any, BeforeValidator(lambda data: map_text(_typed, data))]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
PositiveSeconds = Annotated[float, Field(gt=0, le=1e9)]
Count = Annotated[int, Field(ge=1, le=2**53)]
Points = Annotated[int, Field(ge=0, le=5)]
Concurrency = Annotated[int, Field(ge=1, le=1000)]
DataPath = Annotated[str, AfterValidator(_data_path)]
JsonPath = Annotated[str, AfterValidator(_json_path)]
XPath = Annotated[str, AfterValidator(_xpath)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Parameter = Annotated[Any, BeforeValidator(_parameter)]
Day = Annotated[str, AfterValidator(_day)]
Bound = Annotated[str, AfterValidator(_bound)]
Stamp = Annotated[str, AfterValidator(_stamp)]
Duration = Annotated[Seconds, BeforeValidator(_duration)]
