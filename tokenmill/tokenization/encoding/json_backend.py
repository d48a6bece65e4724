"""A tokenizer.json, whose owner is `tokenizers`."""

import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from tokenmill.kernels.ragged import Ragged, lists_of, offsets_of
from tokenmill.kernels.utf8 import texts_of
from tokenmill.tokenization.encoding import plain_text, word_models
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS, WordModel
from tokenmill.tokenization.spec import reference
from tokenmill.tokenization.spec.byte_level import CHARACTERS, decodes_to_itself
from tokenmill.tokenization.spec.components import byte_level, with_current_patterns
from tokenmill.tokenization.spec.folder import (
    CONFIG,
    GENERIC_CLASS,
    ROWS_END_IN_EOS,
    SPEC,
    Saved,
    as_json,
)
from tokenmill.tokenization.spec.parsing import parse
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import GPT2_EOS, USUAL_SPELLINGS, candidates
from tokenmill.tokenization.words import WordRule

_BART_RULE = WordRule((), (byte_level(use_regex=True),), in_bytes=True)
_OVERRIDES = ("tokenizer_class", "auto_map", "add_bos_token", "add_eos_token")


_parse = lru_cache(maxsize=1)(parse)
"""A job loads its tokenizer and then its copy, which differs only in the config."""


@lru_cache(maxsize=1)
def _word_rule(file: Saved, parse_special_tokens: bool) -> WordRule:
    return word_models.word_rule_for(_parse(file), parse_special_tokens)


