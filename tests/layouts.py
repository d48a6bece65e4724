"""Tokenizers that the library trains, laid out as Llama's are."""

import json

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splits

from tokenmill.encoding.word_models import BYTE_TOKENS
from tokenmill.kernels.regex_split import GPT4


def llama2(texts, vocab_size=1500):
    """No pre-tokenizer, a `▁` before the text, and bytes for unknown characters."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.pre_tokenizer = splits.Split(Regex("▁*[^▁]*"), "isolated")
    special = ["<unk>", "<s>", "</s>", *BYTE_TOKENS]
    options = {"limit_alphabet": vocab_size // 20, "show_progress": False}
    tokenizer.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=vocab_size, special_tokens=special, **options)
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    spec = json.loads(tokenizer.to_str())
    spec |= {"pre_tokenizer": None, "added_tokens": spec["added_tokens"][:3]}
    return Tokenizer.from_str(json.dumps(spec))


def llama3(texts, vocab_size=1500):
    """GPT-4's split, whole words before merges, and special tokens after the vocabulary."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=True))
    steps = [
        splits.Split(Regex(GPT4), "isolated"),
        splits.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    tokenizer.pre_tokenizer, tokenizer.decoder = splits.Sequence(steps), decoders.ByteLevel()
    options = {"initial_alphabet": splits.ByteLevel.alphabet(), "show_progress": False}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=vocab_size, **options))
    bos = "<|begin_of_text|>"
    tokenizer.add_special_tokens([bos, "<|end_of_text|>"])
    start = processors.TemplateProcessing(
        f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))]
    )
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), start])
    return tokenizer
