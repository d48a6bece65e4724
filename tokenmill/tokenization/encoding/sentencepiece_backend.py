"""A bare SentencePiece model, whose owner is `sentencepiece`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import Array, Ragged, lists_of
from tokenmill.kernels.utf8 import texts_of
from tokenmill.tokenization import sentencepiece_proto as protos
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.spec.components import MARKER
from tokenmill.tokenization.spec.folder import PROTO, Saved
from tokenmill.tokenization.words.boundaries import Boundaries, among
from tokenmill.tokenization.words.cuts import Cuts
from tokenmill.tokenization.words.normalizers import characters_only
from tokenmill.tokenization.words.pre_tokenizers import Splitter, Step
from tokenmill.tokenization.words.safety import SOLID, firmness_of

_BUILT_IN_RULES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")


@dataclass(frozen=True)
class _ChunksAsWords:
    cuts: Cuts

    def splitter(self) -> Splitter:
        return Step().split


class SentencePieceBackend(Backend):
    """The library itself encodes each distinct chunk, where cutting is safe."""

    def __init__(self, saved: Saved, *, parse_special_tokens: bool) -> None:
        if parse_special_tokens:
            raise UsageError(f"{saved.name}: SentencePiece cannot parse special tokens in text.")
        self._data = saved.files[PROTO]
        self._library, self._proto = protos.load(saved), protos.ModelProto.FromString(self._data)
        self.vocab_size = len(self._proto.pieces)
        self.template = [], []
        self._vocab = {piece.piece: number for number, piece in enumerate(self._proto.pieces)}
        self._roles = protos.roles_of(self._proto, as_stored=saved.as_stored)
        self.special_tokens = {
            role: (each, self._vocab[each]) for role, each in self._roles.items()
        }
        has_bytes = any(piece.type == protos.Piece.BYTE for piece in self._proto.pieces)
        self.unknown_id = None if has_bytes else self._library.unk_id()
        self.obstacle = _obstacle(self._proto)

        # Where spaces are kept, a chunk starts with a space, and the library must not add another.
        rules = self._proto.normalizer_spec
        prepends = rules.add_dummy_prefix and not rules.remove_extra_whitespaces
        for_words = protos.ModelProto.FromString(self._data)
        for_words.normalizer_spec.add_dummy_prefix &= not prepends
        self._word_library = protos.load(Saved({PROTO: for_words.SerializeToString()}))
        firmness = firmness_of([characters_only(model_proto=self._data)])

        def is_lone_space(place: Boundaries) -> Array:
            before, _, after = place.looked_up(firmness)
            return np.asarray((before == SOLID) & among(place.at, " ") & (after == SOLID))

        self.word_rule = _ChunksAsWords(Cuts(is_lone_space, prepends=prepends))

    def tokenize(self, words: Ragged) -> Ragged:
        return lists_of(self._word_library.encode(texts_of(words), num_threads=1))

    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._library.encode(list(texts), num_threads=1))

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str:
        return str(self._library.decode(list(ids)))

    def complete_files(self) -> dict[str, bytes]:
        return {PROTO: self._data, **protos.convert(self._proto, self._roles)}


def _obstacle(proto: protos.ModelProto) -> str:
    rules, pieces = proto.normalizer_spec, [each.piece for each in proto.pieces]
    if proto.trainer_spec.model_type != protos.TrainerSpec.BPE:
        return "only a BPE in SentencePiece gives the same ids for a text that is cut"
    if rules.name not in _BUILT_IN_RULES or not rules.escape_whitespaces:
        return "it has normalization rules of its own"
    if rules.remove_extra_whitespaces and not rules.add_dummy_prefix:
        return "it strips a text's first space"
    spans = any(MARKER in piece.lstrip(MARKER) or " " in piece for piece in pieces)
    if spans or proto.trainer_spec.treat_whitespace_as_suffix or MARKER not in pieces:
        return "its pieces may span spaces"
    return ""
