"""A tokenizer's folder, in memory."""

import codecs
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from tokenmill.errors import TokenmillError
from tokenmill.storage import Store

SPEC, CONFIG, PROTO = "tokenizer.json", "tokenizer_config.json", "tokenizer.model"
ROLE_MAP, ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
CHAT_TEMPLATE, MODEL_CONFIG = "chat_template.jinja", "config.json"
TRANSFORMERS_FILES = (CONFIG, ROLE_MAP, ADDED_TOKENS, CHAT_TEMPLATE)
RANKS, RANKS_CONFIG, NEW_TOKENS = "tokenizer.tiktoken", "tiktoken.json", "new_tokens.json"
_VOCABULARIES = ("vocab.json", "merges.txt", "vocab.txt", RANKS, RANKS_CONFIG, NEW_TOKENS)
COMPANIONS = (*TRANSFORMERS_FILES, *_VOCABULARIES)

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The class that takes a tokenizer.json as it is. In transformers 5, it is `TokenizersBackend`."""
ROWS_END_IN_EOS = "rows_end_in_eos"
"""A config key of tokenmill's: documents end in EOS, though the template leaves prompts bare."""


@dataclass(frozen=True)
class Saved:
    """A tokenizer's files, by name. Without a tokenizer.json, it is a SentencePiece model."""

    files: dict[str, bytes] = field(hash=False, repr=False)
    name: str = field(default="the tokenizer", compare=False)
    """Where the files came from, for messages."""
    as_stored: bool = False
    """Whether to read the files as for an output of `rules` 1, whose rows must not change."""

    def text(self, name: str) -> str:
        try:
            return self.files[name].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise TokenmillError(f"{self.name}: not a {name} in UTF-8.") from None

    def data(self, name: str) -> bytes:
        """A file's bytes without a byte-order mark, for a parser that takes them as they are."""
        return self.files[name].removeprefix(codecs.BOM_UTF8)

    def json(self, name: str) -> dict[str, Any]:
        """The object in a JSON file, or an empty one if there is no such file."""
        try:
            return dict(json.loads(self.text(name))) if name in self.files else {}
        except (ValueError, TypeError) as error:
            raise TokenmillError(f"{self.name}: its {name} is broken: {error}.") from None

    @property
    def main_file(self) -> str:
        return SPEC if SPEC in self.files else PROTO

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.files[self.main_file]).hexdigest()

    @property
    def checksums(self) -> dict[str, str]:
        """Of every file, where `sha256` is of the main file alone."""
        return {name: hashlib.sha256(self.files[name]).hexdigest() for name in sorted(self.files)}

    def config(self) -> dict[str, Any]:
        """The config, with the older special_tokens_map.json where transformers reads that."""
        config, roles = self.json(CONFIG), self.json(ROLE_MAP)
        if self.as_stored:
            return roles | config
        return config if "added_tokens_decoder" in config else config | roles

    def class_name(self) -> str:
        """The class that `AutoTokenizer` takes, or else the model's type, or else nothing."""
        if name := self.config().get("tokenizer_class"):
            return str(name)
        model = self.json(MODEL_CONFIG)
        return str(model.get("tokenizer_class") or model.get("model_type") or "")

    def write(self, folder: Store) -> None:
        """Replace any tokenizer in the folder, since a file left from another would mislead."""
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        for name in {SPEC, PROTO, "tokenizer.vocab", *COMPANIONS} - self.files.keys():
            (folder / name).remove()


def as_json(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode()
