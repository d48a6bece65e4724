"""Files on the Hugging Face Hub, which are listed once and then read at that commit.

Every request goes through `huggingface_hub`'s own client, with its token, proxy and certificates.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Self, TypeVar

import httpx2 as httpx
import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from tokenmill.errors import MissingFileError, UsageError
from tokenmill.storage import retry
from tokenmill.storage.place import Entry
from tokenmill.storage.retry import Backoff, RequestError, is_transient
from tokenmill.storage.web import WebPlace, refusal

Answer = TypeVar("Answer")
_calls_in_progress: list[object] = []


def patiently(subject: object, ask: Callable[[], Answer]) -> Answer:
    """Call a function that asks the Hub, under our time-out and retry policy."""
    backoff = Backoff(subject)
    while True:
        if _set_timeout not in (hooks := hub.get_session().event_hooks["request"]):
            hooks.append(_set_timeout)
        _calls_in_progress.append(ask)
        try:
            answer = ask()
        except errors.GatedRepoError as error:
            raise refusal(subject, error.response) from None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            what = "revision" if isinstance(error, errors.RevisionNotFoundError) else "repository"
            raise MissingFileError(
                f"{subject}: the Hub has no such {what}; for a private or gated one, set HF_TOKEN."
            ) from None
        except errors.HfHubHTTPError as error:
            if not is_transient(status := error.response.status_code):
                raise refusal(subject, error.response) from None
            backoff.after_status(status, error.response.headers)
        except (httpx.TransportError, ConnectionError, errors.LocalEntryNotFoundError) as error:
            if hub.is_offline_mode():
                raise _not_cached(subject) from None
            backoff.after_error(error)
        else:
            backoff.after_success()
            return answer
        finally:
            _calls_in_progress.remove(ask)


def _set_timeout(request: httpx.Request) -> None:
    """Most of the library's calls take no time-out. The rest of the process shares its client."""
    if _calls_in_progress:
        request.extensions["timeout"] = _timeout().as_dict()


def _timeout() -> httpx.Timeout:
    """Waiting for one of the client's 100 connections to come free is not a failure."""
    return httpx.Timeout(retry.TIMEOUT_SECONDS, pool=None)


def _not_cached(subject: object) -> RequestError:
    return RequestError(
        f"{subject}: it is not in the Hub's cache, and HF_HUB_OFFLINE is set; "
        "unset that, or run `hf download` first."
    )


@dataclass(frozen=True, repr=False)
class HubPlace(WebPlace):
    """A file or folder at `hf://datasets/OWNER/NAME/PATH`. The address names no revision."""

    CAN_LIST: ClassVar = True

    revision: str = "main"

    @classmethod
    def parse(cls, name: str) -> Self:
        try:
            uri = hub.parse_hf_uri(name.rstrip("/"))
        except ValueError:
            uri = None
        if not uri or uri.type == "bucket":
            raise UsageError(f"{name}: write hf://datasets/OWNER/NAME[@REVISION]/PATH.")
        address = f"hf://{uri.type}s/{uri.id}/{uri.path_in_repo}".rstrip("/")
        return cls(address, uri.revision or "main")

    def __str__(self) -> str:
        return self.address

    @property
    def _parts(self) -> tuple[str, str, str]:
        """The repository's type, its name, and the path in it."""
        kind, owner, name, *path = self.address.removeprefix("hf://").split("/")
        return kind.removesuffix("s"), f"{owner}/{name}", "/".join(path)

    @property
    def is_in_listings_only(self) -> bool:
        return bool(self._parts[2]) and not hub.is_offline_mode()

    def pinned(self, pins: dict[object, str] | None = None) -> Self:
        """The same place, at the commit that its revision names now."""
        if re.fullmatch("[0-9a-f]{40}", self.revision) or hub.is_offline_mode():
            return self
        kind, name, _ = self._parts
        pins, key = {} if pins is None else pins, (kind, name, self.revision)
        if key not in pins:
            info = patiently(self, lambda: hub.repo_info(name, repo_type=kind, revision=key[2]))
            pins[key] = info.sha or self.revision
        return replace(self, revision=pins[key])

    def entry(self) -> Entry | None:
        if not self._parts[2]:
            return None
        try:
            return self.parent.files(self.name, recursive=False).get(self.name)
        except RequestError:
            if not hub.is_offline_mode():
                raise
        blob = self._cached().resolve()  # `hf_hub_download` caches a file, but no listing.
        return Entry(blob.stat().st_size, blob.name)

    def versioned(self, entry: Entry, rules: int) -> Entry:
        return entry

    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        kind, repository, path = self._parts
        where: dict[str, Any] = {"repo_type": kind, "revision": self.revision}

        def tree() -> list[hub.RepoFile | hub.RepoFolder]:
            if hub.is_offline_mode():
                with suppress(errors.CachedRepoTreeNotFoundError):
                    return [*hub.get_cached_repo_tree(repository, **where)]
            try:
                return list(hub.list_repo_tree(repository, path, recursive=recursive, **where))
            except errors.RemoteEntryNotFoundError:
                return []

        folder = f"{path}/".lstrip("/")
        return {
            each.path[len(folder) :]: Entry(each.size, each.blob_id)
            for each in patiently(self, tree)
            if isinstance(each, hub.RepoFile)
            and each.path.startswith(folder + prefix)
            and (recursive or "/" not in each.path[len(folder) :])
        }

    def open(self) -> BinaryIO:
        return self._cached().open("rb") if hub.is_offline_mode() else super().open()

    def _cached(self) -> Path:
        kind, repository, path = self._parts
        found = hub.try_to_load_from_cache(repository, path, repo_type=kind, revision=self.revision)
        if not isinstance(found, str):
            raise _not_cached(self)
        return Path(found)

    def _send(self, method: str, headers: Mapping[str, str]) -> httpx.Response:
        """The token is found by the process that reads, so no pipeline ever holds it."""
        kind, repository, path = self._parts
        url = hub.hf_hub_url(repository, path, repo_type=kind, revision=self.revision)
        client = hub.get_session()
        headers = {**build_hf_headers(library_name="tokenmill"), **headers}
        request = client.build_request(method, url, headers=headers, timeout=_timeout())
        return client.send(request, stream=True, follow_redirects=True)

    def _is_web_page(self, response: httpx.Response, start: bytes) -> bool:
        """A repository's file may itself be HTML, but a page labelled so is not from the Hub."""
        is_labelled = "html" in response.headers.get("Content-Type", "")
        return is_labelled and super()._is_web_page(response, start)
