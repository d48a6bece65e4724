"""From documents to rows of token ids, with any saved tokenizer."""

from tokenmill.encoding.encoder import Encoder, load_encoder
from tokenmill.encoding.template import RowOptions

__all__ = ["Encoder", "RowOptions", "load_encoder"]
