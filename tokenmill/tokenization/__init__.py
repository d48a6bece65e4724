"""Applying a tokenizer: its files, how it finds words, and how it turns them into ids."""
