"""A database's URL as people write it, and the form without credentials by which outputs name a query's result."""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from urllib.parse import quote, unquote

from dcrawl.masking import TOKEN, Secrets, in_url


class System(StrEnum):
    """A kind of database. MariaDB counts as MySQL."""

    SQLITE = auto()
    POSTGRESQL = auto()
    MYSQL = auto()


_UNNAMED = "database"  # the scheme for a URL that is a secret as a whole
SCHEMES = (*map(str, System), _UNNAMED)
_SYSTEMS = {
    **{str(system): system for system in System},
    "sqlite3": System.SQLITE,
    "postgres": System.POSTGRESQL,
    "mariadb": System.MYSQL,
}
# A password is often pasted without escapes, so it runs to the last @ before the options.
_URL = re.compile(r"(?P<scheme>\w+)(?:\+\w+)?://(?P<rest>.*?)(?:\?(?P<options>[\w.-]+=.*))?", re.DOTALL)
_PLACE = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/]*))(?::(?P<port>[0-9]{1,5}))?(?:/(?P<name>[^?]*))?")
_SECRET_OPTION = re.compile(r"password|passwd|pwd|secret|token|_key$(?<!ssl_key)", re.IGNORECASE)
_MYSQL_OPTIONS = ("user", "password", "unix_socket", "charset", "ssl_mode", "ssl_ca", "ssl_cert", "ssl_key")
_OPTIONS = {System.SQLITE: ("immutable", "mode"), System.MYSQL: _MYSQL_OPTIONS}  # PostgreSQL's client judges its own.
_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_EXAMPLES = "write sqlite:///FILE, postgresql://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME"


@dataclass(frozen=True, repr=False)
class Address:
    """All that is needed to connect."""

    system: System
    name: str  # of the database, or the whole path of SQLite's file
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = ""
    options: dict[str, str] = field(default_factory=dict)

    @property
    def passwords(self) -> list[str]:
        in_options = (value for name, value in self.options.items() if _SECRET_OPTION.search(name))
        return [each for each in (self.password, *in_options) if each]

    @property
    def server(self) -> str | None:
        """The host that is asked; None for a file."""
        host = self.options.get("hostaddr") or self.options.get("host") or self.host
        if self.system is System.SQLITE:
            return None
        return "localhost" if not host or host.startswith("/") else host.lower()


@dataclass(frozen=True, repr=False)
class _Parts:
    system: System
    login: str
    place: str
    options: list[tuple[str, str]]

    @classmethod
    def of(cls, url: str) -> "_Parts | None":
        found = _URL.fullmatch(url.strip())
        if found is None or (system := _SYSTEMS.get(found["scheme"].lower())) is None:
            return None
        login, _, place = ("", "", found["rest"]) if system is System.SQLITE else found["rest"].rpartition("@")
        options = [pair.partition("=")[::2] for pair in (found["options"] or "").split("&") if pair]
        return cls(system, login, place, options)


def parse_address(written: str, secrets: Secrets, base: Path) -> Address:
    """Raises ValueError, with a message that repeats no part of it."""
    # A secret that is only the password or an option's value is taken as it is, so it needs no escapes.
    escaped = re.sub(
        rf"(?<=:){TOKEN.pattern}(?=@)|(?<==){TOKEN.pattern}", lambda m: secrets.reveal(m[0], in_url), written
    )
    parts = _Parts.of(secrets.reveal(escaped))
    if parts is None:
        raise ValueError(f"is not the URL of a database; {_EXAMPLES}")
    options = _options(parts)
    if parts.system is System.SQLITE:
        path = unquote(parts.place[1:])
        if not parts.place.startswith("/") or path in ("", ":memory:"):
            raise ValueError("names no file; write sqlite:///FILE for one beside the job, or sqlite:////WHOLE/PATH")
        return Address(parts.system, str(base.resolve() / Path(path).expanduser()), options=options)
    place = _PLACE.fullmatch(parts.place)
    if place is None or int(place["port"] or 0) > 65535:
        raise ValueError(f"has no sound host and port; {_EXAMPLES}")
    user, _, password = parts.login.partition(":")
    host, port = place["ipv6"] or unquote(place["host"]), int(place["port"] or 0) or None
    return Address(parts.system, unquote(place["name"] or ""), host, port, unquote(user), unquote(password), options)


def _options(parts: _Parts) -> dict[str, str]:
    options, known = {name: unquote(value) for name, value in parts.options}, _OPTIONS.get(parts.system)
    if known is None:
        return options
    options = {re.sub("^ssl[-_]?", "ssl_", name.lower()): value for name, value in options.items()}
    if options.keys() - set(known):
        raise ValueError(f"has an option that is not known; after the ? it may have {', '.join(known)}")
    if options.get("ssl_mode", "required").lower() not in _SSL_MODES:
        raise ValueError(f"needs one of {', '.join(_SSL_MODES)} as its ssl_mode")
    return options


def without_passwords(written: str) -> str:
    """The job's URL as a run records it."""
    parts = _Parts.of(written)
    if parts is None:
        return public_part(written)

    def hidden(value: str) -> str:
        return value if TOKEN.fullmatch(value) else "masked"

    user, colon, password = parts.login.partition(":")
    login = f"{user}{colon and colon + hidden(password)}@" if parts.login else ""
    options = "&".join(
        f"{name}={hidden(value) if _SECRET_OPTION.search(name) else value}" for name, value in parts.options
    )
    return f"{parts.system}://{login}{parts.place}{options and '?' + options}"


def public_part(written: str) -> str:
    """Its host and name, or all of it if it is a secret."""
    parts = _Parts.of(written)
    return parts.place if parts else "".join(found[0] for found in TOKEN.finditer(written))


def result_url(written: str, query_hash: str, label: str | None) -> str:
    """Names one input's result. It needs no secret, so that a replay can make it too."""
    return f"{_public(written)}?query={query_hash}" + ("" if label is None else f"&input={quote(label, safe=',/')}")


def is_database_url(url: str) -> bool:
    return url.partition("://")[0] in SCHEMES


def results_prefix(typed: str) -> str | None:
    """How the URLs of a database's results begin, if this is the URL of a database and not of one result."""
    is_database = _Parts.of(typed) or is_database_url(typed)
    return f"{_public(typed) if _Parts.of(typed) else typed}?query=" if is_database and "?query=" not in typed else None


def _public(written: str) -> str:
    if parts := _Parts.of(written):
        return f"{parts.system}://{quote(parts.place, safe='/:[]%,')}"
    return f"{_UNNAMED}://{'-'.join(TOKEN.findall(written))}"
