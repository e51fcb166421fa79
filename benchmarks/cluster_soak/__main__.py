"""A cluster of three machines crawls through faults, and must end with the rows that one process gets.

`make soak-cluster`, as root, or `make soak-cluster SOAK="--rounds 1 --short --seed 2"`. The seed fixes the web and the
faults; the timing still varies. After a failure, the folder and the logs are in `out/cluster-soak`.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import s3fs
from checks import Log, Request, read_findings
from deployment import OUTPUT, Deployment, Stuck
from linked_web import ADDRESSES, CRAWL_DELAY, DELAY, LinkedWeb
from machines import NAMES, address_of, build_networks, enter_namespaces
from support.project import BIN, PATIENCE, ROOT
from support.seaweedfs import BUCKET
from support.web import Visit

FAULTS = [
    Deployment.kill_worker,
    Deployment.kill_driver,
    Deployment.restart_postgresql,
    Deployment.restart_s3,
    Deployment.cut_off_machine,
    Deployment.cut_off_machine_but_for_the_sites,
]
SLOW_FAULTS = [Deployment.cut_off_machine_until_ray_gives_it_up, Deployment.replace_machine, Deployment.move_driver]
WORK, KEPT = Path("/tmp/soak"), ROOT / "out" / "cluster-soak"
BEGAN = time.monotonic()


def say(line: str) -> None:
    print(f"{time.monotonic() - BEGAN:5.0f} s  {line}", flush=True)


def crawl(
    cluster: Deployment,
    web: LinkedWeb,
    faults: list[Callable[[Deployment], None]],
    dice: random.Random,
    *,
    is_short: bool,
) -> None:
    """A third of the faults come while the API is read, and the rest among the sites."""
    cluster.start_driver()
    for source, share in (("records", faults[: len(faults) // 3]), ("pages", faults[len(faults) // 3 :])):
        cluster.source = source
        cluster.wait_for_progress()
        if source == "pages":
            everyone = {address_of(name, "outer") for name in NAMES}
            cluster.wait_for("a request from each machine", lambda wanted=everyone: wanted <= web.requests_from.keys())
        for fault in share:
            time.sleep(dice.uniform(0, 2))
            say(f"{source}: {fault.__name__.replace('_', ' ')}")
            fault(cluster)
            cluster.wait_for_progress()
        web.end(source)
        if not is_short:
            say(f"{source}: kill workers as they publish")
            cluster.kill_workers_as_they_publish()
    if status := cluster.wait_for_end():
        raise Stuck(f"the run exited {status}")
    say("the run has ended")


def requests_of(visits: list[Visit]) -> list[Request]:
    return [Request(visit.at, visit.target, visit.headers.get("cookie", "")) for visit in visits]


def judge(cluster: Deployment, web: LinkedWeb) -> Iterator[str]:
    logs = [Log(each.host, DELAY, requests_of(each.visits), each in web.cookie_sites) for each in (*web.sites, web.api)]
    logs.append(Log(web.sites[0].host, CRAWL_DELAY, requests_of(web.sites[0].pages)))
    web.ask_for_delay(0)
    (WORK / "embedded.yaml").write_text(json.dumps(web.job(0, output="embedded")))
    env = os.environ | {"HOME": str(WORK), "XDG_CACHE_HOME": str(WORK / "cache")}
    subprocess.run(
        [BIN / "dcrawl", "run", WORK / "embedded.yaml"], env=env, check=True, capture_output=True, timeout=PATIENCE
    )
    download()
    findings = read_findings(WORK / "cluster", WORK / "embedded", logs, cluster.driver_moves)
    say(", ".join(f"{len(findings.rows[table]):,} {table}" for table in ("documents", "records/records", "blockers")))
    yield from findings.faults() or findings.blind_spots()
    if uploads := cluster.s3.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads"):
        yield f"unfinished uploads: {uploads}"
    for machine in cluster.machines.values():
        if left := machine.stray_files():
            yield f"files were left on {machine.name}: {left[:10]}"
    if "Traceback" in (said := (WORK / "driver.log").read_text()):
        yield f"the driver said: {said}"
    if not (printed := (WORK / "driver.json").read_text()).startswith("{"):
        yield f"--json gave more than JSON: {printed[:500]}"
    verify = f"dcrawl verify {OUTPUT}"
    if (verified := cluster.machines["third"].run(verify)).returncode:
        yield f"verify failed: {verified.stdout}"
    warc = max(WORK.glob("cluster/warc/*"))
    cluster.s3.client.put_object(Bucket=BUCKET, Key=f"soak/warc/{warc.name}", Body=warc.read_bytes()[:-1] + b"\xff")
    if warc.name not in cluster.machines["third"].run(verify).stdout:
        yield "verify misses a changed byte"


def download() -> None:
    s3fs.S3FileSystem(use_listings_cache=False).get(f"{OUTPUT}/", f"{WORK}/cluster/", recursive=True)


def keep_evidence(cluster: Deployment, web: LinkedWeb) -> None:
    with suppress(Exception):
        if not (WORK / "cluster").exists():
            download()
    for machine in cluster.machines.values():
        for logs in machine.tmp.glob("ray/session_2*/logs"):
            with suppress(OSError):
                shutil.copytree(logs, WORK / "ray" / machine.name, dirs_exist_ok=True)
    lines = (f"{visit.at:.3f} {each.host} {visit.target}\n" for each in (*web.sites, web.api) for visit in each.visits)
    (WORK / "requests.log").write_text("".join(sorted(lines)))
    shutil.rmtree(KEPT, ignore_errors=True)
    shutil.copytree(WORK, KEPT)


def out_of_time(*_: object) -> None:
    raise Stuck("the soak has taken too long")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="how often each fault comes")
    parser.add_argument("--short", action="store_true", help="leave out the slowest faults")
    names = {fault.__name__: fault for fault in FAULTS + SLOW_FAULTS}
    parser.add_argument("--only", nargs="+", choices=names, help="these faults, and no others")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    enter_namespaces()
    kinds = [names[name] for name in arguments.only or ()] or FAULTS + SLOW_FAULTS * (not arguments.short)
    dice, faults = random.Random(arguments.seed), kinds * arguments.rounds
    dice.shuffle(faults)
    signal.signal(signal.SIGALRM, out_of_time)
    signal.alarm(PATIENCE + 120 * len(faults))
    WORK.mkdir()
    build_networks(ADDRESSES)
    web = LinkedWeb(arguments.seed)
    cluster = Deployment(web, dice, WORK / "driver.log")
    os.environ.update(cluster.s3.variables)
    say(f"three machines have joined; the clock began at {time.time() - time.monotonic() + BEGAN:.1f}")
    try:
        crawl(cluster, web, faults, dice, is_short=arguments.short)
        problems = list(judge(cluster, web))
    except Stuck as error:
        problems = [str(error), (WORK / "driver.log").read_text()[-2000:]]
    if problems:
        print(*problems, f"FAILED; see {KEPT}", sep="\n", flush=True)
        keep_evidence(cluster, web)
        return 1
    say("The rows equal an embedded run's, no delay was broken, no file was left, and the folder verifies.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
