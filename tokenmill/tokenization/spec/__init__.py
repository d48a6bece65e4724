"""Tokenizers as their libraries define them: their files, their parts, and the library itself."""
