"""A cluster that is set up as the manual says, and the faults that it is put through."""

import json
import random
import re
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from linked_web import LinkedWeb
from machines import NAMES, SERVICES, Machine, address_of
from support.project import PATIENCE, ROOT
from support.seaweedfs import BUCKET, S3Server
from support.servers import PostgresServer

from dcrawl.store.remote_lock import LOCK_SECONDS

OUTPUT = f"s3://{BUCKET}/soak"
LEASE_SECONDS = 8
_LARGE_FILES = ("warc", "state/staging")
_WORKER = "ray::_work"  # Ray names a process after its task.


class Stuck(Exception):
    """The soak cannot go on."""


def ray_commands() -> list[str]:
    """The manual's, for the head and for each other machine."""
    section = (ROOT / "docs" / "cluster.md").read_text().partition("## A deployment")[2]
    return [block for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL) if "ray start" in block]


class Deployment:
    """Three machines, PostgreSQL and S3. Each fault returns once the crawl is seen to go on."""

    def __init__(self, web: LinkedWeb, dice: random.Random, log: Path) -> None:
        self._web, self._dice, self._log = web, dice, log
        self._driver: psutil.Popen | None = None
        self.source = "records"
        self.driver_moves: list[tuple[float, float]] = []
        self.s3, self.postgres = S3Server(SERVICES), PostgresServer(address=SERVICES)
        self.machines = {name: Machine(name, self.s3.variables) for name in NAMES}
        self._driving = self.machines["head"]
        for_head, for_others = ray_commands()
        said = self._run(self.machines["head"], for_head)
        self._joining = for_others.replace("=TOKEN", "=" + re.findall(r"\b[0-9a-f]{32,}\b", said)[0])
        self._token = re.findall(r"export RAY_AUTH_TOKEN=\w+", self._joining)[0]
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._join, self._others))

    @property
    def _others(self) -> list[Machine]:
        return [self.machines[name] for name in NAMES[1:]]

    def start_driver(self) -> None:
        cluster = {"database": "${DCRAWL_DB}", "ray": "auto", "workers": 3, "lease_seconds": LEASE_SECONDS}
        job = self._web.job(output=OUTPUT, cluster=cluster, checkpoint={"seconds": 1})
        (self._driving.tmp / "work" / "job.yaml").write_text(json.dumps(job))
        token = "" if self._driving.name == "head" else self._token
        with self._log.open("a") as log, self._log.with_suffix(".json").open("w") as result:
            script = f"{token}\nexport DCRAWL_DB={self.postgres.url}\nexec dcrawl run job.yaml --json"
            self._driver = self._driving.start(script, stdout=result, stderr=log)

    def wait_for_progress(self, requests: int = 3) -> None:
        servers = self._web.servers_of(self.source)
        known = {server: {visit.target for visit in server.pages} for server in servers}
        self.wait_for(
            f"each host to be asked for {requests} new URLs",
            lambda: all(len({visit.target for visit in each.pages} - known[each]) >= requests for each in servers),
        )

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self._driver and (status := self._driver.poll()) is not None:
                raise Stuck(f"the driver exited {status} while the soak waited for {what}")
            if time.monotonic() > deadline:
                raise Stuck(f"waited {PATIENCE} s for {what}")
            for machine in self._others:  # Ray ends a node that was away for long, as the manual says.
                if machine.is_plugged_in and not machine.processes("raylet"):
                    self._join(machine)
            time.sleep(0.2)

    def wait_for_end(self) -> int:
        driver, self._driver = self._driver, None
        self.wait_for("the run to end", lambda: driver.poll() is not None)
        return driver.returncode

    def kill_worker(self) -> None:
        self._kill_worker_on(self._busy(list(self.machines.values())))

    def kill_workers_as_they_publish(self) -> None:
        """At the end of a source, two of them, each as soon as S3 has a new WARC file or a staged part."""
        machines, known = self._dice.sample(list(self.machines.values()), 2), self._large_files()
        deadline = time.monotonic() + 60
        while machines and self._driver.poll() is None and time.monotonic() < deadline:
            if (found := self._large_files()) - known:
                self._kill_worker_on(machines.pop())
            known = found
            time.sleep(0.02)

    def kill_driver(self) -> None:
        self._restart_driver(self._driving)

    def restart_postgresql(self) -> None:
        self.postgres.crash()
        time.sleep(self._dice.uniform(0, 3))
        self.postgres.start()

    def restart_s3(self) -> None:
        self.s3.crash()
        time.sleep(self._dice.uniform(0, 3))
        self.s3.start()
        self.s3.wait_for_writes()

    def cut_off_machine(self) -> None:
        self._cut_off("outer", "inner")

    def cut_off_machine_but_for_the_sites(self) -> None:
        self._cut_off("inner")

    def cut_off_machine_until_ray_gives_it_up(self) -> None:
        self._cut_off("outer", "inner", seconds=75)

    def replace_machine(self) -> None:
        (machine := self._busy(self._spare)).destroy()
        self.machines[machine.name] = Machine(machine.name, self.s3.variables)
        self._join(self.machines[machine.name])

    def move_driver(self) -> None:
        """To a machine that has no copy of the state, once the lock has run out."""
        others = [machine for machine in self.machines.values() if machine is not self._driving]
        self._restart_driver(self._dice.choice(others), after=LOCK_SECONDS + 1)

    @property
    def _spare(self) -> list[Machine]:
        return [machine for machine in self._others if machine is not self._driving]

    def _large_files(self) -> set[str]:
        listings = (self.s3.client.list_objects_v2(Bucket=BUCKET, Prefix=f"soak/{name}/") for name in _LARGE_FILES)
        return {each["Key"] for listing in listings for each in listing.get("Contents", ())}

    def _kill_worker_on(self, machine: Machine) -> None:
        for process in machine.processes(_WORKER):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(self._dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))

    def _cut_off(self, *networks: str, seconds: float = 1.5 * LEASE_SECONDS) -> None:
        """Until others have taken over its hosts."""
        machine = self._busy(self._spare)
        for network in networks:  # In between, it sends requests that its kernel will try to deliver later.
            machine.unplug(network)
            time.sleep(1)
        time.sleep(seconds)
        self.wait_for_progress()
        machine.plug_in()

    def _busy(self, machines: list[Machine]) -> Machine:
        """One that has just made a request, if any does soon."""
        before, deadline = self._web.requests_from.copy(), time.monotonic() + 10
        machines = self._dice.sample(machines, len(machines))
        while time.monotonic() < deadline:
            time.sleep(1)
            if busy := [
                each for each in machines if address_of(each.name, "outer") in self._web.requests_from - before
            ]:
                return busy[0]
        return machines[0]

    def _restart_driver(self, machine: Machine, after: float = 0) -> None:
        """The next may start while the workers of the last are still there."""
        workers = [worker for each in self.machines.values() for worker in each.processes(_WORKER)]
        [driver], killed_at = self._driver.children(), time.time()
        driver.kill()
        self._driver.wait()
        time.sleep(after)
        has_moved, self._driving = machine is not self._driving, machine
        self.start_driver()
        self.wait_for("the killed driver's workers to end", lambda: not any(each.is_running() for each in workers))
        if has_moved:
            self.driver_moves.append((killed_at, time.time()))

    def _join(self, machine: Machine) -> None:
        self._run(machine, self._joining)

    def _run(self, machine: Machine, script: str) -> str:
        done: subprocess.CompletedProcess[str] = machine.run(script)
        if done.returncode:
            raise Stuck(f"on {machine.name}, this failed:\n{script}\n{done.stdout}")
        return done.stdout
