"""From documents to rows of token ids, with any saved tokenizer."""

from tokenmill.tokenization.encoding.encoder import Encoder, load_encoder
from tokenmill.tokenization.encoding.template import RowOptions

__all__ = ["Encoder", "RowOptions", "load_encoder"]
