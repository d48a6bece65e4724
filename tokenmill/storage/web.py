"""Files on a web server, each read in one request for as long as nothing fails."""

import functools
import hashlib
import io
import logging
import netrc
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, ClassVar, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2 as httpx
import pyarrow as pa

from tokenmill.errors import MissingFileError, UsageError
from tokenmill.storage import retry
from tokenmill.storage.download import Body, Download
from tokenmill.storage.place import Entry, Place
from tokenmill.storage.retry import Backoff, RequestError, is_transient

_NO_HEAD = (403, 405, 501)
"""Statuses of a server that may answer only GET, as one does for a signed URL."""
_MISSING = (404, 410)
_CODECS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "br": "brotli", "zstd": "zstd"}
"""Arrow's name for each `Content-Encoding`."""
_SIGNATURES = {
    "x-amz-signature": "x-amz-(algorithm|credential|date|expires|signedheaders|security-token)",
    "x-goog-signature": "x-goog-(algorithm|credential|date|expires|signedheaders)",
    "signature": "expires|policy|key-pair-id|keyname|(aws|oss)accesskeyid|googleaccessid"
    "|x-amz-security-token",
    "sig": "s(v|e|t|p|r|s|i|rt|pr|ip|es|dd|cid|[aku]oid|ktid|k[tesv])",
    "access_token": "",
}
"""Each query parameter that signs a URL, and the others that belong to that way of signing."""
_SIGNING_OF_RULES_1 = re.compile("sig|token|key|secret|auth|expire|policy|^x-|^s[etvpk]", re.I)
_PAGE = re.compile(rb"\s*(<[?!][^>]*>\s*)*<(!doctype html|html|head)[\s>]", re.I)
_HTML_TAG = re.compile(
    rb"<(!--|(a|b|body|br|center|div|form|h\d|link|meta|p|script|span|style|table|title)[\s/>])",
    re.I,
)
_SIGN_IN = re.compile(r"/((log|sign)[-_]?[io]n|auth|authorize|sso)(\.\w+|/)?$", re.I)
_DENIAL = re.compile(
    rb"(?i)\b((log|sign)(ged|ed)?[- ]?in\b|unauthori[sz]ed|authenticat|denied|forbidden|expired)"
)
_MESSAGE_BYTES = 1024


@functools.cache
def _client() -> httpx.Client:
    logging.getLogger("httpx2").setLevel(logging.WARNING)  # It logs whole URLs, with credentials.
    return httpx.Client(follow_redirects=True, limits=httpx.Limits(max_connections=None))


