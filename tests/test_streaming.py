"""A task holds a bounded part of its shard, even of text that never repeats."""

import random
import tracemalloc

from helpers import manifest_of, write_corpus

import tokenmill
from tokenmill.corpus.documents import batches_of
from tokenmill.counts.counting import count_words
from tokenmill.models import make_model
from tokenmill.output.shards import shuffling
from tokenmill.tokenization.chunking import chunk


def test_memory_does_not_follow_the_size_of_a_shard(monkeypatch):
    monkeypatch.setattr("tokenmill.tokenization.chunking.DICTIONARY_BYTES", 1 << 20)
    rng = random.Random(0)
    words = ["".join(map(chr, rng.choices(range(0x4E00, 0x9000), k=5))) for _ in range(500)]

    def peak(batches):
        texts = (["。".join(rng.choices(words, k=50)) for _ in range(100)] for _ in range(batches))
        tracemalloc.start()
        for _ in count_words(
            chunk((b for t in texts for b in batches_of(t)), make_model().word_rule)
        ):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)  # Loads the kernels.
    assert peak(300) < 1.2 * peak(30)


def test_shuffling_text_that_compresses_well_makes_shards_by_its_real_size(
    tmp_path, output, monkeypatch
):
    monkeypatch.setattr("tokenmill.corpus.plan.LARGEST_BYTES", 100_000)
    monkeypatch.setattr("tokenmill.corpus.blocks.BLOCK_BYTES", 50_000)
    monkeypatch.setattr("tokenmill.output.shards.shuffling._SPILL_BYTES", 200_000)
    monkeypatch.setattr("tokenmill.output.shards.shuffling._BANDS", 4)
    path, held = write_corpus(tmp_path / "a.jsonl.gz", ["la ruota gira " * 70] * 3000), []
    assert path.stat().st_size < 20_000
    write = shuffling.write_spill
    monkeypatch.setattr(
        shuffling, "write_spill", lambda *given: held.append(write(*given)) or held[-1]
    )
    tokenmill.encode(path, tmp_path / "out", tokenizer=output, shuffle=0)
    assert max(shard["documents"] for shard in manifest_of(tmp_path / "out")["shards"]) < 150
    assert max(spill.file.bytes for spill in held) < 300_000
