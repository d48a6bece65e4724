"""A tokenizer's folder, in memory: finding one on disk or on the Hub, and writing one."""

import hashlib
import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.storage import Place, Store, is_url, place_of

SPEC, CONFIG, PROTO = "tokenizer.json", "tokenizer_config.json", "tokenizer.model"
GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The class that takes a tokenizer.json as it is. In transformers 5, it is `TokenizersBackend`."""

BERT_ROLES = {"bos": "cls", "eos": "sep"}
"""What BERT's config calls the tokens at the ends of a text."""

_ROLES = "special_tokens_map.json"
ABOUT_THE_TOKENIZER = (CONFIG, _ROLES, "chat_template.jinja")
_COMPANIONS = (*ABOUT_THE_TOKENIZER, "vocab.json", "merges.txt", "vocab.txt")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(?<!\.json)(?<!\.model)")


@dataclass(frozen=True)
class Saved:
    """A tokenizer's files, by name. Without a tokenizer.json, it is a SentencePiece model."""

    files: dict[str, bytes] = field(hash=False, repr=False)
    name: str = field(default="the tokenizer", compare=False)
    """Where it came from, for messages."""

    def text(self, name: str) -> str:
        try:
            return self.files[name].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise TokenmillError(f"{self.name}: not a {name} in UTF-8.") from None

    @property
    def main_file(self) -> str:
        return SPEC if SPEC in self.files else PROTO

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.files[self.main_file]).hexdigest()

    def config(self) -> dict[str, Any]:
        """What transformers' files say of it."""
        config: dict[str, Any] = {}
        for name in sorted(self.files.keys() & {_ROLES, CONFIG}):
            try:
                config |= json.loads(self.text(name))
            except (ValueError, TypeError) as error:
                raise TokenmillError(f"{self.name}: its {name} is broken: {error}.") from None
        return config

    def write(self, folder: Store) -> None:
        """Write it in place of any tokenizer in the folder, whose other files would mislead."""
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        for name in {SPEC, PROTO, "tokenizer.vocab", *_COMPANIONS} - self.files.keys():
            (folder / name).remove()


def as_json(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode()


def find_saved(source: str | os.PathLike[str]) -> Saved:
    """Read a tokenizer.json, a .model, a folder or an output, or else fetch a Hub name."""
    name, path = os.fspath(source), Path(source)
    if is_url(name):
        place = place_of(name).pinned()
        with tempfile.TemporaryDirectory(prefix="tokenmill-") as folder:
            return _read(_copy(place, Path(folder)), str(place))
    if path.exists():
        return _read(path, name)
    if not _HUB_NAME.fullmatch(name) or ("/" in name and path.parent.exists()):
        raise MissingFileError(f"{name}: no such file or folder.")
    return _read(_download(name), name)


def _copy(place: Place, folder: Path) -> Path:
    """Fetch a remote file, or what may be a tokenizer's in a remote folder."""
    if place.entry():
        (folder / place.name).write_bytes(place.read_bytes())
        return folder / place.name
    place = place / "tokenizer" if (place / "tokenizer" / SPEC).entry() else place
    for name in place.files():
        if "/" not in name and (
            name in (SPEC, *_COMPANIONS) or name.endswith((".model", ".vocab"))
        ):
            (folder / name).write_bytes((place / name).read_bytes())
    return folder


def _read(source: Path, name: str) -> Saved:
    if source.is_dir():
        is_output = (source / "tokenizer").is_dir() and not (source / SPEC).exists()
        folder = source / "tokenizer" if is_output else source
        found = [*folder.glob(SPEC), *sorted(folder.glob("*.model"))]
        if not found:
            raise MissingFileError(f"{name}: holds no {SPEC}, and no SentencePiece .model.")
        source = found[0]
    if source.suffix.lower() == ".model":
        return Saved({PROTO: source.read_bytes()}, name)

    folder = source.parent
    beside = [*map(folder.joinpath, _COMPANIONS), *folder.glob("*.model"), *folder.glob("*.vocab")]
    files = {
        path.name: path.read_bytes() for path in beside if source.name == SPEC and path.is_file()
    }
    return Saved({SPEC: source.read_bytes(), **files}, name)


@cache
def _download(name: str) -> Path:
    import huggingface_hub  # Slow to import, and seldom needed.
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetch(*patterns: str) -> Path:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=list(patterns)))

    try:
        with disable_progress_bars():
            folder = fetch(SPEC, CONFIG, _ROLES)
            return folder if (folder / SPEC).exists() else fetch("*.model")
    except (OSError, ValueError, huggingface_hub.errors.HfHubHTTPError) as error:
        raise MissingFileError(
            f"{name}: no such file or folder, and the Hub did not give it ({type(error).__name__})."
        ) from None
