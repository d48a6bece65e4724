"""What a finished command tells its caller."""

import json
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Summary:
    """A job's totals. Those that its command does not produce are None. Print it for a report."""

    output: Path | str
    """A path, or a URL."""
    seconds: float
    status: str
    """`written`, `updated`, or `unchanged` if there was nothing to do."""
    format: str | None = None
    documents: int | None = None
    validation_documents: int | None = None
    empty_documents: int | None = None
    overlapping_documents: int | None = None
    """Those left out of the train split because a validation input has them too."""
    skipped_records: int | None = None
    text_bytes: int | None = None
    words: int | None = None
    distinct_words: int | None = None
    trained_words: int | None = None
    """How many of the distinct words `max_words` left, if it left out any."""
    vocab_size: int | None = None
    tokens: int | None = None
    unknown_tokens: int | None = None
    row_start: list[str] | None = None
    row_end: list[str] | None = None
    """The tokens before and after each document's own."""
    shards: int | None = None
    new_files: int | None = None
    changed_files: int | None = None
    missing_files: int | None = None
    unread_files: int | None = None
    """How many files in the input folders were not read."""
    written_shards: int | None = None
    processes: int | None = None
    workers: int | None = None
    """How many processes, and threads in them, shared the tasks of the widest phase."""

    @property
    def bytes_per_token(self) -> float | None:
        """UTF-8 bytes of text for each token written, those of the template included."""
        return self.text_bytes / self.tokens if self.text_bytes and self.tokens else None

    @property
    def unknown_share(self) -> float | None:
        """The share of the tokens written that are the unknown token."""
        return None if self.unknown_tokens is None else self.unknown_tokens / (self.tokens or 1)

    def to_json(self) -> str:
        rates = {"bytes_per_token": self.bytes_per_token, "unknown_share": self.unknown_share}
        return json.dumps(asdict(self) | rates, default=str)

    def __str__(self) -> str:
        figures = {
            "documents": self.documents,
            "for validation": self.validation_documents or None,
            "empty documents": self.empty_documents or None,
            "in both splits": self.overlapping_documents,
            "skipped records": self.skipped_records or None,
            "bytes of text": self.text_bytes,
            "words": self.words,
            "distinct words": self.distinct_words,
            "trained on": self.trained_words,
            "vocabulary": self.vocab_size,
            "tokens": self.tokens,
            "shards": self.shards,
        }
        if self.status != "written":
            figures |= {
                "new files": self.new_files,
                "changed files": self.changed_files,
                "missing files": self.missing_files or None,
                "shards written": self.written_shards,
            }
        lines = [f"  {name:<16}{n:>16,}" for name, n in figures.items() if n is not None]
        if self.bytes_per_token:
            lines.append(f"  {'bytes per token':<16}{self.bytes_per_token:>16.2f}")
        if self.unknown_share is not None:
            lines.append(f"  {'unknown tokens':<16}{self.unknown_share:>16.3%}")
        if self.row_start is not None and self.row_end is not None:
            lines.append(
                f"  {'each row':<16}{' '.join([*self.row_start, 'TEXT', *self.row_end]):>16}"
            )
        if self.status == "unchanged":
            return "\n".join([f"{self.output} is up to date.", *lines])
        verb = "Wrote" if self.status == "written" else "Updated"
        return "\n".join(
            [f"{verb} {self.output} in {self.seconds:.1f} s.", *lines, *self._next_steps()]
        )

    def _next_steps(self) -> list[str]:
        folder = str(self.output)
        if self.vocab_size is None:
            return [
                "",
                "To train on it:",
                f"  tokenmill train --counts {shlex.quote(folder)} --output DIR",
            ]
        if not isinstance(self.output, Path):
            return []
        steps = [
            f"  tokenizer = transformers.AutoTokenizer.from_pretrained({folder + '/tokenizer'!r})"
        ]
        if self.format == "parquet":
            steps.append(f"  dataset = datasets.load_dataset({str(self.output.absolute())!r})")
        return ["", "To load it:", *steps]


@dataclass(frozen=True)
class Verdict:
    """What `verify` checked, and what it found wrong."""

    output: str
    files: int
    shards: int
    documents: int
    reencoded_documents: int
    problems: list[str]

    def to_json(self) -> str:
        return json.dumps({"ok": not self.problems} | asdict(self))

    def __str__(self) -> str:
        if problems := list(dict.fromkeys(self.problems)):
            more = len(problems) - _PROBLEMS_SHOWN
            shown = problems[:_PROBLEMS_SHOWN] + [f"and {more:,} more"] * (more > 0)
            return "\n  ".join([f"{self.output} is damaged:", *shown])
        lines = [f"{self.output} is sound: its {self.files:,} files match the manifest."]
        if self.shards:
            lines.append(f"Its {self.documents:,} documents are all there, with ids in range.")
            lines.append(
                f"The reference library agrees on a sample of {self.reencoded_documents:,}."
                if self.reencoded_documents
                else "None was encoded again, as the input has changed or is not there."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class Report:
    """Where a report's page is, and the figures of its report.json."""

    page: str
    figures: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        sample = self.figures["sample"]
        lines = [
            f"Wrote {self.page}, and its figures as JSON beside it.",
            f"Bytes per token, on {sample['documents']:,} {sample['split']} documents:",
        ]
        for each in self.figures["tokenizers"]:
            lost = (
                f", but {rate:.2%} of its tokens are unknown"
                if (rate := each["unknown_rate"])
                else ""
            )
            lines.append(f"  {each['bytes_per_token'] or 0:6.2f}  {each['name']}{lost}")
        return "\n".join(lines)
