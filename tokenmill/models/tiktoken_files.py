"""Saving a byte-level BPE for tiktoken too, if tiktoken would give the same ids.

tiktoken has no list of merges: it joins any two neighbours that spell a token. That is the same if
the merges make their tokens in order of id, and leave no token's own bytes as two parts.
"""

import base64
from contextlib import suppress

import msgspec
import numpy as np

from tokenmill.errors import UsageError
from tokenmill.kernels.utf8 import strings_of
from tokenmill.settings.patterns import GPT2
from tokenmill.tokenization.automaton import Automaton, automaton_of
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.foreign.ranks import RanksConfig
from tokenmill.tokenization.spec.byte_level import CHARACTERS, as_bytes
from tokenmill.tokenization.spec.folder import RANKS, RANKS_CONFIG
from tokenmill.tokenization.spec.regex_dialect import NOT_AS_IN_TIKTOKEN, to_oniguruma
from tokenmill.tokenization.words import WordRule


def tiktoken_files(backend: JsonBackend) -> dict[str, bytes]:
    """The ranks and their config, or nothing."""
    model, rule = backend.spec["model"], backend.word_rule
    added = {token["content"]: token["id"] for token in backend.spec["added_tokens"]}
    if not ((pattern := _pattern_of(rule)) and _are_found_alike(rule, list(added))):
        return {}
    vocab = {token: n for token, n in model["vocab"].items() if token not in added}
    (tokens, is_written), ids = as_bytes(strings_of(vocab)), np.fromiter(vocab.values(), np.int64)
    merge = backend.with_first_merges(len(model["merges"]))
    is_ordered = (np.diff(model["merges"][:, 2].astype(np.int64)) >= 0).all()
    if not (merge and is_ordered and is_written.all() and vocab.keys() >= set(CHARACTERS)):
        return {}
    parts = np.diff(merge(tokens).offsets)
    if (parts == 2 if model["ignore_merges"] else parts != 1).any():
        return {}

    data, starts = tokens.flat.tobytes(), tokens.offsets.tolist()
    lines = [
        b"%b %d\n" % (base64.b64encode(data[starts[row] : starts[row + 1]]), ids[row])
        for row in np.argsort(ids).tolist()
    ]
    live, size = [token.content for token in rule.added if token.is_live], len(vocab) + len(added)
    config = RanksConfig(pattern, added, live, size if size == backend.vocab_size else None)
    return {RANKS: b"".join(lines), RANKS_CONFIG: msgspec.json.format(msgspec.json.encode(config))}


def _pattern_of(rule: WordRule) -> str | None:
    """The one pattern that is the whole word rule, if tiktoken splits by it alike."""
    if rule.normalizers or not rule.in_bytes:
        return None
    *splits, last = rule.pre_tokenizers
    if last["add_prefix_space"] or len(splits) + last["use_regex"] != 1:
        return None
    if not splits:
        return GPT2
    pattern = str(splits[0].get("pattern", {}).get("Regex", ""))
    how = splits[0].get("behavior"), splits[0].get("invert")
    with suppress(UsageError):
        if to_oniguruma(pattern) == pattern and not NOT_AS_IN_TIKTOKEN.search(pattern):
            table = automaton_of(pattern)
            keeps_all = isinstance(table, Automaton) and table.leaves_no_gap
            if keeps_all and how in (("Isolated", False), ("Removed", True)):
                return pattern
    return None


def _are_found_alike(rule: WordRule, spellings: list[str]) -> bool:
    """tiktoken strips nothing around a token, and chooses otherwise among tokens that overlap."""
    live = [token for token in rule.added if token.is_live]
    if any(token.single_word or token.lstrip or token.rstrip for token in live):
        return False
    texts = {token.content for token in live}
    starts = {text[:n] for text in texts for n in range(1, len(text))}
    return not any(
        any(text in other for text in texts - {other})
        or any(other[n:] in starts for n in range(1, len(other)))
        for other in (spellings if live else ())
    )
