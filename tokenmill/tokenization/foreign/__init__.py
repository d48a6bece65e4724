"""Tokenizers in other formats, each of which is converted to a tokenizer.json as it is read."""
