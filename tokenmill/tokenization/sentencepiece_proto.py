"""Expressing a SentencePiece model as a tokenizer.json."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tokenmill.errors import TokenmillError
from tokenmill.tokenization import assembly
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.components import MARKER, escape
from tokenmill.tokenization.spec.folder import PROTO, Saved
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.vocab_files import Merges, every_merge
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.normalizers import normalizer

ModelProto: TypeAlias = sentencepiece_model_pb2.ModelProto
NormalizerSpec: TypeAlias = sentencepiece_model_pb2.NormalizerSpec
TrainerSpec: TypeAlias = sentencepiece_model_pb2.TrainerSpec
Piece: Any = ModelProto.SentencePiece

_STAND_IN = 0x10F000
"""A private-use character. A pair of such characters stands in for a user's symbol."""
_BYTE_PIECE = "<(?=0x[0-9A-F]{2}>)"


def load(saved: Saved) -> sentencepiece.SentencePieceProcessor:
    library = sentencepiece.SentencePieceProcessor()
    try:
        library.load_from_serialized_proto(saved.files[PROTO])
    except (RuntimeError, ValueError):
        raise TokenmillError(f"{saved.name}: not a SentencePiece model.") from None
    return library


def parse(saved: Saved) -> ModelProto:
    return ModelProto.FromString(load(saved).serialized_model_proto())


def normalizers_of(rules: NormalizerSpec) -> list[Spec]:
    """The nearest that a tokenizer.json comes to SentencePiece's rules for characters."""
    steps: list[Spec] = []
    if "nfkc" in rules.name:
        steps.append({"type": "NFC"})  # `Precompiled` drops the accent of a decomposed capital.
    if rules.precompiled_charsmap:
        table = base64.b64encode(rules.precompiled_charsmap).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": table})
    return steps


def word_rule_of(
    rules: NormalizerSpec,
    normalizers: Sequence[Spec],
    *,
    splits: bool = True,
    at_runs: bool = False,
) -> WordRule:
    """These normalizers, then SentencePiece's rules for spaces.

    Each word starts at a `▁` if it `splits`, or at a run of them if it splits `at_runs`.
    """
    steps = list(normalizers)
    scheme = "never"
    if rules.remove_extra_whitespaces:
        steps.append(components.replace(components.SPARE_SPACES, ""))
        if rules.add_dummy_prefix:
            scheme = "always"  # Metaspace takes a leading space as the prefix.
        else:
            steps.append(components.replace({"Regex": r"\A "}, ""))
    elif rules.add_dummy_prefix:
        steps.insert(0, {"type": "Prepend", "prepend": " "})
    marking = components.metaspace(scheme, split=splits and not at_runs)
    return WordRule(tuple(steps), (marking, *[components.RUNS_OF_MARKERS] * at_runs))


def roles_of(proto: ModelProto, *, as_stored: bool = False) -> dict[str, str]:
    """The special token for each role. Unless `as_stored`, a user's symbol can have one."""
    special = _pieces(proto, Piece.CONTROL, Piece.UNKNOWN)
    special += [] if as_stored else _pieces(proto, Piece.USER_DEFINED)
    named = {
        role: getattr(proto.trainer_spec, f"{role}_piece") for role in ("bos", "eos", "pad", "unk")
    }
    return {role: piece for role, piece in named.items() if piece in special}


