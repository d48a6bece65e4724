"""From documents to words: where to cut, how to normalize, and how to split."""

from tokenmill.splits.split import Split, Splitter, WordFinder

__all__ = ["Split", "Splitter", "WordFinder"]
