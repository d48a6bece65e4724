"""Writing rows of token ids as shards, in each output format, and reading them back."""

from tokenmill.output.shards.layout import Layout
from tokenmill.output.shards.shard_files import FORMATS, ShardFile, read_rows, write_rows
from tokenmill.tokenization.rows import Rows

__all__ = ["FORMATS", "Layout", "Rows", "ShardFile", "read_rows", "write_rows"]
