"""What S3 can do that fsspec has no word for."""

from contextlib import suppress
from itertools import pairwise
from typing import IO, Any

LEAST_PART_BYTES = 5 << 20  # of a multipart upload, but for its last
_COPIED_BYTES, _SENT_BYTES = 1 << 30, 32 << 20


def extend_object(path: Any, size: int, added: IO[bytes]) -> None:
    """Replace an object by its first `size` bytes, which the server copies, and then `added`."""
    call, (bucket, key, _) = path.fs.call_s3, path.fs.split_path(path.path)
    upload = {"Bucket": bucket, "Key": key}
    upload["UploadId"] = call("create_multipart_upload", **upload)["UploadId"]
    try:
        tags, count = list[str](), -(-size // _COPIED_BYTES)
        for start, end in pairwise(size * number // count for number in range(count + 1)):
            source = {"CopySource": {"Bucket": bucket, "Key": key}, "CopySourceRange": f"bytes={start}-{end - 1}"}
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
