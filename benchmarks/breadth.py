"""Crawls of many hosts, each on a loopback address of its own."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme
from measuring import ENVIRONMENT, Cost, measure, run_job, write_job
from support.nginx import MANUALS, nginx
from support.pages import page
from support.silent import KINDS, SilentHosts
from support.web import Site, gaps

PAGES_A_HOST = 2
HEALTHY, SILENT = 100, 100 * len(KINDS)
_STACK = Path(__file__).with_name("peers") / "scrapy_stack.py"


class Pace(NamedTuple):
    """A crawl with a delay of one second, as the healthy servers saw it."""

    cost: Cost
    share: float  # of the rate that the delay allows
    shortest_gap: float


def address(number: int) -> str:
    return f"127.0.{1 + number // 250}.{1 + number % 250}"


@contextmanager
def tls_hosts(folder: Path, count: int) -> Iterator[Path]:
    """Each has a certificate of its own, a robots.txt and the manuals. Gives a file with some of each one's pages."""
    folder.mkdir(parents=True)
    authority, hosts = trustme.CA(), [address(number) for number in range(count)]
    authority.cert_pem.write_to_path(folder / "authority.pem")
    for host in hosts:
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(folder / f"{host}.pem")
    (folder / "robots.txt").write_text("User-agent: *\nDisallow: /search\nDisallow: /private/\n")
    paths = []
    for number, root in enumerate(map(Path, MANUALS.values())):
        (folder / str(number)).symlink_to(root)
        paths += [f"{number}/{path.relative_to(root)}" for path in sorted(root.rglob("*.html"))]
    pem = f"{folder}/$server_addr.pem"
    rules = f"root {folder}; ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.3;"
    with nginx(folder, {" ".join(hosts): rules}, tls=True) as origins:
        step = 389  # a prime, so that a small crawl has all kinds of pages too
        urls = (f"{origins[n // PAGES_A_HOST]}/{paths[n * step % len(paths)]}\n" for n in range(count * PAGES_A_HOST))
        (folder / "urls.txt").write_text("".join(urls))
        ENVIRONMENT["SSL_CERT_FILE"] = str(folder / "authority.pem")
        try:
            yield folder / "urls.txt"
        finally:
            del ENVIRONMENT["SSL_CERT_FILE"]


def crawl_list(folder: Path, urls: Path) -> Cost:
    source = {"kind": "site", "urls": ["{{value}}"], "each": {"file": str(urls)}, "max_depth": 0}
    return run_job(write_job(folder, source, politeness={}))


def crawl_list_with_scrapy(folder: Path, urls: Path) -> Cost:
    return measure([sys.executable, _STACK, "trafilatura", f"@{urls}"], folder)


def among_silent_hosts(folder: Path, pages: int) -> Pace:
    routes = {"*": lambda visit: page(f"{visit.headers['host']}{visit.path}", f"/{(int(visit.path[1:]) + 1) % pages}")}
    with ExitStack() as stack:
        silent, sites, urls = stack.enter_context(SilentHosts()), [], []
        for _ in range(HEALTHY):
            sites.append(stack.enter_context(closing(Site(address(len(urls)), routes))))
            urls.append(f"{sites[-1].url}/0")
            for kind in KINDS:
                urls.append(silent.start(address(len(urls)), kind) + "/")
        source = {"kind": "site", "urls": urls, "max_depth": None, "max_pages": None}
        cost = run_job(write_job(folder, source, politeness={}))
    times = [visit.at for site in sites for visit in site.visits]
    shortest_possible = max(len(site.visits) for site in sites) - 1
    rests = (gap for site in sites for gap in gaps(site.visits))
    return Pace(cost, shortest_possible / (max(times) - min(times)), min(rests))
