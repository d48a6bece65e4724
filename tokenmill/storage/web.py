"""Files on a web server, each read in one request for as long as nothing fails."""

import hashlib
import io
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, Self, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa
import requests
import urllib3

from tokenmill.errors import MissingFileError, TokenmillError, UsageError, changed_while_read
from tokenmill.storage.place import Entry, Place
from tokenmill.storage.retry import Backoff, is_passing

_TIMEOUT_SECONDS = (10, 60)
_READ_BYTES = 256 << 10
_SIGNING = re.compile("sig|token|key|secret|auth|expire|policy|^x-|^s[etvpk]", re.IGNORECASE)
_NO_HEAD = (403, 405, 501)
"""A signed URL, for one, is good only for GET."""


@dataclass(frozen=True, repr=False)
class WebPlace(Place):
    CAN_SEEK: ClassVar = False
    CAN_LIST: ClassVar = False

    @classmethod
    def parse(cls, name: str) -> Self:
        try:
            requests.Request("GET", name).prepare()
        except (requests.RequestException, ValueError):
            raise UsageError("An input's URL is not valid; escape any odd character.") from None
        return cls(name)

    def __str__(self) -> str:
        """Without its user, password and query, any of which may be a credential."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{unquote(parts.path)}"

    def entry(self) -> Entry | None:
        backoff = Backoff(self)
        response = self.request("HEAD", backoff)
        if response.status_code in _NO_HEAD:
            response = self.request("GET", backoff)
        with response:
            if response.status_code in (404, 410):
                return None
            self.check(response)
            version = response.headers.get("ETag") or response.headers.get("Last-Modified")
            # A file that has no version may have changed at any time.
            version = version or f"unknown-{uuid.uuid4().hex}"
        # The name leaves the query out, though a part of it may choose the file.
        asked = [
            pair for pair in parse_qsl(urlsplit(self.address).query) if not _SIGNING.search(pair[0])
        ]
        choice = f" {hashlib.sha256(ascii(asked).encode()).hexdigest()[:8]}" if asked else ""
        return Entry(_length(response) or 0, version + choice)

    def files(self) -> dict[str, Entry]:
        return {}

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Download(self))

    @contextmanager
    def open_arrow(self) -> Iterator[pa.NativeFile]:
        with tempfile.TemporaryFile() as copy:  # It has no name, so even a kill leaves nothing.
            with self.open() as download:
                shutil.copyfileobj(download, copy, _READ_BYTES)
            copy.seek(0)
            yield pa.PythonFile(copy, "r")

    def url_and_headers(self) -> tuple[str, Mapping[str, str]]:
        return self.address, {}

    def request(self, method: str, backoff: Backoff, start: int = 0) -> requests.Response:
        """The first answer that is not a passing trouble."""
        url, own = self.url_and_headers()
        headers = {**own, "Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={start}-"} if start else {}
        while True:
            try:
                response = requests.request(
                    method, url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
                )
            except requests.RequestException as error:
                backoff.after_error(error)
                continue
            if not is_passing(response.status_code):
                return response
            response.close()
            backoff.after_status(response.status_code, response.headers)

    def check(self, response: requests.Response) -> None:
        if response.status_code in (404, 410):
            raise MissingFileError(f"{self}: no such file (HTTP {response.status_code}).")
        if response.status_code not in (200, 206):
            raise TokenmillError(f"{self}: the server refused it (HTTP {response.status_code}).")


def _length(response: requests.Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() else None


class _Download(io.RawIOBase):
    """A file's bytes. After a cut it asks for the rest, and checks what it gets."""

    def __init__(self, place: WebPlace) -> None:
        self._place, self._backoff = place, Backoff(place)
        self._response: requests.Response | None = None
        self._tag: str | None = None
        self._delivered = self._received = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            response = self._response or self._connect()
            behind = self._delivered - self._received  # A server that has no ranges starts over.
            try:
                data = response.raw.read1(min(behind or len(buffer), _READ_BYTES))
            except (urllib3.exceptions.HTTPError, OSError) as error:
                self._disconnect()
                self._backoff.after_error(error)
                continue
            self._received += len(data)
            if not behind:
                buffer[: len(data)] = data
                self._delivered += len(data)
                self._backoff.succeed()
                return len(data)
            if not data:
                raise changed_while_read(self._place)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _connect(self) -> requests.Response:
        self._response = response = self._place.request("GET", self._backoff, self._delivered)
        self._place.check(response)
        tag = response.headers.get("ETag") or response.headers.get("Last-Modified")
        is_partial = response.status_code == 206
        rest = response.headers.get("Content-Range", "").startswith(f"bytes {self._delivered}-")
        if (self._delivered and tag != self._tag) or (is_partial and not rest):
            raise changed_while_read(self._place)
        self._tag, self._received = tag, self._delivered if is_partial else 0
        return response

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
        self._response = None
