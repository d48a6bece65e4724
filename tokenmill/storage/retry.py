"""The time-out and the retry policy of every request, to any kind of server."""

import random
import re
import time
from collections.abc import Mapping

from tokenmill.errors import TokenmillError

TIMEOUT_SECONDS = 30.0
"""How long a server may be silent before a request counts as failed."""
FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60
_LONGEST_ASKED_SECONDS = 600
_PATIENCE = 14, 900
"""The most tries, and seconds. The waits outlast the five minutes over which the Hub counts."""
_PATIENCE_TO_REACH = 7, 60
"""For a server that this process has never heard from, whose name may be mistyped."""
_UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|certificate (verify failed|is not trusted)")

_servers_heard_from: set[str] = set()


class RequestError(TokenmillError, OSError):
    """A server refused a request, or kept failing."""


def is_transient(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status != 501)


class Backoff:
    """Sleeps longer after each failure of one request, and raises an error after the last try."""

    def __init__(self, subject: object) -> None:
        self._subject = subject
        self._server = "/".join(str(subject).split("/")[:3])
        self._failures, self._failing_since = 0, 0.0

    def after_success(self) -> None:
        self._failures = 0
        _servers_heard_from.add(self._server)

    def after_status(self, status: int, headers: Mapping[str, str]) -> None:
        _servers_heard_from.add(self._server)
        asked = headers.get("Retry-After", "")
        self.after(f"HTTP {status}", int(asked) if asked.isdecimal() else 0)

    def after_error(self, error: BaseException) -> None:
        """Only the error's type is reported, as its message may quote a signed URL."""
        if _UNTRUSTED.search(str(error)):
            raise RequestError(
                f"{self._subject}: the server's certificate is not trusted; "
                "name its authority's certificate in SSL_CERT_FILE."
            ) from None
        self.after(f"the connection failed ({type(error).__name__})")

    def after(self, cause: str, asked_seconds: int = 0) -> None:
        if not self._failures:
            self._failing_since = time.monotonic()
        self._failures += 1
        tries, seconds = _PATIENCE if self._server in _servers_heard_from else _PATIENCE_TO_REACH
        if self._failures >= tries or time.monotonic() - self._failing_since > seconds:
            raise RequestError(
                f"{self._subject}: {cause}, {self._failures} times in a row; "
                "run the command again to carry on."
            ) from None
        usual = min(FIRST_WAIT_SECONDS * 2 ** (self._failures - 1), _LONGEST_WAIT_SECONDS)
        time.sleep(max(usual * random.uniform(1, 1.5), min(asked_seconds, _LONGEST_ASKED_SECONDS)))
