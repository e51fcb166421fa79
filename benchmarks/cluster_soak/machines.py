"""Machines in Linux namespaces, on two networks of their own that have no route to anywhere else.

The soak itself runs in namespaces too. When it ends, however it ends, the kernel takes all of it away.
"""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from support.project import BIN, ROOT
from support.ray_head import offline_home

# Ray, PostgreSQL and S3 are on one, and the sites on the other, so that a machine can lose either.
NETWORKS = {"inner": "10.19.0", "outer": "10.19.1"}
SERVICES = f"{NETWORKS['inner']}.1"
NAMES = ("head", "second", "third")

_UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
_INSIDE = "DCRAWL_SOAK_IS_INSIDE"


def enter_namespaces() -> None:
    """Runs this program again in namespaces, and returns only there."""
    if os.environ.get(_INSIDE) == _namespace("self", "net") and os.getppid() == 1:
        return
    if os.geteuid() or not all(map(shutil.which, ("ip", "unshare", "nsenter", "setpriv", "weed"))):
        raise SystemExit("This needs root, iproute2, util-linux, PostgreSQL, and SeaweedFS's `weed` on the PATH.")
    # The shell stays, as the first process, to collect those that have lost their parent.
    script = f'{_own_temporary_folders()}; export {_INSIDE}="$(readlink /proc/self/ns/net)"; "$@"; exit'
    command = ["setpriv", "--pdeathsig", "KILL", *_UNSHARE, "sh", "-ec", script, "sh", sys.executable, *sys.argv]
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    try:
        sys.exit(subprocess.call(command, env=env | {"TMPDIR": "/tmp"}))
    except KeyboardInterrupt:
        sys.exit(130)


def _namespace(process: int | str, kind: str) -> str:
    return str(Path(f"/proc/{process}/ns/{kind}").readlink())


def _installed() -> set[Path]:
    """What every machine has a copy of."""
    places = (ROOT, sys.prefix, sys.base_prefix, *sys.path, shutil.which("weed"))
    found = {Path(each).absolute() for each in places if each and Path(each).exists()}
    return found | {path.resolve() for path in found}


def _own_temporary_folders() -> str:
    """Commands that make them empty, but for programs that are installed there."""
    commands = ["here=$PWD"]
    for top in (Path("/tmp"), Path("/var/tmp"), Path("/dev/shm")):
        commands.append(f"cd {top}; mount -t tmpfs tmpfs {top}")
        for name in {shlex.quote(path.relative_to(top).parts[0]) for path in _installed() if top in path.parents}:
            commands.append(f"mkdir {top}/{name}; mount --no-canonicalize --rbind ./{name} {top}/{name}")
    return "; ".join([*commands, 'cd "$here" 2>/dev/null || cd /'])


def _ip(*commands: str, prefix: tuple[str, ...] = ()) -> None:
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def address_of(name: str, network: str) -> str:
    return f"{NETWORKS[network]}.{11 + NAMES.index(name)}"


def build_networks(site_addresses: list[str]) -> None:
    _ip("link set lo up")
    for network, addresses in (("inner", [SERVICES]), ("outer", site_addresses)):
        # Without an address of its own, a bridge takes that of a port, and changes it when the port goes.
        _ip(f"link add {network} address 02:00:00:00:00:01 type bridge", f"link set {network} up")
        _ip(*(f"address add {address}/24 dev {network}" for address in addresses))
    names = "".join(f"{address_of(name, 'inner')} {name}.internal {name}\n" for name in NAMES)
    for name, text in (("hosts", f"127.0.0.1 localhost\n{names}"), ("resolv.conf", "")):
        Path("/tmp", name).write_text(text)
        subprocess.run(["mount", "--bind", f"/tmp/{name}", f"/etc/{name}"], check=True)


class Machine:
    """It has its own processes, addresses, home and temporary folders. The rest of the disk is read-only."""

    def __init__(self, name: str, variables: dict[str, str]) -> None:
        self.name = name
        self.is_plugged_in = True
        disks = {"/", *(_mount_point(path) for path in _installed())} - {"/tmp"}
        read_only = "; ".join(f"mount -o remount,bind,ro {shlex.quote(disk)}" for disk in disks)
        script = f"{_own_temporary_folders()}; {read_only}; hostname {name}; mkdir /tmp/home /tmp/work"
        command = [*_UNSHARE, "sh", "-ec", f"{script}; echo ready; sleep infinity & wait"]
        self._holder = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
        if self._holder.stdout.readline() != "ready\n":
            raise SystemExit(f"the namespaces of {name} could not be made")
        [self._first] = self._holder.children()
        self._enter = ("nsenter", f"--target={self._first.pid}", "--net", "--mount", "--uts", "--ipc", "--pid")
        self.tmp = Path(f"/proc/{self._first.pid}/root/tmp")
        self._env = {"PATH": f"{BIN}:/usr/bin:/usr/sbin:/bin", "LANG": "C.UTF-8", **variables}
        self._env["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 1}'  # Each gets one of the three workers.
        self._env |= offline_home(self.tmp / "home") | {"HOME": "/tmp/home"}
        for network in NETWORKS:
            peer = f"name {network} address 02:00:00:00:01:0{NAMES.index(name)} netns {self._first.pid}"
            _ip(f"link add {name}-{network} up master {network} type veth peer {peer}")
            own = (f"address add {address_of(name, network)}/24 dev {network}", f"link set {network} up")
            _ip("link set lo up", *own, prefix=self._enter)

    def start(self, script: str, **options: Any) -> psutil.Popen:
        command = [*self._enter, "sh", "-ec", f"cd /tmp/work\n{script}"]
        return psutil.Popen(command, env=self._env, stdin=subprocess.DEVNULL, text=True, **options)

    def run(self, script: str) -> subprocess.CompletedProcess[str]:
        """What it prints goes through a file, since Ray's processes would keep a pipe open."""
        with (self.tmp / "home" / "said").open("w+") as said:
            status = self.start(script, stdout=said, stderr=said).wait()
            said.seek(0)
            return subprocess.CompletedProcess(script, status, said.read())

    def processes(self, word: str) -> list[psutil.Process]:
        """Those that have it in their name."""
        own, found = _namespace(self._first.pid, "pid"), []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if word in process.name() and _namespace(process.pid, "pid") == own:
                    found.append(process)
        return found

    def stray_files(self) -> list[str]:
        """Ray's own, and what is in the home folder, are meant to stay."""
        names = (str(path.relative_to(self.tmp)) for path in self.tmp.glob("*"))
        kept = {"ray", "home", "work", *(path.parts[2] for path in _installed() if Path("/tmp") in path.parents)}
        return [name for name in names if name not in kept]

    def unplug(self, network: str) -> None:
        """At the switch, so that its packets vanish and it is told nothing."""
        _ip(f"link set {self.name}-{network} nomaster")
        self.is_plugged_in = False

    def plug_in(self) -> None:
        _ip(*(f"link set {self.name}-{network} master {network}" for network in NETWORKS))
        self.is_plugged_in = True

    def destroy(self) -> None:
        """No connection is closed first, and its disk is lost."""
        _ip(*(f"link delete {self.name}-{network}" for network in NETWORKS))
        self._holder.kill()
        psutil.wait_procs([self._holder, self._first])


def _mount_point(path: Path) -> str:
    return subprocess.check_output(["findmnt", "-n", "-f", "-o", "TARGET", "-T", path], text=True).strip()
