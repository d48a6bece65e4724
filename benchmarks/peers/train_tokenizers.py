"""Training on `tokenizers`: train_tokenizers.py GLOB DIR bpe|wordpiece|word"""

import sys

from common import FILES, OUTPUT, read_texts
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

options = {"continuing_subword_prefix": "##", "limit_alphabet": 1000, "show_progress": False}
if sys.argv[3] == "bpe":
    tokenizer, trainer = Tokenizer(models.BPE()), trainers.BpeTrainer(min_frequency=2, **options)
elif sys.argv[3] == "wordpiece":
    tokenizer, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer(**options)
else:
    tokenizer, trainer = (
        Tokenizer(models.WordLevel()),
        trainers.WordLevelTrainer(show_progress=False),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
if not tokenizer.pre_tokenizer:
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
tokenizer.train_from_iterator((texts for path in FILES for texts in read_texts(path)), trainer)
tokenizer.save(str(OUTPUT / "tokenizer.json"))
