"""One class for training and using any of the models, with no Beam to know about."""

import base64
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from tokenmill import api
from tokenmill.corpus.documents import batches_of, checked
from tokenmill.counts.counting import count_words, sum_counts
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.kernels.arrow import lists_to_arrow
from tokenmill.models import make_model
from tokenmill.settings.config import checked_options
from tokenmill.settings.options import DEFAULT_MODEL, FILE_OPTIONS
from tokenmill.storage import is_url, place_of, store_of
from tokenmill.tokenization.chunking import chunk
from tokenmill.tokenization.encoding import Encoder, RowOptions, load_encoder
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec.saved import Saved, find_saved
from tokenmill.tokenization.spec.vocab_files import (
    MergesSource,
    VocabSource,
    read_merges,
    read_vocab,
)

_STATE_VERSION = 1
_MANY_CHARACTERS = 200_000
"""From about here, tokenizing each distinct chunk once pays for setting that up."""


class Tokenizer:
    """A tokenizer of any model. The options are the model's, as in `tokenmill.train`.

    >>> tokenizer = Tokenizer("word").train_from_texts(["la ruota gira"])
    >>> tokenizer.encode("gira la ruota", add_eos=True)
    [4, 5, 6, 3]
    """

    def __init__(self, model: str = DEFAULT_MODEL, **options: Any) -> None:
        self._model: str | None = model
        self._options = options
        self._saved: Saved | None = None
        self._loaded: Backend | None = None
        if ready := (kind := make_model(model, **options)).ready_made():
            self._use(kind.finish(ready).saved)

    @classmethod
    def from_vocab(
        cls, model: str, vocab: VocabSource, merges: MergesSource = (), **options: Any
    ) -> Self:
        """From a vocab.json or vocab.txt, a mapping from tokens to ids, or the tokens in order."""
        kind = make_model(model, **options)
        built = kind.finish(kind.from_vocab(read_vocab(vocab), read_merges(merges)))
        return cls(model, **options)._use(built.saved)

    @classmethod
    def from_file(cls, source: str | os.PathLike[str], **options: Any) -> Self:
        """From a file, a folder or a Hub name. `options` say what a file leaves out: `pattern`."""
        tokenizer = cls()._use(
            find_saved(source, Supplied(**checked_options(options, FILE_OPTIONS)))
        )
        tokenizer._model = None
        return tokenizer

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer.__setstate__(state)
        return tokenizer

    def train(self, files: api.Inputs, **options: Any) -> Self:
        """Train on files or a dataset, on every core. It takes a job's options too."""
        model, options = self._trainable(), {"quiet": True} | self._options | options
        with tempfile.TemporaryDirectory(prefix="tokenmill-") as folder:
            api.train(files, folder, model=model, **options)
            return self._use(Saved(find_saved(folder).files))

    def train_from_texts(self, texts: Iterable[str], **options: Any) -> Self:
        """Train on strings, in this thread. They are read once, and need not fit in memory."""
        model = make_model(self._trainable(), **self._options | options)
        model.check_trainable()
        words = sum_counts(count_words(chunk(batches_of(texts), model.word_rule)))
        if not words.words.rows:
            raise TokenmillError("There is no text to train on.")
        trained = model.train([words], model.count_pairs(words), lambda done: None)
        return self._use(model.finish(trained).saved)

    def tokenize(self, text: str) -> list[str]:
        """The tokens of a text, with no template."""
        return [self.id_to_token(n) or "" for n in self.encode(text, template=False)]

    def encode(self, text: str, **options: bool | None) -> list[int]:
        """The ids of a text, as in a shard's row. Options: `add_bos`, `add_eos` and `template`."""
        return self.encode_batch([text], **options)[0]

    def encode_batch(self, texts: Iterable[str], **options: Any) -> list[list[int]]:
        rows = RowOptions(**checked_options(options, vars(RowOptions())))
        encoder = (
            load_encoder(self._files, rows)
            if rows.parse_special_tokens
            else Encoder(self._backend, rows)
        )
        texts = list(checked(texts))
        if sum(map(len, texts)) < _MANY_CHARACTERS:
            return encoder.encode_texts(texts)
        batches = encoder.encode(batches_of(texts))
        return [
            row for ids, _ in batches for row in lists_to_arrow(ids, ids.values.dtype).to_pylist()
        ]

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = True) -> str:
        numbers = list(map(int, ids))
        if numbers and not 0 <= min(numbers) <= max(numbers) < self.vocab_size:
            raise UsageError(f"Ids must be from 0 to {self.vocab_size - 1:,}.")
        return self._backend.decode(numbers, skip_special_tokens=skip_special_tokens)

    def token_to_id(self, token: str) -> int | None:
        return self._backend.id_of(token)

    def id_to_token(self, number: int) -> str | None:
        return self._backend.token_of(number)

    @property
    def vocab_size(self) -> int:
        return self._backend.vocab_size

    @property
    def bos_id(self) -> int | None:
        return self._special_id("bos")

    @property
    def eos_id(self) -> int | None:
        return self._special_id("eos")

    @property
    def pad_id(self) -> int | None:
        return self._special_id("pad")

    @property
    def unk_id(self) -> int | None:
        return self._special_id("unk")

    @property
    def mask_id(self) -> int | None:
        return self._special_id("mask")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `from_file` and `AutoTokenizer.from_pretrained` open."""
        Saved(self._backend.complete_files()).write(store_of(folder))

    def state_dict(self) -> dict[str, Any]:
        """All of the tokenizer, in values that JSON can hold."""
        files = self._saved.files if self._saved else {}
        options = checked_options(self._options)
        for name in filter(lambda name: is_url(options.get(name, "")), ("extend", "like")):
            options[name] = str(place_of(options[name]))  # Without its credentials.
        return {
            "format_version": _STATE_VERSION,
            "model": self._model,
            "options": json.loads(json.dumps(options, default=str)),
            "as_stored": bool(self._saved and self._saved.as_stored),
            "files": {name: base64.b64encode(data).decode() for name, data in files.items()},
        }

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if state.get("format_version") != _STATE_VERSION:
            raise TokenmillError("This is not a tokenizer's state, or a later tokenmill made it.")
        self._model, self._options = state["model"], dict(state["options"])
        files = {Path(name).name: base64.b64decode(data) for name, data in state["files"].items()}
        self._saved = Saved(files, as_stored=state.get("as_stored", True)) if files else None
        self._loaded = None

    def _use(self, saved: Saved) -> Self:
        self._loaded, self._saved = load_encoder(saved).backend, saved
        return self

    def _trainable(self) -> str:
        if self._model is None:
            raise UsageError("A loaded tokenizer cannot be trained again; see the option `extend`.")
        return self._model

    @property
    def _files(self) -> Saved:
        if self._saved is None:
            raise TokenmillError("The tokenizer is not trained; call train or train_from_texts.")
        return self._saved

    @property
    def _backend(self) -> Backend:
        self._loaded = self._loaded or load_encoder(self._files).backend
        return self._loaded

    def _special_id(self, role: str) -> int | None:
        return self._backend.special_tokens.get(role, ("", None))[1]
