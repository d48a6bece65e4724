"""Waiting out a server's passing troubles."""

import random
import time
from collections.abc import Mapping

from tokenmill.errors import TokenmillError

FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60
_LONGEST_ASKED_SECONDS = 600
_TRIES = 14
"""Their waits outlast the five minutes over which the Hub counts requests."""
_TRIES_TO_REACH = 4


def is_passing(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status != 501)


class Backoff:
    """The failures in a row of one request."""

    def __init__(self, subject: object) -> None:
        self._subject = subject
        self._failures = 0
        self._has_answered = False

    def succeed(self) -> None:
        self._failures, self._has_answered = 0, True

    def after_status(self, status: int, headers: Mapping[str, str]) -> None:
        self._has_answered = True
        asked = headers.get("Retry-After", "")
        self._wait(f"HTTP {status}", int(asked) if asked.isdecimal() else 0)

    def after_error(self, error: BaseException) -> None:
        """Only the error's type is reported, as its message may quote a signed URL."""
        self._wait(f"the connection failed ({type(error).__name__})", 0)

    def _wait(self, cause: str, asked: int) -> None:
        self._failures += 1
        if self._failures >= (_TRIES if self._has_answered else _TRIES_TO_REACH):
            raise TokenmillError(
                f"{self._subject}: {cause}, {self._failures} times in a row; "
                "run the command again to carry on."
            ) from None
        usual = min(FIRST_WAIT_SECONDS * 2 ** (self._failures - 1), _LONGEST_WAIT_SECONDS)
        time.sleep(max(usual * random.uniform(1, 1.5), min(asked, _LONGEST_ASKED_SECONDS)))
