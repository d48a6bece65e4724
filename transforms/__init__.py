"""Beam transforms for counting, training and encoding. The commands are made of these alone.

Those that take documents take a PCollection of strings, or the portions that `ReadCorpus` gives.
"""

from tokenmill.transforms.count import CountPairs, CountWords, ReadCounts, WriteCounts
from tokenmill.transforms.encode import EncodeDocuments, WriteShards
from tokenmill.transforms.read import ReadCorpus
from tokenmill.transforms.tasks import Deal, RunTasks
from tokenmill.transforms.train import TrainTokenizer

__all__ = [
    "CountPairs",
    "CountWords",
    "Deal",
    "EncodeDocuments",
    "ReadCorpus",
    "ReadCounts",
    "RunTasks",
    "TrainTokenizer",
    "WriteCounts",
    "WriteShards",
]
