"""Split patterns for the tests: published ones, and strategies that make up more."""

from hypothesis import strategies as st

from tokenmill.settings.patterns import PATTERNS

(GPT4,), (O200K,) = PATTERNS["gpt4"], PATTERNS["o200k"]
KIMI = r"[\p{Han}]+|" + O200K.replace(r"\p{M}]", r"\p{M}&&[^\p{Han}]]").replace("/]", "]")
BLOOM = r" ?[^(\s|[.,!?…。，、।۔،])]+"
REAL_PATTERNS = [*dict.fromkeys(each for steps in PATTERNS.values() for each in steps), KIMI, BLOOM]
BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]

_leaves = st.sampled_from(
    [
        *"aabs1  .é語]",
        *[
            r"\.",
            r"\n",
            r"\s",
            r"\s",
            r"\S",
            r"\w",
            r"\W",
            r"\d",
            r"\p{L}",
            r"\p{Lu}",
            r"\P{L}",
            r"\p{N}",
            r"\p{^P}",
            r"\x{20001}",
            r"\x61",
            r"\u00e9",
        ],
        *[
            r"[ab]",
            r"[^a]",
            r"[\r\n]",
            r"[^\s\p{L}]",
            r"[]a]",
            r"[^]b]",
            r"[a-z&&[^b]]",
            r"[[:upper:].]",
            r"[一-龥]",
        ],
    ]
)
_quantifiers = st.sampled_from(
    [
        *[""] * 8,
        *[
            "+",
            "+",
            "+",
            "*",
            "?",
            "++",
            "*+",
            "?+",
            "+?",
            "*?",
            "??",
            "{2}",
            "{1,2}",
            "{,2}",
            "{2,}",
            "{1,2}?",
            "{1,2}+",
            "{2}?",
        ],
    ]
)
_peeks = st.builds("({}{})".format, st.sampled_from(["?=", "?!"]), _leaves) | st.sampled_from(
    ["$", r"\z"]
)
_folded = st.sampled_from(["(?i:'s|k)", "(?i:[sb])", "(?i:ss)", "(?i:s+)", "(?i:é)", "(?i:a\\.)"])


def _alternatives(atoms):
    parts = st.builds(str.__add__, atoms, _quantifiers)
    sequences = st.lists(st.one_of(parts, parts, parts, _peeks), min_size=1, max_size=3)
    return st.lists(sequences.map("".join), min_size=1, max_size=3).map("|".join)


def _groups(atoms):
    return st.builds("({}{})".format, st.sampled_from(["", "?:", "?:", "?>"]), _alternatives(atoms))


_atoms = st.one_of(_leaves, _leaves, _leaves, _folded)
any_pattern = _alternatives(st.one_of(_atoms, _atoms, _groups(_atoms | _groups(_leaves))))
pattern_text = st.text("aaabbsS1  \n\t.'A]éßſK語\U00020001\U00020002\xa0", max_size=14)
