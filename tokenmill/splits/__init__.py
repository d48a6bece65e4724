"""From documents to words: where to cut, how to normalize, and how to split."""

from tokenmill.splits.pre_tokenizers import Splitter
from tokenmill.splits.split import Split, WordFinder

__all__ = ["Split", "Splitter", "WordFinder"]
