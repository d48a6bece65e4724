"""Reading `--regex` as it is meant in tiktoken, Python or PCRE.

`tokenizers` runs Oniguruma, which accepts some of their spellings with another meaning. It reads
the possessive `\\p{N}{1,3}+` as `(?:\\p{N}{1,3})+`, so that becomes `(?>\\p{N}{1,3})`.
"""

import re

from tokenmill.errors import UsageError
from tokenmill.tokenization.spec import reference

_TOKEN = re.compile(
    r"""\\[pPx]\{[^}]*\} | \\[pP]\w | \\x[\da-fA-F]{2} | \\u[\da-fA-F]{4} | \\U[\da-fA-F]{8} | \\.
    | \[\^?\]? | \(\?\#[^)]*\) | \(\?[a-z]*m[a-z-]*[:)] | \{(?:\d+,?\d*|,\d+)\}[+?]? | .""",
    re.VERBOSE | re.DOTALL,
)
_AMBIGUOUS = {
    r"\^": r"write \A for the start of the text, or (?<![^\n]) for the start of a line",
    r"\$|\\Z": r"write \z for the end of the text, or (?![^\n]) for the end of a line",
    r"\(\?[a-z]*m.*": r"write [\s\S] for any character, and (?![^\n]) for the end of a line",
    r"\\Q": "put a backslash before each character that stands for itself",
}
NOT_AS_IN_TIKTOKEN = re.compile(
    r"""(?<!\\)(?: \\[wWbBhHe<>] | \[:\^?[a-z]+:\] | (?<=[^\[^])-- | ~~ | \{, | (?<=.)\(\?i\)
    | \(\?i[:)][^)]*(?i:ss|st|f[fil]) | \\[pP]\{\^?(?i:word|graph|print)\} )""",
    re.VERBOSE,
)
"""Spellings that tiktoken's engine lacks, or takes for other characters than Oniguruma does."""
_ALL_WHITESPACE = [r"\s", "+", "+"]
"""No newline can follow this, so a `$` after it is the end of the text in every dialect."""


def checked_regex(
    regex: str | None, pattern: str | None = None, *, as_it_is: bool = False
) -> str | None:
    """A valid regex, in Oniguruma's spelling. `pattern` is the option that it stands in for."""
    if not regex:
        return None
    if pattern:
        raise UsageError("Give either --pattern or --regex, not both.")
    regex = regex if as_it_is else to_oniguruma(regex)
    reference.check_regex(regex)
    return regex


def to_oniguruma(regex: str) -> str:
    """The pattern in Oniguruma's spelling. One that dialects disagree on is refused."""
    parts: list[str] = []
    groups: list[int] = []
    class_depth = atom = 0
    for token in _TOKEN.findall(regex):
        if re.fullmatch(r"\\[pP]\w", token):
            token = f"{token[:2]}{{{token[2]}}}"
        elif re.fullmatch(r"\\U\w{8}", token):
            token = rf"\x{{{token[2:]}}}"

        if class_depth:
            class_depth += token.startswith("[") - (token == "]")
        elif re.fullmatch(r"\{.*\}\+", token):
            parts[atom:], token = ["(?>", *parts[atom:]], f"{token[:-1]})"
        elif re.fullmatch(r"\{\d+\}\?", token):
            token = token[:-1]  # Oniguruma reads "optional", where the others read "lazy".
        else:
            if not (token == "$" and parts[-3:] == _ALL_WHITESPACE):
                _refuse_if_ambiguous(token)
            groups += [len(parts)] * (token == "(")
            atom = groups.pop() if token == ")" and groups else len(parts)
            class_depth = token.startswith("[")
        parts.append(token)
    return "".join(parts)


def _refuse_if_ambiguous(token: str) -> None:
    for pattern, remedy in _AMBIGUOUS.items():
        if re.fullmatch(pattern, token):
            raise UsageError(
                f"--regex: {token} means one thing in tiktoken or Python, and another in "
                f"tokenizers; {remedy}."
            )
