"""Scrapy's cookie jars, kept in the state with the units that changed them.

A session cookie is a credential, and the state is copied, uploaded and left with its folder. So the cookies are
encrypted, with a key that only its owner can read, that stays on this machine, and that is deleted with them.
"""

import hmac
import json
from collections import defaultdict
from collections.abc import Callable
from http import cookiejar
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http.cookies import CookieJar

from dcrawl.crawl.addon.plain_values import Codec
from dcrawl.crawl.download.cookie_jar import cookie_fields, write_key
from dcrawl.crawl.run.unit import Unit, running_unit
from dcrawl.store.state.spider_state import NamedValues

_Place = tuple[Any, str, str, str]  # a jar's key, and a cookie's domain, path and name


class _WatchedJar(cookiejar.CookieJar):
    """Tells of each cookie that is set or removed."""

    def __init__(self, policy: cookiejar.CookiePolicy, tell: Callable[[cookiejar.Cookie, bool], None]) -> None:
        super().__init__(policy)
        self._tell = tell

    def set_cookie(self, cookie: cookiejar.Cookie) -> None:
        super().set_cookie(cookie)
        self._tell(cookie, True)

    def clear(self, domain: str | None = None, path: str | None = None, name: str | None = None) -> None:
        wanted = (domain, path, name)
        doomed = [
            cookie
            for cookie in self
            if all(part in (None, own) for part, own in zip(wanted, _place_of(cookie), strict=True))
        ]
        super().clear(domain, path, name)
        for cookie in doomed:
            self._tell(cookie, False)


class _Jars(defaultdict[Any, CookieJar]):
    """Makes each jar from its key."""

    def __init__(self, make: Callable[[Any], CookieJar]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> CookieJar:
        return self.setdefault(key, self._make(key))


class KeptCookies:
    """The cookies of one spider's pass."""

    def __init__(self, codec: Codec, values: NamedValues, key_file: Path, fall_short: Callable[[str], None]) -> None:
        self._codec, self._values, self._key_file, self._fall_short = codec, values, key_file, fall_short
        self._key = b""
        self._changed: defaultdict[Unit | None, set[_Place]] = defaultdict(set)
        self._unsaved: dict[_Place, cookiejar.Cookie | None] = {}  # as the jars have them now

    def restore(self, middleware: CookiesMiddleware) -> None:
        jars = _Jars(lambda key: self._watched(key, CookieJar()))
        jars.update({key: self._watched(key, jar) for key, jar in middleware.jars.items()})
        middleware.jars = jars
        try:
            for token in self._values.all():
                self._key = self._key or self._key_file.read_bytes()
                row = json.loads(Fernet(self._key).decrypt(token))
                if "jar" not in row:
                    raise ValueError("a `cookiejar` key is not plain data")
                jars[self._codec.decode(row["jar"])].set_cookie(cookiejar.Cookie(**row["cookie"]))
        except (OSError, InvalidToken, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "it is not their key"
            self._fall_short(f"the cookies from before the stop could not be restored with {self._key_file} ({cause})")
            self._values.clear()
            self._key = b""
        self._changed.clear()
        self._unsaved.clear()

    def save(self, unit: Unit) -> bool:
        """Its commit must follow. Returns whether the unit changed any cookie."""
        own = self._changed.pop(unit, set())
        for place in own | self._changed.pop(None, set()):
            if place in self._unsaved:
                self._save(place, self._unsaved.pop(place))
        return bool(own)

    def forget(self) -> None:
        self._values.clear()
        self._key = b""
        self._key_file.unlink(missing_ok=True)

    def _watched(self, key: Any, jar: CookieJar) -> CookieJar:
        def tell(cookie: cookiejar.Cookie, is_set: bool) -> None:
            place = (key, *_place_of(cookie))
            self._changed[running_unit()].add(place)
            self._unsaved[place] = cookie if is_set else None

        before, jar.jar = jar.jar, _WatchedJar(jar.policy, tell)
        for cookie in before:
            jar.set_cookie(cookie)
        return jar

    def _save(self, place: _Place, cookie: cookiejar.Cookie | None) -> None:
        self._key = self._key or self._new_key()
        try:
            row = {"jar": self._codec.encode(place[0])}
        except ValueError:
            row = {}
        name = hmac.new(self._key, json.dumps([row, *place[1:]]).encode(), "sha256").hexdigest()
        if cookie is None:
            self._values.remove(name)
        else:
            row["cookie"] = cookie_fields(cookie)
            self._values.save(name, Fernet(self._key).encrypt(json.dumps(row).encode()).decode())

    def _new_key(self) -> bytes:
        key = Fernet.generate_key()
        write_key(self._key_file, key)
        return key


def _place_of(cookie: cookiejar.Cookie) -> tuple[str, str, str]:
    return cookie.domain, cookie.path, cookie.name
