"""The task that turns a portion of the corpus into shards of token ids."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from weakref import WeakValueDictionary

import msgspec

from tokenmill.corpus.documents import Ledger
from tokenmill.corpus.files import Kept
from tokenmill.corpus.shards import Portion
from tokenmill.corpus.tally import Account, metrics_of
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import changed_while_read
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.output.shards.layout import SHARD_TOKENS, Layout
from tokenmill.output.shards.writing import ShardFiles, write_shard
from tokenmill.settings.options import Settings
from tokenmill.tokenization.encoding import Encoder, RowOptions, load_encoder
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.rows import Rows
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.work.exchange import Spill
from tokenmill.work.files import DamagedWorkError
from tokenmill.work.task import Advance, Task, key_of, this_worker

_encoders: WeakValueDictionary[str, Encoder] = WeakValueDictionary()
_lock, _this_thread = threading.Lock(), threading.local()


@dataclass(frozen=True)
class Encoding:
    """A saved tokenizer and the options of its rows. It is small, so that Beam can send it."""

    tokenizer: str = field(repr=False)
    supplied: Supplied = field(repr=False)
    as_stored: bool
    checksum: str
    options: RowOptions
    layout: Layout
    unknown_id: int | None
    path: str
    """A sentence that says whether documents take the fast path."""

    @classmethod
    def of(cls, tokenizer: str, settings: Settings) -> "Encoding":
        as_stored, options = settings.rules == 1, RowOptions.of(settings)
        saved = find_saved(tokenizer, supplied := Supplied.of(settings), as_stored=as_stored)
        encoder = load_encoder(saved, options)
        layout = Layout(
            vocab_size=encoder.backend.vocab_size,
            format=settings.format,
            pack=settings.pack,
            pad_id=encoder.pad_id if settings.pack else None,
            shard_size=settings.shard_size or SHARD_TOKENS,
            row_start=encoder.ends[0],
            row_end=encoder.ends[1],
        )
        checksum, unknown = key_of(saved.checksums), encoder.backend.unknown_id
        return cls(tokenizer, supplied, as_stored, checksum, options, layout, unknown, encoder.path)

    @property
    def encoder(self) -> Encoder:
        """The encoder, which a process's threads share, with its cache of words."""
        with _lock:
            if not (encoder := _encoders.get(key := key_of(self))):
                saved = find_saved(self.tokenizer, self.supplied, as_stored=self.as_stored)
                if key_of(saved.checksums) != self.checksum:
                    raise changed_while_read(self.tokenizer)
                encoder = _encoders[key] = load_encoder(saved, self.options)
        _this_thread.encoder = encoder
        return encoder

    def layout_with(self, keep: tuple[Kept, ...]) -> Layout:
        return replace(self.layout, keep=keep)


class Encoded(msgspec.Struct, frozen=True):
    """What a task read, and the shards that it wrote or the spills that it left for shuffling."""

    accounts: Sequence[Account] = ()
    shards: Sequence[ShardFiles] = ()
    spills: Sequence[Spill] = ()
    stored_bytes: int = 0
    worker: tuple[str, int] = msgspec.field(default_factory=this_worker)


@dataclass(frozen=True)
class EncodingTask(Task[Encoded]):
    encoding: Encoding

    def metrics(self, result: Encoded) -> Mapping[str, int]:
        return metrics_of(result.accounts) | {"tokens": sum(s.tokens for s in result.shards)}

    def _write(
        self, name: str, rows: Iterable[Rows], keep: tuple[Kept, ...]
    ) -> Iterator[ShardFiles]:
        layout, unknown_id = self.encoding.layout_with(keep), self.encoding.unknown_id
        return write_shard(name, rows, layout, unknown_id, self.place_for(name))


@dataclass(frozen=True)
class EncodePortion(EncodingTask):
    portion: Portion | CarriedRows
    cache: ChunkCache | None = field(repr=False)

    @property
    def size(self) -> int:
        return self.portion.stored_bytes

    def run(self, advance: Advance) -> Encoded:
        """Encode the cached chunks, or the input if they are not all there."""
        portion, cache = self.portion, self.cache
        if isinstance(portion, CarriedRows):
            return self._store(portion.read(), Ledger(advance))
        encoder = self.encoding.encoder
        if cache and encoder.takes_chunks_of(cache.rule):
            try:
                return self._store(encoder.encode_chunks(cache.read(portion)), Ledger(advance))
            except DamagedWorkError:
                pass
            finally:
                cache.release(portion)
        return self._store(encoder.encode(portion.read()), Ledger(advance))

    def _store(self, rows: Iterable[Rows], ledger: Ledger) -> Encoded:
        by_shard = groupby(ledger.watch(rows), lambda batch: batch.labels.origin.shard)
        keep = self.portion.keep
        shards = [each for name, some in by_shard for each in self._write(name, some, keep)]
        return Encoded(ledger.accounts, shards)
