"""The data that a page states for machines."""

import json
import logging
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.json_ld import json_ld_in
from dcrawl.items import canonical_json

SYNTAXES = ("json-ld", "microdata", "rdfa", "opengraph")


def structured_data(html: str, tree: LexborHTMLParser, base_url: str) -> str:
    """JSON: each syntax in extruct's own shape, and `citation` with the values of each `citation_*` tag."""
    import extruct

    logging.getLogger("extruct").disabled = True
    source = html.replace("\0", "").encode(errors="replace").strip() or b"<html/>"
    found: dict[str, Any] = extruct.extract(source, base_url, "utf-8", syntaxes=list(SYNTAXES[1:]), errors="ignore")
    found["json-ld"] = json_ld_in(tree)
    citation: dict[str, list[str]] = {}
    for node in tree.css('meta[name^="citation_" i][content]'):
        citation.setdefault((node.attrs["name"] or "").lower(), []).append(node.attrs["content"] or "")
    data = {syntax: found.get(syntax) or [] for syntax in SYNTAXES} | {"citation": citation}
    return canonical_json(json.loads(json.dumps(data, default=str), parse_constant=lambda _: None))
