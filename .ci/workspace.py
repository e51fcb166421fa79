"""An installed `dcrawl serve` has its templates and static files, here on the demo. Usage: workspace.py DCRAWL"""

import html
import re
import subprocess
import sys
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
with subprocess.Popen(
    [sys.argv[1], "serve", "--no-browser", "--port", "0"], stdout=subprocess.PIPE, text=True
) as server:
    try:
        address = server.stdout.readline().strip()
        waiting, seen = [address, "/data?c=out/demo"], set()
        for link in waiting:  # One page of each kind, and all that it needs. Any status but 200 raises.
            with browser.open(urljoin(address, link), timeout=120) as reply:
                found = re.findall(r'(?:href|src)="(/[^"]*)"', reply.read().decode(errors="replace"))
            for each in map(html.unescape, found):
                if (path := each.partition("?")[0]) not in seen:
                    seen.add(path)
                    waiting.append(each)
        assert {"/static/workspace.js", "/collection", "/row", "/archived"} <= seen, seen
    finally:
        server.terminate()