def convert(
    proto: ModelProto, roles: Mapping[str, str], at_runs: bool = False, **template: Sequence[str]
) -> dict[str, bytes]:
    """The files that `AutoTokenizer` opens, or none for a kind that they cannot express.

    `template` gives the tokens for `bos` and `eos` that go around a text. `at_runs` is as for
    `word_rule_of`, and needs a model whose pieces never span the start of such a run.
    """
    trainer = proto.trainer_spec
    is_bpe = trainer.model_type == TrainerSpec.BPE
    if (
        not (is_bpe or trainer.model_type == TrainerSpec.UNIGRAM)
        or trainer.treat_whitespace_as_suffix
    ):
        return {}
    vocab = {each.piece: number for number, each in enumerate(proto.pieces)}
    special = _pieces(proto, Piece.CONTROL, Piece.UNKNOWN)
    normal = _pieces(proto, Piece.NORMAL)
    symbols = sorted(_pieces(proto, Piece.USER_DEFINED), key=len, reverse=True)
    normalizers = sparing(symbols, normalizers_of(proto.normalizer_spec))
    splits = not any(MARKER in piece[1:] for piece in normal)
    base = word_rule_of(proto.normalizer_spec, normalizers, splits=splits, at_runs=at_runs)

    steps = [components.split_on({"Regex": "|".join(map(escape, symbols))})] if symbols else []
    if symbols or not is_bpe:
        # These models would find `</s>` or `<0x41>` in a text, so such a spelling is split in two.
        halves = [_halves(each, is_bpe) for each in special if each[1:]]
        starts = [f"{escape(start)}(?={escape(rest)})" for start, rest in halves]
        pattern = "|".join([*starts, _BYTE_PIECE])
        steps.append(components.split_on({"Regex": pattern}, "MergedWithPrevious"))

    if is_bpe:
        model: Spec = {"type": "BPE", "unk_token": roles.get("unk"), "fuse_unk": True}
        model |= {"ignore_merges": bool(symbols), "vocab": vocab, "merges": _merges(proto)}
    else:
        scores = [(each.piece, each.score) for each in proto.pieces]
        model = {"type": "Unigram", "unk_id": vocab.get(roles.get("unk")), "vocab": scores}
    added = dict.fromkeys([*special, *roles.values()])
    stripped = int(proto.normalizer_spec.add_dummy_prefix)
    return assembly.assemble(
        rule=WordRule(base.normalizers, (*base.pre_tokenizers, *steps)),
        model=model | {"byte_fallback": trainer.byte_fallback},
        added_tokens=[components.added_token(each, vocab[each]) for each in added],
        post_processor=components.template(vocab, **template),
        decoders=(
            components.replace({"String": MARKER}, " "),
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": stripped, "stop": 0},
        ),
        roles=roles,
    )


def _pieces(proto: ModelProto, *types: int) -> list[str]:
    return [each.piece for each in proto.pieces if each.type in types]


def _halves(spelling: str, is_bpe: bool) -> tuple[str, str]:
    """Where to split a special token's spelling: if possible, where no piece could span the split.

    A BPE's is always after one character, since stored word counts are named by the pattern.
    """
    changes = (n for n in range(1, len(spelling)) if spelling[n].isalpha() != spelling[0].isalpha())
    at = 1 if is_bpe else next(changes, 1)
    return spelling[:at], spelling[at:]


def sparing(symbols: Sequence[str], normalizers: list[Spec]) -> list[Spec]:
    """The normalizers, between steps that hide and restore any user's symbol that would change."""
    symbols = [symbol for symbol in symbols if MARKER not in symbol]
    maps = list(map(normalizer, normalizers if symbols else []))
    if all(normalize(symbol) == symbol for symbol in symbols for normalize in maps):
        return normalizers
    swaps = [(each, chr(_STAND_IN) + chr(_STAND_IN + n)) for n, each in enumerate(symbols, 1)]
    return [
        *(components.replace({"String": symbol}, stand_in) for symbol, stand_in in swaps),
        *normalizers,
        *(components.replace({"String": stand_in}, symbol) for symbol, stand_in in swaps),
    ]


def _merges(proto: ModelProto) -> Merges:
    """SentencePiece joins any two pieces that spell a third, the best-scored third first."""
    scores = {each.piece: each.score for each in proto.pieces if each.type == Piece.NORMAL}
    return every_merge(sorted(scores, key=lambda piece: -scores[piece]))
