import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from helpers import as_ragged, as_strings, odd_text, to_lists
from hypothesis import given
from hypothesis import strategies as st

from tokenmill.kernels.packing import pack, unpack
from tokenmill.kernels.ragged import PADDING, RaggedBuilder, gather, replace_rows
from tokenmill.kernels.search import count_byte
from tokenmill.kernels.tally import tally, tally_rows
from tokenmill.kernels.utf8 import CharacterTable, SeenCharacters

numbers = st.integers(0, 2**32 - 1) | st.sampled_from([0, 65534, 65535, 65536])
small_rows = st.lists(st.lists(st.integers(0, 4), max_size=70), max_size=6)
edge = st.lists(numbers, max_size=2)


@given(st.lists(st.lists(numbers, max_size=20), min_size=5, max_size=5), small_rows, edge, edge)
def test_gather(table, rows, before, after):
    joined = gather(as_ragged(table), as_ragged(rows), before, after)
    assert to_lists(joined) == [before + [n for i in row for n in table[i]] + after for row in rows]


@given(st.lists(small_rows, max_size=5))
def test_builder(batches):
    builder = RaggedBuilder(np.uint32)
    for rows in batches:
        builder.append(as_ragged([[9], *rows]).slice(1, len(rows) + 1))
    assert to_lists(builder.filled) == [row for rows in batches for row in rows]


@given(small_rows, st.data())
def test_replace_rows(rows, data):
    new = data.draw(st.dictionaries(st.sampled_from(range(len(rows))), edge)) if rows else {}
    replaced = replace_rows(as_ragged(rows), np.array(list(new), int), as_ragged(new.values()))
    assert to_lists(replaced) == [new.get(index, row) for index, row in enumerate(rows)]


@given(small_rows)
def test_tallies(rows):
    ids, plain, weighted = as_ragged(rows), np.zeros(5, np.int64), np.zeros(5, np.int64)
    tally(plain, ids.flat)
    tally_rows(weighted, ids, np.arange(len(rows)) << 40)
    assert plain.tolist() == [sum(row.count(n) for row in rows) for n in range(5)]
    assert weighted.tolist() == [
        sum(row.count(n) * index << 40 for index, row in enumerate(rows)) for n in range(5)
    ]


@given(st.lists(st.sampled_from([0, 10, 255]), max_size=200))
def test_count_byte(data):
    assert count_byte(np.array(data, np.uint8), 10) == data.count(10)


@given(st.lists(numbers))
def test_packing_round_trips(values):
    small, large = pack(np.array(values, np.uint32))
    assert large.tolist() == [value for value in values if value >= 65535]
    assert unpack(small, np.pad(large, (0, PADDING)))[: len(values)].tolist() == values


@given(odd_text, odd_text)
def test_each_character_is_new_once(first, second):
    seen = SeenCharacters()
    found = seen.add(as_strings([first])) + seen.add(as_strings([second]))
    assert found == "".join(dict.fromkeys(first + second))


def test_a_table_of_characters_is_read_while_another_thread_fills_it():
    is_describing, may_finish = threading.Event(), threading.Event()

    def describe(points):
        if ord("b") in points:
            is_describing.set()
            assert may_finish.wait(10)
        return points

    table = CharacterTable(describe, np.uint8)
    table.learn(as_strings(["a"]))
    with ThreadPoolExecutor(1) as pool:
        filled = pool.submit(table.learn, as_strings(["b"]))
        assert is_describing.wait(10)
        assert table.learn(as_strings(["aa"]))[ord("a")] == ord("a")
        may_finish.set()
        assert filled.result()[ord("b")] == ord("b")
