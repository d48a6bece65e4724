"""What the encoder needs of a tokenizer, whichever library owns it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from tokenmill.kernels.ragged import Ragged
from tokenmill.tokenization.words import WordFinder


class Backend(Protocol):
    @property
    def word_rule(self) -> WordFinder: ...

    @property
    def tokenize(self) -> Callable[[Ragged], Ragged]:
        """Gives the ids of each word that the word rule finds."""

    @property
    def obstacle(self) -> str:
        """Why the library must encode whole documents. Empty if it need not."""

    @property
    def is_lossless(self) -> bool:
        """Whether decoding is known to give any text back as it was."""

    @property
    def vocab_size(self) -> int:
        """One more than the highest id."""

    @property
    def special_tokens(self) -> dict[str, tuple[str, int]]:
        """The token and its id, by role: `bos`, `eos`, `pad`, `unk` or `mask`."""

    @property
    def unknown_id(self) -> int | None:
        """The id for text that has no token. None if no text can become that token."""

    @property
    def template(self) -> tuple[list[int], list[int]]:
        """The ids before and after each text."""

    def id_of(self, token: str) -> int | None: ...

    def token_of(self, number: int) -> str | None: ...

    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        """What the owner library gives, with no template."""

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str: ...

    def complete_files(self) -> dict[str, bytes]:
        """The tokenizer's files, with whatever more `AutoTokenizer` needs."""
