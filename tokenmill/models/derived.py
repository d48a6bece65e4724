"""What `--extend` and `--like` share: a model that starts from someone's tokenizer."""

import pickle
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tokenmill.kernels.pair_split import Neighbours
from tokenmill.kernels.utf8 import code_points, spell
from tokenmill.models import isolated
from tokenmill.models.base import Model
from tokenmill.models.sentencepiece_rules import follows_rules_of
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.folder import CONFIG, ROWS_END_IN_EOS, SPEC, Saved, as_json
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.tokenization.words import WordRule


@dataclass(frozen=True, kw_only=True)
class Derived(Model):
    def __getstate__(self) -> dict[str, Any]:
        """Beam compresses each copy of a model with bzip2, which takes seconds for a large base."""
        data = pickle.dumps(self.base)
        return vars(self) | {"_saved": (pa.compress(data, "zstd", asbytes=True), len(data))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _saved=pickle.loads(pa.decompress(*state["_saved"], codec="zstd")))

    @property
    def base(self) -> Saved:
        saved: Saved = vars(self)["_saved"]
        return saved

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role, (token, _) in self._old.special_tokens.items()}

    def check_trainable(self) -> None:
        super().check_trainable()
        if tokens := self._isolated:
            isolated.check_whole(tokens, self.word_rule, self._old, self.base.name)

    def new_tokens(self, known: Collection[str]) -> list[Spec]:
        # Counting puts a space after each isolated token, so it strips any real one there.
        spaced = self._isolated
        return [each | {"rstrip": each["content"] in spaced} for each in super().new_tokens(known)]

    @property
    def _old(self) -> JsonBackend:
        return self._backend(self.base)

    @property
    def _isolated(self) -> list[str]:
        """The added tokens that are saved as ordinary ones, which a pre-tokenizer isolates."""
        return (
            [*(self.added_tokens or ())] if isolated.prepends_a_space(self._old.word_rule) else []
        )

    def _load_base(self, source: str) -> bool:
        """Read the base, and return whether a tokenizer.json can express it."""
        saved = find_saved(source, as_stored=self.rules == 1)
        if SPEC not in saved.files:
            saved = replace(saved, files=load_encoder(saved).backend.complete_files())
            if SPEC in saved.files and saved.as_stored:
                saved.files[SPEC] = components.with_stored_patterns(saved.text(SPEC)).encode()
        object.__setattr__(self, "_saved", saved)
        return SPEC in saved.files

    def _backend(self, saved: Saved) -> JsonBackend:
        options = RowOptions(parse_special_tokens=self.parse_special_tokens)
        backend = load_encoder(saved, options).backend
        assert isinstance(backend, JsonBackend)
        return backend

    def _as_asked(self, saved: Saved) -> Saved:
        """The tokenizer, with any isolated tokens, and the template that the options ask for."""
        if tokens := self._isolated:
            spec = isolated.isolating(self._backend(saved), tokens, self.word_rule)
            saved = Saved(saved.files | {SPEC: as_json(spec)})
        if isolated.finds_whole_words(self._old):
            spec = saved.json(SPEC)
            special = (each["content"] for each in spec["added_tokens"] if each["special"])
            if new := [each for each in special if each[1:] and self._old.id_of(each) is None]:
                saved = Saved(saved.files | {SPEC: as_json(isolated.spelling_out(spec, new))})
        if self.add_bos is None and self.add_eos is None:
            return saved
        config = saved.json(CONFIG)
        if self.add_eos is not None:
            config.pop(ROWS_END_IN_EOS, None)
        encoder = load_encoder(saved, RowOptions(add_bos=self.add_bos, add_eos=self.add_eos))
        before, after = encoder.ends[0], [] if ROWS_END_IN_EOS in config else encoder.ends[1]
        ids = {token: encoder.backend.id_of(token) or 0 for token in before + after}
        spec = saved.json(SPEC) | {"post_processor": components.template(ids, before, after)}
        return Saved(saved.files | {SPEC: as_json(spec), CONFIG: as_json(config, 2)})


def rule_to_train_by(base: JsonBackend) -> WordRule:
    """The base's word rule. If that splits nothing, as Llama 2's does, a word starts at each run
    of spaces, except after the characters that an old token joins to one."""
    rule = base.word_rule
    if not isinstance(neighbours := rule.last_split, Neighbours):
        return rule
    markers = (step["replacement"] for step in rule.pre_tokenizers if "replacement" in step)
    marker = next(markers, components.MARKER)
    if base.id_of(marker) is None:
        return replace(rule, last_split=None)
    characters = code_points("".join(t for t in base.spec["model"]["vocab"] if len(t) == 1))
    joined = np.sort(characters[~neighbours.are_apart(characters, code_points(marker))])
    space = _hex(marker)
    joining = f"[{''.join(map(_hex, spell(joined)))}]{space}+|" if len(joined) else ""
    pattern = f"{space}*(?:(?!{space})(?:{joining}[^{space}]))+|{space}+"
    return replace(rule, last_split=components.split_on({"Regex": pattern}))


def rules_of(base: JsonBackend) -> Callable[[str], bool] | None:
    """A test of new tokens, if the old BPE is SentencePiece's and so splits only at spaces."""
    rule, model = rule_to_train_by(base), base.spec["model"]
    has_metaspace = any(step["type"] == "Metaspace" for step in rule.pre_tokenizers)
    has_isolated_tokens = model.get("ignore_merges") and model["fuse_unk"]
    if not (rule.last_split or has_metaspace or has_isolated_tokens):
        return None
    return follows_rules_of(
        base.token_of(n) or "" for n in np.unique(model["merges"][:, 2]).tolist()
    )


def _hex(character: str) -> str:
    return rf"\x{{{ord(character):X}}}"
