"""Objects in S3, through boto3, in which each operation is one request.

Arrow's client sends two or three for most, writes markers for folders, and lists no ETags.
"""

import base64
import functools
import hashlib
import io
import os
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Self

import boto3
import botocore.session
import pyarrow as pa
import urllib3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from tokenmill.storage import retry
from tokenmill.storage.buckets import BucketPlace
from tokenmill.storage.download import Body, Download, download
from tokenmill.storage.place import Entry
from tokenmill.storage.retry import Backoff, RequestError, is_transient

ONE_PUT_BYTES = 1 << 30
"""A larger file is sent in parts."""
_READ_BYTES = 1 << 20
_DELETES_AT_ONCE = 1000
_CONNECTIONS = 128
_CUTS = (
    exceptions.HTTPClientError,
    exceptions.ConnectionError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)
_making_a_client = threading.Lock()


@functools.cache
def _client(root: str) -> Any:
    """A bucket's client. With no credentials, requests go unsigned, as a public bucket allows."""
    session = botocore.session.get_session()
    config = Config(
        signature_version=UNSIGNED if "@" in root or not session.get_credentials() else None,
        connect_timeout=retry.TIMEOUT_SECONDS,
        read_timeout=retry.TIMEOUT_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 1},
        max_pool_connections=_CONNECTIONS,
        # Many other makers' servers refuse the checksums that boto3 adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = boto3.Session(botocore_session=session).client(
        "s3",
        region_name=os.environ.get("AWS_REGION"),
        verify=session.get_config_variable("ca_bundle") or ssl.get_default_verify_paths().cafile,
        config=config,
    )
    client.meta.events.register("before-parameter-build.s3", _add_backoff)
    client.meta.events.register("needs-retry.s3", _wait_to_retry)
    client.meta.events.register("before-call.s3.DeleteObjects", _add_md5)
    return client


def _add_backoff(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    context["backoff"] = Backoff(f"s3://{params['Bucket']}/{params.get('Key', '')}".rstrip("/"))


def _wait_to_retry(
    request_dict: dict[str, Any], response: Any, caught_exception: Exception | None, **_: object
) -> int | None:
    """botocore calls this after every try, and tries again unless the result is None."""
    backoff: Backoff = request_dict["context"]["backoff"]
    if caught_exception:
        if not isinstance(caught_exception, _CUTS):
            return None
        backoff.after_error(caught_exception)
        return 0
    answer, content = response
    is_timeout = content.get("Error", {}).get("Code") == "RequestTimeout"  # Its status is 400.
    if is_transient(answer.status_code) or is_timeout:
        backoff.after_status(answer.status_code, answer.headers)
        return 0
    backoff.after_success()
    return None


def _add_md5(params: dict[str, Any], **_: object) -> None:
    """Older servers require this header of a bulk delete, and boto3 no longer sends it."""
    digest = hashlib.md5(params["body"], usedforsecurity=False).digest()
    params["headers"]["Content-MD5"] = base64.b64encode(digest).decode()


class S3Place(BucketPlace):
    def entry(self) -> Entry | None:
        with suppress(FileNotFoundError):
            return _entry(self._call("head_object")) if self._key else None
        return None

    def versioned(self, entry: Entry, rules: int) -> Entry:
        if rules > 1:
            return entry
        return entry._replace(version=_seconds(self._call("head_object")))

    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        listed = self._list(prefix, recursive=recursive)
        return {name: _entry(each) for name, each in listed if not each["Key"].endswith("/")}

    def times(self) -> dict[str, float]:
        return {name: each["LastModified"].timestamp() for name, each in self._list() if name}

    def open(self) -> BinaryIO:
        return io.BufferedReader(Download(self, self._fetch, _CUTS))

    def read_part(self, start: int, stop: int, size: int) -> pa.Buffer:
        if start >= (stop := min(stop, size)):
            return pa.py_buffer(b"")
        blocks = download(self, functools.partial(self._fetch, stop=stop), _CUTS, start)
        return pa.py_buffer(b"".join(blocks))[: stop - start]

    def write_bytes(self, data: bytes) -> None:
        self._call("put_object", Body=data)

    def _upload(self, path: Path) -> None:
        with path.open("rb") as file:
            if path.stat().st_size <= ONE_PUT_BYTES:
                self._call("put_object", Body=file)
                return
            with self._requesting() as client:
                parts = TransferConfig(multipart_chunksize=ONE_PUT_BYTES // 16, use_threads=False)
                client.upload_fileobj(file, self._bucket, self._key, Config=parts)

    def _move(self, target: Self) -> None:
        target._call("copy_object", CopySource={"Bucket": self._bucket, "Key": self._key})
        self.remove()

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self._call("delete_object")

    def remove_tree(self) -> None:
        keys = iter([{"Key": each["Key"]} for _, each in self._list()])
        while some := list(islice(keys, _DELETES_AT_ONCE)):
            with self._requesting() as client:
                request = {"Objects": some, "Quiet": True}
                answer = client.delete_objects(Bucket=self._bucket, Delete=request)
            # Removed by itself, a key is retried, or raises its error.
            for failure in answer.get("Errors", []):
                type(self)(f"{self._root}/{failure['Key']}").remove()

    @property
    def _bucket(self) -> str:
        return self._root.removeprefix("s3://").removeprefix("anonymous@")

    @contextmanager
    def _requesting(self) -> Iterator[Any]:
        """The client, whose errors become ours."""
        try:
            with _making_a_client:
                client = _client(self._root)
            yield client
        except exceptions.ClientError as error:
            details = error.response.get("Error", {})
            if details.get("Code") in ("404", "NoSuchKey"):
                raise self._missing() from None
            if details.get("Code") == "InvalidRange":
                raise EOFError from None
            raise RequestError(
                f"{self}: {str(details.get('Message')).rstrip('.')} ({details.get('Code')}). "
                "Check the bucket's name, its endpoint and the credentials."
            ) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise RequestError(f"{self}: {' '.join(str(error).split())}") from None

    def _call(self, operation: str, **arguments: object) -> Any:
        with self._requesting() as client:
            return getattr(client, operation)(Bucket=self._bucket, Key=self._key, **arguments)

    def _list(self, prefix: str = "", *, recursive: bool = True) -> Iterator[tuple[str, Any]]:
        """Each object under this folder, markers of folders too, with its path from here."""
        folder = f"{self._key}/".lstrip("/")
        with self._requesting() as client:
            for page in client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=folder + prefix, Delimiter="" if recursive else "/"
            ):
                yield from ((each["Key"][len(folder) :], each) for each in page.get("Contents", []))

    def _fetch(self, start: int, stop: int | None = None) -> Body:
        asked = {"Range": f"bytes={start}-{stop - 1 if stop else ''}"} if start or stop else {}
        try:
            answer = self._call("get_object", **asked)
        except EOFError:  # The file ends before `start`.
            return Body(iter(()), lambda: None, start, None, None)
        stream, start = answer["Body"], start if "ContentRange" in answer else 0
        size = start + answer["ContentLength"]
        return Body(stream.iter_chunks(_READ_BYTES), stream.close, start, size, _version(answer))


def _entry(described: dict[str, Any]) -> Entry:
    """From an object in a listing, or from the answer to a HEAD."""
    return Entry(described.get("Size", described.get("ContentLength", 0)), _version(described))


def _version(described: dict[str, Any]) -> str:
    return described.get("ETag", "").removeprefix("W/").strip('"') or _seconds(described)


def _seconds(described: dict[str, Any]) -> str:
    return str(int(described["LastModified"].timestamp()))