class WebPlace(Place):
    CAN_SEEK: ClassVar = False
    CAN_LIST: ClassVar = False

    @classmethod
    def parse(cls, name: str) -> Self:
        with suppress(httpx.InvalidURL, ValueError):
            if httpx.URL(name).host and urlsplit(name).port != 0:
                return cls(name)
        raise UsageError("An input's URL is not valid; escape any odd character.")

    def __str__(self) -> str:
        """The URL without its user, password and query, any of which may be a credential."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{unquote(parts.path)}"

    def entry(self) -> Entry | None:
        """The size is 0 where it is unknown, as that of a body with a `Content-Encoding` is."""
        try:
            response = self._head()
        except MissingFileError:
            return None
        query = parse_qsl(urlsplit(self.address).query, keep_blank_values=True, errors="replace")
        names = {name.lower() for name, _ in query}
        signing = "|".join(f"{name}|{rest}" for name, rest in _SIGNATURES.items() if name in names)
        choosing = [pair for pair in query if not re.fullmatch(signing, pair[0].lower())]
        size = None if _codec(response) else _size(response)
        return Entry(size or 0, _version(response, choosing))

    def versioned(self, entry: Entry, rules: int) -> Entry:
        if rules > 1:
            return entry
        response, query = self._head(), parse_qsl(urlsplit(self.address).query)
        choosing = [pair for pair in query if not _SIGNING_OF_RULES_1.search(pair[0])]
        return Entry(_size(response) or 0, _version(response, choosing))

    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        return {}

    def open(self) -> BinaryIO:
        responses = []

        def fetch(start: int) -> Body:
            responses.append(response := self._check(self._request("GET", start)))
            return _body(response)

        file = io.BufferedReader(Download(self, fetch, (httpx.TransportError,)))
        stream: Any = file
        if file.peek() and (codec := _codec(responses[0])):
            # httpx would decode only the first member of gzip, and not notice a truncated one.
            stream = pa.CompressedInputStream(pa.PythonFile(file, "r"), codec)
        file = io.BufferedReader(stream)  # Over a buffered stream, `peek` fills the whole buffer.
        if self._is_web_page(responses[0], file.peek()[:_MESSAGE_BYTES]):
            file.close()
            raise RequestError(
                f"{self}: the server sent a web page or a message, perhaps to sign in, and not "
                "the file; give a URL that downloads it, or download it and give its path."
            )
        return file

    @contextmanager
    def open_arrow(self) -> Iterator[pa.NativeFile]:
        with tempfile.TemporaryFile() as copy:  # It has no name, so even a kill leaves nothing.
            with self.open() as download:
                shutil.copyfileobj(download, copy)
            copy.seek(0)
            yield pa.PythonFile(copy, "r")

    def _send(self, method: str, headers: Mapping[str, str]) -> httpx.Response:
        """One try at a request, whose body is yet to be read."""
        request = _client().build_request(
            method, self.address, headers=headers, timeout=retry.TIMEOUT_SECONDS
        )
        auth = None
        with suppress(OSError, netrc.NetrcParseError):
            auth = None if request.url.userinfo else httpx.NetRCAuth()
        return _client().send(request, stream=True, auth=auth)

    def _request(self, method: str, start: int = 0) -> httpx.Response:
        """The first response that is not a transient failure."""
        backoff, headers = Backoff(self), {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={start}-"} if start else {}
        while True:
            try:
                response = self._send(method, headers)
            except httpx.TransportError as error:
                backoff.after_error(error)
                continue
            except httpx.TooManyRedirects:
                raise RequestError(f"{self}: the server redirects in a circle.") from None
            if not is_transient(response.status_code):
                backoff.after_success()
                return response
            response.close()
            backoff.after_status(response.status_code, response.headers)

    def _head(self) -> httpx.Response:
        (response := self._request("HEAD")).close()
        if response.status_code in _NO_HEAD:
            (response := self._request("GET")).close()
        return self._check(response)

    def _check(self, response: httpx.Response) -> httpx.Response:
        status = response.status_code
        if status == 200 or (status == 206 and _part(response)):
            return response
        response.close()
        if status in _MISSING:
            raise MissingFileError(f"{self}: no such file (HTTP {status}).")
        raise refusal(self, response)

    def _is_web_page(self, response: httpx.Response, start: bytes) -> bool:
        """Whether a page or a message came in place of the file.

        Neither a redirect nor a label proves it: CDNs rename files, and scripts label any
        download as HTML.
        """
        label, name = response.headers.get("Content-Type", "").lower(), self.name.lower()
        is_renamed = bool(response.history) and response.url.path.rpartition("/")[2] != self.name
        if is_renamed and _SIGN_IN.search(response.url.path):
            return True
        if re.search(r"\.[sx]?html?(\.|$)", name):
            return False
        is_short = len(start) < _MESSAGE_BYTES
        is_mislabelled = "html" in label or ("json" in label and name.endswith(".txt"))
        start = start.removeprefix(b"\xef\xbb\xbf").lstrip()
        is_json = start.startswith((b"{", b"["))
        is_denial = not is_json and _DENIAL.search(start)
        if is_short and not _is_stored(response) and (is_renamed or is_mislabelled or is_denial):
            return True
        if "html" in label and not is_json:
            has_tag = _HTML_TAG.search(start) if is_short else _HTML_TAG.match(start)
            return bool(not start or has_tag or _PAGE.search(start))
        return bool(_PAGE.match(start)) and (is_renamed or not label.startswith("text/plain"))


def _is_stored(response: httpx.Response) -> bool:
    """Whether the headers are a stored file's. Frameworks give a weak ETag to any answer."""
    headers = response.headers
    return (
        "Last-Modified" in headers
        or "Content-Disposition" in headers
        or "octet-stream" in headers.get("Content-Type", "")
        or not headers.get("ETag", "W/").startswith("W/")
    )


def refusal(subject: object, response: httpx.Response) -> RequestError:
    """The error for a status that no retry would change, with the Hub's reason if it gives one."""
    reason = response.headers.get("X-Error-Message") or response.reason_phrase
    return RequestError(
        f"{subject}: the server refused it (HTTP {response.status_code}): {reason.rstrip('.')}."
    )


def _version(response: httpx.Response, choosing: list[tuple[str, str]]) -> str:
    """The server's validator, and a hash of the query parameters that may choose the file."""
    validator = response.headers.get("ETag") or response.headers.get("Last-Modified")
    choice = f" {hashlib.sha256(ascii(choosing).encode()).hexdigest()[:8]}" if choosing else ""
    # A file that has no validator may have changed at any time.
    return (validator or f"unknown-{uuid.uuid4().hex}") + choice


def _codec(response: httpx.Response) -> str | None:
    encodings = response.headers.get_list("Content-Encoding", split_commas=True)
    return next((_CODECS[name] for name in map(str.lower, encodings) if name in _CODECS), None)


def _size(response: httpx.Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() else None


def _part(response: httpx.Response) -> re.Match[str] | None:
    """Where a partial body starts, and the whole file's size."""
    return re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", ""))


def _body(response: httpx.Response) -> Body:
    start, size, etag = 0, _size(response), response.headers.get("ETag")
    if part := _part(response):
        start, size = int(part[1]), int(part[2] or 0)
    strong_etag = None if not etag or etag.startswith("W/") else etag
    return Body(response.iter_raw(), response.close, start, size, strong_etag)
