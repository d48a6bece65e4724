"""WordPiece, as in BERT. It trains as BPE does, keeps the vocabulary and drops the merges."""

from dataclasses import dataclass

from tokenmill.models.base import Merges
from tokenmill.models.bpe import Bpe
from tokenmill.tokenization.spec.reference import Spec

_LONGEST_WORD = 100


@dataclass(frozen=True, kw_only=True)
class WordPiece(Bpe):
    """`--model wordpiece`."""

    min_frequency: int = 0

    def _model(self, vocab: dict[str, int], merges: Merges) -> tuple[Spec, dict[str, bytes]]:
        lines = "".join(f"{token}\n" for token in sorted(vocab, key=vocab.__getitem__))
        model = {"type": "WordPiece", "max_input_chars_per_word": _LONGEST_WORD, "vocab": vocab}
        return model, {"vocab.txt": lines.encode()}
