"""Training on `sentencepiece`, from plain text: train_sentencepiece.py GLOB DIR TYPE SIZE"""

import sys

import sentencepiece
from common import CORES, FILES, OUTPUT

sentencepiece.SentencePieceTrainer.train(
    input=FILES,
    model_prefix=OUTPUT / "tokenizer",
    model_type=sys.argv[3],
    vocab_size=sys.argv[4],
    normalization_rule_name="nmt_nfkc_cf",
    split_digits=True,
    byte_fallback=True,
    hard_vocab_limit=False,
    max_sentence_length=1 << 30,
    num_threads=CORES,
    minloglevel=2,
)