class JsonBackend(Backend):
    """`spec` is the parsed file. The library loads the file only if it is needed."""

    word_rule: WordRule

    def __init__(self, saved: Saved, *, parse_special_tokens: bool) -> None:
        self._saved, self._parses = saved, parse_special_tokens
        file = Saved({SPEC: saved.files[SPEC]}, saved.name)
        self.spec = _parse(file)
        self.template = reference.template(self.spec["post_processor"])
        added, vocab = self.spec["added_tokens"], self.spec["model"]["vocab"]
        self._added = {token["content"]: token["id"] for token in added}
        is_list = isinstance(vocab, list)
        self._vocab = {piece: n for n, (piece, _) in enumerate(vocab)} if is_list else vocab
        id_lists = (self._vocab.values(), self._added.values(), *self.template)
        self.vocab_size = max(max(ids, default=0) for ids in id_lists) + 1
        # In an older output's config, a null does not rule out a token's usual spelling.
        entries = saved.config().items()
        self._config = {k: v for k, v in entries if v is not None or not saved.as_stored}
        self.special_tokens = self._find_roles()
        has_eos = "eos" in self.special_tokens and not saved.as_stored
        if has_eos and self._config.get(ROWS_END_IN_EOS) and not self.template[1]:
            self.template[1].append(self.special_tokens["eos"][1])

        self.word_rule = _word_rule(file, parse_special_tokens)
        self.obstacle = self.word_rule.obstacle
        self.is_lossless, self.unknown_id = self._is_lossless(), self._find_unknown_id()
        self._lock = threading.Lock()

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str:
        return self._library.decode(ids, skip_special_tokens=skip_special_tokens)

    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        return self._plain_library.encode(texts)

    def tokenize(self, words: Ragged) -> Ragged:
        with self._lock:  # One thread builds the model's tables.
            model = self._word_model
        return model(words)

    def sizes_after_merges(self) -> list[int]:
        """The size of a BPE's vocabulary before its first merge, and after each."""
        made = self._plain["model"]["merges"][:, 2]
        is_new = np.bincount(np.unique(made, return_index=True)[1], minlength=len(made))
        return list(map(int, self.vocab_size - is_new.sum() + offsets_of(is_new)))

    def with_first_merges(self, merges: int) -> WordModel | None:
        """As `tokenize`, for a BPE that is cut short."""
        model = self._plain["model"]
        model = model | {"merges": model["merges"][:merges], "ignore_merges": False}
        return word_models.word_model(model, self.word_rule)

    def complete_files(self) -> dict[str, bytes]:
        files = self._saved.files | {SPEC: self._saved.data(SPEC)}
        config = self._config
        # Most classes put steps of their own in place of the file's, and so may give other ids.
        is_bart = (
            config.get("tokenizer_class") == "BartTokenizer"
            and self.word_rule.name == _BART_RULE.name
        )
        is_bart &= self._saved.as_stored or not config.get("add_prefix_space")
        if is_bart or config.get("tokenizer_class") == GENERIC_CLASS:
            return files
        roles: Spec = {f"{role}_token": token for role, (token, _) in self.special_tokens.items()}
        kept = {key: value for key, value in config.items() if key not in _OVERRIDES}
        roles |= {} if self._saved.as_stored else self._class_defaults()
        return files | {CONFIG: as_json({"tokenizer_class": GENERIC_CLASS} | roles | kept, 2)}

    def _class_defaults(self) -> Spec:
        """What the classes of BERT, RoBERTa and GPT-2 supply, and so their configs leave out."""
        kind, roles = str(self._config.get("tokenizer_class")), self.special_tokens
        if "mask" in roles and list(map(len, self.template)) == [1, 1]:
            cls, sep = (self.token_of(number) for (number,) in self.template)
            types = ["token_type_ids"] if cls == "[CLS]" and "DistilBert" not in kind else []
            inputs = ["input_ids", *types, "attention_mask"]
            return {"cls_token": cls, "sep_token": sep, "model_input_names": inputs}
        is_gpt2 = {token for token, _ in roles.values()} == {GPT2_EOS}
        return {"unk_token": GPT2_EOS} if is_gpt2 else {}

    @cached_property
    def _plain(self) -> Spec:
        """`spec`, with the special tokens hidden unless they are to be parsed in text."""
        return self.spec if self._parses else plain_text.hide_special_tokens(self.spec)

    @cached_property
    def _word_model(self) -> WordModel:
        model = word_models.word_model(self._plain["model"], self.word_rule) or (
            lambda words: lists_of(list(map(self._plain_library.encode_word, texts_of(words))))
        )
        return word_models.with_added_tokens(model, self.word_rule, self._added)

    @cached_property
    def _library(self) -> reference.Tokenizer:
        text = with_current_patterns(self._saved.text(SPEC))
        return reference.Tokenizer(text, self._saved.name, parse_special_tokens=self._parses)

    @cached_property
    def _plain_library(self) -> reference.Tokenizer:
        if self._plain is self.spec:
            return self._library
        original, has_added = self._saved.text(SPEC), bool(self.word_rule.added)
        text = plain_text.as_file(self._plain, original, keeps_spellings=has_added)
        return reference.Tokenizer(text, self._saved.name)

    def _find_roles(self) -> dict[str, tuple[str, int]]:
        special = {token["content"] for token in self.spec["added_tokens"] if token["special"]}
        roles: dict[str, tuple[str, int]] = {}
        for role in USUAL_SPELLINGS:
            for token in candidates(role, self._config, special):
                if (number := self.id_of(token)) is not None:
                    roles.setdefault(role, (token, number))
        return roles

    def _is_lossless(self) -> bool:
        rule = self.word_rule
        *steps, last = rule.pre_tokenizers or ({},)
        return (
            rule.in_bytes
            and not (rule.normalizers or last["add_prefix_space"])
            and not any(each.lstrip or each.rstrip for each in rule.added)
            and all(decodes_to_itself(each.content) for each in rule.added)
            and all(
                each["type"] == "Digits" or each.get("behavior") == "Isolated" for each in steps
            )
            and (self.spec["decoder"] or {}).get("type") == "ByteLevel"
            and self._vocab.keys() >= set(CHARACTERS)
        )

    def _find_unknown_id(self) -> int | None:
        model = self.spec["model"]
        vocab = self._vocab.keys()
        is_mapped = any(step["type"] == "ByteLevel" for step in self.word_rule.pre_tokenizers)
        prefix = model.get("continuing_subword_prefix") or ""
        suffix = model.get("end_of_word_suffix") or ""
        byte_forms = {a + b + c for a in ("", prefix) for b in CHARACTERS for c in ("", suffix)}
        if (model.get("byte_fallback") and vocab >= set(BYTE_TOKENS)) or (
            model["type"] in ("BPE", "Unigram") and is_mapped and vocab >= byte_forms
        ):
            return None
        unknown: int | None = model.get("unk_id")
        return self.id_of(model["unk_token"]) if model.get("unk_token") else unknown
