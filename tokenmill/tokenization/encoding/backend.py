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
        """Gives the ids of each of the split's words."""

    @property
    def obstacle(self) -> str:
        """Why its documents cannot be cut, or nothing if they can."""

    @property
    def added_pattern(self) -> str:
        """What a document must not hold if it is to be cut, in RE2, or nothing."""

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
    def template(self) -> tuple[list[int], list[int]]:
        """The ids before and after each text."""

    def id_of(self, token: str) -> int | None: ...

    def token_of(self, number: int) -> str | None: ...

    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        """What the owner library gives, with no template."""

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str: ...

    def complete_files(self) -> dict[str, bytes]:
        """Its files, with whatever more `AutoTokenizer` needs."""
