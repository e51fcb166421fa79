"""A real PostgreSQL and MariaDB, on loopback."""

import atexit
import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg
import pymysql
import pytest

from support.project import need, wait_until

PASSWORD = "a-password-of-the-tests"


def free_port():
    """It stays bound, with no listener. A server can take it by number, but Linux gives it to no other test meanwhile."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def is_listening(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class PostgresServer:
    def __init__(self, settings="", address="127.0.0.1"):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = Path(need(installed[-1] if installed else shutil.which("initdb"), "PostgreSQL")).parent
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="dcrawl-postgres-")), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._call(
            "initdb", "-D", "data", "-U", "dcrawl", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password", "-N"
        )
        (self._folder / "data" / "pg_hba.conf").write_text("host all all samenet scram-sha-256")
        self._options = f"-p {self.port} -h {address} -k '' {settings}"
        self.url = f"postgresql://dcrawl:{PASSWORD}@{address}:{self.port}/postgres"
        self.start()

    def start(self):
        self._call("pg_ctl", "-D", "data", "-l", "log", "-o", self._options, "start")

    def crash(self):
        self._call("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def close(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def query(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def dump(self, schema):
        return self._call("pg_dump", "--schema", schema, self.url)

    def restore(self, schema, dump):
        self.query(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
        self._call("psql", "--set=ON_ERROR_STOP=1", self.url, input=dump)

    def cpu_seconds(self):
        master = psutil.Process(int((self._folder / "data" / "postmaster.pid").read_text().split()[0]))
        return sum(sum(each.cpu_times()[:4]) for each in (master, *master.children()))

    @property
    def schemas(self):
        return [name for (name,) in self.query("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'dcrawl%'")]

    def _call(self, program, *arguments, **options):
        command = [self._bin / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True, **options)
        return done.stdout


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(PostgresServer()) as server:
        yield server


class PgBouncer:
    """In front of a server, with a pool of each mode under that mode's name."""

    def __init__(self, server):
        program = need(shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "PgBouncer")
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="dcrawl-pgbouncer-")), free_port()
        self._folder.chmod(0o755)
        target = f"host=127.0.0.1 port={server.port} dbname=postgres"
        pools = "".join(f"{mode} = {target} pool_mode={mode}\n" for mode in ("session", "transaction", "statement"))
        (self._folder / "users").write_text(f'"dcrawl" "{PASSWORD}"\n')
        (self._folder / "ini").write_text(
            f"[databases]\n{pools}[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        )
        user = "postgres" if os.geteuid() == 0 else None
        self._process = subprocess.Popen([program, "-q", "ini"], cwd=self._folder, user=user)
        wait_until(lambda: is_listening(self.port) or self._process.poll() is not None)

    def url(self, mode):
        return f"postgresql://dcrawl:{PASSWORD}@127.0.0.1:{self.port}/{mode}"

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class MariadbServer:
    """Its account `dcrawl` may do anything, and has the database `shop`."""

    def __init__(self, *options):
        program = need(shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin"), "MariaDB")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="dcrawl-mariadb-")), free_port()
        self.url = f"mysql://dcrawl:{PASSWORD}@127.0.0.1:{self.port}/shop"
        common = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=4M"]
        common += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        (self.folder / "init.sql").write_text(
            f"CREATE DATABASE shop CHARACTER SET utf8mb4;\nCREATE USER dcrawl IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO dcrawl WITH GRANT OPTION;\n"
        )
        files = [f"--{name}={self.folder}/{file}" for name, file in (("init-file", "init.sql"), ("socket", "socket"))]
        command = [program, *common, *files, "--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        self._process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port) or self._process.poll() is not None)

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def query(self, sql):
        login = {"user": "dcrawl", "password": PASSWORD, "database": "shop"}
        with pymysql.connect(host="127.0.0.1", port=self.port, autocommit=True, **login) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return list(cursor.fetchall())


@pytest.fixture(scope="session")
def mariadb():
    with contextlib.closing(MariadbServer()) as server:
        yield server
