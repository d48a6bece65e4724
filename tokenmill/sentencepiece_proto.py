"""Expressing a SentencePiece model as a tokenizer.json."""

import base64
from collections.abc import Sequence
from typing import Any, TypeAlias

from sentencepiece import sentencepiece_model_pb2

from tokenmill import assembly, components, reference
from tokenmill.components import MARKER, escape
from tokenmill.reference import Spec
from tokenmill.splits import Split

ModelProto: TypeAlias = sentencepiece_model_pb2.ModelProto
NormalizerSpec: TypeAlias = sentencepiece_model_pb2.NormalizerSpec
TrainerSpec: TypeAlias = sentencepiece_model_pb2.TrainerSpec
_Piece: Any = ModelProto.SentencePiece

_BYTE_PIECE = "<(?=0x[0-9A-F]{2}>)"


def normalizers_of(rules: NormalizerSpec) -> list[Spec]:
    """The nearest that a tokenizer.json comes to SentencePiece's rules for characters."""
    steps: list[Spec] = []
    if "nfkc" in rules.name:
        steps.append({"type": "NFC"})  # `Precompiled` drops the accent of a decomposed capital.
    if rules.precompiled_charsmap:
        table = base64.b64encode(rules.precompiled_charsmap).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": table})
    return steps


def split_of(rules: NormalizerSpec, normalizers: Sequence[Spec], *, splits: bool = True) -> Split:
    """These normalizers, then SentencePiece's rules for spaces. Each word starts at a `▁`."""
    steps = list(normalizers)
    scheme = "never"
    if rules.remove_extra_whitespaces:
        steps.append(components.replace(components.SPARE_SPACES, ""))
        if rules.add_dummy_prefix:
            scheme = "always"  # It takes a leading space for the prefix.
        else:
            steps.append(components.replace({"Regex": r"\A "}, ""))
    elif rules.add_dummy_prefix:
        steps.insert(0, {"type": "Prepend", "prepend": " "})
    return Split(tuple(steps), (components.metaspace(scheme, split=splits),))


def roles_of(proto: ModelProto) -> dict[str, str]:
    special = _pieces(proto, _Piece.CONTROL, _Piece.UNKNOWN)
    named = {
        role: getattr(proto.trainer_spec, f"{role}_piece") for role in ("bos", "eos", "pad", "unk")
    }
    return {role: piece for role, piece in named.items() if piece in special}


def convert(proto: ModelProto, *, has_template: bool) -> dict[str, bytes]:
    """The files that `AutoTokenizer` opens, or none for a kind that they cannot express."""
    trainer = proto.trainer_spec
    is_bpe = trainer.model_type == TrainerSpec.BPE
    if (
        not (is_bpe or trainer.model_type == TrainerSpec.UNIGRAM)
        or trainer.treat_whitespace_as_suffix
    ):
        return {}
    vocab = {each.piece: number for number, each in enumerate(proto.pieces)}
    special, roles = _pieces(proto, _Piece.CONTROL, _Piece.UNKNOWN), roles_of(proto)
    normal = _pieces(proto, _Piece.NORMAL)
    normalizers = normalizers_of(proto.normalizer_spec)
    base = split_of(
        proto.normalizer_spec, normalizers, splits=not any(MARKER in piece[1:] for piece in normal)
    )

    # A user's symbol is set apart after normalizing, or before if that would change it.
    symbols = sorted(_pieces(proto, _Piece.USER_DEFINED), key=len, reverse=True)
    early = [symbol for symbol in symbols if _is_changed(symbol, normalizers)]
    late = "|".join(escape(symbol) for symbol in symbols if symbol not in early)
    steps = [components.split_on({"Regex": late})] if late else []
    if late or not is_bpe:
        # These models would find `</s>` or `<0x41>` in a text, so such a spelling is split in two.
        starts = [f"{escape(each[0])}(?={escape(each[1:])})" for each in special if each[1:]]
        pattern = "|".join([*starts, _BYTE_PIECE])
        steps.append(components.split_on({"Regex": pattern}, "MergedWithPrevious"))

    if is_bpe:
        model: Spec = {"type": "BPE", "unk_token": roles.get("unk"), "fuse_unk": True}
        model |= {"ignore_merges": bool(late), "vocab": vocab, "merges": _merges(proto)}
    else:
        scores = [(each.piece, each.score) for each in proto.pieces]
        model = {"type": "Unigram", "unk_id": vocab.get(roles.get("unk")), "vocab": scores}
    ends = (roles.get(role) if has_template else None for role in ("bos", "eos"))
    stripped = int(proto.normalizer_spec.add_dummy_prefix)
    return assembly.assemble(
        split=Split(base.normalizers, (*base.pre_tokenizers, *steps)),
        model=model | {"byte_fallback": trainer.byte_fallback},
        added_tokens=[
            assembly.added_token(each, vocab[each], special=each in special)
            for each in special + early
        ],
        post_processor=assembly.template(vocab, *ends),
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


def _is_changed(symbol: str, normalizers: Sequence[Spec]) -> bool:
    return " " in symbol or any(
        reference.normalizer(spec)(symbol) != symbol for spec in normalizers
    )


def _merges(proto: ModelProto) -> list[tuple[str, str]]:
    """SentencePiece joins any two pieces that spell a third, the best-scored third first."""
    scores = {each.piece: each.score for each in proto.pieces if each.type == _Piece.NORMAL}
    return [
        (piece[:at], piece[at:])
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for at in range(1, len(piece))
        if piece[:at] in scores and piece[at:] in scores
    ]
