"""Counting the words of a corpus, and storing the counts."""
