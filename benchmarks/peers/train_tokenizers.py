"""Training with BERT's split on `tokenizers`: train_tokenizers.py GLOB DIR bpe|wordpiece"""

import sys

from common import FILES, OUTPUT, read_texts
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

options = {"continuing_subword_prefix": "##", "limit_alphabet": 1000, "show_progress": False}
if sys.argv[3] == "bpe":
    tokenizer, trainer = Tokenizer(models.BPE()), trainers.BpeTrainer(min_frequency=2, **options)
else:
    tokenizer, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer(**options)
tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
tokenizer.train_from_iterator((texts for path in FILES for texts in read_texts(path)), trainer)
tokenizer.save(str(OUTPUT / "tokenizer.json"))
