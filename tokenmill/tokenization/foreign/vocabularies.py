"""Reading GPT-2's vocab.json with merges.txt, and BERT's vocab.txt."""

import re
import unicodedata
from pathlib import Path

from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.tokenization import assembly
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.byte_level import bytes_of
from tokenmill.tokenization.spec.components import byte_level_steps
from tokenmill.tokenization.spec.declared import declared_ids
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.regex_dialect import checked_regex
from tokenmill.tokenization.spec.roles import USUAL_SPELLINGS
from tokenmill.tokenization.spec.vocab_files import read_merges, read_vocab, read_word_pieces
from tokenmill.tokenization.words import WordRule

_BERT_TOKENS = {role: f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
_MOST_SPANNING = 0.002
"""Under its own pattern, only the odd token of a BPE is more than one word, such as `'l`."""


def from_vocab_and_merges(
    vocab_file: Path, merges_file: Path, declared: Saved, supplied: Supplied
) -> dict[str, bytes]:
    """A byte-level BPE with no template, as Megatron's GPT2BPETokenizer reads it."""
    name, listed = declared.name, declared_ids(declared)
    subject = f"{name} is a vocabulary with merges"
    supplied.allow(subject, "pattern", "regex", "special_tokens", "reserved_tokens")
    for path in (vocab_file, merges_file):
        if not path.is_file():
            raise MissingFileError(f"{name} is half of a BPE; put its {path.name} beside it.")
    vocab, merges = read_vocab(vocab_file), read_merges(merges_file)
    made = dict.fromkeys(left + right for left, right in merges)
    if "Ġ" not in vocab or not all(token in vocab and bytes_of(token) for token in made):
        raise TokenmillError(
            f"{subject} that are not those of a byte-level BPE. Name its tokenizer.json, or "
            "build it with `Tokenizer.from_vocab`."
        )
    usual = (token for each in USUAL_SPELLINGS.values() for token in each if token not in made)
    special = {token: vocab[token] for token in usual if token in vocab}
    special |= supplied.special_ids(name, vocab | listed)
    for token in sorted(vocab.keys() - made - special.keys() - listed.keys()):
        if any(token[:at] in vocab and token[at:] in vocab for at in range(1, len(token))):
            raise TokenmillError(
                f"{name}: no merge makes {token!r}. Is {merges_file.name} cut short? If not, name "
                "that token in --special-tokens."
            )
    model = {"type": "BPE", "vocab": vocab | listed | special, "merges": merges}

    regex = checked_regex(supplied.regex, supplied.pattern)
    steps = byte_level_steps(supplied.pattern or "gpt2", regex)
    if not (supplied.pattern or supplied.regex):
        _check_split(subject, list(made), steps[0])
    steps[-1]["add_prefix_space"] = bool(declared.config().get("add_prefix_space"))
    return assembly.assemble_byte_level(steps, model, special)


def _check_split(subject: str, tokens: list[str], step: Spec) -> None:
    """Refuse to take GPT-2's pattern for granted if the tokens could not have come from it."""
    texts = ((bytes_of(token) or b"").decode(errors="replace") for token in tokens)
    split = reference.pre_tokenizer(step)
    whole = (text for text in texts if "\ufffd" not in text and text[0] != "'")
    if len(spanning := [text for text in whole if split(text)[1:]]) > _MOST_SPANNING * len(tokens):
        raise UsageError(
            f"{subject}, and GPT-2's pattern would split {len(spanning):,} of its tokens, such as "
            f"{spanning[0]!r}. Give its own --pattern or --regex."
        )


def from_word_pieces(path: Path, declared: Saved, supplied: Supplied) -> dict[str, bytes]:
    """BERT's tokenizer. It is uncased as its config says, or else if no token has a capital."""
    name, config = declared.name, declared.config()
    supplied.allow(f"{name} is a vocab.txt", "lowercase", "strip_accents", "special_tokens")
    vocab = read_word_pieces(path)
    roles = {role: token for role, token in _BERT_TOKENS.items() if token in vocab}
    if not roles.keys() >= {"unk", "cls", "sep"}:
        raise TokenmillError(f"{name}: a vocab.txt needs the tokens [UNK], [CLS] and [SEP].")
    letters = "".join({each for token in vocab if token[:1] != "[" for each in token})
    lowercase = supplied.lowercase
    if lowercase is None:
        lowercase = config.get("do_lower_case", not re.search("[A-Z]", letters))
        if declared.files and not (lowercase or "do_lower_case" in config):
            raise UsageError(
                f"{name}: its vocab.txt has capitals, but its config leaves BERT's class to "
                "lowercase the text. Give --lowercase or --no-lowercase."
            )
    strips = supplied.strip_accents
    strips = config.get("strip_accents") if strips is None else strips
    if strips is None:
        has_accents = re.search("[a-z][\u0300-\u036f]", unicodedata.normalize("NFD", letters))
        strips = lowercase and ("do_lower_case" in config or not has_accents)

    vocab |= declared_ids(declared)
    special = {token: vocab[token] for token in roles.values()} | supplied.special_ids(name, vocab)
    vocab |= special
    normalizer = components.bert_normalizer(lowercase=lowercase, strip_accents=strips)
    normalizer["handle_chinese_chars"] = config.get("tokenize_chinese_chars", True)
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    return assembly.assemble(
        rule=WordRule((normalizer,), ({"type": "BertPreTokenizer"},)),
        model=model | {"max_input_chars_per_word": 100, "vocab": vocab},
        added_tokens=[components.added_token(token, vocab[token]) for token in special],
        post_processor=components.template(vocab, ["[CLS]"], ["[SEP]"]),
        decoders=({"type": "WordPiece", "prefix": "##", "cleanup": True},),
        roles=roles,
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
    )
