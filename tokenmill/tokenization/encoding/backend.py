"""What the encoder needs of a tokenizer, whichever library owns it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

from tokenmill.kernels.ragged import Ragged
from tokenmill.tokenization.words import WordFinder


class Backend(ABC):
    word_rule: WordFinder
    obstacle: str
    """Why the library must encode whole documents. Empty if it need not."""
    is_lossless = False
    """Whether decoding is known to give any text back as it was."""
    vocab_size: int
    """One more than the highest id."""
    special_tokens: dict[str, tuple[str, int]]
    """The token and its id, by role: `bos`, `eos`, `pad`, `unk` or `mask`."""
    unknown_id: int | None
    """The id for text that has no token. None if no text can become that token."""
    template: tuple[list[int], list[int]]
    """The ids before and after each text."""
    _vocab: Mapping[str, int]
    _added: Mapping[str, int] = {}

    def id_of(self, token: str) -> int | None:
        return self._added.get(token, self._vocab.get(token))

    def token_of(self, number: int) -> str | None:
        """An added token is found without inverting the whole vocabulary."""
        return self._added_by_id.get(number) or self._vocab_by_id.get(number)

    @cached_property
    def _added_by_id(self) -> dict[int, str]:
        return {number: token for token, number in self._added.items()}

    @cached_property
    def _vocab_by_id(self) -> dict[int, str]:
        return {number: token for token, number in self._vocab.items()}

    @abstractmethod
    def tokenize(self, words: Ragged) -> Ragged:
        """The ids of each word that the word rule has found."""

    @abstractmethod
    def encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        """What the owner library gives, with no template."""

    @abstractmethod
    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str: ...

    @abstractmethod
    def complete_files(self) -> dict[str, bytes]:
        """The tokenizer's files, with whatever more `AutoTokenizer` needs."""
