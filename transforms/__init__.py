"""Beam transforms for counting, training and encoding, to use in any pipeline.

Those that take documents take a PCollection of strings, or the shards that `ReadCorpus` gives.
"""

from tokenmill.transforms.count import CountPairs, CountWords, ReadCounts, WriteCounts
from tokenmill.transforms.encode import EncodeDocuments, WriteShards
from tokenmill.transforms.read import ReadCorpus
from tokenmill.transforms.train import TrainTokenizer

__all__ = [
    "CountPairs",
    "CountWords",
    "EncodeDocuments",
    "ReadCorpus",
    "ReadCounts",
    "TrainTokenizer",
    "WriteCounts",
    "WriteShards",
]
