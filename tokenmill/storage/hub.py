"""Files on the Hugging Face Hub, which are listed once and then read at that commit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers, httpx  # type: ignore[attr-defined]

from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.storage.place import Entry
from tokenmill.storage.retry import Backoff, is_passing
from tokenmill.storage.web import WebPlace

Answer = TypeVar("Answer")


def patiently(subject: object, ask: Callable[[], Answer]) -> Answer:
    """Call the Hub's API until it answers."""
    backoff = Backoff(subject)
    while True:
        try:
            return ask()
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            what = "revision" if isinstance(error, errors.RevisionNotFoundError) else "repository"
            raise MissingFileError(
                f"{subject}: the Hub has no such {what}; for a private or gated one, set HF_TOKEN."
            ) from None
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            if not is_passing(status):
                raise TokenmillError(f"{subject}: the Hub refused it (HTTP {status}).") from None
            backoff.after_status(status, error.response.headers)
        except (httpx.TransportError, ConnectionError, errors.LocalEntryNotFoundError) as error:
            backoff.after_error(error)


@dataclass(frozen=True, repr=False)
class HubPlace(WebPlace):
    """Its address is `hf://datasets/OWNER/NAME/PATH`, and names no revision."""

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
        return bool(self._parts[2])

    def pinned(self, pins: dict[object, str] | None = None) -> Self:
        """The same place, at the commit that its revision names now."""
        if re.fullmatch("[0-9a-f]{40}", self.revision):
            return self
        kind, name, _ = self._parts
        pins, key = {} if pins is None else pins, (kind, name, self.revision)
        if key not in pins:
            info = patiently(self, lambda: hub.repo_info(name, repo_type=kind, revision=key[2]))
            pins[key] = info.sha or self.revision
        return replace(self, revision=pins[key])

    def entry(self) -> Entry | None:
        return self.parent.files().get(self.name) if self.is_in_listings_only else None

    def files(self) -> dict[str, Entry]:
        kind, repository, path = self._parts

        def tree() -> list[hub.RepoFile | hub.RepoFolder]:
            where: dict[str, Any] = {"repo_type": kind, "revision": self.revision}
            try:
                return list(hub.list_repo_tree(repository, path, recursive=True, **where))
            except errors.RemoteEntryNotFoundError:
                return []

        return {
            each.path.removeprefix(path).lstrip("/"): Entry(each.size, each.blob_id)
            for each in patiently(self, tree)
            if isinstance(each, hub.RepoFile)
        }

    def url_and_headers(self) -> tuple[str, Mapping[str, str]]:
        """The token is found by the process that reads, so no pipeline ever holds it."""
        kind, repository, path = self._parts
        url = hub.hf_hub_url(repository, path, repo_type=kind, revision=self.revision)
        return url, build_hf_headers(library_name="tokenmill")
