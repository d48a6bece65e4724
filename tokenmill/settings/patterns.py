"""The split patterns that have names, spelled as their makers' files spell them."""

_SUFFIX = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _gpt4(digits: str) -> str:
    return rf"{_SUFFIX}|{_LEAD}\p{{L}}+|\p{{N}}{digits}|{_SYMBOLS}[\r\n]*|{_SPACES}"


def _by_case(suffix: str, digits: str) -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
    return rf"{words}|\p{{N}}{digits}|{_SYMBOLS}[\r\n/]*|{_SPACES}"


GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SYMBOLS}|\s+(?!\S)|\s+"
PATTERNS = {
    "gpt2": (GPT2,),
    "gpt4": (_gpt4("{1,3}"),),
    "llama3": (_gpt4("{1,3}"),),
    "cl100k": (
        rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}++|(?>\p{{N}}{{1,3}})|{_SYMBOLS}+[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
    "o200k": (_by_case(f"{_SUFFIX}?", "{1,3}"),),
    "tekken": (_by_case("", ""),),
    "qwen2": (_gpt4(""),),
    "qwen3.5": (
        rf"{_SUFFIX}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}"
        rf"| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}",
    ),
    "deepseek": (
        r"\p{N}{1,3}",
        "[一-龥\u3040-ゟ゠-ヿ]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
        "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*"
        "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    ),
    "nanochat": (
        rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}+|\p{{N}}{{1,2}}|{_SYMBOLS}+[\r\n]*"
        r"|\s*[\r\n]|\s+(?!\S)|\s+",
    ),
}
"""A name's patterns split the text one after the other."""
