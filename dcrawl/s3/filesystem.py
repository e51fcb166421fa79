"""s3fs, made to wait for a server that restarts, to report a failed delete, and to suit servers other than Amazon's."""

import asyncio
import base64
import errno
import hashlib
import io
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import aiohttp
from botocore import exceptions as botocore
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem
from upath import UPath
from upath.implementations.cloud import S3Path
from upath.registry import register_implementation

from dcrawl.s3 import outages
from dcrawl.s3.objects import reply_of

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 8 << 20  # s3fs would fetch 50 MB for each record that is read.
_LEAST_TRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_DELETED_AT_ONCE = 32
_WRITES = ("put_object", "copy_object", "complete_multipart_upload", "delete_object")
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "BadDigest", "XAmzContentSHA256Mismatch")
_BROKEN_CONNECTIONS = (
    botocore.ConnectionError,
    botocore.HTTPClientError,
    botocore.IncompleteReadError,
    aiohttp.ClientError,
    TimeoutError,
)


def s3_path(scheme: str, rest: str) -> Path:
    # By default botocore adds checksums that many servers refuse, or store as part of the object.
    checksums = ("request_checksum_calculation", "response_checksum_validation")
    config: dict[str, Any] = {name: os.environ.get(f"AWS_{name.upper()}", "when_required") for name in checksums}
    config["retries"] = {"total_max_attempts": 1}
    options: dict[str, Any] = {"use_listings_cache": False, "default_block_size": _BLOCK_BYTES, "config_kwargs": config}
    return cast(Path, UPath(f"{scheme}://{rest}", is_dcrawls=True, **options))


class _S3Path(S3Path):
    """Other paths in the user's program keep the usual file system."""

    __slots__ = ()

    @classmethod
    def _fs_factory(cls, urlpath: str, protocol: str, storage_options: Any) -> Any:
        options = dict(storage_options)
        if options.pop("is_dcrawls", False):
            return _PatientFileSystem(**options)
        return super()._fs_factory(urlpath, protocol, options)


for _scheme in ("s3", "s3a"):
    register_implementation(_scheme, _S3Path, clobber=True)


class _PatientFileSystem(S3FileSystem):  # type: ignore[misc]
    retries = 1  # All trying again is done here.

    async def _call_s3(self, method: str, *more: Any, **request: Any) -> Any:
        if isinstance(body := request.get("Body"), bytes):  # the one checksum that every server knows
            request["ContentMD5"] = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        patience = outages.patience_for(f"{request.get('Bucket')}/{request.get('Key') or request.get('Prefix', '')}")
        is_fenced = method in _WRITES and not str(request.get("Key")).endswith("state/lock")
        tries = 0
        while True:
            tries += 1
            try:
                reply = await self._call_once(method, more, request)
            except Exception as error:
                if not _may_pass(error):
                    if patience:
                        patience.away_since = None
                    raise
                if tries >= _LEAST_TRIES:
                    _wait_or_raise(patience, error)
            else:
                if patience:
                    patience.away_since = None
                return reply
            await asyncio.sleep(min(_FIRST_PAUSE * 2 ** min(tries - 1, 10), _LONGEST_PAUSE))
            if is_fenced and patience and patience.check_hold:
                # The check's own requests need this loop, and the loop's own threads to look up names.
                checked = (thread := ThreadPoolExecutor(1)).submit(patience.check_hold)
                thread.shutdown(wait=False)
                await asyncio.wrap_future(checked)

    call_s3 = sync_wrapper(_call_s3)

    async def _call_once(self, method: str, more: tuple[Any, ...], request: dict[str, Any]) -> Any:
        """A body is read here, so that one which breaks off is asked for again. s3fs gets large ones in ranges."""
        reply = await super()._call_s3(method, *more, **request)
        if method == "get_object" and ("Range" in request or reply.get("ContentLength", 0) <= _BLOCK_BYTES):
            stream = reply["Body"]
            try:
                reply["Body"] = _ReadBody(await stream.read())
            finally:
                stream.close()
        return reply

    async def _bulk_delete(self, pathlist: list[str], **_: Any) -> list[str]:
        """S3 answers a bulk delete with 200 whatever it has failed to do, and that request needs a newer checksum."""
        for start in range(0, len(pathlist), _DELETED_AT_ONCE):
            await asyncio.gather(*map(self._delete, pathlist[start : start + _DELETED_AT_ONCE]))
        return pathlist

    async def _delete(self, path: str) -> None:
        try:
            await self._rm_file(path)
        except FileNotFoundError:  # Some servers say so of a folder, or of an object that an earlier try deleted.
            pass
        except OSError as error:
            raise OSError(errno.EIO, f"{path} could not be deleted: {error.strerror or error}") from error


class _ReadBody:
    def __init__(self, content: bytes) -> None:
        self._content = io.BytesIO(content)

    async def read(self, size: int = -1) -> bytes:
        return self._content.read(size)

    def close(self) -> None:
        pass


def _may_pass(error: Exception) -> bool:
    status, code = reply_of(error)
    return isinstance(error, _BROKEN_CONNECTIONS) or status in _PASSING_STATUSES or code in _PASSING_CODES


def _wait_or_raise(patience: outages.Patience | None, error: Exception) -> None:
    if patience is None:
        raise error
    if patience.away_since is None:
        patience.away_since = time.monotonic()
        logger.warning("S3 does not answer (%s); waiting for up to %g s", error, outages.PATIENCE_SECONDS)
    if time.monotonic() - patience.away_since >= outages.PATIENCE_SECONDS:
        raise OSError(errno.EIO, f"S3 has not answered for {outages.PATIENCE_SECONDS:g} s: {error}") from error
