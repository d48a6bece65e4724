"""Running a tokenizer.json's model on many words at once."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tokenmill.kernels.bpe_apply import Merges
from tokenmill.kernels.pair_split import Neighbours
from tokenmill.kernels.ragged import Array, Ragged, offsets_of, ragged, replace_rows, singles, take
from tokenmill.kernels.spelling import MISSING, Speller, id_table, unknown
from tokenmill.kernels.unigram import Unigram
from tokenmill.kernels.utf8 import code_points, edge_characters, strings_of
from tokenmill.kernels.wordpiece import WordPiece
from tokenmill.tokenization.encoding.plain_text import is_hidden
from tokenmill.tokenization.spec.byte_level import as_bytes, byte_ids
from tokenmill.tokenization.spec.components import parts_of
from tokenmill.tokenization.spec.parsing import id_finder
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.added_tokens import added_tokens_of, as_words

WordModel = Callable[[Ragged], Ragged]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def word_rule_for(spec: Spec, parse_special_tokens: bool) -> WordRule:
    """A parsed tokenizer's word rule, with what its model adds: bytes as symbols, or a split."""
    steps, model = parts_of("pretokenizers", spec["pre_tokenizer"]), spec["model"]
    added = added_tokens_of(spec["added_tokens"], parse_special_tokens)
    rule = WordRule(parts_of("normalizers", spec["normalizer"]), steps, added=added)
    if model["type"] != "BPE" or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        return rule
    if steps and steps[-1]["type"] == "ByteLevel":
        has_unknown = model["unk_token"] is not None and model["unk_token"] not in model["vocab"]
        return replace(rule, in_bytes=not (model["byte_fallback"] or has_unknown))
    vocab = model["vocab"]
    if rule.splits_at_spaces or model["ignore_merges"]:
        return rule
    if "" in vocab or len(set(vocab.values())) < len(vocab):  # An id's spelling is not known.
        return rule
    return replace(rule, last_split=_neighbours(model))  # As for Llama 2 and Gemma.


def _neighbours(model: Spec) -> Neighbours:
    vocab, merges = model["vocab"], model["merges"]
    ids = np.fromiter(vocab.values(), np.int64)
    firsts, lasts = edges = np.zeros((2, ids.max(initial=0) + 1), np.int64)
    edges[:, ids] = edge_characters(strings_of(vocab))
    characters = code_points("".join(token for token in vocab if len(token) == 1))
    return Neighbours(characters, lasts[merges[:, 0]], firsts[merges[:, 1]])


def with_added_tokens(tokenize: WordModel, rule: WordRule, vocab: Mapping[str, int]) -> WordModel:
    """The model, for words that include the rule's added tokens."""
    ids = (vocab[token.content] for token in rule.added)
    return _found_first(id_finder(as_words(rule.added), ids), tokenize) if rule.added else tokenize


def _found_first(find: Callable[[Ragged], Array], tokenize: WordModel) -> WordModel:
    def tokenize_the_rest(words: Ragged) -> Ragged:
        rest = np.flatnonzero((found := find(words)) == MISSING)
        return replace_rows(singles(found), rest, tokenize(take(words, rest)))

    return tokenize_the_rest


def word_model(model: Spec, rule: WordRule) -> WordModel | None:
    """The model as kernels, unless it has an option that they lack."""
    if model.get("unk_token") is not None and model["unk_token"] not in model["vocab"]:
        return None
    if model["type"] == "BPE":
        return _bpe(model, rule.in_bytes)
    kinds = {"WordPiece": _wordpiece, "Unigram": _unigram, "WordLevel": _word_level}
    return kinds[model["type"]](model)


def _bpe(model: Spec, in_bytes: bool) -> WordModel | None:
    vocab, prefix = model["vocab"], model["continuing_subword_prefix"] or ""
    fallback = [vocab.get(token) for token in BYTE_TOKENS if model["byte_fallback"]]
    if model["end_of_word_suffix"] or None in fallback:
        return None
    otherwise = unknown(vocab.get(model["unk_token"], MISSING), model["fuse_unk"], fallback)
    ids = byte_ids(vocab) if in_bytes else character_ids(vocab, prefix)
    speller = Speller(ids, in_bytes, otherwise)
    merges = Merges(model["merges"])

    def merge(words: Ragged) -> Ragged:
        return merges.apply(speller.spell(words))

    return _found_first(_lookup(vocab, in_bytes), merge) if model["ignore_merges"] else merge


def character_ids(vocab: dict[str, int], prefix: str) -> Array:
    """The `ids` of a speller of characters."""
    first = {ord(token): number for token, number in vocab.items() if len(token) == 1}
    later = {ord(token[-1]): n for token, n in vocab.items() if token and token[:-1] == prefix}
    return id_table(first, later)


def _wordpiece(model: Spec) -> WordModel:
    vocab, prefix = model["vocab"], model["continuing_subword_prefix"]
    longest = min(model["max_input_chars_per_word"], 2**62)
    return WordPiece(vocab, prefix, vocab[model["unk_token"]], longest).apply


def _unigram(model: Spec) -> WordModel | None:
    pieces, unk_id = model["vocab"], model["unk_id"]
    ids = {piece: number for number, (piece, _) in enumerate(pieces) if piece[:3] == "<0x"}
    fallback = [ids.get(token, MISSING) for token in BYTE_TOKENS if model["byte_fallback"]]
    # The library fuses an unknown piece that it finds in the text with unknown neighbours.
    if unk_id is None or MISSING in fallback or not is_hidden(pieces[unk_id][0]):
        return None
    return Unigram(pieces, unknown(unk_id, True, fallback)).apply


def _word_level(model: Spec) -> WordModel:
    look_up, unk_id = _lookup(model["vocab"], in_bytes=False), model["vocab"][model["unk_token"]]

    def tokenize(words: Ragged) -> Ragged:
        found, has_text = look_up(words), np.diff(words.offsets) > 0
        ids = np.where(found == MISSING, unk_id, found)[has_text]
        return ragged(ids.astype(np.uint32), offsets_of(has_text))

    return tokenize


def _lookup(vocab: dict[str, int], in_bytes: bool) -> Callable[[Ragged], Array]:
    """A function that gives the id of each word that is a token, and `MISSING` for the rest."""
    tokens, ids = strings_of(vocab), np.fromiter(vocab.values(), np.int64)
    tokens, is_written = as_bytes(tokens) if in_bytes else (tokens, True)
    rows = np.flatnonzero(is_written & (np.diff(tokens.offsets) > 0))
    return id_finder(take(tokens, rows), ids[rows].tolist())
