"""Tokenizers that others trained, or that the reference libraries train here."""

import base64
import io
import json

import sentencepiece
from patterns import BLOOM, GPT4, O200K
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as splits

from tokenmill.settings.patterns import PATTERNS
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.sentencepiece_proto import NormalizerSpec, normalizers_of

PUBLISHED = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "EleutherAI/pythia-70m",
]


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


def _byte_level(texts, steps, added=(), normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer, tokenizer.decoder = splits.Sequence(steps), decoders.ByteLevel()
    tokenizer.normalizer = normalizer
    options = {"initial_alphabet": splits.ByteLevel.alphabet(), "show_progress": False}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=1500, **options))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.add_tokens(list(added))
    return tokenizer


def _isolating(*patterns):
    steps = [splits.Split(Regex(pattern), "isolated") for pattern in patterns]
    return [*steps, splits.ByteLevel(add_prefix_space=False, use_regex=False)]


def gpt_oss(texts):
    return _byte_level(texts, _isolating(O200K), ignore_merges=True)


def bloom(texts):
    return _byte_level(texts, _isolating(BLOOM))


def deepseek(texts):
    return _byte_level(texts, _isolating(*PATTERNS["deepseek"]), ["<x>", "<｜User｜>"])


def olmo2(texts):
    steps = [splits.Split(Regex(GPT4), "removed", invert=True), *_isolating()]
    return _byte_level(texts, steps, [AddedToken("<x>", normalized=False)])


def falcon(texts):
    steps = [splits.Punctuation("contiguous"), splits.ByteLevel(add_prefix_space=False)]
    return _byte_level(
        texts, [*steps, splits.Digits(), splits.Split(Regex("[0-9]" * 3), "isolated")]
    )


def neox(texts):
    """Its runs of spaces are added tokens, which are matched after normalizing."""
    runs = [" " * length for length in range(24, 1, -1)]
    return _byte_level(texts, [splits.ByteLevel(add_prefix_space=False)], runs, normalizers.NFC())


def gemma(texts):
    """No real split, one merge that spans a space, and whitespace and tags as added tokens."""
    spec = json.loads(llama2([*texts, "> < ." * 99]).to_str())
    spec["model"]["vocab"][".▁"] = len(spec["model"]["vocab"])
    spec["model"]["merges"].insert(0, [".", "▁"])
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = splits.Split(" ", "merged_with_previous")
    added = ["\n", "\n\n", "\t", "▁▁", "<x>"]
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in added])
    return tokenizer


LAYOUTS = [llama2, llama3, gpt_oss, bloom, deepseek, olmo2, falcon, neox, gemma]


def ranks_of(path):
    lines = map(bytes.split, path.read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


def write_ranks(path, ranks):
    path.parent.mkdir(exist_ok=True)
    ordered = sorted(ranks, key=lambda token: (len(token) > 1, ranks[token]))
    path.write_bytes(b"".join(b"%b %d\n" % (base64.b64encode(t), ranks[t]) for t in ordered))
    return path


def like_ours(folder, model, trainer, texts):
    """What `tokenizers` learns with the normalizer and split of one of ours."""
    ours, theirs = Tokenizer.from_file(str(folder / "tokenizer.json")), Tokenizer(model)
    theirs.normalizer, theirs.pre_tokenizer = ours.normalizer, ours.pre_tokenizer
    theirs.train_from_iterator(texts, trainer)
    return theirs


def sentencepiece_like_ours(texts, kind, vocab_size, **options):
    """What `sentencepiece` learns from the texts themselves, with our defaults."""
    data = io.BytesIO()
    defaults = {
        "split_digits": True,
        "byte_fallback": True,
    }
    defaults |= {"pad_id": 0, "unk_id": 1, "bos_id": 2, "eos_id": 3, "max_sentence_length": 1 << 30}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=data,
        model_type=kind,
        vocab_size=vocab_size,
        minloglevel=2,
        **defaults | options,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=data.getvalue())


def precompiled():
    """The normalizer in which T5 and XLM-R keep SentencePiece's rules."""
    rules = sentencepiece.SentencePieceNormalizer(
        rule_name="nmt_nfkc_cf"
    ).serialized_normalizer_spec()
    return normalizers_of(NormalizerSpec.FromString(rules))[-1]
