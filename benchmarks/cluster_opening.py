"""Opening and closing a cluster's run beside a long queue. It is the work `opening` of benchmarks/cluster.py."""

import json
import time
from contextlib import ExitStack, closing
from pathlib import Path

from measuring import DCRAWL, ENVIRONMENT, measure, run_job, write_job
from support.pages import page
from support.servers import PostgresServer
from support.web import Site

from dcrawl.items import Role

HOSTS, FEW, MANY, TRIES, MOST_TIMES = 100, 10_000, 10_000_000, 3, 2
_FILL = """
    INSERT INTO {schema}.frontier (source, key, host, role, state, rank, depth, found_on)
    SELECT 1, origins[1 + n % {hosts}] || '/articles/' || n, names[1 + n % {hosts}], {role}, 0, 4, 1, origins[1] || '/'
    FROM generate_series(1, {count}) AS n, (SELECT ARRAY{origins} AS origins, ARRAY{names} AS names) AS sites
"""


def opening(folder: Path, server: PostgresServer, size: float) -> None:
    """A whole `dcrawl run` that takes one page. PostgreSQL's part is shown apart, since Ray's start would hide it."""
    ENVIRONMENT["DCRAWL_DB"] = server.url
    with ExitStack() as stack:
        routes = {"*": lambda visit: page(visit.path)}
        sites = [stack.enter_context(closing(Site(f"127.0.0.{n + 1}", routes))) for n in range(HOSTS)]
        few, many = (
            _best_run(folder / f"opening-{n}", server, sites, n) for n in (FEW, max(FEW + 1, int(MANY * size)))
        )
    ratios = [large / small for large, small in zip(many, few, strict=True)]
    print(f"  {ratios[0]:.2f} times as long, and {ratios[1]:.2f} times PostgreSQL's CPU; the limit is {MOST_TIMES}")
    if max(ratios) > MOST_TIMES:
        raise SystemExit("opening and closing a run grows with its queue")


def _best_run(folder: Path, server: PostgresServer, sites: list[Site], count: int) -> tuple[float, float]:
    source = {"kind": "site", "urls": [f"{site.url}/" for site in sites], "max_pages": 1}
    job, others = write_job(folder, source, cluster={"database": "${DCRAWL_DB}", "workers": 1}), server.schemas
    run_job(job, expect=3)
    [schema] = {*server.schemas} - {*others}
    hosts = dict(server.query(f"SELECT rtrim(key, '/'), host FROM {schema}.frontier WHERE depth = 0"))
    places = {"origins": list(hosts), "names": list(hosts.values()), "hosts": len(hosts)}
    server.query(_FILL.format(schema=schema, count=count, role=Role.LINK.value, **places))
    server.query(f"VACUUM ANALYZE {schema}.frontier")
    server.query("CHECKPOINT")
    walls, cpus = [], []
    for number in range(2, 2 + TRIES):
        before, cost = server.cpu_seconds(), run_job(job, expect=3)
        time.sleep(0.5)  # for its sessions to end
        walls.append(cost.wall)
        cpus.append(server.cpu_seconds() - before)
        if (cost.counts["fetched"], cost.counts["pending"]) != (1, count + HOSTS - number):
            raise SystemExit(f"{job} gave {cost.counts}")
    status = measure([DCRAWL, "status", "out", "--json"], folder)
    print(
        f"  {json.loads(status.output)['counts']['pending']:,} URLs queued: {min(walls):.1f} s, with "
        f"{min(cpus):.2f} s of PostgreSQL's CPU; `status` {status.wall:.1f} s",
        flush=True,
    )
    server.query(f"DROP SCHEMA {schema} CASCADE")
    return min(walls), min(cpus)
