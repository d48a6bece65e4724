"""Running a tokenizer.json's model on many words at once."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tokenmill.kernels.bpe_apply import Merges
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Array, Ragged, offsets_of, ragged, replace_rows, singles
from tokenmill.kernels.spelling import MISSING, Speller, id_table, unknown
from tokenmill.kernels.unigram import Unigram
from tokenmill.kernels.wordpiece import WordPiece
from tokenmill.tokenization.encoding.plain_text import is_hidden
from tokenmill.tokenization.spec.byte_level import byte_ids, bytes_of
from tokenmill.tokenization.spec.components import MARKER, parts_of
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import WordRule

WordModel = Callable[[Ragged], Ragged]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def word_rule_for(spec: Spec) -> WordRule:
    """A tokenizer's word rule, with what its model adds: bytes as symbols, or a word marker."""
    steps = parts_of("pretokenizers", spec["pre_tokenizer"])
    rule, model = WordRule(parts_of("normalizers", spec["normalizer"]), steps), spec["model"]
    if model["type"] != "BPE" or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        return rule
    if steps and steps[-1]["type"] == "ByteLevel":
        has_unknown = model["unk_token"] is not None and model["unk_token"] not in model["vocab"]
        return replace(rule, in_bytes=not (model["byte_fallback"] or has_unknown))

    # Llama 2 splits nothing, but none of its merges joins a word to the space after it.
    is_unsplit = not steps or (len(steps) == 1 and steps[0].get("split") is False)
    marker = steps[0].get("replacement") if steps else MARKER
    if not is_unsplit or model["ignore_merges"] or marker not in model["vocab"]:
        return rule
    spans = any(right[0] == marker != left[-1] for left, right in model["merges"] if left and right)
    drops = model["unk_token"] is None and not model["byte_fallback"]
    return rule if spans or drops else replace(rule, marker=marker)


def word_model(model: Spec, rule: WordRule) -> WordModel | None:
    """The model as kernels, unless it has an option that they lack."""
    if model.get("unk_token") is not None and model["unk_token"] not in model["vocab"]:
        return None
    return _KINDS[model["type"]](model, rule)


def _bpe(model: Spec, rule: WordRule) -> WordModel | None:
    vocab, prefix = model["vocab"], model["continuing_subword_prefix"] or ""
    fallback = [vocab.get(token) for token in BYTE_TOKENS if model["byte_fallback"]]
    if model["end_of_word_suffix"] or None in fallback:
        return None
    otherwise = unknown(vocab.get(model["unk_token"], MISSING), model["fuse_unk"], fallback)
    ids = byte_ids(vocab) if rule.in_bytes else character_ids(vocab, prefix)
    speller = Speller(ids, rule.in_bytes, otherwise)
    triples = [(vocab[a], vocab[b], vocab[a + b[len(prefix) :]]) for a, b in model["merges"]]
    merges = Merges(np.array(triples, np.uint32).reshape(-1, 3))
    if not model["ignore_merges"]:
        return lambda words: merges.apply(speller.spell(words))

    look_up = _lookup(vocab, in_bytes=rule.in_bytes)

    def whole_words_first(words: Ragged) -> Ragged:
        found = look_up(words)
        rows = np.flatnonzero(found != MISSING)
        return replace_rows(merges.apply(speller.spell(words)), rows, singles(found[rows]))

    return whole_words_first


def character_ids(vocab: dict[str, int], prefix: str) -> Array:
    """The `ids` of a speller of characters."""
    first = {ord(token): number for token, number in vocab.items() if len(token) == 1}
    later = {ord(token[-1]): n for token, n in vocab.items() if token and token[:-1] == prefix}
    return id_table(first, later)


def _wordpiece(model: Spec, _: WordRule) -> WordModel:
    vocab, longest = model["vocab"], min(model["max_input_chars_per_word"], 2**62)
    return WordPiece(
        vocab, model["continuing_subword_prefix"], vocab[model["unk_token"]], longest
    ).apply


def _unigram(model: Spec, _: WordRule) -> WordModel | None:
    pieces, unk_id = model["vocab"], model["unk_id"]
    ids = {piece: number for number, (piece, _) in enumerate(pieces) if piece[:3] == "<0x"}
    fallback = [ids.get(token, MISSING) for token in BYTE_TOKENS if model["byte_fallback"]]
    # The library fuses an unknown piece that it finds in the text with unknown neighbours.
    if unk_id is None or MISSING in fallback or not is_hidden(pieces[unk_id][0]):
        return None
    return Unigram(pieces, unknown(unk_id, True, fallback)).apply


def _word_level(model: Spec, _: WordRule) -> WordModel:
    look_up, unk_id = _lookup(model["vocab"], in_bytes=False), model["vocab"][model["unk_token"]]

    def tokenize(words: Ragged) -> Ragged:
        found, has_text = look_up(words), np.diff(words.offsets) > 0
        ids = np.where(found == MISSING, unk_id, found)[has_text]
        return ragged(ids.astype(np.uint32), offsets_of(has_text))

    return tokenize


def _lookup(vocab: dict[str, int], *, in_bytes: bool) -> Callable[[Ragged], Array]:
    """A function that gives the id of each word that is a token, and `MISSING` for the rest."""
    spell = bytes_of if in_bytes else str.encode
    known = {data: number for token, number in vocab.items() if (data := spell(token))}
    dictionary, ids = Dictionary(), np.array([*known.values(), MISSING])
    dictionary.add(ragged(np.frombuffer(b"".join(known), np.uint8), offsets_of(map(len, known))))
    return lambda words: ids[dictionary.find(words)]


_KINDS: dict[str, Callable[[Spec, WordRule], WordModel | None]] = {
    "BPE": _bpe,
    "WordPiece": _wordpiece,
    "Unigram": _unigram,
    "WordLevel": _word_level,
}
