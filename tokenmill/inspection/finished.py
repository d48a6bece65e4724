"""A finished output, opened for reading."""

import struct
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa

from tokenmill import manifest
from tokenmill.corpus.files import InputFile
from tokenmill.corpus.finding import list_files
from tokenmill.errors import MissingFileError, TokenmillError, describe
from tokenmill.manifest import Record
from tokenmill.output.folder import PRIVATE
from tokenmill.output.records import identity_of
from tokenmill.output.shards import Layout, Rows, read_rows
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import store_of
from tokenmill.tokenization.encoding import Encoder, RowOptions, load_encoder
from tokenmill.tokenization.spec.saved import PROTO, find_saved


class Finished:
    def __init__(self, name: str) -> None:
        self.folder = store_of(name)
        if not (self.folder / manifest.NAME).entry():
            if (self.folder / PRIVATE).files():
                raise TokenmillError(
                    f"{name} is not finished: let its job end, or run the same command again."
                )
            raise MissingFileError(f"{name} is not an output: it has no {manifest.NAME}.")
        self.content = manifest.read(self.folder / manifest.NAME)
        self.shards: list[Record] = self.content["shards"]
        recipe = self.content["settings"]
        self.settings = Settings(**{name: recipe[name] for name in recipe.keys() & OPTIONS.keys()})

    @cached_property
    def layout(self) -> Layout:
        if not self.shards:
            raise TokenmillError(f"{self.folder} has no shards; `run` and `encode` write them.")
        return Layout.from_json(self.content["layout"])

    @cached_property
    def encoder(self) -> Encoder:
        """The tokenizer and the row options that the shards were written with."""
        if self.content["command"] == "count":
            raise TokenmillError(f"{self.folder} holds word counts, and no tokenizer.")
        folder = self.folder / "tokenizer"
        is_proto = self.content["settings"].get("tokenizer_file") == PROTO
        saved = find_saved((folder / PROTO if is_proto else folder).address)
        return load_encoder(saved, RowOptions.of(self.settings))

    def rows(self, shard: Record) -> Iterator[Rows]:
        """A shard's documents. Raises if their ids or totals disagree with the manifest."""
        name, size = shard["path"], self.layout.vocab_size
        documents = tokens = 0
        try:
            for rows in read_rows(self.folder / name, self.layout):
                if (highest := rows.ids.flat.max(initial=0)) >= size:
                    raise TokenmillError(
                        f"{name}: has the id {highest:,}, in a vocabulary of {size:,}"
                    )
                documents, tokens = documents + rows.ids.rows, tokens + len(rows.ids.flat)
                yield rows
        except (OSError, ValueError, LookupError, struct.error, pa.ArrowException) as error:
            cause = describe(error).partition("\n")[0]
            raise TokenmillError(f"{name}: cannot be read: {cause}") from None
        if (documents, tokens) != (shard["documents"], shard["tokens"]):
            raise TokenmillError(
                f"{name}: has {documents:,} documents and {tokens:,} tokens, "
                f"not {shard['documents']:,} and {shard['tokens']:,}"
            )

    def unchanged_inputs(self) -> dict[str, InputFile]:
        """The input files, by name, that have not changed since the output was written."""
        try:
            files, _ = list_files(self.settings, lambda place: False, may_be_empty=True)
        except (TokenmillError, OSError):
            return {}
        known = {identity_of(entry)[:3] for entry in self.content["inputs"]}
        return {file.name: file for file in files if file.identity[:3] in known}
