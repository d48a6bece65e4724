"""Deciding from a tokenizer's components where its documents can be cut.

A cut is safe if the two sides, tokenized apart, give the ids of the whole. It is made before a
separator that follows anything but whitespace, and only for the components listed here:

- The first pre-tokenizer that looks at spaces must start a word at that separator, and find the
  same words on each side whatever is on the other. Later ones see the same words either way.
- Normalizers must act on each side alone, and leave the separator as one that starts a word.
- A normalizer can turn a character into a space, or into nothing. Where that matters, both of the
  separator's neighbours must be firm: no step makes them empty, blank or part of another.
"""

from collections.abc import Callable, Sequence

from tokenmill.kernels.regex_split import GPT2, PATTERNS
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.cuts import Cuts
from tokenmill.tokenization.words.normalizers import joining, maps_characters, normalizer

_LONGEST_CHUNK = 1 << 16
_DROP_WHITESPACE = ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")
_WITHOUT_CONTEXT = (
    "BertNormalizer",
    "Lowercase",
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "Nmt",
    "StripAccents",
)


def safe_cuts(
    normalizers: Sequence[Spec], pre_tokenizers: Sequence[Spec], marker: str | None
) -> Cuts:
    """`marker` is as in `WordRule`."""
    if uses_offsets(normalizers, pre_tokenizers):
        return Cuts(obstacle="its Metaspace treats the start of a document apart")
    if not normalizers and tuple(pre_tokenizers) == (components.CHARACTERS,):
        return Cuts(" \n", longest=_LONGEST_CHUNK)
    splitters = [spec for spec in pre_tokenizers if not _ignores_spaces(spec)]
    first = splitters[0] if splitters else {"type": "nothing"}
    starts = marker + " " * bool(splitters) if marker else _word_starts(first)
    if not starts:
        return Cuts(obstacle=f"its words may span spaces ({first['type']} splits them)")

    prepends = _prepends_a_space(normalizers)
    normalizers = normalizers[prepends:]
    drops = first["type"] in _DROP_WHITESPACE
    restores = first.get("prepend_scheme") == "always" and first is pre_tokenizers[0]
    for number, spec in enumerate(normalizers):
        if not _is_local(spec, normalizers[number + 1 :], starts, may_strip_left=drops or restores):
            return Cuts(obstacle=f"its normalizer {spec['type']} may look across a space")

    maps = _maps(normalizers)
    separators = "".join(each for each in " \n" if _image(maps, each) in list(starts))
    if " " not in separators:
        return Cuts(obstacle="its normalizer changes spaces")
    is_plain = all(spec["type"] in _WITHOUT_CONTEXT for spec in normalizers)
    if not marker and (not normalizers or (drops and is_plain)):
        return Cuts(separators, prepends=prepends)
    return Cuts(separators, lambda characters: firm(characters, maps, starts), prepends)


def uses_offsets(normalizers: Sequence[Spec], pre_tokenizers: Sequence[Spec]) -> bool:
    """Whether a step asks where its text stood before earlier steps changed it."""
    late = pre_tokenizers[0 if normalizers else 1 :]
    return any(spec.get("prepend_scheme") == "first" for spec in late)


def firm(characters: str, maps: Sequence[Callable[[str], str]], blanks: str) -> str:
    """The characters that stay visible and apart through each of the maps in turn."""
    history = {character: character for character in characters}
    images = dict(history)
    for normalize in maps:
        images = {each: new for each, old in images.items() if (new := normalize(old))}
        history = {each: history[each] + image for each, image in images.items()}
    met = "".join(set("".join(history.values())))
    unsure = {*joining(met), *reference.matching(r"\s", met), *blanks}
    return "".join(each for each, forms in history.items() if unsure.isdisjoint(forms))


def _ignores_spaces(spec: Spec) -> bool:
    """Whether a pre-tokenizer only sets other characters apart."""
    return spec["type"] == "Digits" or spec == {"type": "Punctuation", "behavior": "Isolated"}


def _word_starts(spec: Spec) -> str:
    """The characters before which a pre-tokenizer always starts afresh."""
    if spec["type"] in _DROP_WHITESPACE or spec in (components.WORDS, components.CHARACTERS):
        return " \n"
    if spec["type"] == "ByteLevel" and spec["use_regex"]:
        return " " if spec["add_prefix_space"] else " \n"
    if spec["type"] == "Metaspace" and spec["split"]:
        return f" {spec['replacement']}"
    for pattern in PATTERNS:
        if spec == components.split_on({"Regex": pattern}):
            return " \n" if pattern == GPT2 else " "
    return ""


def _prepends_a_space(normalizers: Sequence[Spec]) -> bool:
    """Whether the first step adds a space, or what the second step makes of one."""
    if not normalizers or normalizers[0]["type"] != "Prepend":
        return False
    text = normalizers[0]["prepend"]
    return text == " " or (
        " " not in text and components.replace({"String": " "}, text) in normalizers[1:2]
    )


def _is_local(spec: Spec, later: Sequence[Spec], blanks: str, *, may_strip_left: bool) -> bool:
    if spec["type"] == "Strip":
        return may_strip_left or not spec["strip_left"]
    if spec["type"] != "Replace" or maps_characters(spec):
        return maps_characters(spec)
    if "Regex" in spec["pattern"]:
        return spec["pattern"] in (components.REPEATED_SPACES, components.SPARE_SPACES)
    # The pattern must not match a separator, and its replacement must be firm characters.
    old, new = spec["pattern"]["String"], spec["content"]
    is_solid = set(old).isdisjoint(f" \n{blanks}") and set(firm(new, _maps(later), blanks)) == set(
        new
    )
    return bool(old and new and is_solid)


def _maps(normalizers: Sequence[Spec]) -> list[Callable[[str], str]]:
    return [normalizer(spec) for spec in normalizers if maps_characters(spec)]


def _image(maps: Sequence[Callable[[str], str]], text: str) -> str:
    for normalize in maps:
        text = normalize(text)
    return text
