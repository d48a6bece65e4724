import random

import numpy as np
from helpers import as_ragged, grouped, to_lists
from hypothesis import given
from hypothesis import strategies as st

from tokenmill.kernels.dictionary import Dictionary, partition

# Few letters and lengths around the limit of a short key make near misses common.
near_misses = st.builds(
    lambda start, padding, end: start + bytes(padding) + end,
    st.sampled_from([b"", b"a", b"\xff"]),
    st.sampled_from([0, 6, 7, 8, 13, 14, 15, 16, 31, 32, 100]),
    st.binary(max_size=2),
)


def check(batches):
    dictionary, slow = Dictionary(), {}
    for batch in batches:
        (ids, new), known = dictionary.add(as_ragged(batch, np.uint8)), len(slow)
        assert ids[: len(batch)].tolist() == [slow.setdefault(each, len(slow)) for each in batch]
        assert list(map(bytes, to_lists(new))) == list(slow)[known:]
        others = [*batch, *(string + b"\0" for string in batch)]
        assert dictionary.find(as_ragged(others, np.uint8)).tolist() == [
            slow.get(s, -1) for s in others
        ]


@given(st.lists(st.lists(near_misses, max_size=40), max_size=5))
def test_numbers_strings_as_a_dict_does(batches):
    check(batches)


def test_grows():
    rng = random.Random(0)
    strings = [b"%d" % rng.randrange(90_000) * rng.choice([1, 5]) for _ in range(200_000)]
    check([strings[:10], strings[10:1000], strings[1000:]])


def test_tells_apart_long_strings_with_one_hash():
    # A block that cancels the hash's salt multiplies by zero, which wipes out what came before.
    salt = (0xD6E8FEB86659FD93).to_bytes(8, "little")
    twins = [b"%08d" % number + salt for number in range(20)]
    dictionary = Dictionary()
    dictionary.add(as_ragged(twins, np.uint8))
    assert len(set(dictionary._keys["low"][1:21].tolist())) == 1
    check([twins, twins[::-1]])


@given(st.lists(near_misses, max_size=60))
def test_a_string_goes_to_the_same_part_in_any_company(strings):
    def parts(some):
        dealt, numbers, starts = partition(as_ragged(some, np.uint8), np.arange(len(some)), 4)
        assert list(map(bytes, to_lists(dealt))) == [some[number] for number in numbers]
        return grouped(numbers.tolist(), starts)

    alone = [parts([string]).index([0]) for string in strings]
    assert parts(strings) == [[n for n, home in enumerate(alone) if home == p] for p in range(4)]
