"""Licence links and names as SPDX identifiers."""

import re

_CREATIVE_COMMONS = re.compile(
    r"(?:creativecommons\.org/licenses/|^cc[ -])(by(?:[ -]nc)?(?:[ -](?:sa|nd))?)[/ -](\d\.\d)"
    r"(?:/([a-z]{2}|igo)(?:/|$))?",
    re.IGNORECASE,
)
_REGISTRY = re.compile(r"(?:spdx\.org|opensource\.org)/licenses?/([\w.+-]+?)(?:\.html|\.php|\.json)?/?$", re.ASCII)
_KNOWN = {
    r"creativecommons\.org/publicdomain/zero/|^cc0\b": "CC0-1.0",
    r"creativecommons\.org/publicdomain/mark/": "CC-PDM-1.0",
    r"apache\.org/licenses/license-2\.0": "Apache-2.0",
    r"opendatacommons\.org/licenses/odbl": "ODbL-1.0",
    r"opendatacommons\.org/licenses/by": "ODC-By-1.0",
    r"opendatacommons\.org/licenses/pddl": "PDDL-1.0",
    r"open-government-licence/version/3": "OGL-UK-3.0",
}
# An identifier has a version, or is one of the few that do not; this keeps words such as "Copyright" out.
_IDENTIFIER = re.compile(
    r"[A-Za-z][A-Za-z0-9.+-]*-\d[A-Za-z0-9.+-]*|MIT|ISC|Unlicense|Zlib|PostgreSQL|LicenseRef-[\w.-]+"
)
SPDX_SYNTAX = re.compile(r"[A-Za-z0-9.+-]{1,64}")


def spdx(stated: str | None) -> str | None:
    """The identifier; `NOASSERTION` for a licence that is stated but not recognised; None for none."""
    stated = (stated or "").strip()[:500]
    if not stated:
        return None
    if found := _CREATIVE_COMMONS.search(stated):
        return "-".join(["CC", *filter(None, found.groups())]).replace(" ", "-").upper()
    for pattern, identifier in _KNOWN.items():
        if re.search(pattern, stated, re.IGNORECASE):
            return identifier
    registered = _REGISTRY.search(stated)
    name = registered[1] if registered else stated
    name = "MIT" if name.lower() == "mit" else name
    return name if (registered or _IDENTIFIER.fullmatch(name)) and SPDX_SYNTAX.fullmatch(name) else "NOASSERTION"
