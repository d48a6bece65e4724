"""What a finished job tells its caller."""

import glob
import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Summary:
    """A job's totals. Those that its command does not produce are None. Print it for a report."""

    output: Path
    seconds: float
    documents: int | None = None
    empty_documents: int | None = None
    text_bytes: int | None = None
    words: int | None = None
    distinct_words: int | None = None
    vocab_size: int | None = None
    tokens: int | None = None
    shards: int | None = None

    @property
    def bytes_per_token(self) -> float | None:
        """UTF-8 bytes of text for each token written, those of the template included."""
        return self.text_bytes / self.tokens if self.text_bytes and self.tokens else None

    def __str__(self) -> str:
        figures = {
            "documents": self.documents,
            "empty documents": self.empty_documents or None,
            "bytes of text": self.text_bytes,
            "words": self.words,
            "distinct words": self.distinct_words,
            "vocabulary": self.vocab_size,
            "tokens": self.tokens,
            "shards": self.shards,
        }
        lines = [f"Wrote {self.output} in {self.seconds:.1f} s."]
        lines += [f"  {name:<16}{n:>16,}" for name, n in figures.items() if n is not None]
        if self.bytes_per_token:
            lines.append(f"  {'bytes per token':<16}{self.bytes_per_token:>16.2f}")
        return "\n".join([*lines, "", *self._next_steps()])

    def _next_steps(self) -> list[str]:
        if self.vocab_size is None:
            counts = shlex.quote(str(self.output))
            return ["To train on it:", f"  tokenmill train --counts {counts} --output DIR"]
        tokenizer, data = str(self.output / "tokenizer"), glob.escape(str(self.output / "data"))
        steps = [f"  tokenizer = transformers.AutoTokenizer.from_pretrained({tokenizer!r})"]
        if self.shards:
            steps.append(f"  dataset = datasets.load_dataset('parquet', data_dir={data!r})")
        return ["To load it:", *steps]
