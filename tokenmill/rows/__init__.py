"""Writing rows of token ids as shards, in each output format, and reading them back."""

from tokenmill.rows.layout import Layout, Rows
from tokenmill.rows.shard_files import FORMATS, ShardFile, read_rows, write_rows

__all__ = ["FORMATS", "Layout", "Rows", "ShardFile", "read_rows", "write_rows"]
