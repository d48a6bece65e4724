"""Training as a task: one worker loads all the distinct words, and saves the tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from tokenmill.counts.counting import commonest, sum_counts
from tokenmill.counts.tasks import Partition
from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.models.base import Model
from tokenmill.storage import Store, for_each
from tokenmill.system.machine import memory_limit
from tokenmill.work.files import WrittenFile, write_file
from tokenmill.work.task import Advance, Task, is_staging

_PROGRAM_BYTES = 400 << 20


class SavedTokenizer(Struct, frozen=True):
    files: dict[str, WrittenFile]
    vocab_size: int
    trained_words: int | None
    """How many of the distinct words `max_words` left, if it left out any."""

    @property
    def folder(self) -> Store:
        return self.files["tokenizer.json"].place.parent


@dataclass(frozen=True)
class Train(Task[SavedTokenizer]):
    model: Model
    checksums: dict[str, str]
    """Of the files that the model has read, which its own fields only name."""
    partitions: tuple[Partition, ...]
    pairs: Array | None = field(repr=False)
    """The counts of all the words' pairs, if they are known."""
    max_words: int | None

    @classmethod
    def plan(
        cls,
        folder: Store,
        model: Model,
        max_words: int | None,
        partitions: Sequence[Partition],
        pairs: Sequence[Array],
    ) -> list["Train"]:
        ordered = tuple(sorted((Partition(*each) for each in partitions), key=lambda p: p.number))
        for _, counts in ordered:
            counts.check_rule(model.word_rule.name)
        checksums = (model.base.checksums if model.base else {}) | {"chat": model.chat_sha256}
        return [cls(folder, model, checksums, ordered, next(iter(pairs), None), max_words)]

    @property
    def size(self) -> int:
        return self.model.vocab_size or 1

    def run(self, advance: Advance) -> SavedTokenizer:
        distinct = sum(each.distinct_words for _, each in self.partitions)
        if not distinct:
            raise TokenmillError("There is no text to train on.")
        most = self.max_words if self.max_words and self.max_words < distinct else None
        words, reported = self._load(distinct, most), 0

        def show(done: int) -> None:
            nonlocal reported
            advance(done - reported)
            reported = done

        pairs = sum_pairs(map(self.model.count_pairs, words)) if self.pairs is None else self.pairs
        trained = self.model.train_weighted(words, pairs, show, self.partitions[0].counts.units)
        trained = self.model.finish(trained)
        folder = self.folder / self.key if is_staging(self.folder) else self.folder
        files = {
            name: write_file(folder / name, data) for name, data in trained.saved.files.items()
        }
        return SavedTokenizer(files, trained.vocab_size, most)

    def _load(self, distinct: int, most: int | None) -> list[WordCounts]:
        """The words to train on, once it is known that training on them will fit in memory."""
        word_bytes = sum(each.distinct_bytes for _, each in self.partitions) / distinct
        per_word = self.model.memory[0] + self.model.memory[1] * word_bytes
        needed, limit = _PROGRAM_BYTES + per_word * (most or distinct), memory_limit()
        if needed > limit:
            fitting = max(int(0.9 * (limit - _PROGRAM_BYTES) / per_word), 1)
            raise TokenmillError(
                f"Training on {most or distinct:,} distinct words needs about {needed / 1e9:.1f} "
                f"GB, and there are {limit / 1e9:.1f} GB here. The counts are kept: add "
                f"--max-words {round(fitting, 2 - len(str(fitting)))} to train on the commonest, "
                "or run the same command on a larger machine."
            )
        tables = (each.load() for _, each in self.partitions)
        if len({each.number for each in self.partitions}) < len(self.partitions):
            words = [sum_counts(tables)]  # Flattened collections have words in common.
            return [commonest(words, most)] if most else words
        return (
            [commonest(tables, most)]
            if most
            else for_each(lambda p: p.counts.load(), self.partitions)
        )
