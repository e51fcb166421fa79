"""A job in a scratch folder, run by the installed commands and read as a user would read it."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from subprocess import PIPE
from urllib.parse import urlsplit

import psutil
import pyarrow.parquet as pq
import pytest
import yaml
from warcio.archiveiterator import ArchiveIterator

from . import fork_server

BIN = Path(sys.executable).parent
ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 300  # Seconds until a wait counts as a hang. On a slow, busy machine a cluster takes over 60 to start.
_NOT_INHERITED = ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "dcrawl_ledger_key")
_RAY_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"

_STARTUP_VARIABLES = {"DCRAWL_TEST_COLD", "PYTHONPROFILEIMPORTTIME", "PYTHONIOENCODING"}


def site(*urls, **keys):
    return {"kind": "site", "urls": list(urls), "max_depth": 30, "max_pages": None, **keys}


def api(url, **keys):
    return {"kind": "api", "url": url, "records": "items", "key": "id", **keys}


def preset(name, server, **keys):
    return {"kind": "api", "preset": name, "base_url": server.url, "min_delay": 0, **keys}


class Project:
    def __init__(self, folder):
        self.folder, self.file, self.out = folder, folder / "job.yaml", folder / "out"
        self.env = {name: value for name, value in os.environ.items() if name.lower() not in _NOT_INHERITED}
        self.env["PYTHONPATH"] = str(folder)
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, *sources, politeness=None, **keys):
        """Write the job. It has no delay and a short back-off unless it says otherwise."""
        job = {"name": "test", "output": "out", "workers": 1, **keys}
        job["politeness"] = {"delay": 0, "backoff": 0.02, **(politeness or {})}
        job["sources"] = [{"name": f"s{number}", **source} for number, source in enumerate(sources)]
        self.file.write_text(yaml.safe_dump(job, sort_keys=False))
        return self

    def share_with_workers(self, *names):
        """The tests' shared Ray was started without this project's variables."""
        config = json.loads(self.env.get(_RAY_JOB, '{"runtime_env": {"env_vars": {}}}'))
        config["runtime_env"]["env_vars"] |= {name: self.env[name] for name in names}
        self.env[_RAY_JOB] = json.dumps(config)

    def call(self, program, *arguments, expect=0, **options):
        command = [BIN / program, *map(str, arguments)]
        options = {"cwd": self.folder, "env": self.env, "timeout": PATIENCE, **options}
        if self._can_fork(command, **options):
            done = fork_server.run(command, **options)
        else:
            done = subprocess.run(command, **{"stdout": PIPE, "stderr": PIPE, "text": True, **options})
        assert expect is None or done.returncode == expect, f"exit {done.returncode}: {done.stdout}{done.stderr}"
        assert "Traceback" not in (done.stderr or ""), done.stderr
        return done

    def _can_fork(self, command, cwd, env, timeout=None, stderr=None, **others):
        is_plain = Path(command[0]).name in fork_server.PROGRAMS and stderr in (None, subprocess.STDOUT) and not others
        return is_plain and not ((self.folder / "sitecustomize.py").exists() or env.keys() & _STARTUP_VARIABLES)

    def dcrawl(self, *arguments, **options):
        return self.call("dcrawl", *arguments, **options)

    def run(self, *arguments, **options):
        return self.dcrawl("run", self.file, *arguments, **options)

    def ask(self, command, *arguments, **options):
        return json.loads(self.dcrawl(command, self.out, *arguments, "--json", **options).stdout)

    def verify(self):
        result = self.ask("verify", expect=None)
        assert result["problems"] == [] and result["ok"]
        return result

    @contextlib.contextmanager
    def running(self, *command, **options):
        """A run in the background, in a process group of its own that is gone afterwards."""
        command = command or (BIN / "dcrawl", "run", self.file)
        options = {"cwd": self.folder, "env": self.env, **options}
        start = fork_server.Forked if self._can_fork(command, **options) else partial(subprocess.Popen, process_group=0)
        with start(command, **options) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def stop_when(self, condition, number=signal.SIGKILL, *command, **options):
        """Start a run, signal it and its processes once the condition holds, and return its exit status."""
        with self.running(*command, **options) as process:
            wait_until(lambda: condition() or process.poll() is not None)
            assert process.poll() is None, "the run ended before it could be stopped"
            os.killpg(process.pid, number)
            return process.wait(PATIENCE)

    def rows(self, table):
        return pq.read_table(self.out / table).to_pylist()

    def keys(self, source="s0"):
        return sorted(row["key"] for row in self.rows(f"records/{source}"))

    def by_key(self, source="s0"):
        """The current row of each record."""
        return {row["key"]: row for row in sorted(self.rows(f"records/{source}"), key=lambda row: row["version"])}

    @property
    def blocker(self):
        [row] = self.rows("blockers")
        return row

    def by_path(self, table, column=None):
        """Rows, or one column, by their URL's path and query. Fails if a URL has two rows."""
        rows = self.rows(table)
        found = {target_of(row["url"]): row[column] if column else row for row in rows}
        assert len(found) == len(rows), f"a URL has two rows in {table}"
        return found

    def fates(self):
        """Each URL's skip reason or blocker type, else its outcome."""
        return {path: row["reason"] or row["outcome"] for path, row in self.by_path("urls").items()}

    @property
    def last_run(self):
        return max((self.out / "runs").iterdir())

    @property
    def run_json(self):
        return json.loads((self.last_run / "run.json").read_text())

    def warc(self):
        """Every record's headers, with its unparsed block as "block"."""
        records = []
        for path in sorted(self.out.glob("warc/*")):
            with path.open("rb") as file:
                for record in ArchiveIterator(file, no_record_parse=True):
                    records.append({**dict(record.rec_headers.headers), "block": record.raw_stream.read()})
        return records

    def archived(self, kind, path):
        records = (record for record in self.warc() if record["WARC-Type"] == kind)
        return [record for record in records if target_of(record["WARC-Target-URI"]) == path]

    def fingerprint(self):
        files = (path for path in self.out.rglob("*") if path.is_file())
        return {path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns) for path in files}

    def copy(self, name):
        other = type(self)(self.folder.with_name(name))
        shutil.copytree(self.folder, other.folder, dirs_exist_ok=True)
        other.env = {**self.env, "PYTHONPATH": str(other.folder)}
        return other


def target_of(url):
    if not url.startswith(("http://127.", "https://127.", "http://www.", "https://www.", "http://example.")):
        return url
    parts = urlsplit(url)
    return parts.path + (f"?{parts.query}" if parts.query else "")


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited thing never happened"
        time.sleep(0.005)


def need(found, what):
    """Skip a test that lacks a program or data, or fail it where nothing may be skipped."""
    if not found:
        (pytest.fail if os.environ.get("DCRAWL_TEST_STRICT") else pytest.skip)(f"needs {what}")
    return found


def public_data(name):
    if not os.environ.get("DCRAWL_TEST_DATA"):
        pytest.skip("DCRAWL_TEST_DATA names no folder of public test files")
    return Path(os.environ["DCRAWL_TEST_DATA"]) / name


def children_of(pid, recursive=False):
    return [child.pid for child in psutil.Process(pid).children(recursive)]


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
