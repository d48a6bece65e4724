"""A finished output, opened for reading."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from tokenmill import manifest
from tokenmill.corpus.files import Reading
from tokenmill.corpus.finding import list_files
from tokenmill.corpus.shards import FilePortion
from tokenmill.errors import MissingFileError, TokenmillError, describe
from tokenmill.manifest import InputEntry, ShardEntry
from tokenmill.output.journal import PRIVATE
from tokenmill.output.shards.layout import Layout
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import store_of
from tokenmill.tokenization.encoding import Encoder, RowOptions, load_encoder
from tokenmill.tokenization.rows import Rows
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
        self.manifest = manifest.read(self.folder)
        self.shards = self.manifest.shards
        recipe = self.manifest.settings
        options = {name: recipe[name] for name in recipe.keys() & OPTIONS.keys()}
        self.settings = Settings(**options, rules=self.manifest.rules)

    @cached_property
    def layout(self) -> Layout:
        if not self.shards:
            raise TokenmillError(f"{self.folder} has no shards; `run` and `encode` write them.")
        return Layout.of(self.manifest)

    @cached_property
    def encoder(self) -> Encoder:
        """The tokenizer and the row options that the shards were written with."""
        if self.manifest.command == "count":
            raise TokenmillError(f"{self.folder} holds word counts, and no tokenizer.")
        folder = self.folder / "tokenizer"
        is_proto = self.manifest.settings.get("tokenizer_file") == PROTO
        saved = find_saved(
            (folder / PROTO if is_proto else folder).address, as_stored=self.manifest.rules == 1
        )
        return load_encoder(saved, RowOptions.of(self.settings))

    def rows(self, shard: ShardEntry) -> Iterator[Rows]:
        """A shard's documents. Raises if their ids or totals disagree with the manifest."""
        name, size = shard.path, self.layout.vocab_size
        documents = tokens = 0
        try:
            for rows in self.layout.read(self.folder / name):
                if (highest := rows.ids.flat.max(initial=0)) >= size:
                    raise TokenmillError(
                        f"{name}: has the id {highest:,}, in a vocabulary of {size:,}"
                    )
                documents, tokens = documents + rows.ids.rows, tokens + len(rows.ids.flat)
                yield rows
        except (OSError, ValueError, LookupError, struct.error, pa.ArrowException) as error:
            cause = describe(error).partition("\n")[0]
            raise TokenmillError(f"{name}: cannot be read: {cause}") from None
        if (documents, tokens) != (shard.documents, shard.tokens):
            raise TokenmillError(
                f"{name}: has {documents:,} documents and {tokens:,} tokens, "
                f"not {shard.documents:,} and {shard.tokens:,}"
            )

    def reread(self, entries: list[InputEntry], most: int) -> list[tuple[InputEntry, FilePortion]]:
        """Up to `most` of these input files, evenly spaced among those that have not changed."""
        try:
            files = list_files(self.settings, lambda place: False, may_be_empty=True).files
        except (TokenmillError, OSError):
            return []
        known = {entry.identity[:3] for entry in self.manifest.inputs}
        unchanged = {file.name: file for file in files if file.identity[:3] in known}
        entries = [entry for entry in entries if entry.path in unchanged]
        reading = replace(Reading.of(self.settings, self.layout.keep), on_bad_record="skip")
        spaced = entries[:: len(entries) // most + 1]
        return [(entry, FilePortion.whole(unchanged[entry.path], reading)) for entry in spaced]
