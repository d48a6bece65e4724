"""A bare SentencePiece model, whose owner is `sentencepiece`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sentencepiece

from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import Array, Ragged, lists_of
from tokenmill.kernels.utf8 import texts_of
from tokenmill.tokenization.sentencepiece_proto import (
    ModelProto,
    Piece,
    TrainerSpec,
    convert,
    load,
    roles_of,
)
from tokenmill.tokenization.spec.components import MARKER
from tokenmill.tokenization.spec.folder import PROTO, Saved
from tokenmill.tokenization.words import Splitter
from tokenmill.tokenization.words.boundaries import Boundaries, among
from tokenmill.tokenization.words.cuts import Cuts
from tokenmill.tokenization.words.normalizers import characters_only
from tokenmill.tokenization.words.safety import SOLID, firmness_of

_BUILT_IN_RULES = ("identity", "nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")


@dataclass(frozen=True)
class _ChunksAsWords:
    cuts: Cuts

    def splitter(self) -> Splitter:
        return lambda chunks: (chunks, np.arange(chunks.rows + 1))


class SentencePieceBackend:
    """A `Backend`. The library itself encodes each distinct chunk, where cutting is safe."""

    is_lossless = False

    def __init__(self, saved: Saved, *, parse_special_tokens: bool) -> None:
        if parse_special_tokens:
            raise UsageError(f"{saved.name}: SentencePiece cannot parse special tokens in text.")
        self._data = saved.files[PROTO]
        self._library = load(saved)
        self._proto = ModelProto.FromString(self._data)
        self.vocab_size: int = len(self._proto.pieces)
        self.template: tuple[list[int], list[int]] = [], []
        self._ids = {piece.piece: number for number, piece in enumerate(self._proto.pieces)}
        self._roles = roles_of(self._proto, as_stored=saved.as_stored)
        self.special_tokens = {role: (each, self._ids[each]) for role, each in self._roles.items()}
        has_bytes = any(piece.type == Piece.BYTE for piece in self._proto.pieces)
        self.unknown_id: int | None = None if has_bytes else self._library.unk_id()
        self.obstacle = _obstacle(self._proto)

        # Where spaces are kept, a chunk starts with a space, and the library must not add another.
        rules = self._proto.normalizer_spec
        prepends = rules.add_dummy_prefix and not rules.remove_extra_whitespaces
        for_chunks = ModelProto.FromString(self._data)
        for_chunks.normalizer_spec.add_dummy_prefix &= not prepends
        self._chunk_library = sentencepiece.SentencePieceProcessor(
            model_proto=for_chunks.SerializeToString()
        )
        firmness = firmness_of([characters_only(model_proto=self._data)])

        def is_lone_space(place: Boundaries) -> Array:
            before, after = firmness[place.before] == SOLID, firmness[place.after] == SOLID
            return np.asarray(before & among(place.at, " ") & after)

        self.word_rule = _ChunksAsWords(Cuts(is_lone_space, prepends=prepends))

    @property
    def tokenize(self) -> Callable[[Ragged], Ragged]:
        return lambda chunks: lists_of(self._chunk_library.encode(texts_of(chunks), num_threads=1))

    def id_of(self, token: str) -> int | None:
        return self._ids.get(token)

    def token_of(self, number: int) -> str | None:
        return str(self._proto.pieces[number].piece) if 0 <= number < self.vocab_size else None

    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._library.encode(list(texts), num_threads=1))

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str:
        return str(self._library.decode(list(ids)))

    def complete_files(self) -> dict[str, bytes]:
        return {PROTO: self._data, **convert(self._proto, self._roles)}


def _obstacle(proto: ModelProto) -> str:
    rules, pieces = proto.normalizer_spec, [each.piece for each in proto.pieces]
    if proto.trainer_spec.model_type != TrainerSpec.BPE:
        return "only a BPE in SentencePiece gives the same ids for a text that is cut"
    if rules.name not in _BUILT_IN_RULES or not rules.escape_whitespaces:
        return "it has normalization rules of its own"
    if rules.remove_extra_whitespaces and not rules.add_dummy_prefix:
        return "it strips a text's first space"
    spans = any(MARKER in piece.lstrip(MARKER) or " " in piece for piece in pieces)
    if spans or proto.trainer_spec.treat_whitespace_as_suffix or MARKER not in pieces:
        return "its pieces may span spaces"
    return ""
