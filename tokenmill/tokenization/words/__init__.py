"""From documents to words: where to cut, how to normalize, and how to split."""

from tokenmill.tokenization.words.pre_tokenizers import Splitter
from tokenmill.tokenization.words.rule import WordFinder, WordRule

__all__ = ["Splitter", "WordFinder", "WordRule"]
