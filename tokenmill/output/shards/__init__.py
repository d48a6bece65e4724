"""Writing rows of token ids as shards, in each output format, and reading them back."""
