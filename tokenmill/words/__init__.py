"""From documents to chunks, words and their counts."""
