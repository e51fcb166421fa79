"""A real S3 server, which checks signatures: SeaweedFS, whose program `weed` must be on the PATH."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import botocore.config
import botocore.exceptions
import botocore.session
import pytest

from support.project import need, wait_until
from support.servers import PASSWORD, free_port, is_listening

BUCKET = "dcrawl"
_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
_OPTIONS = (
    "-dir=. -ip=127.0.0.1 -s3 -s3.config=s3.json -s3.port.iceberg=0 -master.telemetry=false -volume.max=100 "
    "-volume.minFreeSpace=0 -master.volumeSizeLimitMB=1000 -filer.localSocket=filer.sock -s3.localSocket=s3.sock"
)


class S3Server:
    """It has one bucket."""

    def __init__(self, address="127.0.0.1"):
        self._program, self._address = need(shutil.which("weed"), "SeaweedFS"), address
        self._folder = Path(tempfile.mkdtemp(prefix="dcrawl-s3-"))
        self._ports = [free_port() for _ in _PORTS]
        self.port = self._ports[0]
        self.url = f"http://{address}:{self.port}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "dcrawl",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
        }
        self.variables["AWS_EC2_METADATA_DISABLED"] = "true"
        rights = {"admin": ["Admin"], "dcrawl": ["Read", "Write", "List"]}  # An admin's write would make a bucket.
        users = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": PASSWORD}], "actions": actions}
            for name, actions in rights.items()
        ]
        (self._folder / "s3.json").write_text(json.dumps({"identities": users}))
        config = botocore.config.Config(proxies={}, retries={"total_max_attempts": 1})
        login = {"aws_access_key_id": "admin", "aws_secret_access_key": PASSWORD, "region_name": "us-east-1"}
        self.client = botocore.session.Session().create_client("s3", endpoint_url=self.url, config=config, **login)
        self.start()
        self.client.create_bucket(Bucket=BUCKET)

    def start(self):
        """It answers at once, but may take no write for some 20 s."""
        ports = [f"-{name}={port}" for name, port in zip(_PORTS, self._ports, strict=True)]
        command = [self._program, "server", *_OPTIONS.split(), f"-s3.ip.bind={self._address}", *ports]
        env = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1", "HOME": str(self._folder)}  # one volume, in place of seven
        with (log := self._folder / "log").open("a") as file:
            self._process = subprocess.Popen(command, cwd=self._folder, env=env, stdout=file, stderr=file)
        wait_until(lambda: is_listening(self.port, self._address) or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def wait_for_writes(self):
        def takes_one():
            with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                return self.client.put_object(Bucket=BUCKET, Key="trial", Body=b"trial")
            return time.sleep(0.5)

        wait_until(takes_one)

    def crash(self):
        self._process.kill()
        self._process.wait()
        for port in self._ports:
            for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                path.unlink(missing_ok=True)

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)


@pytest.fixture(scope="session")
def s3_server():
    with contextlib.closing(S3Server()) as server:
        for _ in range(2):  # It is the second that a new server holds up.
            server.wait_for_writes()
        yield server


@pytest.fixture
def bucket(s3_server, project, monkeypatch, tmp_path):
    """The URL of a new folder in S3, which the project and this process can both reach."""
    settings = s3_server.variables | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
    project.env |= settings
    project.share_with_workers(*s3_server.variables)
    for key, value in settings.items():
        monkeypatch.setenv(key, value)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}/news"


def download(url, project):
    """Put a copy of a remote folder where the project's readers look."""
    import s3fs

    shutil.rmtree(project.out, ignore_errors=True)
    s3fs.S3FileSystem(use_listings_cache=False).get(url + "/", f"{project.out}/", recursive=True)
