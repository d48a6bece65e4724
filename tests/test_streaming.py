"""A task holds a bounded part of its shard, even of text that never repeats."""

import random
import tracemalloc

from tokenmill.corpus.documents import batches_of
from tokenmill.counts.counting import count_words, spill
from tokenmill.models import make_model
from tokenmill.storage import store_of
from tokenmill.tokenization.chunking import chunk


def test_memory_does_not_follow_the_size_of_a_shard(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenmill.tokenization.chunking.DICTIONARY_BYTES", 1 << 20)
    rng = random.Random(0)
    words = ["".join(map(chr, rng.choices(range(0x4E00, 0x9000), k=5))) for _ in range(500)]

    def peak(batches):
        texts = (["。".join(rng.choices(words, k=50)) for _ in range(100)] for _ in range(batches))
        tracemalloc.start()
        spill(
            count_words(chunk((b for t in texts for b in batches_of(t)), make_model().word_rule)),
            store_of(tmp_path / "f"),
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)  # Loads the kernels.
    assert peak(300) < 1.2 * peak(30)
