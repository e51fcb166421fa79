"""What S3 can do that fsspec has no word for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import IO, Any

LEAST_PART_BYTES = 5 << 20  # of a multipart upload, but for its last
_COPIED_BYTES, _SENT_BYTES = 1 << 30, 32 << 20


class ConditionFailed(Exception):
    """The object is not as the request expected."""


class ConditionRefused(Exception):
    """The server does not take requests with that condition."""


def reply_of(error: BaseException) -> tuple[int | None, str | None]:
    """The status and S3's code behind one of s3fs's errors."""
    reply = getattr(error.__cause__, "response", None) or {}
    return reply.get("ResponseMetadata", {}).get("HTTPStatusCode"), reply.get("Error", {}).get("Code")


def read_tagged(path: Any) -> tuple[bytes, str]:
    """A small object, and the ETag of exactly that content."""
    from fsspec.asyn import sync

    reply = path.fs.call_s3("get_object", **_address(path))
    return sync(path.fs.loop, reply["Body"].read), reply["ETag"]


def put_if(path: Any, content: bytes, tag: str | None) -> str:
    """Write an object if it has this ETag or, with None, is not there. Returns the new ETag."""
    condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    with _conditionally():
        return str(path.fs.call_s3("put_object", **_address(path), Body=content, **condition)["ETag"])


def delete_if(path: Any, tag: str) -> None:
    with _conditionally():
        path.fs.call_s3("delete_object", **_address(path), IfMatch=tag)


def keeps_conditions(path: Any, content: bytes) -> bool:
    """Tries to write an object's own content over it, under each kind of condition that does not hold."""
    for tag in (None, f'"{0:032d}"'):
        with suppress(ConditionFailed):
            with suppress(ConditionRefused):
                put_if(path, content, tag)
            return False
    return True


@contextmanager
def _conditionally() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        status, code = reply_of(error)
        if status == 412 or code == "NoSuchKey":
            raise ConditionFailed from error
        if status in (400, 501):  # With any other cause, the request fails without the condition too.
            raise ConditionRefused from error
        raise


def _address(path: Any) -> dict[str, str]:
    bucket, key, _ = path.fs.split_path(path.path)
    return {"Bucket": bucket, "Key": key}


def extend_object(path: Any, size: int, added: IO[bytes]) -> None:
    """Replace an object by its first `size` bytes, which the server copies, and then `added`."""
    call, upload = path.fs.call_s3, _address(path)
    upload["UploadId"] = call("create_multipart_upload", **upload)["UploadId"]
    try:
        tags, count = list[str](), -(-size // _COPIED_BYTES)
        for start, end in pairwise(size * number // count for number in range(count + 1)):
            source = {"CopySource": _address(path), "CopySourceRange": f"bytes={start}-{end - 1}"}
            tags.append(
                call("upload_part_copy", **upload, **source, PartNumber=len(tags) + 1)["CopyPartResult"]["ETag"]
            )
        added.seek(0)
        while piece := added.read(_SENT_BYTES):
            tags.append(call("upload_part", **upload, Body=piece, PartNumber=len(tags) + 1)["ETag"])
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in enumerate(tags, 1)]
        call("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts})
    except BaseException:
        with suppress(Exception):
            call("abort_multipart_upload", **upload)
        raise
